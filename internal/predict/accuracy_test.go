package predict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

func replyWith(t *testing.T, answer string) judgedReply {
	t.Helper()
	body, err := parseObject([]byte(answer))
	if err != nil {
		t.Fatal(err)
	}
	reduceToContent(body)
	return judgedReply{content: body}
}

func TestScores(t *testing.T) {
	const iris = `{"data": {"names": ["setosa", "virginica"], "ndarray": [[0.1, 0.9]]}}`
	for _, c := range []struct {
		answer, labels string
		correct        int
		noAccuracy     string
		meanError      float64
	}{
		{answer: irisAnswer, labels: "1 0 1.0", correct: 2},
		{answer: irisAnswer, labels: "TRUE false", correct: 1},
		{answer: irisAnswer, labels: "t:1 t:0", correct: 1},
		{answer: iris, labels: "Virginica setosa unknown", correct: 1},
		{answer: `{"data": {"names": ["1", "0"], "tensor": {"shape": [1, 2], "values": [0.1, 0.9]}}}`, labels: "0 0 1", correct: 2},
		{answer: `{"data": {"names": [], "ndarray": ["spam"]}}`, labels: "spam ham", correct: 1},
		{answer: `{"strData": "2"}`, labels: "2 3", correct: 1},
		{answer: `{"jsonData": {"label": true, "took": 3}}`, labels: "1 true 0", correct: 2},
		{answer: `{"predictions": [[0.7, 0.1, 0.2]]}`, labels: "0 2", correct: 1},
		{answer: `{"outputs": [{"name": "predict_proba", "data": [9, 1]}, {"name": "predict", "shape": [1, 1], "data": [7]}]}`, labels: "7 8", correct: 1},
		{answer: `{"predictions": [2.5]}`, labels: "2 4", noAccuracy: "fractions", meanError: 1},
		{answer: `{"predictions": [2]}`, labels: "2.5 1.5", noAccuracy: "fractions", meanError: 0.5},
		{answer: `{"predictions": [0]}`, labels: "0 1 2 3 4 5 6 7 8 9 10", correct: 1, meanError: 5},
		{answer: irisAnswer, labels: "yes no", noAccuracy: "neither the names"},
		{answer: irisAnswer, labels: "1 2", noAccuracy: "indexes from 0"},
		{answer: `{"predictions": [1]}`, labels: "yes no", noAccuracy: "are text"},
		{answer: `{"predictions": [[1, 2], [3, 4]]}`, labels: "1", noAccuracy: "neither one value"},
		{answer: `{"jsonData": {"a": 1, "b": 2}}`, labels: "1", noAccuracy: "neither one value"},
	} {
		var s scorer
		for label := range strings.FieldsSeq(c.labels) {
			s.add(label, replyWith(t, c.answer))
		}
		got := s.score()
		meanError := *cmp.Or(got.MeanError, new(0.0))
		if got.Correct != c.correct || meanError != c.meanError || !strings.Contains(got.NoAccuracy, c.noAccuracy) || c.noAccuracy == "" && got.NoAccuracy != "" {
			t.Errorf("%+v: got %+v, with an error of %g", c, got, meanError)
		}
	}
}

// classFrom answers with the second class from this request on.
func classFrom(first int, high float64) answering {
	return func(n int) string {
		if n >= first {
			return scores(fmt.Sprint(1-high, ",", high))
		}
		return scores(fmt.Sprint(high, ",", 1-high))
	}
}

// newSeldonExam has 20 requests, whose label is 1 from the 11th on.
func newSeldonExam(t *testing.T, tried, live answering) *examined {
	x := newExam(t, 20, tried, live)
	for i := range x.check.Cases {
		x.check.Cases[i].Request.Line, x.check.Cases[i].Request.Label = i+1, fmt.Sprint(i/10)
	}
	return x
}

func TestMinAccuracy(t *testing.T) {
	for least, reason := range map[float64]status.Reason{90: "", 90.1: LowAccuracy} {
		live := func(n int) string { return except(classFrom(11, 0.9)(n), "500", 1)(n) }
		x := newSeldonExam(t, classFrom(13, 0.9), live)
		x.Limits.MinAccuracy = &least
		if got := x.run(t); got.Reason != reason || (got.Outcome == status.PredictionGood) != (reason == "") {
			t.Errorf("%g%%: got %+v", least, got)
		}
		if a := x.Accuracy; a.Labelled != 20 || a.New.Correct != 18 || a.Live.Correct != 19 {
			t.Errorf("got %+v, live %+v", a, a.Live)
		}
	}
	for _, x := range []*examined{newSeldonExam(t, always(scores("0.9")), nil), newExam(t, 2, always(irisAnswer), nil)} {
		x.Limits.MinAccuracy = new(0.0)
		if got := x.run(t); got.Reason != GateDoesNotFit {
			t.Errorf("got %+v", got)
		}
	}
}

func TestMaxClassChanged(t *testing.T) {
	named := func(names, row string) answering {
		return always(`{"data": {"names": [` + names + `], "ndarray": [[` + row + `]]}}`)
	}
	random := func(seed uint64) answering {
		var mu sync.Mutex
		source := rand.New(rand.NewPCG(seed, 1))
		return func(int) string {
			mu.Lock()
			defer mu.Unlock()
			return scores([]string{"0.1, 0.9", "0.9, 0.1"}[source.IntN(2)])
		}
	}
	for name, c := range map[string]struct {
		tried, live answering
		want        status.Reason
	}{
		"all scores shift":       {classFrom(12, 0.6), classFrom(11, 0.9), ""},
		"two rows flip":          {classFrom(13, 0.9), classFrom(11, 0.9), ClassesChanged},
		"within the tolerance":   {classFrom(21, 0.5001), classFrom(1, 0.5001), ClassesChanged},
		"the names swap":         {named(`"b", "a"`, "1, 2"), named(`"a", "b"`, "1, 2"), ClassesChanged},
		"names and scores swap":  {named(`"b", "a"`, "2, 1"), named(`"a", "b"`, "1, 2"), ""},
		"both answer at random":  {random(1), random(2), ""},
		"one value":              {always(scores("1")), always(scores("1")), GateDoesNotFit},
		"the copy loses one row": {except(irisAnswer, scores("1"), 3), always(irisAnswer), GateDoesNotFit},
		"the live model is down": {always(irisAnswer), always("500"), NotCompared},
	} {
		x := newSeldonExam(t, c.tried, c.live)
		x.Limits.MaxClassChanged = new(5.0)
		if got := x.run(t); got.Reason != c.want || (got.Outcome == status.PredictionGood) != (c.want == "") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestFindings(t *testing.T) {
	tried := func(n int) string {
		return cmp.Or(map[int]string{2: scores(`0.5, "hunter2"`), 4: "500", 6: scores("NaN")}[n], irisAnswer)
	}
	x := newSeldonExam(t, tried, except(irisAnswer, "500", 3, 4))
	x.KeepsFindings = true
	x.check.Mask = strings.NewReplacer("hunter2", "***").Replace
	x.run(t)
	var got []string
	all := x.Findings(kube.ModelKey("models", "churn"), "main")
	for _, f := range all {
		got = append(got, fmt.Sprint(f.Line, " ", f.Kind))
	}
	if want := []string{"2 Differs", "3 LiveFailed", "4 BothFailed", "6 CopyFailed"}; !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
	text, err := json.Marshal(all)
	for _, part := range []string{`"request":{"instances":2}`, `[[0.5,"***"]]`, `[[0.1,0.9]]`, `[["NaN"]]`, `"liveError":"the model answered 500`} {
		if !strings.Contains(string(text), part) {
			t.Errorf("%s lacks %s: %v", text, part, err)
		}
	}
}
