package predict

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// An answering gives a pod's answer to the request with this number. It may be a status, as "500", or "hang up".
type answering func(n int) string

func scores(row string) string { return `{"data": {"ndarray": [[` + row + `]]}}` }

func always(answer string) answering { return func(int) string { return answer } }

// examined has an Exam of so many requests, and the means to run it.
type examined struct {
	*Exam
	*fakeCluster
	check       Check
	connections atomic.Int32
}

// newExam puts both pods behind one server, which tells them apart by their routes.
func newExam(t *testing.T, requests int, tried, live answering) *examined {
	x := &examined{Exam: &Exam{Progress: func(int, bool) {}}, check: Check{Tolerance: 0.01}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Instances int }
		_ = json.NewDecoder(r.Body).Decode(&request)
		pod := tried
		if strings.Contains(r.URL.Path, "live") {
			pod = live
		}
		switch answer := pod(request.Instances); answer {
		case "500":
			http.Error(w, `{"error": "no such\ncolumn"}`, http.StatusInternalServerError)
		case "hang up":
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprint(w, strings.Replace(answer, "{", `{"predictions": [1], `, 1))
		}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			x.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	x.fakeCluster = newCluster(t, forwardTo(server.Listener.Addr().String()))
	for n := 1; n <= requests; n++ {
		x.check.Cases = append(x.check.Cases, Case{Request: Document{Name: fmt.Sprint("line ", n), Text: fmt.Appendf(nil, `{"instances": %d}`, n)}})
	}
	if live != nil {
		x.Live = func(context.Context) (LivePod, error) { return LivePod{Entrypoint: podNamed("live")}, nil }
	}
	return x
}

func podNamed(node string) sdep.Entrypoint {
	e := churn
	e.Protocol, e.Node = "tensorflow", node
	return e
}

func (x *examined) run(t *testing.T) Answer {
	return x.Examine(t.Context(), podNamed("copy"), x.check, x.Exam)
}

func except(usual, odd string, numbers ...int) answering {
	return func(n int) string {
		if slices.Contains(numbers, n) {
			return odd
		}
		return usual
	}
}

func TestExamCountsAndNamesItsFailures(t *testing.T) {
	x := newExam(t, 50, always(irisAnswer), nil)
	want(t, x.run(t), status.PredictionGood, "", "")
	if x.Sent != 50 || x.connections.Load() != 1 {
		t.Errorf("%d requests took %d connections", x.Sent, x.connections.Load())
	}
	got := newExam(t, 50, except(irisAnswer, "500", 7, 8, 9, 10, 11, 12, 50), nil).run(t)
	want(t, got, status.PredictionWrong, "7 of 50 requests failed", "line 7: the model answered 500 Internal Server Error: no such column\nline 8")
	if lines := strings.Count(got.Detail, "\n") + 1; lines != maxNamed {
		t.Errorf("%d are named", lines)
	}
	want(t, newExam(t, 50, except(irisAnswer, "hang up", 2, 3, 4), nil).run(t), status.PredictionWrong, "stopped answering with 46 requests still to send", "line 2")
}

func TestExamStartsAgainForAModelThatWarmsUp(t *testing.T) {
	var asked atomic.Int32
	x := newExam(t, 5, func(int) string { return except(irisAnswer, "500", 1, 2, 3, 4, 5, 6, 7)(int(asked.Add(1))) }, nil)
	want(t, x.run(t), status.PredictionFailed, "5 of 5", "line 1")
	want(t, x.run(t), status.PredictionGood, "", "")
	want(t, newExam(t, 5, except(irisAnswer, "500", 1), nil).run(t), status.PredictionWrong, "1 of 5", "line 1")
}

func TestLivePodThatStopsAnsweringDoesNotEndTheComparison(t *testing.T) {
	x := newExam(t, 10, always(irisAnswer), except(irisAnswer, "hang up", 2, 3, 4))
	want(t, x.run(t), status.PredictionUnreachable, "the live model cannot be asked", "")
	want(t, x.run(t), status.PredictionGood, "", "")
	if c := x.Comparison; c.Compared != 7 || c.LiveFailed != 3 {
		t.Errorf("got %+v", c)
	}
	x = newExam(t, 10, always(irisAnswer), always("hang up"))
	if x.run(t); x.Comparison.NotCompared != "the live model does not answer" {
		t.Errorf("got %+v", x.Comparison)
	}
}

func TestExamGoesOnAfterABrokenTunnel(t *testing.T) {
	var x *examined
	var asked atomic.Int32
	x = newExam(t, 10, func(int) string {
		if asked.Add(1) == 5 {
			x.cut()
		}
		return irisAnswer
	}, nil)
	want(t, x.run(t), status.PredictionUnreachable, "", "")
	want(t, x.run(t), status.PredictionGood, "", "")
	if asked.Load() != 11 {
		t.Errorf("%d requests", asked.Load())
	}
}

func TestComparison(t *testing.T) {
	live := except(scores("0.1, 0.9"), "500", 1, 2)
	tried := func(n int) string {
		return cmp.Or(map[int]string{3: scores("0.7, 0.3"), 4: scores("0.2, 0.8")}[n], scores("0.1, 0.9001"))
	}
	for percent, reason := range map[float64]status.Reason{20: "", 19.9: AnswersChanged} {
		x := newExam(t, 12, tried, live)
		x.Limits.MaxChanged = &percent
		if got := x.run(t); got.Reason != reason || (got.Outcome == status.PredictionGood) != (reason == "") {
			t.Errorf("%g%%: got %+v", percent, got)
		}
		got := *x.Comparison
		got.New, got.Live, got.Largest = Latencies{}, Latencies{}, math.Round(got.Largest*100)
		want := Comparison{Pod: churn.Pod, LiveServes: true, Compared: 10, Differed: 2, Changed: 2, LiveFailed: 2,
			LiveFailedAt: []string{"line 1", "line 2"}, Largest: 60, LargestAt: "line 3", Rows: 10, TopChanged: 1}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestNothingToCompareWith(t *testing.T) {
	for why, live := range map[string]struct {
		pod    sdep.Entrypoint
		whyNot string
	}{
		"another protocol":   {pod: churn},
		"none":               {churn, "none"},
		"fails each request": {pod: podNamed("live")},
	} {
		x := newExam(t, 3, always(irisAnswer), always("500"))
		x.Live = func(context.Context) (LivePod, error) {
			return LivePod{Entrypoint: live.pod, WhyNone: live.whyNot, NothingServes: live.whyNot != ""}, nil
		}
		want(t, x.run(t), status.PredictionGood, "", "")
		if w := x.Comparison.Warnings(); len(w) != 1 || w[0].Reason != NotCompared || !strings.Contains(w[0].Message, why) {
			t.Errorf("got %v, want %q", w, why)
		}
		if x.Comparison.LiveServes != (live.whyNot == "") {
			t.Errorf("%s: got %+v", why, x.Comparison)
		}
		x.Limits.MaxChanged = new(0.0)
		if x.Comparison.LiveServes {
			want(t, x.run(t), status.PredictionWrong, why, "")
		} else {
			want(t, x.run(t), status.PredictionGood, "", "")
		}
		x.Limits.FailOn = Warnings()
		want(t, x.run(t), status.PredictionWrong, why, "")
	}
}

func TestSlowdownNeedsTenMilliseconds(t *testing.T) {
	for _, c := range []struct {
		tried, live time.Duration
		want        status.Reason
	}{{9, 1, ""}, {11, 1, status.TooSlow}, {200, 100, ""}, {201, 100, status.TooSlow}} {
		got, _ := Limits{MaxSlowdown: 2}.Judge(&Comparison{New: Latencies{Median: c.tried * time.Millisecond}, Live: Latencies{Median: c.live * time.Millisecond}})
		if got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestShapesAndTopClasses(t *testing.T) {
	v2 := func(shape, datatype, data string) string {
		return fmt.Sprintf(`{"id": %q, "outputs": [{"name": "p", "shape": [%s], "datatype": %q, "data": [%s]}]}`, data, shape, datatype, data)
	}
	for _, c := range []struct {
		live, tried, reshaped string
		rows, top             int
	}{
		{irisAnswer, scores("0.1, 0.9"), "data.names", 1, 0},
		{scores("1, 2"), irisAnswer, "", 1, 0},
		{scores("1, 2"), scores("1, 2, 3"), "data.ndarray[0]", 1, 1},
		{scores("1"), scores(`"1"`), "data.ndarray[0][0]", 0, 0},
		{`{"jsonData": {"hits": [1], "a": null}, "meta": {"puid": "x", "metrics": [1]}}`, `{"jsonData": {"hits": [1, 2], "a": 1}}`, "", 0, 0},
		{v2("2, 2", "FP32", "1, 2, 4, 3"), v2("2, 2", "FP32", "1, 2, 3, 4"), "", 2, 1},
		{v2("2", "FP32", "1, 2"), v2("2", "FP64", "2, 1"), "outputs.p.datatype", 0, 0},
		{v2("1, 2", "FP32", "1, 2"), v2("2, 1", "FP32", "1, 2"), "outputs.p.shape[0]", 0, 0},
	} {
		was, _ := parseObject([]byte(c.live))
		is, _ := parseObject([]byte(c.tried))
		reduceToContent(was)
		reduceToContent(is)
		var m Comparison
		m.measure(predictionIn(was), is, "")
		got := ""
		if d := otherShape("", was, is, true); d != nil {
			got = Check{}.place(d)
		}
		if got != c.reshaped || m.Rows != c.rows || m.TopChanged != c.top {
			t.Errorf("%+v: got %q, %d rows, %d changed", c, got, m.Rows, m.TopChanged)
		}
	}
}
