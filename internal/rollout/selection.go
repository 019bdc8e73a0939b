package rollout

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A Selection is the SeldonDeployments that a verb is about: those with these names, or else all that match the selector.
type Selection struct {
	// Namespace is empty for all.
	Namespace string
	Names     []string
	Selector  string
	// withCopies takes in the copies that are being tried, which otherwise have to be named.
	withCopies bool
}

func (s Selection) scope() watch.Scope {
	return watch.Scope{Namespace: s.Namespace, Names: s.Names, Selector: s.Selector}
}

// named returns the keys that are known before the cluster has been read.
func (s Selection) named() (keys []kube.Key) {
	for _, name := range s.Names {
		if s.Namespace != "" {
			keys = append(keys, kube.ModelKey(s.Namespace, name))
		}
	}
	return keys
}

// resolve returns the keys, and an error for names that are not there.
func (s Selection) resolve(objects *store.Store) ([]kube.Key, error) {
	found := slices.DeleteFunc(objects.SeldonDeployments(), func(key kube.Key) bool {
		return !s.withCopies && len(s.Names) == 0 && sdep.CopyOf(objects.Find(key)) != ""
	})
	missing := slices.DeleteFunc(slices.Clone(s.Names), func(name string) bool {
		return slices.ContainsFunc(found, func(key kube.Key) bool { return key.Name == name })
	})
	if named := s.named(); len(named) > 0 {
		found = named
	}
	if len(missing) == 0 {
		return found, nil
	}
	return found, cmderror.New(status.NotFound, "there is no SeldonDeployment %s in %s", words.Some(missing, 5), s.where()).
		Advise("check the name and the namespace (-A looks in all); to wait for one that is yet to be created, use status -w -f FILE")
}

func (s Selection) where() string {
	if s.Namespace == "" {
		return "any namespace"
	}
	return "namespace " + s.Namespace
}

func (s Selection) nothing() string {
	if s.Selector != "" {
		return fmt.Sprintf("no SeldonDeployment in %s matches %s", s.where(), s.Selector)
	}
	return "there is no SeldonDeployment in " + s.where()
}

// stored returns the objects as they were read, with nil for those that do not exist.
func stored(c *engine.Cluster, keys []kube.Key) (all []*unstructured.Unstructured) {
	for _, key := range keys {
		all = append(all, c.Store.Find(key))
	}
	return all
}
