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

	"postgres://u:SE/CR?E#T'@db/x":                   "postgres://u:(hidden)@db/x",
	"amqp://u:123/SECRET@mq:5672/x?a=SECRET":         "amqp://u:(hidden)@mq:5672/x?a=(hidden)",
	"https://u:SECRET@a.example/?to=b@c&x=SECRET":    "https://u:(hidden)@c&x=(hidden)",
	"dial reader:SE/CRET@tcp(db:3306)/x":             "dial reader:(hidden)@tcp(db:3306)/x",
	"sent X-Api-Key: SECRET, X-Request-Id: 7":        "sent X-Api-Key: (hidden), X-Request-Id: 7",
	"db:\n  password2: SECRET\n  host: a":            "db:\n  password2: (hidden)\n  host: a",
	"{matchLabels:{example.com/token:SECRET,app:a}}": "{matchLabels:{example.com/token:(hidden),app:a}}",
	"\x1b[1mpassword\x1b[0m=\x1b[32mSECRET\x1b[0m":   "password=(hidden)",

	"https://models.example:8443/churn@v2/a":                                "",
	"oci://registry:5000/churn@sha256:12ab":                                 "",
	`User "oidc:me@corp.example" cannot get pods`:                           "",
	"failed to fetch token: 401 Unauthorized":                               "",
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
      lifecycle: {postStart: {exec: {command: [sh, -c, "login SECRET-hook"]}}}, readinessProbe: {exec: {command: [check, -pSECRET-probe]}},
      livenessProbe: {httpGet: {httpHeaders: [{name: X-Key, value: SECRET-header}]}}}],
      volumes: [{name: data, csi: {volumeAttributes: {o: SECRET-attribute}}}]},
      metadata: {labels: {api-token: SECRET-label}}, kedaSpec: {triggers: [{metadata: {password: SECRET-trigger}}]},
      unknown: {auth: {basic: [SECRET-nested]}, options: [{name: password, value: SECRET-pair}]}}]}]}}`

func TestLearntValuesAreHiddenWhereverTheyTurnUp(t *testing.T) {
	m := New(object(t, model), object(t, `{apiVersion: v1, kind: Secret, data: {a: U0VDUkVULWE=}, stringData: {b: SECRET-b}}`))
	got := m.Text("classifier: SECRET-annotation SECRET-password SECRET-setting SECRET argument SECRET-line-2 SECRET-header SECRET-a U0VDUkVULWE= U0VDUkVULWI=" +
		" SECRET-hook SECRET-probe SECRET-attribute SECRET-label SECRET-trigger SECRET-nested SECRET-pair")
	if want := "classifier:" + strings.Repeat(" (hidden)", 16); got != want {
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

func TestEscapeCodesDoNotHideASecretFromTheMasker(t *testing.T) {
	m := New(object(t, `{apiVersion: v1, kind: Secret, stringData: {a: SECRET-one, b: "SECRET\e[0m-two"}}`))
	for _, text := range []string{
		"SEC\x1b[31mRET-one", "SEC\x00RET\u202e-\u200bone", "SECRET\x1b]0;title\a-one", `SEC\u001b[1;31mRET-one`,
		"\x1bSECRET-one", "SECRET-two", "SECRET\x1b[0m-two",
	} {
		if got := m.Text("got\t" + text); !strings.HasPrefix(got, "got\t") || !strings.HasSuffix(got, "idden)") || strings.Contains(got, "RET") {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestCredentialsInsideASecretsValueAreLearnt(t *testing.T) {
	m := New(object(t, `{apiVersion: v1, kind: Secret, stringData: {
		url: "postgres://u:SECRET/1@db/x", file: "[s3]\r\nsecret_access_key = SECRET-2\r\n", pin: 84629175, verify: "false"}}`))
	if got := m.Text("SECRET/1 SECRET%2F1 SECRET-2 84629175 false"); got != strings.Repeat("(hidden) ", 4)+"false" {
		t.Error(got)
	}
}

func TestValueThatAnOperatorMadeAKeyIsMasked(t *testing.T) {
	if got := Difference(fieldpath.Difference{Path: "metadata.annotations[SECRET]", Got: `""`}); got.Path != "metadata.annotations[(hidden)]" {
		t.Error(got)
	}
	const address = "redis://u:SECRET@db"
	got, err := NewHasher().Object([]byte(`{"spec": {"template": {"metadata": {"annotations": {"db": "` + address + `", "` + address + `": ""}}}}}`))
	if err != nil || strings.Contains(string(got), "SECRET") {
		t.Errorf("%s, %v", got, err)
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
		{"kedaSpec.triggers[0].metadata.password", "1234", "(hidden)"},
		{"kedaSpec.triggers[0].metadata.unheardOf", "x1", "(hidden)"},
		{"kedaSpec.triggers[0].metadata.threshold", "10", "10"},
		{"kedaSpec.triggers[0].metadata.query", "sum(up)", "sum(up)"},
		{"kedaSpec.triggers[0].metadata.passwordFromEnv", "REDIS", "REDIS"},
		{"kedaSpec.triggers", `[{"metadata":{"sasl":"x1"},"type":"kafka"}]`, `[{"metadata":{"sasl":"(hidden)"},"type":"kafka"}]`},
		{"spec.volumes[a].csi.volumeAttributes[credentials]", `{"id":"x"}`, "(hidden)"},
		{"spec.volumes[a].csi.volumeAttributes[bucketName]", "models", "models"},
		{"spec.volumes[a].flexVolume.options[o]", "x1", "(hidden)"},
		{"spec.dnsConfig.options[token].value", "x", "(hidden)"},
		{"metadata.labels[example.com/api-key]", "x", "(hidden)"},
		{"metadata.annotations[slack-webhook-url]", "https://hooks.example/x", "(hidden)"},
		{"spec.containers[a].lifecycle", `{"preStop":{"exec":{"command":["login","x"]}}}`, `{"preStop":{"exec":{"command":["login","(hidden)"]}}}`},
		{"spec.initContainers[a-model-initializer].args", `["https://a.example/m","/mnt/models"]`, `["https://a.example/m","/mnt/models"]`},
		{"spec.containers[auth].image", "auth:2", "auth:2"},
		{"spec.containers[a].resources.limits[example.com/token]", "1000", "1000"},
		{"spec.volumes[token].secret.items[0].key", "a", "a"},
		{"spec.tolerations[0].key", "gpu", "gpu"},
		{"spec.topologySpreadConstraints[0].topologyKey", "zone", "zone"},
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
