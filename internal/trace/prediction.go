package trace

import (
	"net/http"

	"example.com/kubectl-seldon/pkg/status"
)

// causeByHTTPStatus is for a stored prediction that has only an HTTP status to say why it was not good.
func causeByHTTPStatus(p status.Prediction) status.PredictionCause {
	switch {
	case p.Outcome == status.PredictionUnreachable && p.Status == http.StatusForbidden:
		return status.CauseForbidden
	case p.Outcome != status.PredictionFailed && p.Outcome != status.PredictionWrong, p.Reason != "":
		return ""
	case p.Status == 0:
		return status.CauseNoAnswer
	case p.Status == http.StatusOK:
		return status.CauseBadAnswer
	case p.Status == http.StatusNotFound:
		return status.CauseNoRoute
	}
	return status.CauseModelError
}
