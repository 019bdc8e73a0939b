package predict

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"example.com/kubectl-seldon/test/fuzztest"
)

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "request.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err error, message string) {
	t.Helper()
	if (err == nil) != (message == "") || err != nil && !strings.Contains(err.Error(), message) {
		t.Errorf("got the error %v, want %q", err, message)
	}
}

func TestReadFileInEachEncoding(t *testing.T) {
	const text = "{\r\n\t\"strData\": \"Zoë 🙂\"\r\n}\r\n"
	for _, e := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		content, err := e.NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		got, err := ReadRequests(saved(t, content), "")
		if err != nil || string(got.All[0].Text) != strings.TrimSpace(text) {
			t.Errorf("%v gave %v, %v", e, got, err)
		}
	}
}

func TestReadFileErrors(t *testing.T) {
	largest := "{" + strings.Repeat(" ", MaxFileSize-2) + "}"
	for _, c := range []struct{ path, message string }{
		{filepath.Join(t.TempDir(), "absent.json"), "absent.json cannot be read: "},
		{t.TempDir(), "is a folder with no .json, .jsonl, .ndjson, .csv or .tsv file in it"},
		{saved(t, " \n"), "request.json is empty"},
		{saved(t, largest), ""},
		{saved(t, "{ "+largest[1:]), "request.json is larger than the limit of 8 MiB"},
		{saved(t, "{\n  \"é\": [1,]\n}"), "request.json is not valid JSON: line 2, column 11: invalid character ']'"},
		{saved(t, "{}\n\n{\"a\": [1,\n{}\n"), "request.json is not valid JSON: line 3, column 9: unexpected end"},
		{saved(t, "{\"a\":\r\n{}\r\n{}"), "request.json is not valid JSON: line 1, "},
		{saved(t, "{}\n{},\n{}"), "request.json is not valid JSON: line 2, "},
		{saved(t, "{}\n{\"a\": NaN, \"b\": 1NaN}"), "is not valid JSON: line 2, column 18"},
		{saved(t, "{}\n1\n{}"), "request.json, line 2, is not a JSON object"},
		{saved(t, "{}\nNaN\n{}"), "request.json, line 2, is not a JSON object"},
		{saved(t, "{}\n[1]\n{}"), "request.json, item 1 in line 2, is not a JSON object"},
		{saved(t, "[{},\n{}\n{}]"), "is not valid JSON: line 3, column 1"},
		{saved(t, "[{}, {},]"), "is not valid JSON: line 1, column 9"},
		{saved(t, "[{}, {}"), "unexpected end"},
		{saved(t, `[{}, {"a": 1, "a": 2}]`), "request.json, item 2, has a duplicate field"},
		{saved(t, "[]"), "request.json has no request in it"},
		{saved(t, gzipped(strings.Repeat(" ", maxTotalSize+1))), "larger than the limit of 64 MiB"},
		{saved(t, gzipped(irisRequest)[:30]), "request.json cannot be read: unexpected EOF"},
		{saved(t, "{}\n{\"a\": 1, \"a\": 2}"), "request.json, line 2, has a duplicate field"},
		{saved(t, strings.Repeat("{}\n", maxDocuments)), ""},
		{saved(t, strings.Repeat("{}\n", maxDocuments+1)), "more than the limit of 10000"},
		{saved(t, strings.Repeat(" ", maxTotalSize+1)), "larger than the limit of 64 MiB"},
		{saved(t, `{"data": `), "unexpected end"},
		{saved(t, "data:\n  ndarray: [1]"), "is not valid JSON: line 1, column 1"},
		{saved(t, `[[5.1, 3.5]]`), "is not a JSON object"},
		{saved(t, "{\"strData\": \"Zo\xeb\"}"), "is not UTF-8 text"},
		{saved(t, strings.Repeat("[", 1<<20)), "exceeded max depth"},
	} {
		_, err := ReadRequests(c.path, "")
		wantError(t, err, c.message)
	}
}

func TestValidate(t *testing.T) {
	sends := func(request string) Check { return Check{Request: []byte(request)} }
	request := []byte(irisRequest)
	for _, c := range []struct {
		protocol string
		check    Check
		message  string
	}{
		{"", irisCheck, ""},
		{"seldon", sends(`{"jsonData": {"customer": 7}}`), ""},
		{"tensorflow", sends(`{"instances": [[1]]}`), ""},
		{"tensorflow", sends(`{"inputs": {"x": [1]}}`), ""},
		{"kfserving", sends(`{"inputs": [{"name": "x"}]}`), ""},
		{"", Check{Request: request, Expect: []byte(irisAnswer)}, ""},
		{"", Check{}, "the request is empty"},
		{"", sends(`{"data": {"ndarray": [1], "ndarray": [2]}}`), `has a duplicate field "data.ndarray"`},
		{"", Check{Request: request, Path: "predict"}, "such as /predict"},
		{"", sends(`{"inputs": []}`), "the request does not fit the seldon protocol: it needs data, jsonData, strData or binData (it would fit spec.protocol tensorflow or v2)"},
		{"v2", irisCheck, "does not fit the v2 protocol: it needs inputs (it would fit spec.protocol seldon)"},
		{"", sends(`{"data": null}`), "does not fit"},
		{"", sends(irisRequest + strings.Repeat(" ", MaxFileSize)), "the request is larger than"},
		{"", Check{Request: request, Expect: []byte(`{}`)}, "the expected answer does not fit"},
		{"", Check{Request: request, Expect: []byte(`{"predictions": [1]}`)}, "it would fit spec.protocol tensorflow"},
		{"", Check{Request: request, Expect: []byte(`{`)}, "the expected answer is not valid JSON"},
		{"", Check{Request: request, Tolerance: -1}, "tolerance"},
		{"", Check{Request: request, Tolerance: math.NaN()}, "tolerance"},
		{"", Check{Request: request, Timeout: -1}, "timeout"},
		{"v2", sends(`{"inputs": [{}], "parameters": {"binary_data_output": true}}`), "asks for binary output"},
		{"v2", sends(`{"inputs": [{}], "outputs": [{"name": "y", "parameters": {"binary_data": true}}]}`), "asks for binary output"},
		{"v2", sends(`{"inputs": [{}], "outputs": [{"name": "y", "parameters": {"binary_data": false}}]}`), ""},
		{"soap", irisCheck, `not "soap"`},
	} {
		wantError(t, c.check.Validate(c.protocol), c.message)
	}
}

func FuzzValidate(f *testing.F) {
	fuzztest.Seed(f, 500, []byte(irisRequest), []byte("{\n\"instances\": [NaN, -Infinity, \"é\"]}"), []byte(`{"inputs": [{"name": "x"}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, p := range protocols {
			err := Check{Request: text}.Validate(p.name)
			if err == nil && (!json.Valid(quoteNonFinite(text)) || bytes.TrimSpace(text)[0] != '{') {
				t.Errorf("%s accepts %q", p.name, text)
			}
			if err != nil && strings.ContainsAny(err.Error(), "\n\r\x1b") {
				t.Errorf("the error %q is not one plain line", err)
			}
		}
	})
}
