package predict

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fuzztest"
)

// A recording is one line of a file in testdata/predictions.
type recording struct {
	About, To string
	Serves    bool
	Request   struct{ Method, Path, Body string }
	Response  struct {
		Status            int
		ContentType, Body string
	}
}

func recordedPosts(t testing.TB, name string) []recording {
	text, err := os.ReadFile("../../testdata/predictions/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var posts []recording
	for line := range bytes.Lines(text) {
		var r recording
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		if r.Request.Method == http.MethodPost {
			posts = append(posts, r)
		}
	}
	return posts
}

func (r recording) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	if request.URL.Path != r.Request.Path || string(body) != r.Request.Body {
		http.Error(w, "that request was not recorded", http.StatusTeapot)
		return
	}
	w.Header().Set("Content-Type", r.Response.ContentType)
	w.WriteHeader(r.Response.Status)
	fmt.Fprint(w, r.Response.Body)
}

func TestRecordedExchanges(t *testing.T) {
	failures := map[string]struct{ fault, detail string }{
		"the model expects another number of features; the cause is only in its log": {"400 Bad Request", "Unknown data type"},
		"a v2 request to a seldon-protocol model":                                    {"400 Bad Request", "Invalid request data type"},
		"a v2 route on a seldon-protocol executor":                                   {"404 Not Found", "404 page not found"},
		"predict imports a module that the image lacks":                              {"500", "No module named 'onnxruntime'"},
		"the predict method's name is misspelt":                                      {"no prediction", `"ndarray":[]`},
		"every score is NaN":                                                         {"NaN or infinity", "[[NaN,NaN]]"},
		"load raised an AttributeError, which the wrapper swallows":                  {"500", "has no attribute 'model'"},
		"the second request":                                                         {"500", "MICROSERVICE_INTERNAL_ERROR"},
		"the model's process is gone":                                                {"500", "connection refused"},
	}
	posts := recordedPosts(t, "exchanges")
	if len(posts) <= len(failures) {
		t.Fatalf("only %d exchanges were read", len(posts))
	}
	for _, r := range posts {
		t.Run(r.About, func(t *testing.T) {
			e := churn
			if r.To == "model" {
				e.Node = "classifier"
			}
			if strings.HasPrefix(r.Request.Path, "/v2/") {
				e.Protocol = "v2"
			}
			got := clusterWith(t, r.ServeHTTP).Ask(t.Context(), e, Check{Request: []byte(r.Request.Body)})
			outcome := status.PredictionFailed
			if r.Serves {
				outcome = status.PredictionGood
			}
			want(t, got, outcome, failures[r.About].fault, failures[r.About].detail)
			if got.Status != r.Response.Status {
				t.Errorf("the status is %d, want %d", got.Status, r.Response.Status)
			}
		})
	}
}

func TestRealServers(t *testing.T) {
	details := map[string]string{
		"MLServer 1.3.5: input without datatype":             "inputs.0.shape: field required; inputs.0.datatype: field required",
		"MLServer 1.3.5: NaN probabilities":                  "ValueError: Out of range float values are not JSON compliant",
		"Python wrapper 1.17.1: own model raises ValueError": "feature store is down",
	}
	posts := recordedPosts(t, "real-servers")
	for _, r := range posts {
		t.Run(r.About+" to the "+r.To, func(t *testing.T) {
			e, check := churn, Check{Request: []byte(r.Request.Body)}
			if r.To == "model" {
				e.Node = "classifier"
			}
			if strings.HasPrefix(r.Request.Path, "/v2/") {
				e.Protocol = "v2"
			}
			if strings.Contains(r.Request.Path, "/iris/") {
				check.Path = r.Request.Path
			}
			got := clusterWith(t, r.ServeHTTP).Ask(t.Context(), e, check)
			if detail, ok := details[r.About]; (got.Outcome == status.PredictionGood) != r.Serves || got.Status != r.Response.Status || ok && got.Detail != detail {
				t.Errorf("got %+v", got)
			}
			// Any answer to the same request, saved from a later image, will do as the expected one.
			for _, saved := range posts {
				check.Expect = []byte(strings.ReplaceAll(saved.Response.Body, ":1.17.1", ":2"))
				if r.Serves && saved.Serves && saved.About == r.About {
					want(t, judged(t, check, e.Protocol, http.StatusOK, r.Response.Body), status.PredictionGood, "", "")
				}
			}
		})
	}
}

func TestModelThatAnswersOnce(t *testing.T) {
	var turns []recording
	for _, r := range recordedPosts(t, "exchanges") {
		if strings.HasSuffix(r.About, "first request") || strings.HasSuffix(r.About, "second request") {
			turns = append(turns, r)
		}
	}
	var asked atomic.Int32
	cluster := clusterWith(t, func(w http.ResponseWriter, r *http.Request) { turns[asked.Add(1)-1].ServeHTTP(w, r) })
	got := cluster.Ask(t.Context(), churn, Check{Request: []byte(turns[0].Request.Body)})
	want(t, got, status.PredictionFailed, "500 Internal Server Error, on the second request", "")
}

func judged(t testing.TB, c Check, protocolName string, status int, body string) Answer {
	p, err := protocolNamed(protocolName)
	if err != nil {
		t.Fatal(err)
	}
	return c.judge(p, churn, httpReply(status, []byte(body))).Answer
}

func TestAnswersWithStatus200(t *testing.T) {
	const good, none, nan, failure = "", "no prediction", "NaN or infinity", "reports a failure"
	for _, c := range []struct{ protocol, body, fault string }{
		{"seldon", ``, "is empty"},
		{"seldon", `<html>Welcome</html>`, "not a JSON object"},
		{"seldon", `[0.1]`, "not a JSON object"},
		{"seldon", `null`, "not a JSON object"},
		{"seldon", `{"strData": "a"} {}`, "not a JSON object"},
		{"seldon", `{"meta": {"tags": {"a": 1}}}`, none},
		{"seldon", `{"data": {"names": ["a"], "ndarray": [[], []]}}`, none},
		{"seldon", `{"data": {"ndarray": [[null]]}}`, none},
		{"seldon", `{"data": {"tensor": {"shape": [1, 0], "values": []}}}`, none},
		{"seldon", `{"data": {"tftensor": {"dtype": "DT_FLOAT", "tensorShape": {"dim": [{"size": "0"}]}}}}`, none},
		{"seldon", `{"jsonData": {}}`, none},
		{"seldon", `{"strData": ""}`, none},
		{"seldon", `{"predictions": [1]}`, none},
		{"seldon", `{"data": {"ndarray": [0]}}`, good},
		{"seldon", `{"data": {"tftensor": {"dtype": "DT_FLOAT", "floatVal": [0.5]}}}`, good},
		{"seldon", `{"data": {"tftensor": {"tensor_content": "AAA="}}}`, good},
		{"seldon", `{"jsonData": {"matches": []}}`, good},
		{"seldon", `{"jsonData": false}`, good},
		{"seldon", `{"jsonData": {"error": "Servable not found"}, "meta": {}}`, failure},
		{"seldon", `{"strData": "{ \"error\": \"Servable not found\" }"}`, failure},
		{"seldon", `{"strData": "Bad Gateway", "meta": {"requestPath": {"a": "seldonio/tfserving-proxy:1.17.1"}}}`, failure},
		{"seldon", `{"strData": "cat", "meta": {"requestPath": {"a": "seldonio/tfserving-proxy:1.17.1", "b": "labels:1"}}}`, good},
		{"seldon", `{"jsonData": {"error": 0.03}}`, good},
		{"seldon", `{"jsonData": {"error": "none", "label": "cat"}}`, good},
		{"seldon", `{"binData": "AAA="}`, good},
		{"seldon", `{"strData": "NaN, Infinity"}`, good},
		{"seldon", `{"data": {"ndarray": ["Is", "NaN"]}}`, good},
		{"seldon", `{"data": {"names": ["NaN"], "ndarray": [1]}}`, good},
		{"seldon", `{"strData": "a", "status": {"status": "SUCCESS"}}`, good},
		{"seldon", `{"strData": "a", "status": {"status": 0}}`, good},
		{"seldon", `{"strData": "a", "status": {"status": "FAILURE"}}`, failure},
		{"seldon", `{"strData": "a", "status": {"status": 1}}`, failure},
		{"seldon", `{"jsonData": {"score": Infinity}}`, nan},
		{"seldon", `{"data": {"ndarray": [1, -Infinity]}}`, nan},
		{"seldon", `{"data": {"ndarray": [1e999]}}`, nan},
		{"seldon", `{"data": {"tensor": {"values": [0.5, "NaN"]}}}`, nan},

		{"tensorflow", `{"predictions": [[0.1]]}`, good},
		{"tensorflow", `{"outputs": {"score": [0.1]}}`, good},
		{"tensorflow", `{"outputs": 0.1}`, good},
		{"tensorflow", `{"predictions": []}`, none},
		{"tensorflow", `{"predictions": [{"score": NaN}]}`, nan},
		{"tensorflow", `{"predictions": ["-Infinity"]}`, nan},
		{"tensorflow", `{"error": "no such signature"}`, failure},

		{"v2", `{"outputs": [{"name": "y", "datatype": "FP32", "data": [0.1]}]}`, good},
		{"v2", `{"outputs": [{"name": "boxes", "datatype": "FP32", "data": []}, {"name": "count", "data": [0]}]}`, good},
		{"v2", `{"outputs": [{"name": "y", "datatype": "BYTES", "data": ["NaN", null]}]}`, good},
		{"v2", `{"model_name": "iris", "outputs": []}`, none},
		{"v2", `{"outputs": [{"name": "y", "shape": [0], "datatype": "FP32", "data": []}]}`, none},
		{"v2", `{"outputs": [{"name": "y", "datatype": "FP64", "data": [0.1, null]}]}`, nan},
		{"v2", `{"error": "not ready"}`, failure},
		{"v2", `{"status": {"status": "FAILURE"}}`, failure},
	} {
		t.Run(c.protocol+" "+c.body, func(t *testing.T) {
			outcome := status.PredictionFailed
			if c.fault == good {
				outcome = status.PredictionGood
			}
			want(t, judged(t, Check{}, c.protocol, http.StatusOK, c.body), outcome, c.fault, "")
		})
	}
}

func TestModelsMessage(t *testing.T) {
	check := Check{Mask: func(text string) string { return strings.ReplaceAll(text, "s3cr3t-t0ken", "***") }}
	padding := strings.Repeat("a", maxDetailLength-6)
	for body, detail := range map[string]string{
		`{"error": "unknown input"}`:                "unknown input",
		`{"detail": "Not Found"}`:                   "Not Found",
		`{"detail": [{"msg": "required"}]}`:         "required",
		`{"detail": [1]}`:                           `{"detail": [1]}`,
		`{"error": "one\ntwo \u001b[31mred\u202e"}`: "one two red",
		"upstream \xff error\r\n":                   "upstream  error",
		padding + "s3cr3t-t0ken" + "bcdefg":         padding + "***bcd…",
		"a" + strings.Repeat("é", maxDetailLength):  "a" + strings.Repeat("é", maxDetailLength/2-1) + "…",
	} {
		got := judged(t, check, "v2", http.StatusBadRequest, body)
		if got.Detail != detail || got.Fault != "the model answered 400 Bad Request" {
			t.Errorf("%q gave %+v, want the detail %q", body, got, detail)
		}
	}
}

func TestExpectedAnswer(t *testing.T) {
	const (
		scores = `{"data": {"names": ["a", "b"], "ndarray": [[0.1, 900]]}, "meta": {"tags": {"id": 9007199254740993, "note": null, "zero": 0}}}`
		named  = `{"outputs": [{"name": "label", "data": ["cat"]}, {"name": "score", "data": [0.9]}]}`
	)
	for _, c := range []struct {
		answer, expect string
		tolerance      float64
		difference     string
	}{
		{scores, scores, 0, ""},
		{scores, `{"data": {"ndarray": [[1e-1, 900.0]]}}`, 0, ""},
		{scores, `{"data": {"ndarray": [[0.100009, 900.08]]}}`, DefaultTolerance, ""},
		{scores, `{"data": {"ndarray": [[0.1, 900.1]]}}`, DefaultTolerance, "data.ndarray[0][1] is 900, expected 900.1"},
		{scores, `{"data": {"ndarray": [[0.10002, 1]]}}`, DefaultTolerance, "data.ndarray[0][0] is 0.1, expected 0.10002"},
		{scores, `{"data": {"ndarray": [[-0.1, 900]]}}`, 0.5, "data.ndarray[0][0] is 0.1, expected -0.1"},
		{scores, `{"data": {"ndarray": [[1e999, 900]]}}`, 0.5, "data.ndarray[0][0] is 0.1, expected 1e999"},
		{scores, `{"data": {"ndarray": [[0.1]]}}`, 0, "data.ndarray[0] is a list of 2 items, expected a list of 1 item"},
		{scores, `{"data": {"ndarray": [["0.1", 900]]}}`, 0, `data.ndarray[0][0] is 0.1, expected "0.1"`},
		{scores, `{"data": {"names": ["b", "a"]}}`, 0, `data.names[0] is "a", expected "b"`},
		{scores, `{"data": {"tensor": {}}}`, 0, "data.tensor is missing, expected an object"},
		{scores, `{"data": true}`, 0, "data is an object, expected true"},
		{scores, `{"meta": {"tags": {"note": null, "zero": -0.0}}}`, DefaultTolerance, ""},
		{scores, `{"data": {"ndarray": [[0, 900]]}}`, 0.2, ""},
		{scores, `{"data": {"ndarray": [[0, 900]]}}`, 0.01, "data.ndarray[0][0] is 0.1, expected 0"},
		{scores, `{"meta": {"puid": "a"}}`, 0, `meta.puid is missing, expected "a"`},
		{scores, `{"meta": {"tags": {"other": null}}}`, 0, "meta.tags.other is missing, expected null"},
		{scores, `{"meta": {"tags": {"id": 9007199254740992}}}`, 0, "meta.tags.id is 9007199254740993, expected 9007199254740992"},
		{named, `{"outputs": [{"name": "score", "data": [0.9]}]}`, 0, ""},
		{named, `{"outputs": [{"name": "score", "data": [0.8]}]}`, 0, "outputs.score.data[0] is 0.9, expected 0.8"},
		{named, `{"outputs": [{"name": "rank"}]}`, 0, "outputs.rank is missing, expected an object"},
		{named, `{"outputs": [{"data": ["dog"]}, {}]}`, 0, `outputs[0].data[0] is "cat", expected "dog"`},
	} {
		protocolName := "seldon"
		if c.answer == named {
			protocolName = "v2"
		}
		got := judged(t, Check{Expect: []byte(c.expect), Tolerance: c.tolerance}, protocolName, http.StatusOK, c.answer)
		outcome := status.PredictionWrong
		if c.difference == "" {
			outcome = status.PredictionGood
		}
		if got.Outcome != outcome || got.Detail != c.difference {
			t.Errorf("%s gave %+v, want %s: %s", c.expect, got, outcome, c.difference)
		}
	}
}

func TestTextFromTheTensorFlowProxyIsAnError(t *testing.T) {
	const answer = `{"strData": "upstream connect error"}`
	e := churn
	e.AnsweredByTensorFlowProxy = true
	got := Check{Expect: []byte(answer)}.judge(protocols[0], e, httpReply(http.StatusOK, []byte(answer)))
	want(t, got.Answer, status.PredictionFailed, reportsAFailure, "upstream connect error")
}

func TestWhatAnExpectedAnswerAllows(t *testing.T) {
	const good, failed, wrong = status.PredictionGood, status.PredictionFailed, status.PredictionWrong
	const upgraded = `{"parameters": {}, "outputs": [{"name": "y", "parameters": {"content_type": "np"}, "data": [1]}]}`
	for _, c := range []struct {
		protocol, answer, expect string
		outcome                  status.PredictionOutcome
	}{
		{"seldon", `{"jsonData": []}`, `{"jsonData": []}`, good},
		{"seldon", `{"strData": "", "meta": {"puid": "a"}}`, `{"strData": "", "meta": {"puid": "b"}}`, good},
		{"seldon", `{"data": {"names": [], "ndarray": []}}`, `{"data": {"ndarray": []}}`, good},
		{"tensorflow", `{"predictions": [[]]}`, `{"predictions": [[]]}`, good},
		{"v2", `{"outputs": [{"name": "y", "data": []}]}`, `{"outputs": [{"name": "y", "data": []}]}`, good},
		{"seldon", `{"jsonData": {"error": "no face"}}`, `{"jsonData": {"error": "no face"}}`, good},
		{"seldon", `{"jsonData": {"error": "no model"}}`, `{"jsonData": {"error": "no face"}}`, wrong},
		{"seldon", `{"jsonData": [1]}`, `{"jsonData": []}`, wrong},
		{"seldon", `{"meta": {}}`, `{"jsonData": []}`, wrong},
		{"seldon", `{"jsonData": []}`, `{"jsonData": [1]}`, failed},
		{"seldon", `{"data": {"names": [], "ndarray": []}}`, `{"data": {"names": []}}`, failed},
		{"v2", `{"outputs": [{"name": "y", "data": []}]}`, `{"outputs": [{"name": "y"}]}`, failed},
		{"v2", upgraded, `{"parameters": {"headers": null}, "outputs": [{"name": "y", "parameters": {"headers": null}, "data": [1]}]}`, good},
		{"v2", upgraded, `{"outputs": [{"name": "y", "parameters": {"content_type": "pd"}}]}`, wrong},
	} {
		if got := judged(t, Check{Expect: []byte(c.expect)}, c.protocol, http.StatusOK, c.answer); got.Outcome != c.outcome {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

// FuzzAnswer reads what a model sends, from the status line on.
func FuzzAnswer(f *testing.F) {
	samples := [][]byte{
		[]byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n13\r\n{\"predictions\":[1]}\r\n0\r\n\r\n"),
		[]byte("HTTP/1.1 200 OK\r\n\r\n" + `{"outputs": [{"name": "a", "datatype": "FP32", "data": [0.1]}, {"name": "b", "data": ["NaN"]}]}`),
	}
	for _, r := range recordedPosts(f, "exchanges") {
		samples = append(samples, fmt.Appendf(nil, "HTTP/1.1 %d OK\r\n\r\n%s", r.Response.Status, r.Response.Body))
	}
	fuzztest.Seed(f, 500, samples...)
	f.Fuzz(func(t *testing.T, wire []byte) {
		r, _, err := readReply(bytes.NewReader(wire))
		if err != nil {
			return
		}
		for _, p := range protocols {
			plain := Check{}.judge(p, churn, r).Answer
			if plain.Outcome == status.PredictionGood && (r.code != http.StatusOK || !json.Valid(r.body)) {
				t.Errorf("%s: %d %q passed", p.name, r.code, r.body)
			}
			itself := Check{Expect: r.body}.judge(p, churn, r).Answer
			mayBeMeant := plain.Fault == reportsAFailure || strings.Contains(plain.Fault, "no prediction")
			if itself != plain && (!mayBeMeant || itself.Outcome != status.PredictionGood) {
				t.Errorf("%s: expecting the answer itself turned %+v into %+v", p.name, plain, itself)
			}
			for _, got := range []Answer{plain, Check{Expect: []byte(irisAnswer)}.judge(p, churn, r).Answer} {
				if len(got.Detail) > maxDetailLength+len("…") || !utf8.ValidString(got.Detail) || words.Line(got.Detail) != got.Detail {
					t.Errorf("%s: the detail %q is not safe to show", p.name, got.Detail)
				}
			}
		}
	})
}
