package status

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/words"
)

func (ev *evaluation) awaitedCompletion() (message, next string) {
	switch w := ev.plain; {
	case jobCondition(w.job, batchv1.JobComplete) != nil:
		return "", ""
	case ptr.Deref(w.job.Spec.Suspend, false):
		return w.title() + " is suspended", "set spec.suspend to false"
	}
	w := ev.plain
	next = w.nextCommand()
	for _, pod := range w.active {
		if ended, running := partlyEnded(pod); len(ended) > 0 {
			next = sidecarAdvice(running)
		}
	}
	return fmt.Sprintf("%s has %d of %s", w.title(), w.job.Status.Succeeded, words.Count(w.wanted, "completion")), next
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
	// At its limit, a Job deletes the pod that was restarting or stuck, and with it the cause.
	if problems := podProblems(g); len(problems) > 0 {
		g.history.failures[g.id] = &problems[0]
	} else if last := g.history.failures[g.id]; last != nil && last.Key != g.id+"/"+crashKey && slices.ContainsFunc(g.active, kube.IsReady) {
		delete(g.history.failures, g.id) // the pod has got past that
	}
	if last := g.history.failures[g.id]; last != nil && failed != nil && !podFailed {
		p = *last
		p.Tries, p.Next, p.Vague = Tries{}, "", false
	}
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

// partlyEnded returns the containers of a pod that will never run again, and the names of those that keep it running.
// Either both are empty, or neither.
func partlyEnded(pod *corev1.Pod) (ended []container, running []string) {
	hasEnded := func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil }
	if !slices.ContainsFunc(pod.Status.ContainerStatuses, hasEnded) {
		return nil, nil
	}
	for _, c := range containersOf(pod, nil) {
		switch {
		case c.isInit:
		case c.State.Running != nil:
			running = append(running, c.Name)
		case c.hasEndedForGood():
			ended = append(ended, c)
		}
	}
	if len(ended) == 0 || len(running) == 0 {
		return nil, nil
	}
	return ended, running
}

func sidecarAdvice(running []string) string {
	return "if " + running[0] + " is a sidecar, move it to initContainers with restartPolicy: Always, " +
		"so that it is stopped when the work has ended"
}

// jobHeldBySidecar finds work that has failed in a pod that does not end, so that the Job neither fails nor tries again.
func jobHeldBySidecar(g *podGroup) []Problem {
	for _, pod := range g.active {
		ended, running := partlyEnded(pod)
		i := slices.IndexFunc(ended, func(c container) bool { return !succeeded(c.ContainerStatus) })
		if g.job == nil || i < 0 {
			continue
		}
		p := describeExit(g, ended[i])
		p.Reason, p.Key, p.Patience, p.Pod, p.Since = JobFailed, pod.Name, OneDebounce, pod.Name, ended[i].lastRun().FinishedAt.Time
		p.Message = fmt.Sprintf("container %s of the Job has failed, and is not tried again while %s runs on",
			p.Container, words.Some(running, 3))
		p.Details = append(p.Details, sidecarAdvice(running))
		if g.job.Status.Failed < ptr.Deref(g.job.Spec.BackoffLimit, 0) {
			p.Patience = SixDebounces // the other container may be work too, after which the Job has another try
		}
		return []Problem{*p}
	}
	return nil
}

func (c container) hasEndedForGood() bool {
	policy := c.pod.Spec.RestartPolicy
	return c.State.Terminated != nil && !c.isSidecar() &&
		(policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && succeeded(c.ContainerStatus))
}
