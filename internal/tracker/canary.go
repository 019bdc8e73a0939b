package tracker

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A Canary is a pod of a copy that serves behind one of the Target's Services. Traces store it.
type Canary struct {
	Pod       string `json:"pod"`
	Predictor string `json:"predictor"`
	// Restarts are those of its containers before it had callers.
	Restarts int32 `json:"restarts,omitempty"`
}

// judgeCanaries goes by what callers get, and by the canaries' own health. The live model's troubles are not theirs.
func (t *Tracker) judgeCanaries(u *Update, s status.Snapshot) {
	live := t.evaluator.Evaluate(s)
	u.Report = status.Report{
		Predictors: live.Predictors, Deployments: live.Deployments, Counts: live.Counts,
		Traffic: live.Traffic, Canaries: live.Canaries, Problems: t.trafficProblems(s),
	}
	lost := ""
	for _, canary := range t.target.Canaries {
		if slices.ContainsFunc(live.Canaries, func(pod status.Pod) bool { return pod.Name == canary.Pod }) {
			u.Report.Problems = append(u.Report.Problems, canary.problems(s)...)
		} else {
			lost = canary.Pod
		}
	}
	long := words.Duration(t.options.StableFor)
	u.Outcome, u.Reason, u.Message = Progressing, status.CanaryServing, "serving callers for "+long
	t.canary.set(true, t.watched)
	t.unjudged.set(s.Traffic != nil && s.Traffic.Fault != "", t.watched)
	failure := t.weighProblems(u, s)
	switch {
	case failure != nil:
		t.end(u, Failed, failure.Reason, failure.Message, failure)
	case lost != "":
		t.end(u, TimedOut, status.CanaryLost, "pod "+lost+" was deleted, evicted or relabelled before its time was up", nil)
	case t.lasted(u, t.unjudged, t.options.Debounce, true): // it must not go on serving unseen
		t.end(u, TimedOut, status.Unreachable, s.Traffic.Fault, nil)
	case !t.lasted(u, t.canary, t.options.StableFor, true), len(u.Problems) > 0:
	case t.hasEnoughTraffic(u):
		t.end(u, Available, "", "the canary has served callers for "+long+", within the limits", nil)
	default:
		t.endWithoutTraffic(u)
	}
	t.timeline.progress(u)
}

// problems is for a canary whose pod is in the Snapshot. Callers' requests may be what crashes it.
func (c Canary) problems(s status.Snapshot) []status.Problem {
	pod := s.Pods[slices.IndexFunc(s.Pods, func(pod *corev1.Pod) bool { return pod.Name == c.Pod })]
	problem := status.Problem{Key: c.Pod, Predictor: c.Predictor, Pod: c.Pod}
	if Restarts(pod) > c.Restarts {
		crashed := slices.MaxFunc(pod.Status.ContainerStatuses, func(a, b corev1.ContainerStatus) int {
			return cmp.Compare(a.RestartCount, b.RestartCount)
		})
		problem.Reason, problem.Container, problem.Crashed, problem.PreviousLogs = status.CrashLoop, crashed.Name, true, true
		problem.Message = "container " + crashed.Name + " has restarted since it got callers"
		if end := crashed.LastTerminationState.Terminated; end != nil && end.Reason == "OOMKilled" {
			problem.Reason, problem.Message = status.OutOfMemory, "container "+crashed.Name+" has run out of memory since it got callers"
		}
		return []status.Problem{problem}
	}
	if !kube.IsReady(pod) {
		problem.Reason, problem.Patience, problem.Message = status.ProbeFailing, status.OneDebounce, "its pod is no longer ready"
		return []status.Problem{problem}
	}
	return nil
}

// Restarts sums up those of a pod's containers, as Canary has them.
func Restarts(pod *corev1.Pod) (total int32) {
	for _, c := range pod.Status.ContainerStatuses {
		total += c.RestartCount
	}
	return total
}
