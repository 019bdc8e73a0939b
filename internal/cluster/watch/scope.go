package watch

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// maxIDs keeps a selector within what proxies allow in a URL. Beyond it, all of Seldon's objects are watched.
const maxIDs = 100

// A Scope says what is of interest in a namespace.
type Scope struct {
	// Namespace is empty for all.
	Namespace string
	// Names are SeldonDeployments. With neither Names nor Workloads, it is all that match Selector, now or later.
	Names    []string
	Selector string
	// Expected are specs that have been applied, or are about to be. Nil ones are passed over.
	Expected []*unstructured.Unstructured
	// Workloads are the manifests of Deployments, StatefulSets, DaemonSets and Jobs.
	Workloads []*unstructured.Unstructured
	// AllServices reads also those that are no SeldonDeployment's.
	AllServices bool
}

func (s Scope) hasModels() bool { return len(s.Names) > 0 || len(s.Workloads) == 0 }

// A scope is all the Scopes of a Watcher, with the labels that their objects are known to have.
type scope struct {
	byNamespace map[string]Scope
	// ids are the values of sdep.IDLabel to narrow to, and services those of sdep.PredictorLabel.
	ids, services sets.Set[string]
	// open is set if a Scope has no names, and foreseen if one has Expected specs.
	open, foreseen bool
}

func newScope(scopes []Scope) *scope {
	s := &scope{byNamespace: map[string]Scope{}, ids: sets.New[string](), services: sets.New[string]()}
	for _, one := range scopes {
		s.byNamespace[one.Namespace], s.open = one, s.open || one.hasModels() && len(one.Names) == 0
		for _, name := range one.Names {
			s.ids.Insert(sdep.ID(name))
		}
		for _, object := range one.Expected {
			s.learn(object)
			s.foreseen = s.foreseen || object != nil
		}
	}
	return s
}

func (s *scope) narrow() bool { return !s.open && len(s.ids) <= maxIDs && len(s.services) <= 2*maxIDs }

// holds reports whether an object from a wider list is in a namespace of interest and, if it is a SeldonDeployment,
// has one of the names.
func (s *scope) holds(object kube.Object) bool {
	one, ok := s.byNamespace[object.GetNamespace()]
	if !ok {
		one, ok = s.byNamespace[""]
	}
	isModel := kube.KeyOf(object).IsModel()
	return ok && (!isModel || len(one.Names) == 0 || slices.Contains(one.Names, object.GetName()))
}

// learn adds the labels that a SeldonDeployment calls for.
func (s *scope) learn(object *unstructured.Unstructured) {
	if object == nil || !s.narrow() {
		return
	}
	decoded, err := sdep.Decode(object)
	if err != nil {
		return // the verdict reports it
	}
	s.ids.Insert(slices.DeleteFunc(decoded.IDs(), notALabelValue)...)
	for i := range decoded.Spec.Predictors {
		if name := decoded.ServiceName(&decoded.Spec.Predictors[i]); !notALabelValue(name) {
			s.services.Insert(name)
		}
	}
}

func notALabelValue(text string) bool {
	return text == "" || len(validation.IsValidLabelValue(text)) > 0
}

// onlyName returns the name of the SeldonDeployments in a namespace ("" is all), if they have just one.
func (s *scope) onlyName(namespace string) string {
	names := sets.New[string]()
	for _, one := range s.byNamespace {
		if namespace == "" || one.Namespace == namespace {
			names.Insert(one.Names...)
		}
	}
	if len(names) != 1 {
		return ""
	}
	return sets.List(names)[0]
}

// selectors narrow a request on the server. With none set, there is nothing to ask for.
type selectors struct {
	labels, fields string
	none           bool
}

func fixed(all selectors) func(*scope, string) selectors {
	return func(*scope, string) selectors { return all }
}

func among(label, operator string, values sets.Set[string]) string {
	return label + " " + operator + " (" + strings.Join(sets.List(values), ",") + ")"
}

func (s *scope) models(namespace string) selectors {
	if name := s.onlyName(namespace); name != "" {
		return selectors{fields: "metadata.name=" + fields.EscapeValue(name)}
	}
	return selectors{labels: s.byNamespace[namespace].Selector}
}

func (s *scope) modelEvents(namespace string) selectors {
	about := "involvedObject.kind=" + sdep.Kind
	if name := s.onlyName(namespace); name != "" {
		about += ",involvedObject.name=" + fields.EscapeValue(name)
	}
	return selectors{fields: about}
}

func (s *scope) children(string) selectors {
	if !s.narrow() {
		return selectors{labels: sdep.IDLabel}
	}
	return selectors{labels: among(sdep.IDLabel, "in", s.ids)}
}

func (s *scope) servicesIn(namespace string) selectors {
	for _, one := range s.byNamespace {
		if one.AllServices && (namespace == "" || one.Namespace == namespace) {
			return selectors{}
		}
	}
	return s.children(namespace)
}

// strangers is all that children leaves out.
func (s *scope) strangers(string) selectors {
	switch {
	case !s.narrow():
		return selectors{labels: "!" + sdep.IDLabel}
	case len(s.ids) == 0:
		return selectors{}
	}
	return selectors{labels: among(sdep.IDLabel, "notin", s.ids)}
}

func (s *scope) neighbours(string) selectors {
	if !s.narrow() || len(s.services) == 0 {
		return selectors{none: true}
	}
	return selectors{labels: among(sdep.PredictorLabel, "in", s.services) + "," + s.strangers("").labels}
}
