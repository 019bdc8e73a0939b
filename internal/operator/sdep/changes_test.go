package sdep

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestAddedComponentIsSummedUpWithoutSecrets(t *testing.T) {
	for containers, want := range map[string]string{
		`{name: m}`: "container m",
		`{name: m, image: "m:1"}, {name: o, args: [--token=secret]}`:                         "container m with image m:1; container o with args",
		`{name: m, env: [{name: TOKEN, value: secret}], resources: {limits: {memory: 1Gi}}}`: "container m with env[TOKEN], resources.limits[memory] 1Gi",
	} {
		var old, next SeldonDeployment
		for text, into := range map[string]*SeldonDeployment{"": &old, "{spec: {containers: [" + containers + "]}}": &next} {
			if err := yaml.Unmarshal([]byte("{predictors: [{name: main, componentSpecs: ["+text+"]}]}"), &into.Spec); err != nil {
				t.Fatal(err)
			}
		}
		if got := Changes(&old, &next); len(got) != 1 || got[0].Want != want {
			t.Errorf("%s: got %v, want %q", containers, got, want)
		}
	}
}
