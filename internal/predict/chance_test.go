package predict

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"example.com/kubectl-seldon/pkg/status"
)

func alwaysLive(context.Context) (LivePod, error) { return LivePod{Entrypoint: churn}, nil }

// A randomModel answers the request with this number.
type randomModel func(random *rand.Rand, n int) string

// abTest is an A/B graph, whose second branch has this share of the requests and gives this score.
func abTest(share float64, score string) randomModel {
	return func(random *rand.Rand, _ int) string {
		if random.Float64() < share {
			return scores(score)
		}
		return scores("0.9")
	}
}

// noisy never gives the same score twice.
func noisy(mean, deviation float64) randomModel {
	return func(random *rand.Rand, _ int) string {
		return scores(fmt.Sprint(mean + deviation*random.NormFloat64()))
	}
}

// stamped puts a random ID beside a fixed score.
func stamped(score string) randomModel {
	return func(random *rand.Rand, _ int) string {
		return fmt.Sprintf(`{"jsonData": {"trace": "%x", "score": %s}}`, random.Uint64(), score)
	}
}

// changedIn is the model, but for a new answer to the first few requests.
func changedIn(requests int, model randomModel) randomModel {
	return func(random *rand.Rand, n int) string {
		if n <= requests {
			return scores("0.5")
		}
		return model(random, n)
	}
}

// simulate returns how many of the runs fail --max-changed or --fail-on.
func simulate(t *testing.T, runs, requests int, maxChanged float64, copied, live randomModel) (failed int) {
	var liveAsked int
	for seed := range uint64(runs) {
		random := rand.New(rand.NewPCG(seed, uint64(requests)))
		got := compareInMemory(t, "seldon", numberedCases(requests), maxChanged,
			func(n int) string { return copied(random, n) },
			func(n int) string { return live(random, n) })
		if got.Outcome != status.PredictionGood {
			failed++
		}
		liveAsked += got.liveAsked
	}
	t.Logf("%d of %d runs failed; the live pod got %d requests for %d", failed, runs, liveAsked/runs, requests)
	return failed
}

func simulationRuns() int {
	if testing.Short() {
		return 3
	}
	return 40
}

func TestUnchangedRandomModelPassesTheStrictestLimit(t *testing.T) {
	clocks := map[*rand.Rand]int{} // one for each run
	var runs, failed int
	for name, model := range map[string]randomModel{
		"50/50": abTest(0.5, "0.1"), "90/10": abTest(0.1, "0.1"), "99/1": abTest(0.01, "0.1"),
		"branches of two shapes": abTest(0.3, "0.1, 0.2"),
		"noise":                  noisy(0.5, 0.05),
		"noise at the tolerance": noisy(0.5, 0.00005),
		"a random ID":            stamped("0.9"),
		"a clock": func(run *rand.Rand, _ int) string {
			clocks[run]++
			return scores(fmt.Sprint(clocks[run]))
		},
	} {
		for _, requests := range []int{1, 5, 60} {
			t.Run(fmt.Sprint(name, ", ", requests), func(t *testing.T) {
				runs += simulationRuns()
				failed += simulate(t, simulationRuns(), requests, 0, model, model)
			})
		}
	}
	if failed > runs/requiredOdds {
		t.Errorf("%d of %d unchanged models failed", failed, runs)
	}
}

func TestChangedRandomModelIsCaught(t *testing.T) {
	even, steady := abTest(0.5, "0.1"), abTest(0, "")
	for name, c := range map[string]struct {
		requests     int
		maxChanged   float64
		copied, live randomModel
	}{
		"one branch of 50/50":        {60, 5, abTest(0.5, "0.12"), even},
		"the small branch of 90/10":  {200, 5, abTest(0.1, "0.12"), abTest(0.1, "0.1")},
		"50/50 to 80/20":             {60, 5, abTest(0.2, "0.1"), even},
		"90/10 to 50/50":             {60, 5, even, abTest(0.1, "0.1")},
		"a branch has gone":          {60, 5, steady, even},
		"a branch is new":            {60, 2, abTest(0.1, "0.1"), steady},
		"noise is new":               {20, 5, noisy(0.9, 0.05), steady},
		"noise around another mean":  {60, 5, noisy(0.6, 0.05), noisy(0.5, 0.05)},
		"a score beside a random ID": {60, 5, stamped("0.7"), stamped("0.9")},
		"3 requests of 100":          {100, 2, changedIn(3, even), even},
		"1 request of 100":           {100, 0, changedIn(1, even), even},
		"the only request":           {1, 5, changedIn(1, even), even},
	} {
		t.Run(name, func(t *testing.T) {
			runs := simulationRuns()
			if caught := simulate(t, runs, c.requests, c.maxChanged, c.copied, c.live); caught < runs*95/100 {
				t.Errorf("only %d of %d were caught", caught, runs)
			}
		})
	}
}

func TestSmallChangeOfARandomModelStaysWithinItsLimit(t *testing.T) {
	even, runs := abTest(0.5, "0.1"), simulationRuns()
	if failed := simulate(t, runs, 100, 10, changedIn(2, even), even); failed > runs/20 {
		t.Errorf("a change of 2%% failed a limit of 10%% in %d of %d runs", failed, runs)
	}
}

func TestDeterministicModelIsCountedExactly(t *testing.T) {
	for _, changed := range []int{0, 1, 7, 8, 100} {
		copied := func(n int) string { return changedIn(changed, abTest(0, ""))(rand.New(rand.NewPCG(1, 1)), n) }
		got := compareInMemory(t, "seldon", numberedCases(100), 7, copied, always(scores("0.9")))
		if c := got.exam.Comparison; c.Changed != changed || c.Compared != 100 || (got.Reason == AnswersChanged) != (changed > 7) {
			t.Errorf("%d changed answers gave %+v and %+v", changed, got.Answer, c)
		}
		if got.liveAsked > 100+changed+conclusiveWins {
			t.Errorf("%d changed answers took %d requests to the live pod", changed, got.liveAsked)
		}
	}
}
