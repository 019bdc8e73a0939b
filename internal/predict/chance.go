package predict

import (
	"cmp"
	"math"
	"slices"
)

// This file tells a changed model from one that answers at random, as an A/B graph does.
//
// Where the first answers of the copy and the live pod differ, both are asked again, in rounds. A round is won by
// the pod whose new answer is more like the copy's first. If the two are the same model, each wins with a chance of
// one half, however that model draws its answers. So the wins make a sign test, and the copy's lead says how much
// of the difference is a change. For a deterministic model that has changed, the copy wins every round.

const (
	// requiredOdds is how much better a change must explain the wins than chance does. By Ville's inequality, an
	// unchanged model reaches these odds in fewer than 1 of so many comparisons, whenever the asking stops.
	requiredOdds = 1000
	// conclusiveWins is how many wins, with no loss, prove a change in one request even among thousands.
	conclusiveWins = 24
	// maxConclusive is how many requests are followed that far. More would only add to production's load.
	maxConclusive = 50
	// decidedRoundsBudget is shared among the requests, so that few requests are each asked more often.
	decidedRoundsBudget                = 600
	minDecidedRounds, maxDecidedRounds = 2, 48
	// maxRounds ends the asking for an answer so rare that neither pod gives it again.
	maxRounds = 200
	// A request with more different answers than fewAnswers has noise in them, and waiting for one to recur is futile.
	fewAnswers = 4
)

// A hypothesis is one way in which a model may have changed.
type hypothesis struct {
	// affected is the share of the differing requests that have changed, and winChance is the copy's in those.
	affected, winChance float64
}

// hypotheses go from a clear change in a few requests to a slight one in all.
var hypotheses = [...]hypothesis{
	{0.01, 1}, {0.1, 1}, {0.5, 1}, {1, 1},
	{0.1, 0.9}, {0.5, 0.9}, {1, 0.9},
	{0.5, 0.75}, {1, 0.75},
	{1, 0.6},
}

// A recheck is the rounds of one request whose first answers differ. Its objects are predictions.
type recheck struct {
	check                Check
	firstCopy, firstLive object
	// different has the first few answers that differ from each other.
	different []object

	rounds, copyWins, liveWins, draws int
	copyVaried, liveVaried            bool
}

func newRecheck(c Check, firstCopy, firstLive object) *recheck {
	return &recheck{check: c, firstCopy: firstCopy, firstLive: firstLive, different: []object{firstCopy, firstLive}}
}

// addRound treats both answers alike, on which the whole test rests.
func (r *recheck) addRound(ofCopy, ofLive object) {
	copyRepeats, liveRepeats := r.check.matches(ofCopy, r.firstCopy), r.check.matches(ofLive, r.firstCopy)
	switch {
	case copyRepeats && !liveRepeats:
		r.copyWins++
	case liveRepeats && !copyRepeats:
		r.liveWins++
	case len(r.different) > fewAnswers:
		r.awardToNearer(ofCopy, ofLive)
	}
	r.rounds++
	r.copyVaried = r.copyVaried || !copyRepeats
	r.liveVaried = r.liveVaried || !r.check.matches(r.firstLive, ofLive)
	for _, answer := range []object{ofCopy, ofLive} {
		isSame := func(seen object) bool { return r.check.matches(seen, answer) }
		if len(r.different) <= fewAnswers && !slices.ContainsFunc(r.different, isSame) {
			r.different = append(r.different, answer)
		}
	}
}

// awardToNearer goes by how much nearer an answer is to the copy's first than to the live pod's.
func (r *recheck) awardToNearer(ofCopy, ofLive object) {
	lean := func(answer object) float64 { return distance(answer, r.firstLive) - distance(answer, r.firstCopy) }
	switch cmp.Compare(lean(ofCopy), lean(ofLive)) {
	case 1:
		r.copyWins++
	case -1:
		r.liveWins++
	default:
		r.draws++
	}
}

func (r *recheck) decided() int { return r.copyWins + r.liveWins + r.draws }

func (r *recheck) oneSided() bool { return max(r.copyWins, r.liveWins) == r.decided() }

// A changeEstimate sums up the rechecks of a comparison.
type changeEstimate struct {
	// logOdds is, for each hypothesis, the logarithm of its likelihood ratio against chance.
	logOdds [len(hypotheses)]float64
	// lead is the sum of the copy's lead in each request, from -1 to 1. For an unchanged model its mean is 0.
	lead float64
	// differed counts the rechecks. conclusive and liveVaried are parts of it.
	differed, conclusive, liveVaried int
	anyVaried                        bool
}

// needsRound reports whether to ask once more, in a comparison of so many requests.
func (e *changeEstimate) needsRound(r *recheck, requests int) bool {
	deterministic := !e.anyVaried && !r.copyVaried && !r.liveVaried
	wanted := min(max(decidedRoundsBudget/requests, minDecidedRounds), maxDecidedRounds)
	switch {
	case deterministic && e.conclusive > 0:
		wanted = 1
	case deterministic, r.oneSided() && e.conclusive < maxConclusive:
		wanted = conclusiveWins
	}
	return r.decided() < wanted && r.rounds < maxRounds
}

func (e *changeEstimate) add(r *recheck) {
	for i, h := range hypotheses {
		ifAffected := math.Pow(2*h.winChance, float64(r.copyWins)) * math.Pow(2-2*h.winChance, float64(r.liveWins))
		e.logOdds[i] += math.Log(1 - h.affected + h.affected*ifAffected)
	}
	e.differed++
	e.lead += float64(r.copyWins-r.liveWins) / float64(max(r.decided(), 1))
	if r.oneSided() && r.copyWins >= conclusiveWins {
		e.conclusive++
	}
	if r.liveVaried {
		e.liveVaried++
	}
	e.anyVaried = e.anyVaried || r.copyVaried || r.liveVaried
}

// changed returns how many of the differences go beyond chance.
func (e *changeEstimate) changed() int {
	var odds float64
	for _, logOdds := range e.logOdds {
		odds += math.Exp(logOdds) / float64(len(hypotheses))
	}
	switch {
	case odds < requiredOdds:
		return 0
	case e.liveVaried == 0:
		return e.differed
	}
	return max(int(math.Round(e.lead)), e.conclusive, 1)
}
