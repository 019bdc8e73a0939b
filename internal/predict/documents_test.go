package predict

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	all, err := ReadRequests(path, "")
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

func gzipped(text string) string {
	var packed strings.Builder
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func namesAndTexts(d *Documents) (all []string) {
	for _, document := range d.All {
		all = append(all, document.Name+" "+string(document.Text))
	}
	return all
}

func TestListsAndNaN(t *testing.T) {
	for text, want := range map[string][]string{
		`[{"a": NaN}, {"a": [-Infinity, "NaN\""]}]`: {`item 1 {"a": NaN}`, `item 2 {"a": [-Infinity, "NaN\""]}`},
		"[\n {\"a\": 1},\n {\"a\": 2}\n]":           {`line 2 {"a": 1}`, `line 3 {"a": 2}`},
		gzipped("\ufeff{}\n") + gzipped("[{}]"):     {"line 1 {}", "item 1 in line 2 {}"},
	} {
		if got := namesAndTexts(mustRead(t, saved(t, text))); !slices.Equal(got, want) {
			t.Errorf("%q gave %q", text, got)
		}
	}
	_, err := ReadAnswers(saved(t, "{}\n{\"a\": NaN}"))
	wantError(t, err, "has NaN or infinity at line 2, column 7")
}

func TestFolderPassesOverSubfolders(t *testing.T) {
	dir := folder(t, map[string]string{"a.json.gz": gzipped("{}"), "b.CSV": "x\n1\n"}).path
	if err := os.Mkdir(filepath.Join(dir, "old.json"), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := namesAndTexts(mustRead(t, dir)); !slices.Equal(got, []string{"a.json.gz {}", "b.CSV, line 2 "}) {
		t.Errorf("got %q", got)
	}
}

func event(kind, rest string) string {
	return `{"specversion": "1.0", "type": "io.seldon.serving.` + kind + `", ` + rest + "}\n"
}

var payloadLogSample = event("inference.request", `"requestid": "1", "modelid": "first", "data": {"strData": "a"}`) +
	event("inference.request", `"requestid": "1", "modelid": "second", "data": {"strData": "inner"}`) +
	event("inference.response", `"data": {"strData": "answer"}`) +
	event("feedback", `"data": {}`) +
	event("inference.request", `"data": "{\"jsonData\": NaN}"`) +
	event("inference.request", `"data_base64": "eyJzdHJEYXRhIjogImMifQ=="`) +
	`{"ce-type": "io.seldon.serving.inference.request", "data": {"strData": "d"}}`

func TestPayloadLog(t *testing.T) {
	log := mustRead(t, saved(t, payloadLogSample))
	want := []string{`line 1 {"strData": "a"}`, `line 5 {"jsonData": NaN}`, `line 6 {"strData": "c"}`, `line 7 {"strData": "d"}`}
	if got := namesAndTexts(log); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if len(log.Notes) != 1 || !strings.HasSuffix(log.Notes[0], "skipped 2 other events and 1 request to later nodes of the graph") {
		t.Errorf("got %q", log.Notes)
	}
	response := event("inference.response", `"data": {}`)
	for text, message := range map[string]string{
		response: "has no request in it; ",
		strings.Repeat(response, maxDocuments) + payloadLogSample:                                          "",
		response + event("inference.request", `"id": "1"`):                                                 "line 2, is a request event with no data",
		event("inference.request", `"data": [1]`):                                                          "is a request event whose data is not a JSON object",
		event("inference.request", `"data": "{} {}"`):                                                      "whose data is not one request",
		event("inference.request", `"datacontenttype": "application/protobuf", "data_base64": "KgJvaw=="`): "with a gRPC message",
	} {
		_, err := ReadRequests(saved(t, text), "")
		wantError(t, err, message)
	}
	_, err := ReadAnswers(saved(t, response))
	wantError(t, err, "is a CloudEvent, and not an answer")
}

func FuzzDocuments(f *testing.F) {
	fuzztest.Seed(f, 500, []byte(irisRequest+"\r\n\r\n"+irisRequest+"\n"), []byte("{\n\"a\": [1]\n}\n{\"b\": \"é\"}"), []byte(`[{"a": NaN}, {"b": -Infinity}]`))
	punctuation := strings.NewReplacer("[", "", "]", "", ",", "", " ", "", "\t", "", "\r", "", "\n", "")
	f.Fuzz(func(t *testing.T, text []byte) {
		var d Documents
		if d.addFile("file", text) != nil || len(d.Notes) > 0 {
			return
		}
		var kept []byte
		for _, document := range d.All {
			if document.unwrapped {
				return
			}
			kept = append(kept, document.Text...)
			if _, err := parseOwn(quoteNonFinite(document.Text)); err != nil {
				t.Errorf("%q is taken for a request, but %v", document.Text, err)
			}
		}
		if punctuation.Replace(string(kept)) != punctuation.Replace(string(text)) {
			t.Errorf("%q became %q", text, kept)
		}
	})
}

func FuzzPayloadLog(f *testing.F) {
	fuzztest.Seed(f, 500, []byte(payloadLogSample), []byte("["+event("inference.request", `"data": `+irisRequest)+"]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var d Documents
		if d.addFile("file", text) != nil {
			return
		}
		for _, document := range d.All {
			body, err := parseObject(quoteNonFinite(document.Text))
			if err != nil || body["specversion"] != nil {
				t.Errorf("%q would be sent: %v", document.Text, err)
			}
		}
	})
}
