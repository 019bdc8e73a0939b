package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"example.com/kubectl-seldon/test/fuzztest"
)

const (
	settings     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
	settingsJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}`
)

// bodies are the ends of a manifest, with the values on which YAML readers disagree.
var bodies = map[string]string{
	"literal block":   "data:\n  limits: |\n    top: 1\n",
	"folded block":    "data:\n  limits: >\n    top\n    down\n",
	"kept block":      "data:\n  limits: |+\n    top\n\n\n",
	"stripped block":  "data:\n  limits: |-\n    top\n    ---\n",
	"booleans":        "spec: {a: yes, b: Off, c: 'no', y: n, on: ~}\n",
	"numbers":         "spec: {a: 0755, b: 0x1f, c: 1e3, d: 1.0, e: 1_000, f: 12:30, g: 9007199254740993, 1.50: 0o7}\n",
	"dates and tags":  "spec: {a: 2026-01-02, b: !!str 1, c: !!binary aGk=, d: !own x}\n",
	"anchors":         "spec: {a: &a {x: 1, z: 2}, b: {<<: *a, x: 3}}\n",
	"no number":       "spec: {a: .nan}\n",
	"a list as a key": "spec: {[a]: b}\n",
	"unusual breaks":  "data: {a: \"x\u0085y\", b: \"x\u2028y\", c: \"\ufffd\", d: \"x\ufeff\"}\n",
	"Latin-1 comment": "data: {a: b} # caf\xe9\n",
	"unclosed quote":  "data: {a: 'b}\n",
}

// layouts place a manifest, for which @ stands, in a file.
var layouts = map[string]string{
	"alone":                  "@",
	"between separators":     "---\n@---\n",
	"second":                 clean + "--- # next\n@",
	"before ---#comment":     "@---#comment\n" + clean,
	"after ---#comment":      clean + "---#comment\n@",
	"first line ---#comment": "---#comment\n@",
	"among empty documents":  "# none\n---\n---\n---\nnull\n---\n@---\n\n",
	"end marker":             "@...\n---\n" + clean,
	"directive":              "%YAML 1.1\n---\n@",
	"text after ---":         "@--- " + settingsJSON + "\n",
	"four dashes":            "@----\n" + clean,
	"after JSON":             settingsJSON + "\n---\n@",
	"right after JSON":       settingsJSON + "  \n@",
	"after two JSON values":  settingsJSON + settingsJSON + "\n---\n@",
	"before JSON":            "@---\n" + settingsJSON + "\n",
	"after flow style":       "{apiVersion: v1, kind: Secret, metadata: {name: flow}}\n---\n@",
	"joined files":           clean + "---\n\ufeff@",
}

var wholeFiles = map[string]string{
	"JSON values":       settingsJSON + "\n" + settingsJSON + settingsJSON + " null\n",
	"JSON numbers":      strings.Replace(settingsJSON, "{", `{"spec": [1.0, 1e3, 9007199254740993, "\ud800\/"], `, 1),
	"JSON array":        "[" + settingsJSON + "]\n",
	"JSON, extra comma": strings.Replace(settingsJSON, "}}", "},}", 1),
	"JSON far down":     strings.Repeat("\n", guessBytes) + settingsJSON,
	"List":              "apiVersion: v1\nkind: List\nitems:\n- " + settingsJSON + "\n",
	"empty List":        "apiVersion: v1\nkind: List\nitems:\n",
	"typed list":        "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- {apiVersion: v1, kind: Secret, metadata: {name: b}}\n",
	"item with no kind": "apiVersion: v1\nkind: ConfigMapList\nitems:\n- {apiVersion: v1, metadata: {name: a}}\n",
	"item is a scalar":  "apiVersion: v1\nkind: List\nitems: [a]\n",
	"list with no kind": "apiVersion: v1\nitems: [" + settingsJSON + "]\n",
	"items of any kind": "apiVersion: v1\nkind: Bundle\nitems: [" + settingsJSON + "]\n",
}

var encodings = map[string]func(string) string{
	"as it is":         func(s string) string { return s },
	"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
	"CRLF and a BOM":   func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	"UTF-16":           func(s string) string { return utf16Of("\ufeff"+s, true) },
	"UTF-16, no BOM":   func(s string) string { return utf16Of(s, true) },
}

// readByKubectl reads a file as kubectl apply -f does.
func readByKubectl(t *testing.T, path string, data []byte) ([]map[string]any, error) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	infos, err := resource.NewLocalBuilder().Unstructured().ContinueOnError().
		FilenameParam(false, &resource.FilenameOptions{Filenames: []string{path}}).Flatten().Do().Infos()
	var objects []map[string]any
	for _, info := range infos {
		objects = append(objects, info.Object.(*unstructured.Unstructured).Object)
	}
	return objects, err
}

func contentOf(objects []Object) []map[string]any {
	var content []map[string]any
	for _, o := range objects {
		content = append(content, o.Object)
	}
	return content
}

func TestFilesAreReadAsKubectlReadsThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.yaml")
	accepted := 0
	compare := func(name, text string) {
		for encoding, encode := range encodings {
			data := []byte(encode(text))
			want, wantErr := readByKubectl(t, path, data)
			got, err := Parse("m.yaml", data)
			if (err == nil) != (wantErr == nil) {
				t.Errorf("%s, %s: the error is %v, and kubectl's is %v", name, encoding, err, wantErr)
			} else if err == nil {
				accepted++
				if diff := cmp.Diff(want, contentOf(got)); diff != "" {
					t.Errorf("%s, %s (-kubectl +got):\n%s", name, encoding, diff)
				}
			}
		}
	}
	for layoutName, layout := range layouts {
		for bodyName, body := range bodies {
			compare(bodyName+", "+layoutName, strings.Replace(layout, "@", settings+body, 1))
		}
	}
	for name, text := range wholeFiles {
		compare(name, text)
	}
	if accepted < len(layouts)*len(bodies) {
		t.Errorf("only %d files were accepted, so little was compared", accepted)
	}
}

// Parse may refuse more than kubectl does, but what it accepts means the same to both.
func FuzzAgainstKubectl(f *testing.F) {
	block := settings + bodies["literal block"]
	fuzztest.Seed(f, 500, []byte(block+"---\n"+settings+bodies["numbers"]), []byte(settingsJSON+"\n---\n"+block),
		[]byte(wholeFiles["JSON values"]), []byte(wholeFiles["typed list"]))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Parse("m.yaml", data)
		if err != nil {
			return
		}
		want, err := readByKubectl(t, filepath.Join(t.TempDir(), "m.yaml"), data)
		if err != nil {
			t.Fatalf("%q is accepted, but kubectl says: %v", data, err)
		}
		for _, object := range want {
			dropServerFields(&unstructured.Unstructured{Object: object})
		}
		if diff := cmp.Diff(want, contentOf(got)); diff != "" {
			t.Errorf("%q (-kubectl +got):\n%s", data, diff)
		}
	})
}
