//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"example.com/kubectl-seldon/test/standin"
)

func TestRolloutIsAvailableOnlyOnceNoOldPodIsLeft(t *testing.T) {
	u := newUser(t)
	u.seldon("apply", "--wait", "-f", u.manifest(model{replicas: 2})).exits(0).says("churn created", "✓ churn Available")
	u.onlyRuns("1", 2)

	second := u.manifest(model{replicas: 2, tag: "2"})
	r := u.seldon("apply", "--wait", "-f", second).exits(0).says("churn configured", "main/classifier image: ", "classifier:1 → ").omits("\x1b", "STALE POD", "the operator says")
	u.onlyRuns("2", 2)
	seen := map[string]bool{}
	for line := range strings.Lines(r.stdout) {
		if _, text, ok := strings.Cut(line, "s] "); ok && seen[text] {
			t.Errorf("repeated: %s", text)
		} else {
			seen[text] = true
		}
	}

	u.seldon("apply", "--wait", "-f", second).exits(0).says("unchanged, no pods replaced")
}

func TestBusyOperatorsOldStatusAndFlipAreSeenThrough(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	u.steer(standin.Delay, "2s")
	u.steer(standin.Flip, "1s")
	u.seldon("apply", "--wait", "--verbose", "-f", u.manifest(model{tag: "2"})).exits(0).
		says("the operator says Available, but its 1 pod is old", "then recovered: ", "The operator reported Failed for")
	u.onlyRuns("2", 1)
}

func TestFailuresExit3WithTheirCause(t *testing.T) {
	for name, c := range map[string]struct {
		model model
		says  []string
	}{
		"crash":    {model{tag: "sim-crash"}, []string{"(CrashLoop)", "│ FileNotFoundError", "Still serving: 1 pod with", "Next: kubectl logs", "kubectl seldon undo churn --wait"}},
		"memory":   {model{tag: "sim-oom"}, []string{"(OutOfMemory)", "OOMKilled"}},
		"image":    {model{tag: "sim-missing"}, []string{"(ImagePull)", "not found"}},
		"secret":   {model{tag: "sim-nosecret"}, []string{"(ContainerConfig)", "model-credentials"}},
		"deadline": {model{tag: "sim-unready", predictor: "progressDeadlineSeconds: 3"}, []string{"(ProgressDeadlineExceeded)"}},
		"invalid":  {model{container: "resources: {requests: {memory: 2Gi}, limits: {memory: 1Gi}}"}, []string{"(OperatorError)", "must be less than or equal to"}},
		"dropped": {model{container: `env: [{name: THRESHOLD, value: s3cr3t-value}, {name: MLSERVER_HTTP_PORT, value: "9000"}]`},
			[]string{"Warning (SpecNotHonoured)", "Failed after", "env[THRESHOLD] is missing", "remove MLSERVER_HTTP_PORT"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.deploy(model{})
			u.seldon("apply", "--wait", "--debounce=3s", "--max-restarts=1", "-f", u.manifest(c.model)).exits(3).says(c.says...).omits("s3cr3t")
		})
	}
}

func TestSilentOperatorTimesOutWithADiagnosis(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	ignored := u.manifest(model{tag: "2", metadata: "labels: {seldon.io/controller-id: other}"})
	u.seldon("apply", "--wait", "--timeout=8s", "-f", ignored).exits(4).says("TimedOut", "(NotReconciled)", "controller-id=other")
	u.seldon("status", "churn").exits(4).says("Progressing", "OperatorSilent")
	u.seldon("status", "-w", "churn", "--stall-timeout=8s").exits(4).says("no progress for 8s")
	u.seldon("status", "-w", "churn", "--debounce=1s", "--fail-on=OperatorSilent").exits(3).says("(OperatorSilent)")
	u.seldon("status", "-w", "churn", "--ignore-field=spec.containers[classifier].image", "--ignore-field=status.observedGeneration").exits(0)
}

func TestSupersededExits5(t *testing.T) {
	u := newUser(t)
	p := u.start("apply", "--wait", "-f", u.manifest(model{tag: "sim-unready"})).prints("PodsNotReady")
	follower := u.start("status", "-w", "sdep/churn").prints("PodsNotReady")
	u.kubectl("apply", "-f", u.manifest(model{tag: "2"}))
	p.wait().exits(5).says("(SpecChanged)")
	follower.wait().exits(0)
	u.onlyRuns("2", 1)

	p = u.start("apply", "--wait", "-f", u.manifest(model{tag: "sim-unready"})).prints("PodsNotReady")
	u.kubectl("delete", "sdep", "churn")
	p.wait().exits(5).says("(Deleted)")
}

func TestSignalsLeaveTheRolloutGoing(t *testing.T) {
	u := newUser(t)
	file := u.manifest(model{tag: "sim-unready"})
	u.start("apply", "--wait", "-f", file).prints("PodsNotReady").signal(syscall.SIGINT).wait().exits(130).says("Interrupted", "The rollout continues")
	r := u.start("apply", "--wait", "-o", "json", "-f", file).prints("PodsNotReady").signal(syscall.SIGTERM).wait().exits(143)
	if got := r.results(); len(got) != 1 || got[0].Outcome != "Interrupted" || got[0].ExitCode != 143 {
		t.Errorf("results = %+v", got)
	}
	u.start("status", "--follow").prints("churn: PodsNotReady").signal(syscall.SIGINT).wait().exits(130)
}

func TestEachOfSeveralIsFollowedToItsOwnEnd(t *testing.T) {
	u := newUser(t)
	file := u.manifest("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}",
		model{name: "good"}, model{name: "bad", tag: "sim-missing"}, model{name: "stuck", tag: "sim-unready"})
	r := u.seldon("apply", "--wait", "--debounce=1s", "--stall-timeout=15s", "-o", "json", "-f", file).exits(3)
	var got []string
	for _, result := range r.results() {
		got = append(got, fmt.Sprint(result.Name, " ", result.Outcome, " ", result.Reason, " ", result.Applied, " ", result.Changed))
	}
	if want := "good Available  true true, bad Failed ImagePull true true, stuck TimedOut PodsNotReady true true"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRewriteLoopNeitherHangsNorFails(t *testing.T) {
	u := newUser(t)
	u.deploy(model{replicas: -1})
	u.seldon("apply", "--wait", "--stable-for=3s", "-f", u.manifest(model{replicas: -1, tag: "2"})).exits(0).
		says("Warning (RewriteLoop): churn: no replicas", "keeps rewriting")
	u.onlyRuns("2", 1)
}

func TestStableForCatchesALateCrash(t *testing.T) {
	u := newUser(t)
	file := u.manifest(model{tag: "sim-latecrash"})
	u.seldon("apply", "--wait", "--stable-for=20s", "--max-restarts=1", "-f", file).exits(3).says("NotStable", "(CrashLoop)")
}

// canary has two predictors, and gives the second this share of the traffic.
func canary(percent int) string {
	predictor := `{name: %s, replicas: 1, traffic: %d, graph: {name: classifier, implementation: SKLEARN_SERVER, modelUri: "gs://models/churn/1"}}`
	return fmt.Sprintf("apiVersion: machinelearning.seldon.io/v1\nkind: SeldonDeployment\nmetadata: {name: churn}\nspec: {predictors: ["+predictor+", "+predictor+"]}",
		"main", 100-percent, "canary", percent)
}

func TestTrafficShiftWaitsForTheRoutes(t *testing.T) {
	u := newUser(t)
	u.deploy(canary(10))
	u.steer(standin.Paused, "true")
	p := u.start("apply", "--wait", "--verbose", "-f", u.manifest(canary(50))).prints("traffic[churn-canary] is 10%, but the spec asks for 50%")
	u.steer(standin.Paused, "")
	p.wait().exits(0)
	if got := u.get("virtualservice/churn", "{.spec.http[0].route[1].weight}"); got != "50" {
		t.Errorf("the weight is %s", got)
	}
}

func TestMovedPredictorsAreWaitedFor(t *testing.T) {
	u := newUser(t)
	u.deploy(canary(50))
	before := u.pods()
	swapped := u.manifest(strings.NewReplacer("name: main", "name: canary", "name: canary", "name: main").Replace(canary(50)))
	u.seldon("apply", "--dry-run=server", "-f", swapped).exits(0).says("rolling update")
	u.seldon("apply", "--wait", "-f", swapped).exits(0)
	if after := u.pods(); len(after) != 2 || after[0] == before[0] || after[1] == before[1] {
		t.Errorf("before %v, after %v", before, after)
	}
}

func TestSeparateExecutorOfARemovedPredictorIsWaitedFor(t *testing.T) {
	u := newUser(t)
	separate := `annotations: {seldon.io/engine-separate-pod: "true"}`
	u.deploy(strings.Replace(canary(10), "spec: {", "spec: {"+separate+", ", 1))
	u.kubectl("apply", "-f", u.manifest(model{spec: separate}))
	u.seldon("status", "-w", "churn").exits(0)
	if pods := u.kubectl("get", "pods", "-o", "name"); strings.Contains(pods, "canary") {
		t.Errorf("still there:\n%s", pods)
	}
}
