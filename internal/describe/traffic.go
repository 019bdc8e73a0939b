package describe

import (
	"fmt"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// Callers says what the callers of each predictor have got: from the new pods and the old, if there are two sides.
func Callers(traffic *status.Traffic) (lines []string) {
	if traffic == nil || traffic.Duration == 0 {
		return nil
	}
	for _, p := range traffic.Predictors {
		if p.OldPredictor == "" {
			lines = append(lines, p.Predictor+": "+requests(p.New, traffic.Duration))
			continue
		}
		old := p.Predictor + ", old pods: "
		if p.OldPredictor != p.Predictor {
			old = p.OldPredictor + ", for comparison: "
		}
		lines = append(lines, p.Predictor+", new pods: "+requests(p.New, 0), old+requests(p.Old, 0))
	}
	return lines
}

// requests gives a rate too, if the time is known during which the pods served.
func requests(r status.Requests, long time.Duration) string {
	if r.Total == 0 {
		return "no requests"
	}
	parts := []string{words.Count(r.Total, "request")}
	if long > 0 {
		parts[0] += " (" + RequestRate(r, long) + " a second)"
	}
	parts = append(parts, fmt.Sprintf("%s (%s)", words.Count(r.ServerErrors, "server error"), ErrorRate(r)))
	if r.ClientErrors > 0 {
		parts = append(parts, fmt.Sprintf("%s (%s)",
			words.Count(r.ClientErrors, "client error"), words.Percent(float64(r.ClientErrors)/float64(r.Total))))
	}
	if r.Good() > 0 {
		parts = append(parts, "mean latency "+words.Latency(r.MeanLatency()))
	}
	return strings.Join(parts, ", ")
}

// RequestRate returns the requests a second.
func RequestRate(r status.Requests, long time.Duration) string {
	return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(r.Total)/max(long, time.Millisecond).Seconds()), ".0")
}

// ErrorRate returns the percentage of server errors.
func ErrorRate(r status.Requests) string {
	return words.Percent(float64(r.ServerErrors) / float64(max(r.Total, 1)))
}

// MeanLatency returns that of the good answers, or "-" if there were none.
func MeanLatency(r status.Requests) string {
	if r.Good() == 0 {
		return "-"
	}
	return strings.ReplaceAll(words.Latency(r.MeanLatency()), " ", "")
}
