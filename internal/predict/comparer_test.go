package predict

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/pkg/status"
)

// modelInMemory is a transport with no network. A request is its number.
type modelInMemory struct {
	answer answering
	asked  int
}

func (m *modelInMemory) close() {}

func (m *modelInMemory) send(_ context.Context, request []byte) (reply, error) {
	m.asked++
	n, _ := strconv.Atoi(string(request))
	switch answer := m.answer(n); answer {
	case "500":
		return reply{failure: status.CauseModelError, code: http.StatusInternalServerError}, nil
	case "hang up":
		return reply{}, cluster.ErrClosedByPod
	default:
		return reply{code: http.StatusOK, body: []byte(answer)}, nil
	}
}

// A compared is an Exam that has run in memory.
type compared struct {
	Answer
	exam      *Exam
	liveAsked int
}

func numberedCases(requests int) (cases []Case) {
	for n := 1; n <= requests; n++ {
		cases = append(cases, Case{Request: Document{Name: fmt.Sprint("line ", n), Text: fmt.Append(nil, n)}})
	}
	return cases
}

func compareInMemory(t *testing.T, protocolName string, cases []Case, maxChanged float64, copied, live answering) compared {
	p, err := protocolNamed(protocolName)
	if err != nil {
		t.Fatal(err)
	}
	x := &Exam{Live: alwaysLive, Limits: Limits{MaxChanged: &maxChanged, FailOn: Warnings()}, Progress: func(int, bool) {}}
	liveModel := &modelInMemory{answer: live}
	answer := x.sendAll(t.Context(),
		&podClient{protocol: p, transport: &modelInMemory{answer: copied}},
		&podClient{protocol: p, transport: liveModel},
		Check{Cases: cases, Tolerance: DefaultTolerance})
	return compared{Answer: answer, exam: x, liveAsked: liveModel.asked}
}

// inTurn gives the answers one after the other, whatever the request, and then repeats the last.
func inTurn(answers ...string) answering {
	return func(int) string {
		answer := answers[0]
		if len(answers) > 1 {
			answers = answers[1:]
		}
		return answer
	}
}

func TestFailuresThatTheLiveModelShares(t *testing.T) {
	const nothing = `{"jsonData": []}`
	usual := scores("0.1, 0.9")
	for name, c := range map[string]struct {
		copied, live         answering
		outcome              status.PredictionOutcome
		fault                string
		compared, bothFailed int
	}{
		"one row":                {except(usual, "500", 3), except(usual, "500", 3), status.PredictionGood, "", 4, 1},
		"the first row":          {except(usual, "500", 1), except(usual, "500", 1), status.PredictionGood, "", 4, 1},
		"one branch":             {inTurn(usual, "500", usual), inTurn(usual, usual, usual, "500", usual), status.PredictionGood, "", 4, 1},
		"only warming up":        {inTurn("500", usual), except(usual, "500", 1), status.PredictionGood, "", 4, 0},
		"the same empty answer":  {except(usual, nothing, 1, 3), except(usual, nothing, 1, 3), status.PredictionGood, "", 5, 0},
		"another row":            {except(usual, "500", 3), except(usual, "500", 4), status.PredictionWrong, "1 of 5 requests failed", 0, 0},
		"by chance, alone":       {inTurn(usual, "500", usual), always(usual), status.PredictionWrong, "1 of 5 requests failed", 0, 0},
		"NaN for an error":       {except(usual, scores("NaN"), 3), except(usual, "500", 3), status.PredictionWrong, "1 of 5", 0, 0},
		"a crash for an error":   {except(usual, "hang up", 3), except(usual, "500", 3), status.PredictionWrong, "1 of 5", 0, 0},
		"empty for an error":     {except(usual, nothing, 3), except(usual, "500", 3), status.PredictionWrong, "1 of 5", 0, 0},
		"empty for a prediction": {except(usual, nothing, 3), always(usual), status.PredictionWrong, "1 of 5", 0, 0},
		"every row":              {always("500"), always("500"), status.PredictionFailed, "5 of 5 requests failed, as on the live model", 0, 0},
		"every row is empty":     {always(nothing), always(nothing), status.PredictionFailed, "5 of 5", 0, 0},
		"the live one is broken": {except("500", usual, 1), always("500"), status.PredictionWrong, "4 of 5", 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			got := compareInMemory(t, "seldon", numberedCases(5), 0, c.copied, c.live)
			want(t, got.Answer, c.outcome, c.fault, "")
			if m := got.exam.Comparison; m != nil && (m.Compared != c.compared || m.BothFailed != c.bothFailed) {
				t.Errorf("got %+v", m)
			}
		})
	}
}

func TestSharedFailureIsNamedAndNotSentToTheRelease(t *testing.T) {
	picky, cases := except(irisAnswer, "500", 1, 4), numberedCases(5)
	x := compareInMemory(t, "seldon", cases, 0, picky, picky).exam
	if got := x.Comparison.BothFailedAt; !slices.Equal(got, []string{"line 1", "line 4"}) {
		t.Errorf("%q are named", got)
	}
	if got := x.CheckForRelease(Check{Request: cases[0].Request.Text}).Request; string(got) != "2" {
		t.Errorf("the release gets request %s", got)
	}
	cases[3].Expect.Text = []byte(irisAnswer)
	want(t, compareInMemory(t, "seldon", cases, 0, picky, picky).Answer, status.PredictionWrong, "1 of 5", "line 4")
}

func TestWhatCountsAsAChange(t *testing.T) {
	output := func(parameters string) string {
		return `{"parameters": ` + parameters + `, "outputs": [{"name": "y", "parameters": ` + parameters + `, "data": [1]}]}`
	}
	tensor := tftensor("DT_FLOAT", packed[float32](0.1, 0.9), 1, 2)
	for _, c := range []struct {
		protocol, copied, live string
		reason                 status.Reason
	}{
		{"v2", output(`{"content_type": "np"}`), output(`{"content_type": "np", "headers": null}`), ""},
		{"v2", output(`null`), output(`{"content_type": "np"}`), ""},
		{"seldon", tftensor("DT_FLOAT", packed[float32](0.100001, 0.9), 1, 2), tensor, ""},
		{"seldon", tftensor("DT_FLOAT", packed[float32](0.2, 0.8), 1, 2), tensor, AnswersChanged},
		{"seldon", tftensor("DT_FLOAT", packed[float32](0.1, 0.9), 2, 1), tensor, AnswerShapeChanged},
		{"seldon", `{"jsonData": ["cat"]}`, `{"jsonData": []}`, AnswersChanged},
	} {
		got := compareInMemory(t, c.protocol, numberedCases(1), 0, always(c.copied), always(c.live))
		if got.Reason != c.reason || got.exam.Comparison == nil {
			t.Errorf("%+v gave %+v", c, got.Answer)
		}
	}
}
