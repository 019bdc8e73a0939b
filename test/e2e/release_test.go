//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const seldonRequest = `{"data": {"ndarray": [[5.1, 3.5]]}}`

func TestEachProtocolIsAskedThroughAPortForward(t *testing.T) {
	for protocol, c := range map[string]struct{ request, answer string }{
		"seldon":     {seldonRequest, `{"data": {"ndarray": [[0.1, 0.9]]}}`},
		"tensorflow": {`{"instances": [[5.1, 3.5]]}`, `{"predictions": [[0.1, 0.9]]}`},
		"v2":         {`{"inputs": [{"name": "a", "shape": [1], "datatype": "FP32", "data": [5.1]}]}`, `{"outputs": [{"name": "predict", "data": [0.1, 0.9]}]}`},
	} {
		for executor, predictor := range map[string]string{"executor": "", "no executor": `annotations: {seldon.io/no-engine: "true"}`} {
			t.Run(protocol+" with "+executor, func(t *testing.T) {
				u := newUser(t)
				least, request := u.as(u.addRole("apply"), u.addRole("predict")), u.file("request.json", c.request)
				file := u.manifest(model{replicas: 2, spec: "protocol: " + protocol, predictor: predictor})
				least.seldon("apply", "--wait", "-f", file, "--predict", "churn="+request, "--predict-expect", u.file("answer.json", c.answer), "-o", "json").
					exits(0).says("2 pods gave a good prediction", `"latencySeconds"`)
				if requests := box.ModelRequests(u.namespace); len(requests) != 4 {
					t.Errorf("the pods got %d requests, want two each", len(requests))
				}
				other := u.file("other.json", strings.Replace(c.answer, "0.9", "0.8", 1))
				least.seldon("status", "churn", "--predict", request, "--predict-expect", other).exits(3).says("BadPrediction", "0.8", "0.9")
			})
		}
	}
}

func TestReadyModelThatCannotPredictIsRolledBack(t *testing.T) {
	u := newUser(t)
	request, trace := u.file("request.json", seldonRequest), u.file("trace", "")
	u.deploy(model{})
	args := []string{"apply", "--wait", "-f", u.manifest(model{tag: "sim-badpredict"}), "--predict", request, "--debounce=2s", "--rollback-on-failure"}
	u.as(u.addRole("apply")).seldon(args...).exits(1).says("pods/portforward", "Nothing was applied")
	u.seldon(append(args, "--trace-file", request)...).exits(1).says("would be overwritten")
	u.seldon(append(args, "--trace-file", trace)...).exits(3).says("BadPrediction", "500", "ValueError", "rolled back")
	u.onlyRuns("1", 1)
	u.seldon("replay", trace).exits(3).says("BadPrediction")
	u.seldon("apply", "--wait", "-f", u.manifest(model{tag: "sim-warmup"}), "--predict", request).exits(0)
}

func workload(kind, tag string) string {
	group, spec, pod := "apps", "selector: {matchLabels: {app: cache}}", ""
	if kind == "Job" {
		group, spec, pod = "batch", "backoffLimit: 0", "restartPolicy: Never"
	}
	return fmt.Sprintf(`{apiVersion: %s/v1, kind: %s, metadata: {name: cache}, spec: {template: {metadata: {labels: {app: cache}},
  spec: {containers: [{name: cache, image: "registry.example/cache:%s"}], %s}}, %s}}`, group, kind, tag, pod, spec)
}

func TestEachKindOfWorkloadIsWaitedFor(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			u := newUser(t)
			for _, tag := range []string{"1", "2"} {
				u.seldon("apply", "--wait", "--all-workloads", "-o", "json", "-f", u.manifest(workload(kind, tag))).exits(0).says(`"kind":"` + kind + `","applied":true`)
				u.onlyRuns(tag, 1)
			}
			least := u.as(u.addRole("watch"), u.addRole("workloads"))
			least.seldon("status", "-w", "--all-workloads", "-f", u.manifest(workload(kind, "2"))).exits(0)
			trace := u.file("trace", "")
			u.seldon("apply", "--wait", "--all-workloads", "--max-restarts=1", "--trace-file", trace, "-f", u.manifest(workload(kind, "sim-crash"))).
				exits(3).says("CrashLoop", "FileNotFoundError")
			u.seldon("replay", trace).exits(3).says("CrashLoop")
		})
	}
}

func TestJobMustCompleteAndIsNeverRolledBack(t *testing.T) {
	u := newUser(t)
	u.seldon("apply", "--wait", "--all-workloads", "-f", u.manifest(workload("Job", "1"))).exits(0)
	if got := u.get("job/cache", "{.status.succeeded}"); got != "1" {
		t.Errorf("%q pods have succeeded", got)
	}
	u.kubectl("delete", "job/cache", "--cascade=foreground")
	u.seldon("apply", "--wait", "--all-workloads", "--rollback-on-failure", "-f", u.manifest(workload("Job", "sim-crash"))).exits(3).says("JobFailed", "cannot be undone")
}

func TestWorkloadOfAModelsNameIsRolledBackByItself(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			u := newUser(t)
			release := func(tag string) result {
				return u.seldon("apply", "--wait", mode, "--all-workloads", "--max-restarts=1", "--rollback-on-failure", "-f", u.manifest(model{name: "cache"}, workload("Deployment", tag)))
			}
			release("1").exits(0)
			release("sim-crash").exits(3).says("deployment/cache", "rolled back")
			u.onlyRuns("1", 2)
			release("1").exits(0)
		})
	}
}

func TestChangedSettingsRestartTheirReadersAndAreRolledBackWithThem(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			u := newUser(t)
			release := func(value, tag string, flags ...string) result {
				file := u.manifest(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {A: `+value+`}}`,
					model{tag: tag, container: "envFrom: [{secretRef: {name: keys}}]"})
				return u.seldon(append([]string{"apply", "--wait", mode, "-f", file}, flags...)...)
			}
			release("first", "1").exits(0).omits("ConfigChanged")
			old := u.firstPod()
			release("second", "1").exits(0).says("ConfigChanged", "Secret keys (A)").omits("second")
			release("third", "1", "--restart-on-config-change").exits(0).omits("ConfigChanged")
			if slices.Contains(u.pods(), old) {
				t.Errorf("%s is still there", old)
			}
			release("third", "1", "--restart-on-config-change").exits(0).omits("restarting")
			release("fourth", "sim-crash", "--restart-on-config-change", "--rollback-on-failure", "--max-restarts=1").exits(3).says("restoring Secret keys")
			if got := u.get("secret/keys", "{.data.A}"); got != "dGhpcmQ=" {
				t.Errorf("the Secret has %s", got)
			}
		})
	}
}

func TestSettingsCountOnAReturnToPodsThatStillRun(t *testing.T) {
	u := newUser(t)
	release := func(value, tag string, flags ...string) result {
		file := u.manifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {A: `+value+`}}`,
			model{tag: tag, container: "envFrom: [{configMapRef: {name: settings}}]"})
		return u.seldon(append([]string{"apply", "--wait", "--max-restarts=1", "-f", file}, flags...)...)
	}
	release("first", "1").exits(0)
	old := u.firstPod()
	release("first", "sim-crash").exits(3)
	release("second", "1", "--restart-on-config-change").exits(0)
	if slices.Contains(u.pods(), old) {
		t.Errorf("%s still runs with the first value", old)
	}
}
