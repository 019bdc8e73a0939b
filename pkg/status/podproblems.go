package status

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/words"
)

// podProblems returns the worst instance of each problem among the current pods.
func (ev *evaluation) podProblems(r *rollout) []Problem {
	if !r.view.CarriesSpec {
		return nil
	}
	var all []Problem
	for _, pod := range r.pods {
		if ready := podCondition(pod, corev1.PodReady); ready != nil && ready.Status == corev1.ConditionTrue {
			continue
		}
		events := ev.warningsAbout(pod)
		for _, p := range ev.problemsOf(r, pod, events) {
			p.Pod, p.Key, p.Since = pod.Name, r.current.Name+"/"+p.Key, pod.CreationTimestamp.Time
			p.Next = cmp.Or(p.Next, ev.kubectl("describe pod %s", pod.Name))
			for _, event := range events[max(0, len(events)-3):] {
				p.PodEvents = append(p.PodEvents, Event{event.Reason, event.Message})
				p.Events = append(p.Events, event.Reason+": "+event.Message)
			}
			i := slices.IndexFunc(all, func(known Problem) bool { return known.Key == p.Key && known.Container == p.Container })
			if i < 0 {
				all = append(all, p)
			} else if urgency(p) < urgency(all[i]) {
				all[i] = p
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Problem) int { return cmp.Compare(urgency(a), urgency(b)) })
	return all
}

// urgency is lower for a problem that ends a wait sooner, and higher for
// one of the executor, which mostly follows from one of the model.
func urgency(p Problem) int {
	rank := 4 * int(p.Patience)
	if p.Patience == Never {
		rank = 4 * int(SixDebounces+1)
	}
	if p.Vague {
		rank += 2
	}
	if p.Container == sdep.ExecutorContainer {
		rank++
	}
	return rank
}

// warningsAbout returns a pod's warning events, oldest first.
func (ev *evaluation) warningsAbout(pod *corev1.Pod) []*corev1.Event {
	var all []*corev1.Event
	for _, event := range ev.snapshot.Events {
		if event.InvolvedObject.UID == pod.UID && event.Type == corev1.EventTypeWarning {
			all = append(all, event)
		}
	}
	slices.SortStableFunc(all, func(a, b *corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return all
}

func lastEvent(events []*corev1.Event, matches func(*corev1.Event) bool) *corev1.Event {
	for _, event := range slices.Backward(events) {
		if matches(event) {
			return event
		}
	}
	return nil
}

func (ev *evaluation) problemsOf(r *rollout, pod *corev1.Pod, events []*corev1.Event) []Problem {
	var all []Problem
	for i, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Ready || i < len(pod.Status.InitContainerStatuses) && succeeded(status) {
			continue
		}
		p := waitingProblem(status, events)
		if p == nil {
			p = ev.crashProblem(r, pod, status, events)
		}
		if p != nil {
			p.Container, p.Restarts = status.Name, status.RestartCount
			all = append(all, *p)
		}
	}
	if len(all) > 0 {
		return all
	}
	return slowness(pod, events)
}

// slowness explains a pod that has nothing wrong with it yet.
func slowness(pod *corev1.Pod, events []*corev1.Event) []Problem {
	slow := func(reason Reason, message, detail string) []Problem {
		return []Problem{{Reason: reason, Key: string(reason), Patience: Never, Message: message, Details: []string{detail}}}
	}
	if c := podCondition(pod, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse {
		return slow(Unschedulable, "a pod cannot be scheduled", c.Message)
	}
	if pod.Status.Phase == corev1.PodRunning {
		if event := lastEvent(events, func(e *corev1.Event) bool { return e.Reason == "Unhealthy" }); event != nil {
			return slow(ProbeFailing, "a probe is failing", event.Message)
		}
		return nil
	}
	if event := lastEvent(events, func(e *corev1.Event) bool { return e.Reason == "FailedMount" || e.Reason == "FailedAttachVolume" }); event != nil {
		return slow(VolumeMount, "a volume does not mount", event.Message)
	}
	return nil
}

var (
	passingPullError = regexp.MustCompile(`(?i)time(d )?out|deadline exceeded|too ?many ?requests|rate limit|qps exceeded|\b(429|5\d\d) [A-Z][a-z]|connection re|unexpected EOF`)
	lastingPullError = regexp.MustCompile(`(?i)not ?found|manifest unknown|name unknown|does not exist|denied|unauthorized|forbidden|authoriz|authentication|no match for platform|no matching manifest`)
)

func waitingProblem(status corev1.ContainerStatus, events []*corev1.Event) *Problem {
	waiting := status.State.Waiting
	if waiting == nil {
		return nil
	}
	pull := &Problem{Reason: ImagePull, Key: string(ImagePull), Message: "image " + status.Image + " cannot be pulled", Details: []string{waiting.Message}}
	switch waiting.Reason {
	case "InvalidImageName":
		pull.Patience, pull.Next = AtOnce, "correct the image's name"
	case "ErrImageNeverPull":
		pull.Patience, pull.Next = OneDebounce, "load the image onto the node, or change imagePullPolicy"
	case "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError", "SignatureValidationFailed":
		explainPull(pull, status, events)
	case "CreateContainerConfigError", "CreateContainerError":
		return &Problem{Reason: ContainerConfig, Key: string(ContainerConfig), Patience: OneDebounce,
			Message: "container " + status.Name + " cannot be created", Details: []string{waiting.Message}}
	default:
		return nil
	}
	return pull
}

// explainPull finds why a pull failed. While the kubelet backs off, only an event may still say.
func explainPull(p *Problem, status corev1.ContainerStatus, events []*corev1.Event) {
	// The image's own name must not be taken for the registry's answer.
	says := func(pattern *regexp.Regexp) bool {
		return pattern.MatchString(strings.ReplaceAll(p.Details[0], status.Image, ""))
	}
	if status.State.Waiting.Reason == "ImagePullBackOff" && !says(passingPullError) && !says(lastingPullError) {
		event := lastEvent(events, func(e *corev1.Event) bool {
			return strings.HasPrefix(e.Message, "Failed to pull image") && strings.Contains(e.Message, status.Image)
		})
		if p.Vague = event == nil; event != nil {
			p.Details[0] = event.Message
		}
	}
	p.Patience = SixDebounces
	if says(lastingPullError) && !says(passingPullError) {
		p.Patience, p.Next = OneDebounce, "check the image's name and tag, and the pod's imagePullSecrets"
	}
}

func (ev *evaluation) crashProblem(r *rollout, pod *corev1.Pod, status corev1.ContainerStatus, events []*corev1.Event) *Problem {
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	backingOff := status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
	// A count from long ago says nothing against a container that is merely slow to get ready now.
	restarted := status.RestartCount > ev.restartsAtOrigin(pod, status.Name)
	if !backingOff && !restarted && status.State.Terminated == nil && !betweenCrashes(pod, status) {
		return nil
	}
	p := &Problem{Reason: CrashLoop, Key: "crash", Patience: Never, Crashed: true, Message: "container " + status.Name + " keeps exiting",
		Next: fmt.Sprintf("kubectl logs -n %s %s -c %s", pod.Namespace, pod.Name, status.Name), PreviousLogs: status.State.Terminated == nil}
	if p.PreviousLogs {
		p.Next += " --previous"
	}
	if status.RestartCount >= ev.options.MaxRestarts && (backingOff || restarted) {
		p.Patience = AtOnce
	} else {
		p.Message = "container " + status.Name + " has exited"
	}
	how := status.Name + " exited"
	if ended != nil {
		how += fmt.Sprintf(" %d", ended.ExitCode)
		if ended.Reason != "" && ended.Reason != "Error" {
			how += " (" + ended.Reason + ")"
		}
	}
	how += ", " + words.Count(status.RestartCount, "restart")
	p.Details = []string{how}
	downloads := r.workload.Downloads()
	download := slices.IndexFunc(downloads, func(d sdep.Download) bool { return d.Initializer() == status.Name })
	switch {
	case ended != nil && ended.Reason == "OOMKilled":
		p.Reason, p.Message = OutOfMemory, "container "+status.Name+" was killed for its use of memory"
		p.Next = "raise the container's resources.limits.memory"
	case download >= 0:
		p.Reason, p.Message = ModelDownload, "the model could not be downloaded"
		p.ModelURI = downloads[download].URI
		p.Details = []string{fmt.Sprintf("modelUri %s (%s)", downloads[download].URI, how)}
	case killedByLiveness(status.Name, ended, events):
		p.Message = "container " + status.Name + " is killed by its liveness probe"
		p.Next = "if the model is slow to load, give the container a startupProbe: the default liveness probe allows about 75s"
	}
	if ended != nil && ended.Message != "" {
		p.Details = append(p.Details, ended.Message)
	}
	return p
}

// betweenCrashes reports whether a container has been started again, and its pod has not been ready since.
func betweenCrashes(pod *corev1.Pod, status corev1.ContainerStatus) bool {
	ready, running := podCondition(pod, corev1.PodReady), status.State.Running
	return status.LastTerminationState.Terminated != nil && ready != nil && running != nil && !ready.LastTransitionTime.After(running.StartedAt.Time)
}

func killedByLiveness(container string, ended *corev1.ContainerStateTerminated, events []*corev1.Event) bool {
	// The kubelet sends SIGTERM, then SIGKILL; a server may also shut down cleanly.
	signalled := ended == nil || slices.Contains([]int32{0, 137, 143}, ended.ExitCode)
	return signalled && lastEvent(events, func(e *corev1.Event) bool {
		about := e.InvolvedObject.FieldPath
		return strings.HasPrefix(e.Message, "Liveness probe") && (about == "" || about == "spec.containers{"+container+"}")
	}) != nil
}

func (ev *evaluation) restartsAtOrigin(pod *corev1.Pod, container string) int32 {
	for _, old := range ev.origin.Before.Pods {
		if old.UID != pod.UID {
			continue
		}
		for _, status := range slices.Concat(old.Status.InitContainerStatuses, old.Status.ContainerStatuses) {
			if status.Name == container {
				return status.RestartCount
			}
		}
	}
	return 0
}
