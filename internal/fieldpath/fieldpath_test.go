package fieldpath

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"example.com/kubectl-seldon/test/fuzztest"
)

func TestDiff(t *testing.T) {
	env := func(pairs ...string) corev1.Container {
		var c corev1.Container
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
		}
		return c
	}
	cpu := func(amount string) corev1.Container {
		return corev1.Container{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse(amount)}}}
	}
	for name, c := range map[string]struct {
		want, got corev1.Container
		found     []Difference
	}{
		"equal amounts":  {cpu("0.5"), cpu("500m"), nil},
		"rounded amount": {cpu("0.0001"), cpu("1m"), nil},
		"other amount":   {cpu("1"), cpu("500m"), []Difference{{Path: "resources.limits[cpu]", Want: "1", Got: "500m"}}},
		"empty list":     {corev1.Container{Args: []string{}}, corev1.Container{}, nil},
		"removed":        {env(), env("A="), []Difference{{Path: "env[A]", Got: `""`}}},
		"repeated":       {env("A=1"), env("A=1", "A=2"), []Difference{{Path: "env[A#2]", Got: "2"}}},
		"reordered":      {env("A=1", "B=2"), env("B=2", "A=1"), []Difference{{Path: "env", Want: "A, B", Got: "B, A", Order: true}}},
		"zero is a value": {corev1.Container{SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0))}},
			corev1.Container{SecurityContext: &corev1.SecurityContext{}}, []Difference{{Path: "securityContext.runAsUser", Want: "0"}}},
	} {
		if diff := cmp.Diff(c.found, Diff("", c.want, c.got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestUnmet(t *testing.T) {
	want := corev1.Container{Image: "a", Args: []string{"x"}, Env: []corev1.EnvVar{{Name: "A"}, {Name: "B"}}}
	got := corev1.Container{Image: "b", WorkingDir: "/extra", Env: []corev1.EnvVar{{Name: "B"}, {Name: "EXTRA"}, {Name: "A"}}}
	if diff := cmp.Diff([]string{"image", "args"}, Unmet("", want, got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestUntypedMapOfEmptyValuesIsAbsent(t *testing.T) {
	for value, differences := range map[bool]int{false: 0, true: 1} {
		want := map[string]any{"advanced": map[string]any{"nested": map[string]any{"restore": value}}}
		if found := Diff("", want, map[string]any{"advanced": map[string]any{}}); len(found) != differences {
			t.Errorf("with %v: %+v", value, found)
		}
	}
}

func TestPatterns(t *testing.T) {
	const path = "spec.containers[a.b/c].env[X]"
	for pattern, want := range map[string]bool{
		path: true, "spec": true, "spec.containers": true, "spec.containers[*].env": true, "spec.containers[*].env[*]": true,
		"spec.container": false, "spec.containers[a]": false, "spec[*]": false, path + ".value": false,
	} {
		if p, err := Parse(pattern); err != nil || p.Matches(path) != want {
			t.Errorf("%s: want %v (%v)", pattern, want, err)
		}
	}
	for _, bad := range []string{"", ".", "a.", "a..b", "a[", "a[]", "a[b]c", "[a]", "a b", "*", "a]"} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzParse(f *testing.F) {
	fuzztest.Seed(f, 300, []byte("spec.containers[classifier].env[A]"), []byte("metadata.annotations[seldon.io/a][*].b"))
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := Parse(string(text))
		if err != nil {
			return
		}
		if !p.Matches(string(text)) || !p.Matches(string(text)+".below") || p.Matches("x"+string(text)) {
			t.Errorf("%q does not select just itself and what is below it", text)
		}
	})
}
