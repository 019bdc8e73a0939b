//go:build unix

package sandbox

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// nodeCases each get an empty namespace.
func nodeCases() map[string]func(namespace) {
	cases := map[string]func(namespace){
		"statefulset": rolls("StatefulSet", "replicas: 2, serviceName: cache, "),
		"daemonset":   rolls("DaemonSet", ""),

		"job-completes":     jobEnds("1", "Never", "Complete", "^Succeeded$"),
		"job-fails":         jobEnds("sim-crash", "Never", "Failed", "^Failed$"),
		"job-out-of-memory": jobEnds("sim-oom", "Never", "Failed", "^Failed$"),
		"job-gives-up":      jobEnds("sim-crash", "OnFailure", "Failed", "^$"),

		"deleted-pod": func(n namespace) {
			history := n.runPod("1")
			history("Running running 0 ready$")
			n.run("delete", "pod/p", "--wait=false")
			history("Running running 0 ready, Failed Error 0, gone$")
		},
		"crash-loop": func(n namespace) {
			n.runPod("sim-crash")("Running Error 0, Running CrashLoopBackOff 0, Running Error 1, Running CrashLoopBackOff 1")
			if logs := n.run("logs", "p", "--tail=1"); logs != "FileNotFoundError: /mnt/models/model.joblib" {
				n.Errorf("the last line of the log is %q", logs)
			}
		},
		"retried-pull": func(n namespace) {
			n.runPod("sim-flakypull")("Pending ErrImagePull 0, Pending ImagePullBackOff 0, Running running 0")
			const normal = `{range .items[?(@.source.component=="kubelet")]}{.type} {.involvedObject.fieldPath} {.message};{end}`
			n.await("events", normal, `(Normal spec.containers\{p\} Pulling image "m:sim-flakypull";.*){2}`)
			n.await("events", normal, `Normal spec.containers\{p\} Successfully pulled image "m:sim-flakypull"`)
		},
		"slow-pull": func(n namespace) {
			history := n.runPod("sim-slowpull")
			n.await("events", "{.items[*].reason}", "Pulling.*Pulling")
			n.await("pods/p", "{..waiting.reason}", "^ImagePullBackOff$")
			history("Pending ErrImagePull 0, Pending ImagePullBackOff 0, Running running 0")
		},
		"big-model": func(n namespace) {
			n.applyText(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: m, image: m}],
				initContainers: [{name: download, image: d, args: ["gs://models/sim-bigmodel"]}]}}`)
			n.await("pods/p", "{.status.initContainerStatuses[0].state}", "running")
			if logs := n.run("logs", "p", "-c", "download"); !strings.HasPrefix(logs, "Transferred: 0%") {
				n.Errorf("the log is %q", logs)
			}
			if logs, err := n.kubectl("", "logs", "p", "-c", "m"); err == nil || !strings.Contains(logs, "waiting to start") {
				n.Errorf("a container that has not started has the log %q", logs)
			}
			n.await("pods/p", "{.status.containerStatuses[0].ready}", "true")
		},
	}
	maps.Copy(cases, predictionCases())
	return cases
}

func podTemplate(tag, policy string) string {
	return `template: {metadata: {labels: {app: cache}}, spec: {restartPolicy: ` + policy + `, containers: [{name: c, image: "m:` + tag + `"}]}}`
}

func rolls(kind, fields string) func(namespace) {
	return func(n namespace) {
		apply := func(tag string) {
			n.applyText(`{apiVersion: apps/v1, kind: ` + kind + `, metadata: {name: cache},
				spec: {` + fields + `selector: {matchLabels: {app: cache}}, ` + podTemplate(tag, "Always") + `}}`)
		}
		for _, tag := range []string{"1", "2"} {
			apply(tag)
			n.run("rollout", "status", kind+"/cache", "--timeout=2m")
			n.await("pods", "{.items[*].spec.containers[0].image}", "^(m:"+tag+" ?)+$")
		}
		apply("sim-crash")
		n.await("pods", "{..waiting.reason}", "CrashLoopBackOff")
	}
}

func jobEnds(tag, policy, condition, phases string) func(namespace) {
	return func(n namespace) {
		n.applyText(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 0, ` + podTemplate(tag, policy) + `}}`)
		n.await("jobs/migrate", `{.status.conditions[?(@.status=="True")].type}`, `\b`+condition+`\b`)
		n.await("pods", "{.items[*].status.phase}", phases)
	}
}

// runPod creates the pod p. It returns a function that waits until the states that the pod has been in match a pattern.
func (n namespace) runPod(tag string) func(pattern string) {
	ctx, cancel := context.WithTimeout(n.Context(), readyTimeout)
	n.Cleanup(cancel)
	pods, err := n.sandbox.client.CoreV1().Pods(n.name).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		n.Fatal(err)
	}
	n.run("run", "p", "--image=m:"+tag)
	var states []string
	return func(pattern string) {
		n.Helper()
		for !regexp.MustCompile(pattern).MatchString(strings.Join(states, ", ")) {
			change, ok := <-pods.ResultChan()
			if !ok || change.Type == watch.Error {
				n.Fatalf("the pod went through %q, want %s", states, pattern)
			}
			states = slices.Compact(append(states, stateOf(change)))
		}
	}
}

func stateOf(change watch.Event) string {
	status := change.Object.(*corev1.Pod).Status
	if change.Type == watch.Deleted {
		return "gone"
	}
	if len(status.ContainerStatuses) == 0 {
		return "new"
	}
	c, reason := status.ContainerStatuses[0], "running"
	switch {
	case c.State.Waiting != nil:
		reason = c.State.Waiting.Reason
	case c.State.Terminated != nil:
		reason = c.State.Terminated.Reason
	}
	state := fmt.Sprintf("%s %s %d", status.Phase, reason, c.RestartCount)
	if c.Ready {
		state += " ready"
	}
	return state
}
