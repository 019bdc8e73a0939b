package fieldpath

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A Difference is one place where two values disagree. A side that has nothing there is empty.
type Difference struct {
	Path      string
	Want, Got string
	// Order marks a list that has the right entries in another order.
	Order bool
}

// Extra reports whether the difference is something that is there but was not asked for.
func (d Difference) Extra() bool { return d.Want == "" }

// Diff compares two values of one type, and names fields as their JSON does.
// Quantities are compared by amount, and empty maps and lists equal missing ones.
func Diff[T any](root string, want, got T) []Difference {
	var d differ
	d.compare(root, reflect.ValueOf(want), reflect.ValueOf(got))
	return d.found
}

// Unmet returns the paths at which got lacks a value of want, or has another. It passes over what is extra, and order.
func Unmet[T any](root string, want, got T) (paths []string) {
	d := differ{skipsExtra: true}
	d.compare(root, reflect.ValueOf(want), reflect.ValueOf(got))
	for _, found := range d.found {
		if !found.Order {
			paths = append(paths, found.Path)
		}
	}
	return paths
}

type differ struct {
	found      []Difference
	skipsExtra bool
}

func (d *differ) report(path string, want, got reflect.Value) {
	if wanted := render(want); wanted != "" || !d.skipsExtra {
		d.found = append(d.found, Difference{Path: path, Want: wanted, Got: render(got)})
	}
}

func (d *differ) compare(path string, want, got reflect.Value) {
	want, got = unwrap(want), unwrap(got)
	if !want.IsValid() && !got.IsValid() {
		return
	}
	if !want.IsValid() || !got.IsValid() {
		d.report(path, want, got)
		return
	}
	if want.Type() != got.Type() { // only in untyped JSON, where 1 may be 1.0
		if render(want) != render(got) {
			d.report(path, want, got)
		}
		return
	}
	switch want.Kind() {
	case reflect.Struct:
		d.structs(path, want, got)
	case reflect.Map:
		d.maps(path, want, got)
	case reflect.Slice:
		d.lists(path, want, got)
	default:
		if !want.Equal(got) {
			d.report(path, want, got)
		}
	}
}

// unwrap follows pointers and interfaces, and returns the invalid Value for what is absent.
func unwrap(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		// Untyped JSON gains and loses empty values each time it passes through a Go type.
		v = v.Elem()
		if isEmptyJSON(v) {
			return reflect.Value{}
		}
	}
	if v.Kind() == reflect.Pointer {
		return v.Elem()
	}
	return v
}

func isEmptyJSON(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String, reflect.Slice:
		return v.Len() == 0
	case reflect.Bool:
		return !v.Bool()
	case reflect.Map:
		for _, entry := range v.Seq2() {
			if unwrap(entry).IsValid() {
				return false
			}
		}
		return true
	}
	return false
}

var (
	quantityType    = reflect.TypeFor[resource.Quantity]()
	intOrStringType = reflect.TypeFor[intstr.IntOrString]()
	envVarType      = reflect.TypeFor[corev1.EnvVar]()
)

func (d *differ) structs(path string, want, got reflect.Value) {
	switch want.Type() {
	case quantityType:
		if !sameAmount(want.Interface().(resource.Quantity), got.Interface().(resource.Quantity)) {
			d.report(path, want, got)
		}
		return
	case intOrStringType, envVarType:
		if !reflect.DeepEqual(want.Interface(), got.Interface()) && render(want) != render(got) {
			d.report(path, want, got)
		}
		return
	}
	for i := range want.NumField() {
		w, g := want.Field(i), got.Field(i)
		if !w.CanInterface() || w.IsZero() && g.IsZero() {
			continue
		}
		name, _, _ := strings.Cut(want.Type().Field(i).Tag.Get("json"), ",")
		d.compare(join(path, name), omitZero(w), omitZero(g))
	}
}

// omitZero treats a scalar field at its zero value as absent, as its JSON does.
func omitZero(v reflect.Value) reflect.Value {
	if k := v.Kind(); k != reflect.Struct && k != reflect.Map && k != reflect.Slice && v.IsZero() {
		return reflect.Value{}
	}
	return v
}

// sameAmount allows for the API server, which rounds resources up to thousandths.
func sameAmount(a, b resource.Quantity) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	a.RoundUp(resource.Milli)
	b.RoundUp(resource.Milli)
	return a.Cmp(b) == 0
}

func join(path, field string) string {
	if path == "" || field == "" {
		return path + field
	}
	return path + "." + field
}

func (d *differ) maps(path string, want, got reflect.Value) {
	keys := map[string]reflect.Value{}
	for _, key := range append(want.MapKeys(), got.MapKeys()...) {
		keys[key.String()] = key
	}
	untyped := want.Type().Elem().Kind() == reflect.Interface
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		at := Key(path, name)
		if untyped {
			at = join(path, name)
		}
		d.compare(at, want.MapIndex(keys[name]), got.MapIndex(keys[name]))
	}
}

func (d *differ) lists(path string, want, got reflect.Value) {
	if want.Type().Elem().Kind() == reflect.String {
		if want.Len()+got.Len() > 0 && !reflect.DeepEqual(want.Interface(), got.Interface()) {
			d.report(path, want, got)
		}
		return
	}
	wantKeys, gotKeys := keysOf(want), keysOf(got)
	var shared []string
	for i, key := range wantKeys {
		var other reflect.Value
		if j := slices.Index(gotKeys, key); j >= 0 {
			other, shared = got.Index(j), append(shared, key)
		}
		d.compare(Key(path, key), want.Index(i), other)
	}
	var sharedAsFound []string
	for j, key := range gotKeys {
		if slices.Contains(shared, key) {
			sharedAsFound = append(sharedAsFound, key)
		} else {
			d.compare(Key(path, key), reflect.Value{}, got.Index(j))
		}
	}
	// Order is behaviour: of init containers, of variables that refer to others, of a router's children.
	if !slices.Equal(shared, sharedAsFound) {
		d.found = append(d.found, Difference{Path: path, Order: true,
			Want: strings.Join(shared, ", "), Got: strings.Join(sharedAsFound, ", ")})
	}
}

// keysOf keys a list's entries by name, repeats as name#2, and nameless ones by position.
func keysOf(list reflect.Value) []string {
	keys := make([]string, list.Len())
	seen := map[string]int{}
	for i := range keys {
		name := nameOf(list.Index(i))
		if name == "" {
			name = strconv.Itoa(i)
		}
		seen[name]++
		if seen[name] > 1 {
			name = fmt.Sprintf("%s#%d", name, seen[name])
		}
		keys[i] = name
	}
	return keys
}

func nameOf(entry reflect.Value) string {
	entry = unwrap(entry)
	if entry.Kind() == reflect.Struct {
		if name := entry.FieldByName("Name"); name.Kind() == reflect.String {
			return name.String()
		}
	}
	return ""
}
