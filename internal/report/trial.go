package report

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/harmless"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A Trial is how the copy of one model was made and, unless that was a dry run, how it ended.
// The canary of a copy has a second Trial, whose Result has that Kind.
type Trial struct {
	Model kube.Key
	// Copy is the name of the copy.
	Copy       string
	Predictors []string
	Changes    []harmless.Change
	Result     *Result
	// Startup is how long its pods took at least to get ready, which the release will take too.
	Startup time.Duration
	// ReleaseChecks have, for each predictor, a request that its copy answered well. The real pods get that one.
	ReleaseChecks predict.Checks
	// Comparisons and Accuracies are by predictor.
	Comparisons map[string]*predict.Comparison
	Accuracies  map[string]*predict.Accuracy
	// Findings are the requests that failed or whose answers differ, if those were to be kept.
	Findings []predict.Finding
}

// Key is the one under which the copy is shown.
func (t *Trial) Key() kube.Key {
	if t.IsOfCanary() {
		return t.Result.Key()
	}
	return kube.Key{Kind: kube.Copy, Namespace: t.Model.Namespace, Name: t.Model.Name}
}

// IsOfCanary reports whether it is about what callers got.
func (t *Trial) IsOfCanary() bool { return t.Result != nil && t.Result.Kind == kube.Canary }

// ReplayedTrial returns what a trace knows of the copy that was a target of its wait.
func ReplayedTrial(target tracker.Target, result Result) *Trial {
	t := &Trial{Model: kube.ModelKey(result.Namespace, result.Name), Copy: target.Name, Result: &result}
	for _, p := range result.Report.Predictors {
		t.Predictors = append(t.Predictors, p.Name)
	}
	return t
}

// NoRoom starts the message for a copy that the cluster, and not the model, kept from starting.
const NoRoom = "the cluster has no room for the copy, so the model was not tested: "

// asCopyOf shows a copy under the name of its model.
func asCopyOf(model string, u tracker.Update) tracker.Update {
	copyName := u.Name
	u.Kind, u.Name = kube.Copy, model
	return EditResult(u, func(r *tracker.Result) {
		r.Kind, r.Name = kube.Copy, model
		r.Applied, r.Changed = false, false
		// Advice on objects that are about to be deleted is of no use. The operator turns a long name into seldon-HASH.
		if strings.Contains(r.Next, copyName) || strings.Contains(r.Next, "seldon-") {
			r.Next = ""
		}
		if (r.Outcome == tracker.Failed || r.Outcome == tracker.TimedOut) && lacksRoom(r.Problem) {
			r.Outcome, r.Reason, r.Message = tracker.TimedOut, status.NoRoom, NoRoom+r.Problem.Message
		}
		if r.Outcome == tracker.Failed && r.Reason == predict.GateDoesNotFit { // the command is wrong, and not the model
			r.Outcome = tracker.Error
		}
	})
}

// A copy needs room beside the live pods, which the release itself may not.
var (
	mayLackRoom = []status.Reason{
		status.VolumeMount, status.PodsForbidden, status.PodsEvicted, status.OperatorError, status.ProgressDeadlineExceeded,
	}
	saysNoRoom = regexp.MustCompile(`cannot be scheduled|exceeded quota|Multi-Attach|[Pp]reempt`).MatchString
)

func lacksRoom(p *status.Problem) bool {
	if p == nil {
		return false
	}
	if slices.Contains(mayLackRoom, p.Reason) {
		return saysNoRoom(p.Message) || slices.ContainsFunc(p.Details, saysNoRoom)
	}
	return p.Reason == status.Unschedulable
}
