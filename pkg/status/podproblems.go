package status

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// containerRules are tried in order on each container that is not ready. The first that finds a problem has the cause.
var containerRules = []func(*podGroup, container) *Problem{
	pullProblem,   // ImagePull
	createProblem, // ContainerConfig, RuntimeBusy
	crashProblem,  // CrashLoop, OutOfMemory, ModelDownload
}

// podRules are tried in order on a pod whose containers have no problem.
var podRules = []func(*corev1.Pod, events) *Problem{
	unschedulable,  // Unschedulable
	mountProblem,   // ContainerConfig, VolumeMount
	sandboxProblem, // PodSandbox
	readinessGate,  // ReadinessGate
	probeFailing,   // ProbeFailing
}

// podProblems returns the worst instance of each problem among the pods, the most urgent first.
func podProblems(g *podGroup) []Problem {
	var all []Problem
	for _, pod := range g.active {
		if kube.IsReady(pod) {
			continue
		}
		for _, p := range g.problemsOf(pod) {
			p.Pod, p.Key, p.Since = pod.Name, g.id+"/"+cmp.Or(p.Key, string(p.Reason)), pod.CreationTimestamp.Time
			p.Next = cmp.Or(p.Next, g.kubectl("describe pod %s", pod.Name))
			g.events[pod.UID].explain(&p)
			i := slices.IndexFunc(all, func(known Problem) bool { return known.Key == p.Key && known.Container == p.Container })
			if i < 0 {
				all = append(all, p)
			} else if cmp.Or(compareUrgency(p, all[i]), all[i].Tries.Last.Compare(p.Tries.Last)) < 0 {
				all[i] = p
			}
		}
	}
	slices.SortStableFunc(all, compareUrgency)
	return all
}

func (g *podGroup) problemsOf(pod *corev1.Pod) []Problem {
	var all []Problem
	awaited := g.awaitedContainers(pod)
	// The kubelet starts a pod's containers one by one, so the others' next try comes after the pull.
	pulling := slices.ContainsFunc(awaited, container.awaitsFirstPull)
	for _, c := range awaited {
		for _, rule := range containerRules {
			if p := rule(g, c); p != nil {
				p.Container, p.Restarts = c.Name, c.RestartCount
				if pulling && p.Key != crashKey && p.Patience > AtOnce {
					p.Tries.UnderWay, p.Tries.Next = true, time.Time{}
				}
				all = append(all, *p)
				break
			}
		}
	}
	if len(all) > 0 {
		return all
	}
	for _, rule := range podRules {
		if p := rule(pod, g.events[pod.UID]); p != nil {
			return []Problem{*p}
		}
	}
	return nil
}

// compareUrgency puts first what ends a wait sooner. The executor's problems come late, since they mostly follow from the model's.
func compareUrgency(a, b Problem) int {
	rank := func(p Problem) []bool {
		return []bool{p.Patience == Never, p.Tries.Past ||
			p.Tries.UnderWay, p.Patience > OneDebounce, p.Patience > AtOnce, p.Vague, p.Container == sdep.ExecutorContainer}
	}
	return slices.CompareFunc(rank(a), rank(b), func(x, y bool) int {
		switch {
		case x == y:
			return 0
		case y:
			return -1
		}
		return 1
	})
}

// failingWhenScaledAway keeps a scale to zero from turning pods that only ever failed into a success.
func failingWhenScaledAway(g *podGroup) []Problem {
	last := g.scaledAway()
	if last == nil || len(g.active) > 0 {
		return nil
	}
	p := *last
	p.Details = append(slices.Clip(p.Details), "KEDA then scaled the Deployment to zero, and no pod of this spec has been ready since")
	p.Patience, p.Tries, p.Vague, p.Crashed = AtOnce, Tries{}, false, false
	p.Next = "set kedaSpec.minReplicaCount to 1 and apply again, to keep a pod that can be looked at"
	return []Problem{p}
}

// configRetry is how soon the kubelet tries again to create a container.
const configRetry = 15 * time.Second

var busyRuntime = regexp.MustCompile(
	`(?i)deadline ?exceeded|context canceled|is reserved|already in use|timed out waiting|code = Unavailable`)

func createProblem(_ *podGroup, c container) *Problem {
	waiting := c.waiting()
	if waiting.Reason != "CreateContainerConfigError" && waiting.Reason != "CreateContainerError" {
		return nil
	}
	if busyRuntime.MatchString(waiting.Message) {
		return explanation(RuntimeBusy, "the node is too busy to create container "+c.Name, waiting.Message)
	}
	p := &Problem{
		Reason: ContainerConfig, Patience: OneDebounce, Message: "container " + c.Name + " cannot be created",
		Details: []string{waiting.Message},
		Tries:   Tries{Needed: true, LongestGap: configRetry},
	}
	p.Tries.First, p.Tries.Last = c.events.where(func(e *corev1.Event) bool { return e.Message == "Error: "+waiting.Message }).span()
	if waiting.Reason == "CreateContainerError" { // any error of the runtime, which need not be about the spec
		p.Patience = SixDebounces
	}
	return p
}

// explanation returns a problem that never ends a wait.
func explanation(reason Reason, message, detail string) *Problem {
	return &Problem{Reason: reason, Patience: Never, Message: message, Details: []string{detail}}
}

func unschedulable(pod *corev1.Pod, _ events) *Problem {
	if c := kube.PodCondition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return explanation(Unschedulable, "a pod cannot be scheduled", c.Message)
	}
	return nil
}

// setUpEvents returns the events about the pod's volumes and sandbox, unless it has got past them. Such events outlast their cause.
func setUpEvents(pod *corev1.Pod, all events) events {
	started := slices.ContainsFunc(kube.ContainerStatuses(pod), func(s corev1.ContainerStatus) bool {
		return s.State.Running != nil || s.State.Terminated != nil
	})
	if started || pod.Status.Phase == corev1.PodRunning ||
		kube.PodCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue ||
		all.last(reasonIs("Pulling", "Pulled")) != nil {
		return nil
	}
	return all.where(reasonIs("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"))
}

const mountKey = "mount"

var missingSource = regexp.MustCompile(`(configmap|secret)s? "[^"]*" not found|references non-existent (config|secret) key`)

func mountProblem(pod *corev1.Pod, all events) *Problem {
	failures := setUpEvents(pod, all)
	// The sandbox is made only once the volumes are mounted.
	if len(failures) == 0 || failures.last(reasonIs("FailedCreatePodSandBox")) != nil {
		return nil
	}
	missing := failures.last(func(e *corev1.Event) bool { return missingSource.MatchString(e.Message) })
	if missing == nil {
		return explanation(VolumeMount, "a volume does not mount", failures[len(failures)-1].Message)
	}
	p := &Problem{Reason: ContainerConfig, Key: mountKey, Patience: SixDebounces, Message: "a mounted ConfigMap, Secret or key is missing",
		Details: []string{missing.Message}, Next: "create it, or correct the volume", Tries: Tries{Needed: true}}
	p.Tries.First, p.Tries.Last = events{missing}.span()
	return p
}

func sandboxProblem(pod *corev1.Pod, all events) *Problem {
	event := setUpEvents(pod, all).last(reasonIs("FailedCreatePodSandBox"))
	if event == nil {
		return nil
	}
	p := explanation(PodSandbox, "the node cannot create a pod's sandbox", event.Message)
	for _, c := range pod.Spec.Containers {
		p.Next = cmp.Or(p.Next, memoryTypo(c))
	}
	return p
}

func readinessGate(pod *corev1.Pod, _ events) *Problem {
	ready := kube.PodCondition(pod, corev1.PodReady)
	if ready.Reason != "ReadinessGatesNotReady" {
		return nil
	}
	var gates []string
	for _, gate := range pod.Spec.ReadinessGates {
		if kube.PodCondition(pod, gate.ConditionType).Status != corev1.ConditionTrue {
			gates = append(gates, string(gate.ConditionType))
		}
	}
	p := explanation(ReadinessGate,
		strings.TrimSpace("a pod's containers are ready, but not its readiness gate "+strings.Join(gates, ", ")), ready.Message)
	p.Next = "check the controller that sets that condition, such as a load balancer's"
	return p
}

func probeFailing(pod *corev1.Pod, all events) *Problem {
	failures := all.where(func(e *corev1.Event) bool {
		nowReady := slices.ContainsFunc(kube.ContainerStatuses(pod), func(s corev1.ContainerStatus) bool {
			return s.Ready && s.Name == containerOf(e)
		})
		return e.Reason == "Unhealthy" && !isExecutorWaiting(e) && !nowReady
	})
	if pod.Status.Phase != corev1.PodRunning || len(failures) == 0 {
		return nil
	}
	ofModel := failures.last(func(e *corev1.Event) bool { return containerOf(e) != sdep.ExecutorContainer })
	return explanation(ProbeFailing, "a probe is failing", cmp.Or(ofModel, failures[len(failures)-1]).Message)
}
