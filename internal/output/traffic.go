package output

import (
	"math"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// perPredictor returns the cell of a column about callers. With several predictors, each value has its name.
func perPredictor(value func(status.Requests, time.Duration) string) func(report.Row) string {
	return func(r report.Row) string {
		traffic := r.Report.Traffic
		if traffic == nil || traffic.Duration == 0 {
			return ""
		}
		var values []string
		for _, p := range traffic.Predictors {
			text := value(p.New, traffic.Duration)
			if len(traffic.Predictors) > 1 {
				text = p.Predictor + "=" + text
			}
			values = append(values, text)
		}
		return strings.Join(values, ",")
	}
}

func errorRate(r status.Requests, _ time.Duration) string   { return describe.ErrorRate(r) }
func meanLatency(r status.Requests, _ time.Duration) string { return describe.MeanLatency(r) }

func callerLines(traffic *status.Traffic) (lines []string) {
	for _, line := range describe.Callers(traffic) {
		lines = append(lines, "Callers of "+line)
	}
	return lines
}

type callersBody struct {
	Predictor         string        `json:"predictor"`
	RequestsPerSecond float64       `json:"requestsPerSecond"`
	New               requestsBody  `json:"new"`
	OldPredictor      string        `json:"oldPredictor,omitempty"`
	Old               *requestsBody `json:"old,omitempty"`
}

type requestsBody struct {
	Requests           int     `json:"requests"`
	ServerErrors       int     `json:"serverErrors"`
	ClientErrors       int     `json:"clientErrors"`
	MeanLatencySeconds float64 `json:"meanLatencySeconds"`
}

func newCallersBodies(traffic *status.Traffic) (all []callersBody) {
	if traffic == nil || traffic.Duration == 0 {
		return nil
	}
	for _, p := range traffic.Predictors {
		body := callersBody{Predictor: p.Predictor, New: newRequestsBody(p.New), OldPredictor: p.OldPredictor}
		body.RequestsPerSecond = math.Round(100*float64(p.New.Total)/traffic.Duration.Seconds()) / 100
		if p.OldPredictor != "" {
			body.Old = new(newRequestsBody(p.Old))
		}
		all = append(all, body)
	}
	return all
}

func newRequestsBody(r status.Requests) requestsBody {
	return requestsBody{r.Total, r.ServerErrors, r.ClientErrors, r.MeanLatency().Round(time.Microsecond).Seconds()}
}
