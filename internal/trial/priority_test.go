package trial

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/test/fakeapi"
)

func TestCopyNeverOutranksTheLivePods(t *testing.T) {
	for name, c := range map[string]struct {
		// live is the value of the pods' class, and fallback that of the cluster's default class, or 0 if there is none.
		live, fallback int32
		forbidden      bool
		want           string
	}{
		"a high class":                       {live: 1000, want: ""},
		"a class below no class":             {live: -10, want: "own"},
		"a class below the default":          {live: 10, fallback: 100, want: "own"},
		"a class above the default":          {live: 1000, fallback: 100, want: ""},
		"classes that the user may not list": {live: 1000, forbidden: true, want: "own"},
	} {
		server := fakeapi.New()
		addClass := func(name string, value int32) {
			server.Put(&unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": map[string]any{"name": name},
				"value": int64(value), "globalDefault": name == "default",
			}})
		}
		addClass("own", c.live)
		if c.fallback != 0 {
			addClass("default", c.fallback)
		}
		server.Deny(func(cluster.Need) bool { return c.forbidden })
		pods := []*corev1.Pod{{Spec: corev1.PodSpec{PriorityClassName: "own", Priority: &c.live}}}
		if got := priorityClassFor(t.Context(), server.Client(), pods, model(nil)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
