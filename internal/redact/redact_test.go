package redact

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/test/fuzztest"
)

var texts = map[string]string{
	"https://reader:SECRET@models.example/churn/2?X-Amz-Signature=SECRET&versionId=7":                               "https://reader:(hidden)@models.example/churn/2?X-Amz-Signature=(hidden)&versionId=7",
	`Get "https://SECRET@git.example/m?sig=SECRET": EOF`:                                                            `Get "https://(hidden)@git.example/m?sig=(hidden)": EOF`,
	"postgres://u:SE@CRET@db/x":                                                                                     "postgres://u:(hidden)@db/x",
	":s3,secret_access_key=SECRET,region=eu:bucket":                                                                 ":s3,secret_access_key=(hidden),region=eu:bucket",
	"serve --token=SECRET --db-password SECRET --set=apiKey=SECRET --port=80":                                       "serve --token=(hidden) --db-password (hidden) --set=apiKey=(hidden) --port=80",
	`--config={"host": "db", "password": "SECRET\"x"}`:                                                              `--config={"host": "db", "password": "(hidden)"}`,
	"curl -H 'Authorization: Basic SECRET=='":                                                                       "curl -H 'Authorization: Basic (hidden)'",
	`patch: Invalid value: "{\"data\":{\"a\":\"SECRET\"}}": json: bad`:                                              "patch: Invalid value: {…}: json: bad",
	`[a: Invalid value: v1.T{M:map[string]string{"k":"SECRET}"}}: immutable, b: Invalid value: {"k":"SECRET"}: no]`: "[a: Invalid value: {…}: immutable, b: Invalid value: {…}: no]",
	`a: Invalid value: map[string]string{"k":"SECRET"}: no`:                                                         "a: Invalid value: {…}: no",
	`a: Invalid value: []core.EnvVar{{Value:"SECRET"}}: no`:                                                         "a: Invalid value: {…}: no",

	`{"password": 84629175, "api_key": ["SECRET", "SECRET"], "eos_token": 2}`: `{"password": (hidden), "api_key": [(hidden)], "eos_token": 2}`,
	`"{\"pass\": 84629175}" {'token': ['SECRET']}`:                            `"{\"pass\": (hidden)}" {'token': [(hidden)]}`,

	"abfss://models@account.example/churn":                                  "",
	"--tokenizer=bert --max-tokens=512 --token-file=/run/t --use-auth=true": "",
	`requests: Invalid value: "2Gi": must be less than the limit`:           "",
	`secret "model-credentials" not found`:                                  "",
	"exceeded quota: q, requested: pods=1, used: pods=4":                    "",
}

func TestCredentialsAreKnownByTheirForm(t *testing.T) {
	for text, want := range texts {
		if want == "" {
			want = text
		}
		if got := New().Text(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func object(t *testing.T, text string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), o); err != nil {
		t.Fatal(err)
	}
	return o
}

const model = `{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: churn}, spec: {
  annotations: {example.com/api-token: SECRET-annotation},
  predictors: [{name: main, graph: {name: classifier, modelUri: "s3://a:SECRET-password@models/2"},
    explainer: {config: {auth_token: SECRET-setting}},
    componentSpecs: [{spec: {containers: [{name: classifier, args: [--token, "SECRET argument"],
      env: [{name: A, value: "SECRET-line-1\nSECRET-line-2"}, {name: B, value: classifier}],
      livenessProbe: {httpGet: {httpHeaders: [{name: X-Key, value: SECRET-header}]}}}]}}]}]}}`

func TestLearntValuesAreHiddenWhereverTheyTurnUp(t *testing.T) {
	m := New(object(t, model), object(t, `{apiVersion: v1, kind: Secret, data: {a: U0VDUkVULWE=}, stringData: {b: SECRET-b}}`))
	got := m.Text("classifier: SECRET-annotation SECRET-password SECRET-setting SECRET argument SECRET-line-2 SECRET-header SECRET-a U0VDUkVULWE= U0VDUkVULWI=")
	if want := "classifier:" + strings.Repeat(" (hidden)", 9); got != want {
		t.Errorf("got %s", got)
	}
}

func TestSecretIsHiddenWhereItIsEscaped(t *testing.T) {
	m := New(object(t, `{apiVersion: v1, kind: Secret, stringData: {a: 'p"ä<s/\word'}}`))
	for _, escaped := range []string{`p\"ä<s/\\word`, `p\"\u00e4<s/\\word`, `p\"ä\u003cs/\\word`} {
		if got := m.Text("got " + escaped); got != "got (hidden)" {
			t.Error(got)
		}
	}
}

func TestDifferencesAreMaskedByTheirPath(t *testing.T) {
	for _, c := range [][3]string{
		{"spec.containers[a].env[B]", "x", "(hidden)"},
		{"spec.containers[a].livenessProbe.httpGet.httpHeaders[A].value", "x", "(hidden)"},
		{"spec.containers[a].livenessProbe", `{"httpGet":{"httpHeaders":[{"name":"A","value":"x"}]}}`, `{"httpGet":{"httpHeaders":[{"name":"A","value":"(hidden)"}]}}`},
		{"spec.containers[a].args", `["--password","x","--port","1"]`, `["--password","(hidden)","--port","1"]`},
		{"spec.annotations[example.com/password]", "x", "(hidden)"},
		{"spec.annotations[seldon.io/engine-log]", "x", "(hidden)"},
		{"spec.annotations[seldon.io/engine-separate-pod]", "true", "true"},
		{"explainer.config[api_key]", "x", "(hidden)"},
		{"explainer.config[batch_size]", "5", "5"},
		{"explainer.initParameters", `{"a":1}`, "(hidden)"},
		{"graph.envSecretRefName", "storage", "storage"},
	} {
		if got := Difference(fieldpath.Difference{Path: c[0], Want: c[1]}); got.Want != c[2] || got.Got != "" {
			t.Errorf("%s: got %+v, want %s", c[0], got, c[2])
		}
	}
}

func TestVariablesAreMaskedAtAnyDepth(t *testing.T) {
	pod := &corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Env: []corev1.EnvVar{{Name: "TOKEN", Value: "s3cr3t"}}}}}
	for _, other := range []*corev1.PodSpec{nil, {}, {Containers: []corev1.Container{{Name: "a"}}}} {
		found := fieldpath.Diff("spec", pod, other)
		if len(found) != 1 || strings.Contains(Difference(found[0]).Want, "s3cr3t") {
			t.Errorf("against %v: %+v", other, found)
		}
	}
}

func TestHashesHideEverySecretAndKeepEqualValuesEqual(t *testing.T) {
	text, err := object(t, model).MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	h := NewHasher()
	first, _ := h.Object(text)
	second, _ := h.Object(text)
	other, _ := NewHasher().Object(text)
	if strings.Contains(string(first), "SECRET") || !strings.Contains(string(first), "@models/2") || string(first) != string(second) || string(first) == string(other) {
		t.Errorf("%s\n%s\n%s", first, second, other)
	}
}

// Whatever is around a flag's token, it does not get through.
func FuzzText(f *testing.F) {
	for text := range texts {
		fuzztest.Seed(f, 20, []byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const token = "Zq8Zq8Zq8"
		if got := New().Text("--token=" + token + " " + string(data)); strings.Contains(got, token) && !strings.Contains(string(data), token) {
			t.Error(got)
		}
	})
}
