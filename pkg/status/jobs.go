package status

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/words"
)

func (ev *evaluation) awaitedCompletion() (message, next string) {
	switch w := ev.plain; {
	case jobCondition(w.job, batchv1.JobComplete) != nil:
		return "", ""
	case ptr.Deref(w.job.Spec.Suspend, false):
		return w.title() + " is suspended", "set spec.suspend to false"
	default:
		return fmt.Sprintf("%s has %d of %s", w.title(), w.job.Status.Succeeded, words.Count(w.wanted, "completion")), w.describeCommand()
	}
}

func jobCondition(j *batchv1.Job, kinds ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range j.Status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(kinds, c.Type) {
			return &j.Status.Conditions[i]
		}
	}
	return nil
}

// jobFailed leaves the number of tries to the Job's own backoffLimit. Until that is reached, a failed pod is only explained.
func jobFailed(g *podGroup) []Problem {
	if g.job == nil {
		return nil
	}
	p, podFailed := g.lastFailedContainer()
	failed := jobCondition(g.job, batchv1.JobFailed, batchv1.JobFailureTarget)
	if failed == nil && !podFailed {
		return nil
	}
	cause := p.Message
	p.Reason, p.Key, p.Patience, p.Message = JobFailed, g.id, Never, "a pod of the Job has failed"
	if failed != nil {
		p.Patience, p.Message, p.Since = AtOnce, "the Job has failed", failed.LastTransitionTime.Time
		p.Details = append(p.Details, failed.Reason+": "+failed.Message)
		p.Next = cmp.Or(p.Next, g.kubectl("describe job %s", g.job.Name))
	}
	if cause != "" {
		p.Message += ": " + cause
	}
	return []Problem{p}
}

func (g *podGroup) lastFailedContainer() (Problem, bool) {
	for _, pod := range slices.Backward(g.inactive) {
		for _, c := range containersOf(pod, g.events[pod.UID]) {
			if pod.Status.Phase == corev1.PodFailed && c.State.Terminated != nil && c.State.Terminated.ExitCode != 0 && !c.isSidecar() {
				p := describeExit(g, c)
				p.Pod = pod.Name
				return *p, true
			}
		}
	}
	return Problem{}, false
}
