package predict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/words"
)

// A difference is a place where an answer is not as expected.
type difference struct {
	// steps lead from that place up to the root.
	steps     []string
	want, got any
}

// absent stands for a field that the answer does not have, which is not the same as null.
type absent struct{}

func (d *difference) under(step string) *difference {
	d.steps = append(d.steps, step)
	return d
}

func (c Check) place(d *difference) string {
	steps := slices.Clone(d.steps)
	slices.Reverse(steps)
	return c.excerpt(strings.TrimPrefix(strings.Join(steps, ""), "."), maxValueLength)
}

// matches reports whether got has all that want has, within the tolerance.
func (c Check) matches(want, got any) bool { return c.differ(want, got) == nil }

// differ returns the first place, with keys in alphabetical order, where got lacks something of want, or nil.
func (c Check) differ(want, got any) *difference {
	switch want := want.(type) {
	case object:
		if got, ok := got.(object); ok {
			return c.differObjects(want, got)
		}
	case []any:
		if got, ok := got.([]any); ok {
			return c.differLists(want, got)
		}
	case json.Number:
		if got, ok := got.(json.Number); ok && c.near(want, got) {
			return nil
		}
	default:
		if want == got {
			return nil
		}
	}
	return &difference{want: want, got: got}
}

func (c Check) differObjects(want, got object) *difference {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		value, ok := got[key]
		if !ok {
			value = absent{}
		}
		d := c.differ(want[key], value)
		if d != nil {
			return d.under("." + key)
		}
	}
	return nil
}

// differLists compares by position, because a tensor of another length is another prediction.
func (c Check) differLists(want, got []any) *difference {
	if len(want) != len(got) {
		return &difference{want: want, got: got}
	}
	for i := range want {
		d := c.differ(want[i], got[i])
		if d != nil {
			return d.under(fmt.Sprintf("[%d]", i))
		}
	}
	return nil
}

func (c Check) near(want, got json.Number) bool {
	if c.Tolerance == 0 {
		// A float cannot tell large IDs apart.
		wantInt, wantErr := want.Int64()
		gotInt, gotErr := got.Int64()
		if wantErr == nil && gotErr == nil {
			return wantInt == gotInt
		}
	}
	return !overflows(want) && math.Abs(float(got)-float(want)) <= c.Tolerance*cmp.Or(math.Abs(float(want)), 1)
}

func (c Check) describe(value any) string {
	switch value := value.(type) {
	case absent:
		return "missing"
	case nil:
		return "null"
	case object:
		return "an object"
	case []any:
		return "a list of " + words.Count(len(value), "item")
	case string:
		return `"` + c.excerpt(value, maxValueLength) + `"`
	}
	return c.excerpt(fmt.Sprint(value), maxValueLength)
}
