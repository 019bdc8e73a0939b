package predict

import (
	"encoding/json"
	"slices"
	"unicode/utf8"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// maxKeptAnswers bounds the bytes of the answers in the Findings of one Exam.
const maxKeptAnswers = 64 << 20

// A Finding is a request that a pod has failed, or whose answers differ. It is one line of --save-differences.
type Finding struct {
	Namespace string `json:"namespace"`
	Model     string `json:"model"`
	Predictor string `json:"predictor"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	// Name is what the messages call the request.
	Name string `json:"name"`
	// Kind is Differs, CopyFailed, LiveFailed or BothFailed.
	Kind    string          `json:"kind"`
	Label   string          `json:"label,omitempty"`
	Request json.RawMessage `json:"request"`
	// An answer is null if the pod gave none, or was not asked. One that is not JSON is a string.
	Answer     json.RawMessage `json:"answer"`
	LiveAnswer json.RawMessage `json:"liveAnswer"`
	Error      string          `json:"error,omitempty"`
	LiveError  string          `json:"liveError,omitempty"`
	// AnswersLeftOut is set once the answers have reached their limit.
	AnswersLeftOut bool `json:"answersLeftOut,omitempty"`
}

// findings collects those of one Exam.
type findings struct {
	all  []Finding
	size int
}

func (f *findings) add(c Check, e exchange) {
	kind := e.kindOfFinding(c)
	if kind == "" {
		return
	}
	finding := Finding{
		File: e.Request.Path, Line: e.Request.Line, Name: e.Request.Name, Kind: kind, Label: c.masked(e.Request.Label),
		Request: c.asSavedJSON(e.Request.Text), Error: e.answer.describe(), LiveError: e.ofLive.describe(),
	}
	f.size += len(e.ofCopy.body) + len(e.ofLive.body)
	finding.AnswersLeftOut = f.size > maxKeptAnswers
	if !finding.AnswersLeftOut {
		finding.Answer, finding.LiveAnswer = c.asSavedJSON(e.ofCopy.body), c.asSavedJSON(e.ofLive.body)
	}
	f.all = append(f.all, finding)
}

func (e exchange) kindOfFinding(c Check) string {
	copyFailed := e.answer.Outcome != status.PredictionGood
	switch {
	case e.shared && e.ofCopy.empty: // both predict nothing, which is then right
		return ""
	case e.shared:
		return "BothFailed"
	case copyFailed:
		return "CopyFailed"
	case e.ofLive.Outcome == "":
		return ""
	case !e.ofLive.isComparable():
		return "LiveFailed"
	case !c.matches(e.ofLive.prediction(), e.ofCopy.prediction()), shapeDifference(e.ofLive, e.ofCopy) != nil,
		topClassDiffers(e.ofLive, e.ofCopy):
		return "Differs"
	}
	return ""
}

// topClassDiffers also finds a class that has changed within the tolerance.
func topClassDiffers(live, copied judgedReply) bool {
	var c Comparison
	c.measure(live.prediction(), copied.prediction(), "")
	return c.TopChanged > 0
}

// asSavedJSON masks secrets, and returns what any reader of JSON takes.
func (c Check) asSavedJSON(text []byte) json.RawMessage {
	if len(text) == 0 {
		return nil
	}
	masked := c.masked(string(text))
	if strict := quoteNonFinite([]byte(masked)); json.Valid(strict) && utf8.Valid(strict) {
		return strict
	}
	return json.RawMessage(jsonString(masked))
}

// Findings returns those of an Exam with KeepsFindings, as far as it has come.
func (x *Exam) Findings(model kube.Key, predictor string) []Finding {
	all := slices.Clone(x.findings.all)
	for i := range all {
		all[i].Namespace, all[i].Model, all[i].Predictor = model.Namespace, model.Name, predictor
	}
	return all
}
