package watch

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/kubectl-seldon/internal/sdep"
)

// maxIDs keeps a selector within what proxies allow in a URL. Beyond it, all of Seldon's objects are watched.
const maxIDs = 100

// A Scope says which SeldonDeployments of a namespace are of interest.
type Scope struct {
	// Namespace is empty for all.
	Namespace string
	// Names is empty for all that match Selector, now or later.
	Names    []string
	Selector string
	// Expected are specs that are about to be applied.
	Expected []*unstructured.Unstructured
}

type scope struct {
	Scope
	// ids are the values of sdep.IDLabel to narrow to.
	ids sets.Set[string]
}

func newScope(s Scope) *scope {
	narrowed := &scope{Scope: s, ids: sets.New[string]()}
	for _, name := range s.Names {
		narrowed.ids.Insert(sdep.ID(name))
	}
	for _, object := range s.Expected {
		narrowed.learn(object, false)
	}
	return narrowed
}

func (s *scope) narrow() bool { return len(s.Names) > 0 && len(s.ids) <= maxIDs }

// learn adds the labels that a SeldonDeployment calls for, and reports whether that widens the scope. Its past
// is in its status, which names a predictor's Service, and so its executor's label, until the pods are gone.
func (s *scope) learn(object *unstructured.Unstructured, past bool) bool {
	if !s.narrow() || !slices.Contains(s.Names, object.GetName()) {
		return false
	}
	decoded, err := sdep.Decode(object)
	if err != nil {
		return false // the verdict reports it
	}
	ids := decoded.IDs()
	if past {
		ids = slices.AppendSeq(ids, maps.Keys(decoded.Status.Services))
	}
	known := len(s.ids)
	s.ids.Insert(slices.DeleteFunc(ids, func(id string) bool { return id == "" || len(validation.IsValidLabelValue(id)) > 0 })...)
	return len(s.ids) > known
}

// onlyName returns the name, if there is just one.
func (s *scope) onlyName() string {
	if len(s.Names) == 1 {
		return s.Names[0]
	}
	return ""
}

func (s *scope) options(k kind) metav1.ListOptions {
	options := metav1.ListOptions{FieldSelector: k.fields}
	switch name := fields.EscapeValue(s.onlyName()); {
	case k.labelled && s.narrow():
		options.LabelSelector = sdep.IDLabel + " in (" + strings.Join(sets.List(s.ids), ",") + ")"
	case k.labelled:
		options.LabelSelector = sdep.IDLabel
	case k.name == sdep.Kind:
		if options.LabelSelector = s.Selector; name != "" {
			options.FieldSelector = "metadata.name=" + name
		}
	case name != "" && strings.HasSuffix(k.fields, sdep.Kind):
		options.FieldSelector += ",involvedObject.name=" + name
	}
	return options
}
