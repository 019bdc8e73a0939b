package judge

import (
	"math"
	"strings"
	"testing"
	"time"

	"example.com/kubectl-seldon/pkg/status"
)

func got(total, serverErrors, clientErrors int) status.Requests {
	return status.Requests{Total: total, ServerErrors: serverErrors, ClientErrors: clientErrors}
}

// taking returns good answers that all take the same time.
func taking(count int, latency time.Duration) status.Requests {
	n, seconds := float64(count), latency.Seconds()
	return status.Requests{Total: count, Seconds: n * seconds, BucketSeconds: n * seconds, BucketSquares: n * seconds * seconds}
}

func beside(fresh, old status.Requests) status.PredictorTraffic {
	return status.PredictorTraffic{Changed: true, New: fresh, Old: old, OldPredictor: "main", Together: []status.Overlap{{New: fresh, Old: old}}}
}

func after(fresh, old status.Requests) status.PredictorTraffic {
	return status.PredictorTraffic{Changed: true, New: fresh, Old: old, OldPredictor: "main"}
}

func TestVerdicts(t *testing.T) {
	const ms = time.Millisecond
	none, onePercent, slowdown := Limits{MinRequests: 20}, Limits{MinRequests: 20, MaxErrorRate: 0.01}, Limits{MinRequests: 20, MaxSlowdown: 1.5}
	for name, c := range map[string]struct {
		limits  Limits
		traffic status.PredictorTraffic
		want    status.Reason
	}{
		"no errors":                             {none, beside(got(100, 0, 0), got(100, 0, 0)), ""},
		"only the new pods fail":                {none, beside(got(10, 10, 0), got(10, 0, 0)), status.ErrorRate},
		"a hiccup":                              {none, beside(got(1000, 4, 0), got(9000, 0, 0)), ""},
		"both sides fail":                       {none, beside(got(500, 250, 0), got(500, 240, 0)), ""},
		"worse, and within the limit":           {onePercent, beside(got(10000, 90, 0), got(10000, 0, 0)), ""},
		"worse, and above the limit":            {onePercent, beside(got(10000, 200, 0), got(10000, 0, 0)), status.ErrorRate},
		"above the limit, with no old pods":     {onePercent, status.PredictorTraffic{New: got(100, 10, 0)}, status.ErrorRate},
		"above the limit once the old are gone": {onePercent, after(got(100, 10, 0), got(100, 10, 0)), status.ErrorRate},
		"with no limit, as the old pods were":   {none, after(got(1000, 10, 0), got(1000, 10, 0)), ""},
		"with no limit, worse than they were":   {none, after(got(1000, 100, 0), got(1000, 10, 0)), status.ErrorRate},
		"a jump in 4xx":                         {none, beside(got(30, 0, 30), got(30, 0, 1)), status.ErrorRate},
		"a jump in 4xx once the old are gone":   {none, after(got(30, 0, 30), got(30, 0, 1)), status.ErrorRate},
		"4xx as ever":                           {none, beside(got(300, 0, 90), got(300, 0, 90)), ""},
		"4xx with no old pods":                  {none, status.PredictorTraffic{New: got(100, 0, 100)}, ""},
		"slower":                                {slowdown, beside(taking(30, 200*ms), taking(30, 100*ms)), status.TooSlow},
		"slower, within the limit":              {slowdown, beside(taking(30, 140*ms), taking(30, 100*ms)), ""},
		"slower by a few milliseconds":          {slowdown, beside(taking(30, 9*ms), taking(30, ms)), ""},
		"one slow first answer":                 {slowdown, beside(taking(99, 2*ms).Plus(taking(1, 5*time.Second)), taking(100, 2*ms)), ""},
		"too few requests":                      {none, beside(got(19, 0, 0), got(500, 0, 0)), status.NoTraffic},
		"errors, and too few to compare with":   {none, beside(got(30, 30, 0), got(1, 0, 0)), status.NoTraffic},
		"half fail, short of real evidence":     {none, beside(got(20, 10, 0), got(20, 0, 0)), status.NoTraffic},
		"an eighth fail, short of it too":       {none, beside(got(100, 12, 0), got(100, 0, 0)), status.NoTraffic},
		"a few more errors, as chance gives":    {none, beside(got(1000, 8, 0), got(1000, 4, 0)), ""},
		"too few to measure a slowdown":         {slowdown, beside(taking(30, 200*ms), taking(3, 100*ms)), status.NoTraffic},
		"a billion requests":                    {onePercent, beside(got(1e9, 2e7, 0), got(1e9, 1e7, 0)), status.ErrorRate},
	} {
		traffic := &status.Traffic{Predictors: []status.PredictorTraffic{c.traffic}}
		var verdict status.Reason
		if problems := c.limits.Problems(traffic); len(problems) > 0 {
			verdict = problems[0].Reason
		} else if c.limits.Shortfall(traffic) != "" {
			verdict = status.NoTraffic
		}
		if verdict != c.want {
			t.Errorf("%s: got %q, want %q", name, verdict, c.want)
		}
	}
}

func TestStatusGoesByTheShareThatItShows(t *testing.T) {
	for errors, want := range map[int]int{0: 0, 1: 0, 2: 1} {
		traffic := &status.Traffic{Predictors: []status.PredictorTraffic{{New: got(50, errors, 0)}}}
		if problems := (Limits{MaxErrorRate: 0.01}).PresentProblems(traffic); len(problems) != want {
			t.Errorf("%d errors in 50 give %v", errors, problems)
		}
	}
}

func TestOnlyThePredictorsThatChangeAreJudged(t *testing.T) {
	limits := Limits{MinRequests: 20, MaxErrorRate: 0.01}
	traffic := &status.Traffic{Predictors: []status.PredictorTraffic{{Predictor: "main", New: got(900, 900, 0)}, {Predictor: "canary", Changed: true}}}
	if problems, shortfall := limits.Problems(traffic), limits.Shortfall(traffic); len(problems) > 0 || !strings.Contains(shortfall, "canary got 0") {
		t.Errorf("got %v and %q", problems, shortfall)
	}
}

// The values are those of the exact formulas: 1/2^10 + 10/2^10, and 1.5^5 over the sum of C(5,k)² 1.5^k.
func TestTailsAreExact(t *testing.T) {
	binomial := upperTail(0, 10, 9, func(k int) float64 { return logChoose(10, k) })
	fisher := upperTail(0, 5, 5, func(k int) float64 { return 2*logChoose(5, k) + float64(k)*math.Log(1.5) })
	if math.Abs(binomial-11.0/1024) > 1e-9 || math.Abs(fisher-7.59375/735.15625) > 1e-9 {
		t.Errorf("got %g and %g", binomial, fisher)
	}
}
