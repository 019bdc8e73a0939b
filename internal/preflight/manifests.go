package preflight

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// Manifests are the objects that a verb is given.
type Manifests struct {
	Objects   []manifest.Object
	Namespace manifest.Namespace
	// AllWorkloads waits for the Deployments, StatefulSets, DaemonSets and Jobs among them too.
	AllWorkloads bool
}

// Awaited returns the objects to wait for, each in its namespace, and the workloads that are left out.
func (m Manifests) Awaited() (awaited, others []manifest.Object, err error) {
	awaited, err = manifest.SeldonDeployments(m.Objects, m.Namespace)
	if err != nil {
		return nil, nil, err
	}
	for _, object := range m.Objects {
		if !kube.IsWorkload(object.Unstructured) {
			continue
		}
		if !m.AllWorkloads {
			others = append(others, object)
			continue
		}
		if err := m.Namespace.Place(object); err != nil {
			return nil, nil, err
		}
		if key := kube.KeyOf(object); slices.Contains(Keys(awaited), key) {
			return nil, nil, cmderror.New(status.BadManifest, "%s: %s %s is defined twice", object.Source, key.Kind, key).
				Advise("remove or rename one: the second would overwrite the first")
		}
		awaited = append(awaited, object)
	}
	return awaited, others, nil
}

// NothingToWaitFor is the error for manifests of which nothing is awaited.
func (m Manifests) NothingToWaitFor(others []manifest.Object) *cmderror.Error {
	if m.AllWorkloads {
		return cmderror.New(status.Usage, "there is no SeldonDeployment or other workload in the manifests to wait for")
	}
	err := cmderror.New(status.Usage, "there is no SeldonDeployment in the manifests to wait for")
	if len(others) > 0 {
		err.Next = "pass --all-workloads to wait for the other workloads"
	}
	return err
}

// NotWaitedFor is the warning for the workloads that are left out.
func NotWaitedFor(others []manifest.Object) status.Warning {
	var names []string
	for _, key := range Keys(others) {
		names = append(names, key.Label())
	}
	return status.Warning{
		Reason:  status.NotWaitedFor,
		Message: fmt.Sprintf("the command does not wait for %s; to include them, pass --all-workloads", words.Some(names, 10)),
	}
}

// Keys returns those of the objects.
func Keys(objects []manifest.Object) []kube.Key {
	var keys []kube.Key
	for _, o := range objects {
		keys = append(keys, kube.KeyOf(o))
	}
	return keys
}

// Contents returns the objects without their sources.
func Contents(objects []manifest.Object) []*unstructured.Unstructured {
	var all []*unstructured.Unstructured
	for _, o := range objects {
		all = append(all, o.Unstructured)
	}
	return all
}

// ScopesOf returns what to watch for these SeldonDeployments and workloads.
func ScopesOf(objects []*unstructured.Unstructured) []watch.Scope {
	var scopes []watch.Scope
	for _, o := range objects {
		i := slices.IndexFunc(scopes, func(s watch.Scope) bool { return s.Namespace == o.GetNamespace() })
		if i < 0 {
			i, scopes = len(scopes), append(scopes, watch.Scope{Namespace: o.GetNamespace()})
		}
		if scope := &scopes[i]; sdep.Is(o) {
			scope.Expected = append(scope.Expected, o)
			if !slices.Contains(scope.Names, o.GetName()) {
				scope.Names = append(scope.Names, o.GetName())
			}
		} else {
			scope.Workloads = append(scope.Workloads, o)
		}
	}
	return scopes
}

// Find returns the object with this key, or nil.
func (m Manifests) Find(key kube.Key) *unstructured.Unstructured {
	if i := slices.IndexFunc(m.Objects, func(o manifest.Object) bool { return kube.KeyOf(o) == key }); i >= 0 {
		return m.Objects[i].Unstructured
	}
	return nil
}
