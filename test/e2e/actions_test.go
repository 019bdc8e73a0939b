//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/standin"
)

const imagePath = "{.spec.predictors[0].componentSpecs[0].spec.containers[0].image}"

func TestManifestWaitNeverPassesOnThePreviousRelease(t *testing.T) {
	u := newUser(t)
	first := u.manifest("{apiVersion: example.com/v1, kind: Widget, metadata: {name: skipped}}",
		model{container: "env: [{name: A, value: b}], ports: [{name: http, containerPort: 9000}]"})
	p := u.start("status", "-w", "-f", first).prints("does not exist yet")
	u.kubectl("apply", "-f", u.manifest(model{container: "env: [{name: A, value: b}], ports: [{name: http, containerPort: 9000}]"}))
	p.wait().exits(0)

	second := u.manifest(model{container: "ports: [{name: http, containerPort: 9000}]"})
	u.seldon("status", "-w", "--timeout=8s", "-f", second).exits(4).says("(NotApplied)", "env[A]")
	u.seldon("status", "-f", second).exits(4).says("NotApplied")
	old := u.firstPod()
	p = u.start("status", "-w", "-f", second).prints("NotApplied")
	u.kubectl("apply", "-f", second)
	p.wait().exits(0)
	if u.firstPod() == old {
		t.Errorf("%s is still there", old)
	}

	stuck := u.manifest(model{tag: "sim-unready"})
	u.kubectl("apply", "-f", stuck)
	p = u.start("status", "-w", "-f", stuck).prints("PodsNotReady")
	u.kubectl("apply", "-f", second)
	p.wait().exits(5).says("(SpecChanged)")
}

func TestPreviewStoresNothing(t *testing.T) {
	u := newUser(t)
	preview := func(m any) result {
		return u.seldon("apply", "--dry-run=server", "-f", u.manifest(m)).exits(0).says("(server dry run)")
	}
	preview(model{replicas: -1}).says("a Deployment is created", "Warning (RewriteLoop)")
	u.deploy(model{replicas: 2})
	preview(model{replicas: 2}).says("nothing happens")
	preview(model{replicas: 3}).says("scale only", "from 2 to 3 pods")
	preview(model{replicas: 2, tag: "2"}).says("a rolling update", deployment+" replaces its 2 pods")
	preview(model{replicas: 2, predictor: "annotations: {seldon.io/svc-name: api}"}).says("takes the model down")
	preview(model{replicas: 2, container: `env: [{name: MLSERVER_HTTP_PORT, value: "1"}]`}).says("drop all of its variables")
	preview(strings.Replace(canary(50), "replicas: 1", "replicas: 0", 1)).says("Warning (OperatorBlocked)")
	u.seldon("apply", "--dry-run=client", "-f", u.manifest(model{tag: "2"})).exits(0).says("configured (dry run)")
	if got := u.get("sdep/churn", "{.metadata.generation}"); got != "1" {
		t.Errorf("the generation is %s", got)
	}
}

// pods leaves out those that have ended, as a deleted one has in its last moment.
func (u *user) pods() []string {
	return strings.Fields(u.kubectl("get", "pods", "-o", "name", "--field-selector=status.phase!=Failed"))
}

func TestRestartReplacesEveryPodAndSurvivesTheNextApply(t *testing.T) {
	u := newUser(t)
	file := u.manifest(model{spec: `annotations: {seldon.io/engine-separate-pod: "true"}`})
	u.seldon("apply", "--wait", "-f", file).exits(0)
	before := u.pods()
	u.seldon("restart", "sdep/churn", "--wait").exits(0).says("restarted")
	after := u.pods()
	if len(after) != 2 || slices.ContainsFunc(after, func(pod string) bool { return slices.Contains(before, pod) }) {
		t.Errorf("before %v, after %v", before, after)
	}
	u.seldon("apply", "--wait", "-f", file).exits(0).says("unchanged, no pods replaced")
	u.seldon("status", "-w", "-f", file).exits(0)
	u.seldon("restart", "absent").exits(1).says("(NotFound)")
}

func TestRestartOfOnePredictorKeepsASecondWritersChange(t *testing.T) {
	u := newUser(t)
	u.deploy(canary(10))
	before := u.pods() // the canary's comes first
	u.seldon("restart", "churn", "--predictor=typo").exits(1).says("main, canary")

	p := u.proxy()
	shift := u.manifest(canary(30))
	var raced atomic.Bool
	p.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if isPatch(r) && !raced.Swap(true) {
			u.spawn(box.Kubectl, "apply", "-f", shift).wait()
		}
		return false
	})
	p.user.seldon("restart", "churn", "--predictor=canary", "--wait").exits(0)
	if after := u.pods(); len(after) != 2 || after[0] == before[0] || after[1] != before[1] {
		t.Errorf("before %v, after %v", before, after)
	}
	if got := u.get("sdep/churn", "{.spec.predictors[1].traffic}"); got != "30" {
		t.Errorf("the other writer's change is lost: traffic is %s", got)
	}
}

func TestRestartAfterThatOfOnePredictorReplacesEveryPod(t *testing.T) {
	u := newUser(t)
	file := u.manifest(strings.ReplaceAll(canary(10), "replicas: 1", `replicas: 1, annotations: {seldon.io/no-engine: "true"}`))
	u.seldon("apply", "--wait", "-f", file).exits(0)
	u.seldon("restart", "churn", "--predictor=canary", "--wait").exits(0)
	before := u.pods()
	u.seldon("restart", "churn", "--wait").exits(0)
	if after := u.pods(); len(after) != 2 || after[0] == before[0] || after[1] == before[1] {
		t.Errorf("before %v, after %v", before, after)
	}
	u.seldon("apply", "--wait", "-f", file).exits(0).says("unchanged, no pods replaced")
}

func TestRollbackPutsThePreviousSpecBack(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			u := newUser(t)
			good := u.manifest(model{metadata: "labels: {release: one, old: here}"})
			u.seldon("apply", "--wait", mode, "-f", good).exits(0)
			metadata := func() string {
				return u.get("sdep/churn", "{.metadata.labels}{.metadata.annotations}") + u.owners("sdep/churn")
			}
			want := metadata()
			bad := u.manifest(model{tag: "sim-missing", spec: "annotations: {a: b}", metadata: "labels: {release: two, new: here}"})
			r := u.seldon("apply", "--wait", mode, "--rollback-on-failure", "--debounce=1s", "-o", "json", "-f", bad).exits(3).says(`"state":"restored"`)
			if got := r.results(); len(got) != 1 || got[0].Reason != "ImagePull" || got[0].Rollback == nil || got[0].Rollback.Outcome != "Available" {
				t.Fatalf("results = %+v", got)
			}
			u.onlyRuns("1", 1)
			if got := metadata(); got != want {
				t.Errorf("the metadata is\n%s\nand was\n%s", got, want)
			}
			u.seldon("apply", "--wait", mode, "-f", good).exits(0).says("unchanged, no pods replaced")
			u.kubectl("apply", mode, "-f", u.manifest(model{tag: "2"}))
		})
	}
}

func TestRollbackAfterATimeout(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	u.seldon("apply", "--wait", "--rollback-on-failure", "--timeout=15s", "-f", u.manifest(model{tag: "sim-unready"})).exits(4).says("was rolled back")
	u.onlyRuns("1", 1)
}

func TestNoRollbackOfAFirstApplyAnInterruptOrSomeoneElsesSpec(t *testing.T) {
	u := newUser(t)
	runs := func(tag string) {
		t.Helper()
		if got := u.get("sdep/churn", imagePath); !strings.HasSuffix(got, ":"+tag) {
			t.Fatalf("the spec has %s, want tag %s", got, tag)
		}
	}
	args := func(tag string) []string {
		return []string{"apply", "--wait", "--rollback-on-failure", "--debounce=1s", "-f", u.manifest(model{tag: tag})}
	}
	u.seldon(args("sim-missing")...).exits(3).says("there is no previous spec")
	runs("sim-missing")

	u.start(args("sim-unready")...).prints("PodsNotReady").signal(syscall.SIGINT).wait().exits(130)
	runs("sim-unready")

	running := u.start(args("2-sim-unready")...).prints("PodsNotReady")
	u.kubectl("apply", "-f", u.manifest(model{tag: "3"}))
	running.wait().exits(5).omits("rolling back")
	runs("3")

	// Someone writes between the rollback's read and its write.
	p, theirs := u.proxy(), u.manifest(model{tag: "theirs"})
	var patches atomic.Int32
	p.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if isPatch(r) && patches.Add(1) == 2 {
			u.spawn(box.Kubectl, "apply", "-f", theirs).wait()
		}
		return false
	})
	p.user.seldon(args("4-sim-missing")...).exits(3).says("not rolled back: someone else has changed the spec")
	runs("theirs")
}

func TestRecreateMendsAnImmutableSelector(t *testing.T) {
	u := newUser(t)
	if !box.RealOperator() {
		u.steer(standin.Legacy, "true")
	}
	u.deploy(model{})
	renamed := u.manifest(model{tag: "2", predictor: "annotations: {seldon.io/svc-name: api}"})
	if box.RealOperator() { // it recreates the Deployment itself
		u.seldon("apply", "--wait", "--recreate", "-f", renamed).exits(0).says("(Recreate)").omits("deleting Deployment")
		return
	}
	u.seldon("apply", "--wait", "-f", renamed).exits(3).says("(SelectorImmutable)", "kubectl delete deployment "+deployment, "model is down")

	// Someone else replaces the Deployment just before the deletion, which must then miss.
	p := u.proxy()
	var theirs atomic.Value
	p.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			u.spawn(box.Kubectl, "delete", "deployment", deployment).wait()
			u.spawn(box.Kubectl, "wait", "--for=create", "deployment/"+deployment).wait()
			theirs.Store(u.spawn(box.Kubectl, "get", "deployment", deployment, "-o", "jsonpath={.metadata.uid}").wait().stdout)
		}
		return false
	})
	p.user.seldon("apply", "--wait", "--recreate", "--debounce=3s", "-f", renamed).exits(0)
	if got := u.get("deployment/"+deployment, "{.metadata.uid}"); got != theirs.Load() {
		t.Errorf("the Deployment that took the name was deleted")
	}

	trace := u.file("trace", "")
	u.seldon("apply", "--wait", "--recreate", "--trace-file", trace, "-f", u.manifest(model{tag: "3"})).exits(0).says("deleting Deployment "+deployment, "model is down")
	u.onlyRuns("3", 1)
	u.seldon("replay", trace).exits(0)
}

func TestGoAPI(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	models := dynamic.NewForConfigOrDie(box.Config()).Resource(sdep.Resource).Namespace(u.namespace)
	update := func(tag string) wait.Target {
		previous, err := models.Get(t.Context(), "churn", metav1.GetOptions{})
		u.must(err)
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/predictors/0/componentSpecs/0/spec/containers/0/image","value":"registry.example/classifier:%s"}]`, tag)
		answer, err := models.Patch(t.Context(), "churn", types.JSONPatchType, patch, metav1.PatchOptions{})
		u.must(err)
		target, err := wait.Written(answer, previous)
		u.must(err)
		return target
	}
	updates := 0
	result, err := wait.For(t.Context(), box.Config(), update("2"), wait.Options{}, func(wait.Update) { updates++ })
	if err != nil || result.Outcome != wait.Available || !result.Changed || updates < 2 {
		t.Fatalf("%v, %+v, %d updates", err, result, updates)
	}
	u.onlyRuns("2", 1)

	result, err = wait.For(t.Context(), box.Config(), update("sim-crash"), wait.Options{Options: status.Options{MaxRestarts: 1}})
	if err == nil || result.Reason != status.CrashLoop || len(result.Problem.Logs) == 0 {
		t.Fatalf("%v, %+v", err, result)
	}
	result, err = wait.For(t.Context(), box.Config(), wait.Target{Namespace: u.namespace, Name: "absent"}, wait.Options{})
	if err == nil || result.Reason != status.NotFound {
		t.Fatalf("%v, %+v", err, result)
	}
}

func TestGoExampleRuns(t *testing.T) {
	u := newUser(t)
	program := filepath.Join(t.TempDir(), "example")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, filepath.Join(root, "examples", "go")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	u.seldon("apply", "--wait", "-f", filepath.Join(root, "examples", "models", "churn-v1.yaml")).exits(0)
	u.spawn(program, "churn", "gs://models/churn/2").wait().exits(0).says("Available after")
	u.seldon("status", "-f", filepath.Join(root, "examples", "models", "churn-v2.yaml")).exits(0)
}
