package judge

import (
	"math"

	"example.com/kubectl-seldon/pkg/status"
)

// The bar for real evidence is high, because the counts are tested again every second.
// TestFalseAlarmsAndMisses has the rates that come of it.
const (
	// significance is the chance below which a count is not put down to luck.
	significance = 0.001
	// suspicion is the chance below which a count is no pass either. It is tested only when the time is up.
	suspicion = 0.02
	// deviations is the same bar for a mean.
	deviations = 3.1
	// margin is how many times higher the new pods' odds of an error must be than the old pods'.
	margin = 1.5
	// leastErrors rules out a single hiccup, and leastForAMean a pod's first, slow answers.
	leastErrors   = 5
	leastForAMean = 20
)

// A proportion is the number of errors among some requests.
type proportion struct{ hits, total int }

func (p proportion) plus(more proportion) proportion {
	return proportion{p.hits + more.hits, p.total + more.total}
}

// isAbove is a binomial test of whether the true rate is above a limit.
func (p proportion) isAbove(limit float64) bool {
	if limit == 0 {
		return p.hits >= leastErrors
	}
	if p.hits < 2 || float64(p.hits) <= limit*float64(p.total) {
		return false
	}
	logOdds := math.Log(limit / (1 - limit))
	return upperTail(0, p.total, p.hits, func(k int) float64 { return logChoose(p.total, k) + float64(k)*logOdds }) < significance
}

func (p proportion) isWorseThan(other proportion) bool { return p.chanceAgainst(other) < significance }

func (p proportion) seemsWorseThan(other proportion) bool { return p.chanceAgainst(other) < suspicion }

// chanceAgainst is Fisher's exact test. It returns the chance of so many errors if their odds are margin times those of the other.
func (p proportion) chanceAgainst(other proportion) float64 {
	if p.hits < leastErrors || float64(p.hits)*float64(other.total) <= float64(other.hits)*float64(p.total) {
		return 1
	}
	hits := p.hits + other.hits
	logWeight := func(k int) float64 {
		return logChoose(p.total, k) + logChoose(other.total, hits-k) + float64(k)*math.Log(margin)
	}
	return upperTail(max(0, hits-other.total), min(hits, p.total), p.hits, logWeight)
}

// upperTail returns the chance of a value of at least from, in a distribution over least to most that has a single peak.
// It sums outwards from there, for as long as that changes the result.
func upperTail(least, most, from int, logWeight func(int) float64) float64 {
	const negligible, decisive = 1e-12, 1e12
	scale := logWeight(from)
	sum := func(k, step int) (total float64) {
		for ; k >= least && k <= most && total < decisive; k += step {
			weight := math.Exp(logWeight(k) - scale)
			total += weight
			if weight < negligible {
				break
			}
		}
		return total
	}
	upper := sum(from, 1)
	return upper / (upper + sum(from-1, -1))
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

// isSlowerThan is Welch's test of whether the true mean latency is more than a factor times the other's.
func isSlowerThan(fresh, old status.Requests, factor float64) bool {
	if min(fresh.Good(), old.Good()) < leastForAMean {
		return false
	}
	excess := fresh.MeanLatency().Seconds() - factor*old.MeanLatency().Seconds()
	return excess > deviations*math.Sqrt(varianceOfMean(fresh)+factor*factor*varianceOfMean(old))
}

func varianceOfMean(r status.Requests) float64 {
	n := float64(r.Good())
	mean := r.BucketSeconds / n
	return max(r.BucketSquares/n-mean*mean, 0) / n
}
