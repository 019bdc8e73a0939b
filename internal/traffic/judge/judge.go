// Package judge holds the counts of callers' requests against limits. It reads no clock and does no I/O.
package judge

import (
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// DefaultMinRequests is the default of Limits.MinRequests.
const DefaultMinRequests = 20

// ShortSample is for how long callers are counted where no rollout sets the time, as in a one-shot status.
const ShortSample = 5 * time.Second

// Limits say what new pods may do to callers. Traces store them.
type Limits struct {
	// MaxErrorRate is a fraction of the requests.
	MaxErrorRate float64 `json:"maxErrorRate"`
	// MaxSlowdown is a factor on the old pods' mean latency, or zero for no limit.
	MaxSlowdown float64 `json:"maxSlowdown,omitempty"`
	// MinRequests is how many the new pods must have had to pass.
	MinRequests int `json:"minRequests"`
}

// judged returns the predictors that a rollout changes or, if it changes none, all. Traffic may be nil.
func judged(traffic *status.Traffic) []status.PredictorTraffic {
	if traffic == nil {
		return nil
	}
	changed := slices.DeleteFunc(slices.Clone(traffic.Predictors), func(p status.PredictorTraffic) bool { return !p.Changed })
	if len(changed) == 0 {
		return traffic.Predictors
	}
	return changed
}

// Problems returns one for each predictor against whose new pods there is real evidence. Traffic may be nil.
func (l Limits) Problems(traffic *status.Traffic) (all []status.Problem) {
	for _, p := range judged(traffic) {
		switch {
		case l.hasTooManyServerErrors(p):
			all = append(all, l.serverErrorsProblem(p))
		case l.hasMoreClientErrors(p):
			all = append(all, problem(p, status.ErrorRate,
				"get more client errors (4xx) than from the old pods, as after a changed input schema"))
		case l.isTooSlow(p):
			all = append(all, problem(p, status.TooSlow,
				fmt.Sprintf("wait longer than for the old pods, and --max-slowdown allows %g times as long", l.MaxSlowdown)))
		}
	}
	return all
}

// PresentProblems is for a status, whose few seconds could never give real evidence of a small share. So it goes by the
// share that it shows, and only passes over a single error. Traffic may be nil.
func (l Limits) PresentProblems(traffic *status.Traffic) (all []status.Problem) {
	for _, p := range judged(traffic) {
		if p.New.ServerErrors > 1 && float64(p.New.ServerErrors) > l.MaxErrorRate*float64(p.New.Total) {
			all = append(all, l.serverErrorsProblem(p))
		}
	}
	return all
}

func (l Limits) serverErrorsProblem(p status.PredictorTraffic) status.Problem {
	return problem(p, status.ErrorRate, "get server errors, and --max-error-rate allows "+words.Percent(l.MaxErrorRate))
}

func problem(p status.PredictorTraffic, reason status.Reason, callers string) status.Problem {
	return status.Problem{
		Key: p.Predictor + "/" + string(reason), Reason: reason, Message: "callers of predictor " + p.Predictor + " " + callers,
		Predictor: p.Predictor, Pod: p.Pod, Container: p.Container, Crashed: reason == status.ErrorRate,
	}
}

func serverErrors(r status.Requests) proportion { return proportion{r.ServerErrors, r.Total} }
func clientErrors(r status.Requests) proportion { return proportion{r.ClientErrors, r.Total} }

// together returns what both sides got at the same time. An error that comes while the new pods have a large share is
// likely to be theirs by chance, so the old pods' requests are scaled to the shares that held when the errors came.
func together(p status.PredictorTraffic, errorsOf func(status.Requests) proportion) (fresh, old proportion) {
	var expectedNew float64
	for _, overlap := range p.Together {
		a, b := errorsOf(overlap.New), errorsOf(overlap.Old)
		fresh, old = fresh.plus(a), old.plus(b)
		expectedNew += float64(a.hits+b.hits) * float64(a.total) / float64(max(a.total+b.total, 1))
	}
	if expectedNew > 0 {
		expectedOld := float64(fresh.hits+old.hits) - expectedNew
		old.total = max(int(math.Round(float64(fresh.total)*expectedOld/expectedNew)), old.hits)
	}
	return fresh, old
}

// alone returns what the new pods got while no old pod served.
func alone(p status.PredictorTraffic) status.Requests {
	requests := p.New
	for _, overlap := range p.Together {
		requests = requests.Minus(overlap.New)
	}
	return requests
}

func (l Limits) hasTooManyServerErrors(p status.PredictorTraffic) bool {
	if beside, old := together(p, serverErrors); beside.isAbove(l.MaxErrorRate) && beside.isWorseThan(old) {
		return true
	}
	later, earlier := serverErrors(alone(p)), serverErrors(p.Old)
	// No limit was given, and the old pods had errors too. So only more errors than theirs are the release's.
	if l.MaxErrorRate == 0 && earlier.hits > 0 {
		return later.isWorseThan(earlier)
	}
	return later.isAbove(l.MaxErrorRate)
}

// hasMoreClientErrors always needs old pods, since some callers send bad requests all the time.
func (l Limits) hasMoreClientErrors(p status.PredictorTraffic) bool {
	beside, old := together(p, clientErrors)
	later := clientErrors(alone(p))
	return beside.isAbove(l.MaxErrorRate) && beside.isWorseThan(old) ||
		later.isAbove(l.MaxErrorRate) && later.isWorseThan(clientErrors(p.Old))
}

// leastSlowdown is within the noise of a pod that has only just started.
const leastSlowdown = 10 * time.Millisecond

func (l Limits) isTooSlow(p status.PredictorTraffic) bool {
	var fresh, old status.Requests
	for _, overlap := range p.Together {
		fresh, old = fresh.Plus(overlap.New), old.Plus(overlap.Old)
	}
	if min(fresh.Good(), old.Good()) < leastForAMean {
		fresh, old = p.New, p.Old
	}
	return l.MaxSlowdown > 0 && fresh.MeanLatency()-old.MeanLatency() >= leastSlowdown && isSlowerThan(fresh, old, l.MaxSlowdown)
}

// Shortfall says why too few requests have been counted for a pass, or returns "". Traffic may be nil.
func (l Limits) Shortfall(traffic *status.Traffic) string {
	total := 0
	for _, p := range judged(traffic) {
		total += p.New.Total
		if why := l.shortfallOf(p); why != "" && p.Changed {
			return why
		}
	}
	if total < l.MinRequests {
		return fmt.Sprintf("the pods got %s from callers, and --min-requests is %d", words.Count(total, "request"), l.MinRequests)
	}
	return ""
}

func (l Limits) shortfallOf(p status.PredictorTraffic) string {
	if p.New.Total < l.MinRequests {
		return fmt.Sprintf("the new pods of predictor %s got %s from callers, and --min-requests is %d",
			p.Predictor, words.Count(p.New.Total, "request"), l.MinRequests)
	}
	if l.isUndecided(p, serverErrors) || l.isUndecided(p, clientErrors) {
		return "the new pods of predictor " + p.Predictor + " gave more errors than the old pods, " +
			"but callers sent too few requests to tell whether that is chance"
	}
	if p.OldPredictor == "" || p.Old.Total >= l.MinRequests {
		return ""
	}
	tooFew := fmt.Sprintf("the old pods of predictor %s got %s from callers, which is too few to ",
		p.OldPredictor, words.Count(p.Old.Total, "request"))
	switch {
	case serverErrors(p.New).isAbove(l.MaxErrorRate), clientErrors(p.New).isAbove(l.MaxErrorRate):
		return tooFew + "tell whether they have the new pods' errors too"
	case l.MaxSlowdown > 0:
		return tooFew + "measure --max-slowdown"
	}
	return ""
}

// isUndecided reports whether errors above the limit can be put down neither to the release nor to what both sides share.
func (l Limits) isUndecided(p status.PredictorTraffic, errorsOf func(status.Requests) proportion) bool {
	beside, old := together(p, errorsOf)
	oldWereIdle := old.hits == 0 && old.total < l.MinRequests
	return beside.isAbove(l.MaxErrorRate) && (oldWereIdle || beside.seemsWorseThan(old))
}
