package trace

import (
	"testing"

	"example.com/kubectl-seldon/pkg/status"
)

func TestStoredHTTPStatusGivesTheCause(t *testing.T) {
	for stored, want := range map[status.Prediction]status.PredictionCause{
		{Outcome: status.PredictionGood, Status: 200}:        "",
		{Outcome: status.PredictionUnreachable}:              "",
		{Outcome: status.PredictionUnreachable, Status: 403}: status.CauseForbidden,
		{Outcome: status.PredictionFailed, Status: 403}:      status.CauseModelError,
		{Outcome: status.PredictionFailed, Status: 404}:      status.CauseNoRoute,
		{Outcome: status.PredictionFailed}:                   status.CauseNoAnswer,
		{Outcome: status.PredictionWrong, Status: 200}:       status.CauseBadAnswer,
	} {
		if got := causeByHTTPStatus(stored); got != want {
			t.Errorf("%+v has the cause %q, want %q", stored, got, want)
		}
	}
}
