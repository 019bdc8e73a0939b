// Package harmless makes a copy of a SeldonDeployment that no user's request reaches, and that leaves the live one alone.
// It does no I/O.
package harmless

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// An Input is what a copy is made of.
type Input struct {
	// Model has the spec that is to be released. Only these Predictors of it are copied.
	Model      *unstructured.Unstructured
	Predictors []string
	// Suffix is random, and sets the copy's names apart.
	Suffix string
	// Config has the ConfigMaps and Secrets of the release, as they will be.
	Config []*unstructured.Unstructured
	// Selectors are those of the namespace's Services and PodDisruptionBudgets, by the object's kind and name.
	Selectors map[string]labels.Selector
	// AllowSharedStorage accepts a writable volume that the live pods have too.
	AllowSharedStorage bool
	// PriorityClass is the one that the copy's pods get. It is empty if the cluster's default is low enough.
	PriorityClass string
	// ForCallers is set if a pod of the copy is to be a canary. The copy then keeps what real requests need.
	ForCallers bool
}

// A Copy is what to create: first the Config, then the Model.
type Copy struct {
	Model  *unstructured.Unstructured
	Config []*unstructured.Unstructured
	// Renamed is the spec as it is, under the copy's name. It is only for a dry run.
	Renamed *unstructured.Unstructured
	Changes []Change
}

// A Change is one way in which the copy differs. Changes with the same purpose have the same Summary.
type Change struct {
	Summary string `json:"summary"`
	Path    string `json:"path"`
	What    string `json:"what"`
}

// maxStem leaves room for the names that the operator derives, which it turns into hashes beyond 63 characters.
const maxStem = 24

// Make returns the copy, or an error that says why it would not be harmless.
func Make(in Input) (*Copy, error) {
	c := &Copy{Model: untracked(in.Model, in.nameFor(in.Model.GetName()))}
	c.Model.SetAnnotations(keysBut(in.Model.GetAnnotations(), isTracking))
	c.Renamed = c.Model.DeepCopy()
	m := maker{Input: in, Copy: c, root: c.Model.Object}
	m.keepPredictors()
	for _, r := range removals {
		m.remove(r)
	}
	if !in.ForCallers {
		m.stripForTests()
	}
	m.isolate()
	m.copyConfig()
	if err := m.refuse(); err != nil {
		return nil, err
	}
	return c, m.leaveSelectors()
}

func (in Input) nameFor(name string) string {
	return strings.TrimRight(name[:min(len(name), maxStem)], "-.") + "-try-" + in.Suffix
}

// untracked returns an object's content under another name, with nothing that ties it to a tool or an owner.
func untracked(object *unstructured.Unstructured, name string) *unstructured.Unstructured {
	next := object.DeepCopy()
	delete(next.Object, "metadata")
	delete(next.Object, "status")
	next.SetName(name)
	next.SetNamespace(object.GetNamespace())
	next.SetLabels(keysBut(object.GetLabels(), isTracking))
	return next
}

func keysBut(all map[string]string, drops func(string) bool) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool { return drops(key) })
	return all
}

// A maker edits the spec as it is stored, since a typed one would lose the fields that this program does not know.
type maker struct {
	Input
	*Copy
	root fields
}

type fields = map[string]any

func (m maker) note(summary, path, what string) {
	m.Changes = append(m.Changes, Change{summary, strings.TrimPrefix(path, "."), what})
}

// visit calls do for each object at a place. A step goes into each item of a list, and "children" to any depth.
func visit(value any, path string, steps []string, do func(path string, object fields)) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			object, _ := item.(fields)
			name, _ := object["name"].(string)
			visit(object, path+"["+cmp.Or(name, strconv.Itoa(i))+"]", steps, do)
		}
	case fields:
		if len(steps) == 0 {
			do(path, value)
			return
		} else if steps[0] == "children" {
			visit(value, path, steps[1:], do)
			visit(value["children"], path+".children", steps, do)
			return
		}
		visit(value[steps[0]], path+"."+steps[0], steps[1:], do)
	}
}

func (m maker) each(place string, do func(path string, object fields)) {
	visit(m.root, "", strings.Split(place, "."), func(path string, object fields) {
		if object != nil {
			do(path, object)
		}
	})
}

func (m maker) remove(r removal) (removed bool) {
	for _, place := range r.places {
		m.each(place, func(path string, object fields) {
			for _, key := range slices.Sorted(maps.Keys(object)) {
				if r.matches(key) {
					delete(object, key)
					m.note(r.summary, path+"."+key, "removed")
					removed = true
				}
			}
		})
	}
	return removed
}

// keepPredictors shares the traffic out evenly, since Seldon's webhook wants it to add up to 100.
func (m maker) keepPredictors() {
	m.each("spec", func(_ string, spec fields) {
		all, _ := spec["predictors"].([]any)
		kept := slices.DeleteFunc(all, func(item any) bool {
			predictor, _ := item.(fields)
			name, _ := predictor["name"].(string)
			if slices.Contains(m.Predictors, name) {
				return false
			}
			m.note("only "+strings.Join(m.Predictors, " and "), "spec.predictors["+name+"]", "left out, since its pods stay as they are")
			return true
		})
		for i, item := range kept {
			item.(fields)["traffic"] = int64((100 + i) / len(kept))
			delete(item.(fields), "shadow")
		}
		spec["predictors"] = kept
	})
}

// stripForTests is for a copy that gets only test requests.
func (m maker) stripForTests() {
	for _, r := range removalsForTests {
		m.remove(r)
	}
	m.each(pods, func(path string, pod fields) {
		pod["terminationGracePeriodSeconds"] = int64(1)
		m.note("", path+".terminationGracePeriodSeconds", "set to 1, so that the copy stops at once")
	})
}

// isolate sets what the removals leave to a default.
func (m maker) isolate() {
	m.each(predictors, func(path string, predictor fields) {
		predictor["replicas"] = int64(1)
		m.note(onePod, path+".replicas", "set to 1")
	})
	m.annotate(predictors, sdep.ScrapeAnnotation, "false")
	m.note("", predictors+".annotations."+sdep.ScrapeAnnotation,
		"set to false, so that test requests stay out of the live model's metrics")
	m.setPriorityClass()
	name := m.Copy.Model.GetName()
	deadEnds := [][2]string{{"seldon.io/istio-gateway", name}, {"seldon.io/istio-host", name + ".invalid"}, {"seldon.io/ambassador-id", name}}
	for _, route := range deadEnds {
		m.annotate("spec", route[0], route[1])
		m.note(noRoute, "spec.annotations."+route[0], "set to "+route[1]+", which nothing serves")
	}
	m.annotate("metadata", sdep.CopyAnnotation, m.Input.Model.GetName())
}

func (m maker) setPriorityClass() {
	if m.PriorityClass == "" {
		return
	}
	m.each(pods, func(path string, pod fields) {
		pod["priorityClassName"] = m.PriorityClass
		m.note(lowPriority, path+".priorityClassName", "set to "+m.PriorityClass+", since the cluster's default may outrank the live pods")
	})
}

func (m maker) annotate(place, key, value string) {
	m.each(place, func(_ string, object fields) {
		if _, ok := object["annotations"].(fields); !ok {
			object["annotations"] = fields{}
		}
		object["annotations"].(fields)[key] = value
	})
}
