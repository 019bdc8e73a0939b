package report

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A Result is how a command ended for one model or workload.
type Result struct {
	tracker.Result
	// Rollback is set if one was tried.
	Rollback *tracker.Result
	// Undo is the command that returns to an earlier revision, if that would help.
	Undo string
}

// Ended returns a result that comes from no wait.
func Ended(key kube.Key, outcome tracker.Outcome, reason status.Reason, message string) Result {
	return Result{Result: tracker.Result{
		Kind: key.PublicKind(), Namespace: key.Namespace, Name: key.Name,
		Outcome: outcome, Reason: reason, Message: message,
	}}
}

// Results has at most one for each object.
type Results []Result

// Find returns the result for an object, or nil.
func (all Results) Find(key kube.Key) *Result {
	if i := slices.IndexFunc(all, func(r Result) bool { return r.Key() == key }); i >= 0 {
		return &all[i]
	}
	return nil
}

// With returns the results with some more, which replace those for the same objects.
func (all Results) With(more ...Result) Results {
	all = slices.Clone(all)
	for _, result := range more {
		if earlier := all.Find(result.Key()); earlier != nil {
			*earlier = result
		} else {
			all = append(all, result)
		}
	}
	return all
}

// WithWarnings puts warnings before each result's own. A warning about no one object goes to every result.
func (all Results) WithWarnings(warnings []Notice) Results {
	all = slices.Clone(all)
	for i, result := range all {
		var earlier []status.Warning
		for _, w := range warnings {
			isAboutIt := w.Key == result.Key() || w.Key == kube.Key{}
			if isAboutIt && !slices.Contains(result.Warnings, w.Warning()) {
				earlier = append(earlier, w.Warning())
			}
		}
		all[i].Warnings = slices.Concat(earlier, result.Warnings)
	}
	return all
}

// WithRollbacks gives each result that of its rollback, and takes out the pods that the rollback has replaced.
func (all Results) WithRollbacks(rollbacks Results) Results {
	all = slices.Clone(all)
	for _, rollback := range rollbacks {
		if r := all.Find(rollback.Key()); r != nil {
			r.Rollback, r.Undo = &rollback.Result, ""
			r.forgetPodsMissingFrom(rollback.Report)
		}
	}
	return all
}

func (r *Result) forgetPodsMissingFrom(later status.Report) {
	if len(later.Deployments) == 0 {
		return // that wait ended before it saw any
	}
	r.Report.NotServing = later.NotServing
	stays := sets.New[string]()
	for _, pod := range describe.Pods(later) {
		if !pod.Terminating && !pod.Finished {
			stays.Insert(pod.Name)
		}
	}
	withoutGone := func(pods []status.Pod) (kept []status.Pod) {
		for _, pod := range pods {
			if stays.Has(pod.Name) {
				kept = append(kept, pod)
			} else if strings.Contains(r.Next, pod.Name) {
				r.Next = ""
			}
		}
		return kept
	}
	r.Report.StalePods = withoutGone(r.Report.StalePods)
	for _, d := range r.Report.Deployments {
		for i, rs := range d.ReplicaSets {
			d.ReplicaSets[i].Pods = withoutGone(rs.Pods)
		}
	}
}

// AllAvailable reports whether no result has another outcome.
func (all Results) AllAvailable() bool {
	return !slices.ContainsFunc(all, func(r Result) bool { return r.Outcome != tracker.Available })
}

// A Summary is how a command has ended.
type Summary struct {
	Results Results
	// Trials are of the copies that were run. Untouched is set if the command was to try first, and wrote nothing else.
	Trials    []*Trial
	Untouched bool
	// Live is set if a release that could be rolled back has not gone well.
	Live *Live
	// Interrupted is set if a signal came during a rollback.
	Interrupted bool
}
