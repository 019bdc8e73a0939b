package manifest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/test/fuzztest"
)

const clean = `apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata:
  name: churn
  annotations:
    note: |
      café
      --- not a separator
spec:
  predictors:
    - name: main
      replicas: 2
      graph: {name: classifier, implementation: SKLEARN_SERVER, modelUri: "gs://models/1"}
`

func replace(old, with string) string { return strings.Replace(clean, old, with, 1) }

func utf16Of(text string, littleEndian bool) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		pair := []byte{byte(unit >> 8), byte(unit)}
		if littleEndian {
			pair[0], pair[1] = pair[1], pair[0]
		}
		data = append(data, pair...)
	}
	return string(data)
}

func asJSON(t testing.TB) string {
	text, err := yaml.YAMLToJSON([]byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	want, err := Parse("m.yaml", []byte(clean))
	if err != nil || len(want) != 1 || want[0].GetAnnotations()["note"] != "café\n--- not a separator\n" {
		t.Fatal(want, err)
	}
	_, withoutKind, _ := strings.Cut(asJSON(t), `"kind":"SeldonDeployment",`)
	for name, text := range map[string]string{
		"BOM":             "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"PowerShell":      utf16Of("\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n"), true),
		"UTF-16BE":        utf16Of("\ufeff"+clean, false),
		"Latin-1 comment": "# caf\xe9\n" + replace("replicas: 2", "replicas: 2 # d\xe9j\xe0"),
		"---#comment":     "# one\n---#two\n" + clean + "---#three\n",
		"typed list":      `{"apiVersion": "machinelearning.seldon.io/v1", "kind": "SeldonDeploymentList", "items": [{` + withoutKind + "]}",
		"empty documents": "# a comment\n---\n---\n" + clean + "--- # the end\n\n---\nnull\n",
		"end marker":      clean + "...\n",
		"helm template":   "---\n# Source: chart/templates/empty.yaml\n---\n# Source: chart/templates/sdep.yaml\n" + clean,
		"joined files":    "\ufeff# one\n---\n\ufeff" + clean,
		"anchors":         replace("    - name: main\n", "    - <<: &base {name: other, replicas: 1}\n      name: main\n"),
		"JSON":            asJSON(t),
		"JSON with tabs":  strings.ReplaceAll(asJSON(t), `,"`, ",\n\t\""),
		"JSON after ---":  "---\n" + asJSON(t),
		"JSON before ---": asJSON(t) + "\n---\n",
		"List":            `{"apiVersion": "v1", "kind": "List", "items": [` + asJSON(t) + "]}",
		"export": replace("  annotations:\n", "  uid: a\n  resourceVersion: \"1\"\n  generation: 3\n  creationTimestamp: \"2026-01-01T00:00:00Z\"\n"+
			"  managedFields: [{manager: a}]\n  annotations:\n    kubectl.kubernetes.io/last-applied-configuration: '{}'\n") + "status: {state: Available}\n",
	} {
		got, err := Parse("m.yaml", []byte(text))
		if err != nil || len(got) != 1 {
			t.Errorf("%s: %d objects, %v", name, len(got), err)
		} else if diff := cmp.Diff(want[0].Object, got[0].Object); diff != "" {
			t.Errorf("%s (-clean +got):\n%s", name, diff)
		}
	}
}

func TestMistakesAreNamedWithTheirPlace(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for text, want := range map[string]string{
		replace("  name: churn", "\tname: churn"):                     "line 4: it is indented with a tab",
		replace("      replicas: 2", "\treplicas: 2"):                 "line 12: it is indented with a tab",
		replace("  name: churn", "  \u00a0name: churn"):               "line 4: it has a non-breaking space",
		replace("kind: ", "kind:\u00a0"):                              "line 2: it has a non-breaking space",
		"```yaml\n" + clean + "```\n":                                 "line 1: it is a Markdown fence",
		"// exported\n{\n  \"kind\": \"A\"\n}":                        "line 1: it is a // comment",
		"# one\n---\n" + replace("replicas: 2", "replicas: {{ .n }}"): "line 14: a {{ }} template has not been rendered",
		"{{- if .Values.enabled }}\n" + clean + "{{- end }}\n":        "line 1: a {{ }} template",
		replace("churn", `"{{ .Release.Name }}"`):                     "metadata: a {{ }} template",
		replace("gs://models/1", "{{ .Values.uri }}"):                 "the modelUri of classifier: a {{ }} template",
		clean + clean:                                 `line 14: the key "apiVersion" appears twice`,
		`{"kind": "A", "kind": "B"}`:                  `duplicate field "kind"`,
		"{\n\"kind\": \"A\"\n\"apiVersion\": \"v1\"}": "line 3: it is not valid JSON",
		asJSON(t)[:40]:                                "the JSON ends too early",
		"---\n" + asJSON(t) + "\n" + asJSON(t):        "it is not valid YAML",
		replace("café", "caf\xe9"):                    "line 7: it is not UTF-8",
		replace("replicas: 2", `replicas: "2"`):       "spec.predictors.replicas must be a whole number",
		replace("  name: churn", "  name: churn\n  labels: {version: 1.0}"): "labels must be a string, not a number",
		replace("churn", "Churn"):                                          `"Churn" is not a valid name`,
		replace("  name: churn\n", ""):                                     "has no metadata.name",
		replace("/v1", "/v2"):                                              "there is no kind SeldonDeployment in machinelearning.seldon.io/v2",
		"apiVersion: mlops.seldon.io/v1alpha1\nkind: Model":                "Model is a kind of Seldon Core v2",
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization": "pass its folder with -k",
		clean + "---\nreplicaCount: 2\n":                                   "line 15: it is not a Kubernetes object",
		utf16Of(clean, true):                                               "line 1: it is not UTF-8, or UTF-16 with a byte order mark",
		"%YAML 1.2\n---\n" + clean:                                         "line 1: it is a YAML directive",
		"---#one\n" + clean:                                                "line 1: a comment after this --- needs a space",
		clean + "--- " + asJSON(t):                                         "line 14: only a comment may follow ---",
		clean + "\ufeff---\n" + clean:                                      "line 14: it begins with a byte order mark",
		strings.ReplaceAll(clean+"---\n"+clean, "\n", "\r"):                "line 14: kubectl would ignore the document",
		clean + "items: []\n":                                              "take it for an empty list",
		"{apiVersion: v1, kind: List, items: [secret]}":                    "its items must be a list of objects",
		"{apiVersion: v1, kind: List, items: [{kind: Secret}]}":            "item 1: it is not a Kubernetes object",
		asJSON(t) + "\n---\n# two\n\ta: b\n":                               "line 4: it is indented with a tab",
		asJSON(t) + "\n\n" + asJSON(t) + "\n{}":                            "line 4: it is not a Kubernetes object",
		strings.Repeat("#\n---\n", maxDocuments+1):                         "more than the limit of 60000 documents",
		strings.Repeat("{}", maxDocuments+1):                               "more than the limit of 60000 documents",
		"<html>":                                                           "it is not a Kubernetes object",
		"a: &a [*a]":                                                       "inside its own anchor",
		bomb:                                                               "with its aliases expanded",
		"a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200):        "nested deeper than the limit of 100",
		"a: " + strings.Repeat("[", 50_000):                                "nested deeper than the limit of 100",
		strings.Repeat(`{"a":`, 200):                                       "nested deeper than the limit of 100",
		"a: " + strings.Repeat("x", maxDocumentBytes):                      "larger than the limit of 4 MiB",
		"a: [" + strings.Repeat("x,", maxValues) + "]":                     "more than the limit of 500000 values",
	} {
		objects, err := Parse("m.yaml", []byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), "m.yaml: ") || !strings.Contains(err.Error(), want) || objects != nil {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestErrorsDoNotQuoteASecret(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\nstringData:\n  password: "
	for text, want := range map[string]string{
		secret + "*SECRET":               "line 5: it is not valid YAML: a value that begins with *",
		secret + "&SECRET [*SECRET]":     "line 5: the alias is inside its own anchor",
		secret + "!!int SECRET":          "!! tag",
		secret + "{[SECRET]: a}":         "a key is null, a list or a map",
		secret + "a\n  ~: SECRET":        "a key is null, a list or a map",
		secret + "{SECRET,SECRET}":       "line 5: the key on this line appears twice",
		secret + "@SECRET":               "line 5: it is not valid YAML: found character that cannot start any token",
		secret + "[SECRET":               "did not find expected ',' or ']'",
		secret + "a\n" + secret + "b":    `the key "apiVersion" appears twice`,
		`{"stringData": {"a": "b"SECRET`: "line 1: it is not valid JSON: there is an unexpected character after object key:value pair",
	} {
		_, err := Parse("m.yaml", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestErrorsOfKustomizeDoNotQuoteASecret(t *testing.T) {
	for kustomization, want := range map[string]string{
		"resources: [star.yaml]":                               "put the value in quotes; in File: star.yaml",
		"resources: [nameless.yaml]":                           "missing metadata.name",
		"resources: [absent.yaml]":                             "absent.yaml: no such file or directory",
		"secretGenerator: [{name: a, literals: [SECRET]}]":     "invalid literal source",
		"secretGenerator: [{name: a, literals: [*SECRET]}]":    "put the value in quotes",
		"patches: [{patch: 'stringData: {password: SECRET}'}]": "unable to parse",
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{
			"kustomization.yaml": kustomization,
			"star.yaml":          "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: *SECRET}}",
			"nameless.yaml":      "{apiVersion: v1, kind: Secret, stringData: {a: SECRET}}",
		} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		_, err := Read(t.Context(), Sources{Kustomize: dir})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %q", kustomization, err, want)
		}
	}
}

func TestALastLineThatFillsTheReadersBufferIsKept(t *testing.T) {
	value := strings.Repeat("x", 4096-len("last: "))
	objects, err := Parse("m.yaml", []byte(clean+"last: "+value))
	if err != nil || objects[0].Object["last"] != value {
		t.Errorf("the last line is lost: %v", err)
	}
}

func TestAnExportRemembersItsOrigin(t *testing.T) {
	item := `{kind: ConfigMap, apiVersion: v1, metadata: {name: a, uid: u, generation: 3, resourceVersion: "7"}}`
	for _, text := range []string{item, "{kind: List, apiVersion: v1, items: [" + item + "]}"} {
		objects, err := Parse("m.yaml", []byte(text))
		if err != nil || len(objects) != 1 || objects[0].Export != (Export{UID: "u", Generation: 3, ResourceVersion: "7"}) {
			t.Errorf("%s: got %v, %v", text, objects, err)
		}
	}
}

type endless struct{}

func (endless) Read(data []byte) (int, error) { return len(data), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := Read(t.Context(), Sources{Files: []string{"-"}, Stdin: endless{}})
	if err == nil || !strings.Contains(err.Error(), "standard input: the manifests are larger than the limit") {
		t.Errorf("got %v", err)
	}
}

// What is accepted must be an object that can be sent, and that reads back the same.
func FuzzParse(f *testing.F) {
	fuzztest.Seed(f, 500, []byte(clean), []byte(asJSON(f)), []byte("a: &a {b: c}\n---\n"+clean), []byte(utf16Of("\ufeff"+clean, true)))
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, _ := Parse("m.yaml", data)
		for _, o := range objects {
			text, err := json.Marshal(o.Object)
			if err != nil {
				t.Fatal(err)
			}
			if again, err := Parse("m.json", text); err != nil || len(again) != 1 || again[0].GetName() != o.GetName() || o.GetName() == "" {
				t.Errorf("%s does not read back: %v", text, err)
			}
		}
	})
}
