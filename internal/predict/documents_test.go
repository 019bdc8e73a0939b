package predict

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/kubectl-seldon/test/fuzztest"
)

func folder(t *testing.T, files map[string]string) *Documents {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return mustRead(t, dir)
}

func mustRead(t *testing.T, path string) *Documents {
	t.Helper()
	all, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestDocumentsAreNamedAndPaired(t *testing.T) {
	lines := mustRead(t, saved(t, "\ufeff{\"n\": 1}\r\n\r\n{\r\n\"n\": 2\r\n}\r\n{\"n\": 3}"))
	files := folder(t, map[string]string{"b.JSON": `{"n": 2}`, "a.json": `{"n": 1}`, "c.json": `{"n": 3}`, "README.md": "text", "._a.json": "\x00"})
	cases, err := Pair(lines, files)
	var got []string
	for _, c := range cases {
		got = append(got, c.Request.Name+" "+c.Expect.Name)
	}
	if want := []string{"line 1 a.json", "line 3 b.JSON", "line 6 c.json"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = Pair(files, folder(t, map[string]string{"a.json": "{}", "b.JSON": "{}", "d.json": "{}"}))
	wantError(t, err, "has c.json, d.json")
	_, err = Pair(lines, mustRead(t, saved(t, "{}")))
	wantError(t, err, "has 3 requests, and ")
}

func TestEachRequestMustFitTheProtocol(t *testing.T) {
	cases, _ := Pair(mustRead(t, saved(t, irisRequest+"\n"+`{"instances": [1]}`)), nil)
	wantError(t, Check{Request: cases[0].Request.Text, Cases: cases}.Validate("seldon"), "the request in line 2 does not fit the seldon protocol")
}

func FuzzDocuments(f *testing.F) {
	fuzztest.Seed(f, 500, []byte(irisRequest+"\r\n\r\n"+irisRequest+"\n"), []byte("{\n\"a\": [1]\n}\n{\"b\": \"é\"}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var d Documents
		if d.add("file", text) != nil {
			return
		}
		var kept []byte
		for _, document := range d.All {
			if kept = append(kept, document.Text...); !json.Valid(document.Text) {
				t.Errorf("%q is taken for JSON", document.Text)
			}
		}
		if !bytes.Equal(bytes.Join(bytes.Fields(kept), nil), bytes.Join(bytes.Fields(text), nil)) {
			t.Errorf("%q became %q", text, kept)
		}
	})
}
