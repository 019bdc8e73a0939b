package traffic

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/traffic/judge"
	"example.com/kubectl-seldon/pkg/status"
)

// A world is five minutes of random requests to ten pods. The old pods fail one request in two hundred.
type world struct {
	perSecond int
	// newPods is how many of the pods are new, at a second.
	newPods func(second int) int
	// fails is the chance of an error on a new pod.
	fails float64
	// outage is how many seconds every request fails for, on both sides.
	outage int
}

func always(pods int) func(int) int { return func(int) int { return pods } }

// run returns whether the release was stopped or, at the end, did not pass, and how many errors callers had from its pods until then.
func (w world) run(random *rand.Rand) (stopped bool, errors int) {
	const seconds, oldFails = 300, 0.005
	s := sides{predictors: []status.Predictor{{Name: "main"}}, changed: sets.New("main"), pods: make([]Pod, 10)}
	for i := range s.pods {
		s.pods[i] = Pod{MetricsEndpoint: sdep.MetricsEndpoint{Pod: strconv.Itoa(i)}, Predictor: "main"}
	}
	counts, outageFrom := newTally(time.Time{}), random.IntN(seconds-w.outage)
	for second := range seconds {
		r, hasNews := round{}, false
		for i := range s.pods {
			s.pods[i].isNew, r[s.pods[i].Pod] = i < w.newPods(second), status.Requests{}
		}
		for range w.perSecond {
			pod, answer := s.pods[random.IntN(len(s.pods))], status.Requests{Total: 1}
			chance := oldFails
			if pod.isNew {
				chance = w.fails
			}
			if random.Float64() < chance || second >= outageFrom && second < outageFrom+w.outage {
				answer.ServerErrors, hasNews = 1, true
			}
			r[pod.Pod] = r[pod.Pod].Plus(answer)
		}
		counts.add(s, r, true)
		if hasNews && len(judge.Limits{}.Problems(counts.sample(s, time.Time{}))) > 0 {
			return true, counts.predictors["main"].New.ServerErrors
		}
	}
	isUndecided := judge.Limits{MinRequests: judge.DefaultMinRequests}.Shortfall(counts.sample(s, time.Time{})) != ""
	return isUndecided, counts.predictors["main"].New.ServerErrors
}

func TestFalseAlarmsAndMisses(t *testing.T) {
	runs := 1000
	if testing.Short() {
		runs = 200
	}
	growing := func(second int) int { return 1 + second*9/300 }
	for name, c := range map[string]struct {
		world
		// least and most bound the share of the runs that are stopped.
		least, most float64
	}{
		"as good, a tenth of 50 a second":        {world{50, always(1), 0.005, 0}, 0, 0.005},
		"as good, half of 50 a second":           {world{50, always(5), 0.005, 0}, 0, 0.005},
		"as good, a tenth of 5 a second":         {world{5, always(1), 0.005, 0}, 0, 0.005},
		"as good, half of 5 a second":            {world{5, always(5), 0.005, 0}, 0, 0.005},
		"as good, through a shared outage":       {world{50, always(3), 0.005, 6}, 0, 0.005},
		"as good, an outage while pods roll out": {world{50, growing, 0.005, 6}, 0, 0.005},
		"fails 10% of 5 a second":                {world{10, always(5), 0.1, 0}, 0.99, 1},
		"fails 10% of a tenth of 5 a second":     {world{5, always(1), 0.1, 0}, 0.97, 1},
		"fails all of half of 10 a second":       {world{10, always(5), 1, 0}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			var errors []int
			for range runs {
				if stopped, n := c.run(random); stopped {
					errors = append(errors, n)
				}
			}
			slices.Sort(errors)
			median := append(errors, 0)[len(errors)/2]
			t.Logf("%d of %d runs were stopped, after a median of %d errors", len(errors), runs, median)
			if share := float64(len(errors)) / float64(runs); share < c.least || share > c.most {
				t.Fail()
			}
		})
	}
}

func TestRolloutKnowsTheUsualErrorsFromItsCanary(t *testing.T) {
	s := sides{predictors: []status.Predictor{{Name: "main"}}, changed: sets.New("main"), pods: []Pod{{Predictor: "main", isNew: true}}}
	usual := status.Requests{Total: 2000, ServerErrors: 10}
	for want, canary := range []*status.Traffic{{Predictors: []status.PredictorTraffic{{Predictor: "main", Old: usual, OldPredictor: "main"}}}, nil} {
		counts := newTally(time.Time{})
		counts.startWith(canary)
		counts.add(s, round{"": usual}, true)
		if problems := (judge.Limits{}).Problems(counts.sample(s, time.Time{})); len(problems) != want {
			t.Errorf("after %+v: %v", canary, problems)
		}
	}
}
