package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/words"
)

const (
	// crashKey is shared by all the reasons for an exit, since one may turn out to be another.
	crashKey = "crash"
	// longRun is how long a container must run before the kubelet forgets its earlier crashes.
	longRun = 10 * time.Minute
	// exitKilled is the exit code after SIGKILL.
	exitKilled = 137
)

func crashProblem(g *podGroup, c container) *Problem {
	if c.State.Terminated == nil && !c.isBackingOff() && !c.isLooping() && !c.failedToStart() && c.restartsInWait() == 0 {
		return nil
	}
	ended := c.lastRun()
	if c.isInit && !c.isSidecar() && ended.Reason == "Completed" { // it runs again with each new sandbox, as after a reboot
		return nil
	}
	if ended.Reason == "StartError" && busyRuntime.MatchString(ended.Message) {
		return explanation(RuntimeBusy, "the node is too busy to start container "+c.Name, ended.Message)
	}
	p := describeExit(g, c)
	p.Key, p.Patience, p.Tries = crashKey, Never, crashTries(c)
	// Old restarts count only if they were the beginning of this loop.
	restarts := c.restartsInWait()
	if c.before != nil && c.before.isLooping() {
		restarts = c.RestartCount
	}
	if restarts >= g.options.MaxRestarts {
		p.Patience = AtOnce
	}
	if c.restartsInWait() >= g.options.MaxRestarts {
		p.Tries = Tries{}
	}
	if g.job != nil && (c.pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure || !c.isSidecar()) {
		p.Patience = Never // the Job counts these tries against its own backoffLimit
	}
	if p.Message == "" {
		p.Message = "container " + c.Name + " has exited"
		if p.Patience == AtOnce {
			p.Message = "container " + c.Name + " keeps exiting"
		}
	}
	return p
}

// lastRun returns how the container last ended, or the zero value.
func (c container) lastRun() corev1.ContainerStateTerminated {
	return *cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
}

// lastRunLength is zero for a container that did not start, whose start is given as 1970.
func (c container) lastRunLength() time.Duration {
	run := c.lastRun()
	if run.StartedAt.Unix() <= 0 {
		return 0
	}
	return max(run.FinishedAt.Sub(run.StartedAt.Time), 0)
}

func (c container) isBackingOff() bool { return c.waiting().Reason == "CrashLoopBackOff" }

func (c container) failedToStart() bool {
	return c.waiting().Reason == "RunContainerError" || c.waiting().Reason == "PostStartHookError"
}

func (c container) restartsInWait() int32 {
	if c.before == nil {
		return c.RestartCount
	}
	return max(c.RestartCount-c.before.RestartCount, 0)
}

// isLooping tells the restarts of a crash loop from those of a long life, which restartCount includes.
func (c container) isLooping() bool {
	if c.isBackingOff() {
		return true
	}
	hasEnded := c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
	if c.Ready || c.RestartCount == 0 || !hasEnded || c.lastRunLength() >= longRun && c.pod.Status.Phase != corev1.PodPending {
		return false
	}
	// The pod's readiness has changed since this run began only if the run got it ready.
	running := c.State.Running
	return running == nil || !kube.PodCondition(c.pod, corev1.PodReady).LastTransitionTime.After(running.StartedAt.Time)
}

func crashTries(c container) Tries {
	// A run that began before the wait has the Secrets of that time, whenever it ends.
	tries := Tries{Past: c.before != nil && c.restartsInWait() == 0, Last: c.lastRun().FinishedAt.Time}
	switch running := c.State.Running; {
	case running != nil:
		tries.UnderWay, tries.Next = true, running.StartedAt.Add(2*c.lastRunLength()+2*firstBackOff)
	case !tries.Last.IsZero():
		tries.Next = tries.Last.Add(restartBackOff(c))
	}
	return tries
}

// restartBackOff reads "back-off 40s restarting failed container", or else estimates it.
func restartBackOff(c container) time.Duration {
	text, _, _ := strings.Cut(strings.TrimPrefix(c.waiting().Message, "back-off "), " ")
	length, err := time.ParseDuration(text)
	if err != nil {
		return backOffAfter(c.RestartCount)
	}
	return length
}

// describeExit says why a container ended. The Message is empty if nothing is known but its exit code.
func describeExit(g *podGroup, c container) *Problem {
	ended := c.lastRun()
	p := &Problem{Reason: CrashLoop, Container: c.Name, Restarts: c.RestartCount, Details: []string{c.exitSummary()},
		Crashed: ended.Reason != "StartError", PreviousLogs: c.State.Terminated == nil, ModelURI: g.modelURIs[c.Name],
		Next: g.kubectl("logs %s -c %s", c.pod.Name, c.Name)}
	if p.PreviousLogs {
		p.Next += " --previous"
	}
	name, limit := "container "+c.Name, c.spec.Resources.Limits.Memory()
	raiseLimit := cmp.Or(memoryTypo(c.spec), "raise the container's resources.limits.memory")
	switch {
	case ended.Reason == "OOMKilled":
		p.Reason, p.Message, p.Next = OutOfMemory, name+" was killed for its use of memory", raiseLimit
		if !limit.IsZero() {
			p.Message += fmt.Sprintf(" (its limit is %s)", limit)
		}
	case ended.Reason == "StartError":
		p.Message, p.Next = name+" cannot be started", cmp.Or(memoryTypo(c.spec), "check the container's command, mounts and limits")
	case c.waiting().Reason == "PostStartHookError" || c.wasKilledFor("FailedPostStartHook"):
		p.Message, p.Next = name+" is killed because its PostStart hook fails", "correct the container's lifecycle.postStart"
	case c.wasKilledFor("failed startup probe"):
		p.Message = name + " is killed by its startup probe"
		p.Next = "if the container is slow to start, raise its startupProbe's failureThreshold"
	case c.wasKilledFor("failed liveness probe") || c.endedAfterFailedLiveness():
		p.Message = name + " is killed by its liveness probe"
		p.Next = "if the container is slow to start, give it a startupProbe: Seldon's default liveness probe allows about 75s"
	case ended.ExitCode == exitKilled && ended.Reason != "ContainerStatusUnknown" && !limit.IsZero():
		// Some runtimes do not say OOMKilled.
		p.Reason, p.Next = OutOfMemory, raiseLimit
		p.Message = fmt.Sprintf("%s was killed, most likely for exceeding its memory limit of %s", name, limit)
	case p.ModelURI != "":
		p.Reason, p.Message = ModelDownload, "the model could not be downloaded"
		p.Details = []string{fmt.Sprintf("modelUri %s (%s)", p.ModelURI, c.exitSummary())}
	}
	if ended.Message != "" {
		p.Details = append(p.Details, ended.Message)
	} else if c.failedToStart() {
		p.Details = append(p.Details, c.waiting().Message)
	}
	return p
}

// exitSummary returns "classifier exited 1, 3 restarts".
func (c container) exitSummary() string {
	how := c.Name + " exited"
	if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); ended != nil {
		how += fmt.Sprintf(" %d", ended.ExitCode)
		if ended.Reason != "" && ended.Reason != "Error" {
			how += " (" + ended.Reason + ")"
		}
	}
	if c.RestartCount == 0 {
		return how
	}
	return how + ", " + words.Count(c.RestartCount, "restart")
}

// wasKilledFor reports whether the kubelet ended the last run for this reason. The exit code is then the program's choice.
func (c container) wasKilledFor(why string) bool {
	event := c.events.last(func(e *corev1.Event) bool { return e.Reason == "Killing" && strings.Contains(e.Message, why) })
	// Events may be late or dropped, so one that accounts for the earlier restarts will do.
	return event != nil && (!event.LastTimestamp.Time.Before(c.lastRun().StartedAt.Time) || event.Count >= max(c.RestartCount, 2))
}

// endedAfterFailedLiveness serves where the Killing event is missing: the kubelet sends SIGTERM, then SIGKILL.
func (c container) endedAfterFailedLiveness() bool {
	ended := c.lastRun()
	event := c.events.last(func(e *corev1.Event) bool { return strings.HasPrefix(e.Message, "Liveness probe") })
	return event != nil && !event.LastTimestamp.Time.Before(ended.StartedAt.Time) &&
		slices.Contains([]int32{0, exitKilled, 143}, ended.ExitCode)
}

// memoryTypo advises on a limit such as 512m, which counts thousandths of a byte. It is empty for any other.
func memoryTypo(c corev1.Container) string {
	const smallestMeant = 1 << 10
	limit := c.Resources.Limits.Memory()
	if limit.Sign() <= 0 || limit.CmpInt64(smallestMeant) >= 0 || !strings.HasSuffix(limit.String(), "m") {
		return ""
	}
	return fmt.Sprintf("the memory limit of container %s is %s, and m means thousandths of a byte; did you mean %dMi?",
		c.Name, limit, limit.MilliValue())
}

// lastCrashOfLoop returns when a container of the pod last ended in a series of short runs, or zero.
func lastCrashOfLoop(pod *corev1.Pod) time.Time {
	var last time.Time
	for _, c := range containersOf(pod, nil) {
		if c.isInit && !c.isSidecar() {
			continue
		}
		if ended := c.lastRun().FinishedAt.Time; c.RestartCount > 1 && c.lastRunLength() < longRun && ended.After(last) {
			last = ended
		}
	}
	return last
}
