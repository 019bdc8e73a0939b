package e2e

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	settingsMap   = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {SCORE: "%s"}}`
	readsSettings = "envFrom: [{configMapRef: {name: settings}}]"
	untouched     = "the live model was not touched\n"
)

// objects lists what there is, so that a change or a leftover shows.
func (u *user) objects() string {
	return u.kubectl("get", "sdep,deployments,services,pods,jobs,configmaps,secrets", "--no-headers", "-o", "custom-columns=:.kind,:.metadata.name,:.metadata.generation,:.data")
}

func (u *user) backTo(objects string) {
	u.t.Helper()
	u.until("nothing is left of the copy", func() bool { return u.objects() == objects })
}

// requests has a null in the lines with these numbers.
func (u *user) requests(count int, odd ...int) string {
	var lines strings.Builder
	for n := 1; n <= count; n++ {
		value := fmt.Sprint(n)
		if slices.Contains(odd, n) {
			value = "null"
		}
		fmt.Fprintf(&lines, "{\"data\": {\"ndarray\": [[%s, 3.5]]}}\r\n", value)
	}
	return u.file("requests.jsonl", lines.String())
}

func (r result) endsWith(text string) {
	r.t.Helper()
	if !strings.HasSuffix(r.stdout, text) {
		r.t.Fatalf("the output does not end with %q:\n%s", text, r.stdout)
	}
}

func TestTryFirstReleasesOnlyWhatPasses(t *testing.T) {
	u := newUser(t)
	u.deploy(model{container: readsSettings, replicas: 2}, fmt.Sprintf(settingsMap, "old"))
	before, trace := u.objects(), filepath.Join(t.TempDir(), "trace")
	release := func(m model, flags ...string) result {
		m.container, m.replicas = readsSettings, cmp.Or(m.replicas, 2)
		return u.seldon(append([]string{"apply", "--try-first", "--max-restarts=1", "--trace-file", trace, "-f", u.manifest(m, fmt.Sprintf(settingsMap, "new"))}, flags...)...)
	}
	release(model{tag: "sim-crash"}).exits(3).says("copy of churn Failed", "FileNotFoundError", "its own ConfigMap settings").omits("Next:", "To roll back").endsWith(untouched)
	u.seldon("replay", trace).exits(3).says("(CrashLoop)")
	u.backTo(before)
	release(model{tag: "sim-picky"}, "--predict", u.requests(200, 137, 150)).exits(3).says("2 of 200 requests failed", "line 137: ", "Input contains NaN").endsWith(untouched)
	u.seldon("replay", trace).exits(3).says("2 of 200").omits("contains NaN")
	release(model{tag: "2"}, "--dry-run=server").exits(0).says("would be tried as churn-try-", "ConfigMap settings: copied as", "a rolling update")
	u.backTo(before)

	release(model{tag: "2"}, "--predict", u.requests(20)).exits(0).says("20 requests each got a good prediction", "2 pods gave a good prediction").omits(untouched)
	u.onlyRuns("2", 2)
	u.seldon("replay", trace).exits(0).says("copy of churn Available", "2 pods gave")
	release(model{tag: "2", replicas: 3}).exits(0).omits("copy", "trying")
}

func TestTryComparesWithTheLiveModel(t *testing.T) {
	u := newUser(t)
	runner := u.as(u.addRole("try"))
	try := func(tag string, flags ...string) result {
		return runner.seldon(append([]string{"try", "--predict", u.requests(20), "-f", u.manifest(model{tag: tag})}, flags...)...)
	}
	try("1", "--max-changed=0").exits(0).says("NotCompared", "no live model yet").omits("skipped").endsWith(untouched)
	u.deploy(model{})
	summary := u.file("summary.md", "")
	runner = runner.with("GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+summary)
	try("sim-retrained", "--compare").exits(0).says("20 of 20 (100%)", "0.02 (line 1)", "0 of 20 (0%)", "median latency")
	if text := u.contentOf(summary); !strings.Contains(text, "answers that differ") {
		t.Errorf("the summary is %s", text)
	}
	try("sim-retrained", "--max-changed=5%", "--predict-tolerance=0.25", "-ojson").exits(0).says(`"type":"trial"`, `"compared":20,"changed":0`)
	try("sim-wrongpredict", "--max-changed=5%").exits(3).says("(AnswersChanged)", "20 of 20")
	try("sim-laggy", "--max-slowdown=1.5").exits(3).says("(TooSlow)")
	try("sim-reshaped", "--compare").exits(0).says("Warning (AnswerShapeChanged)", "a list of 3 items")
	try("sim-reshaped", "--fail-on=AnswerShapeChanged").exits(3)
}

func TestReleaseIsNotAskedWhatTheLiveModelFailsToo(t *testing.T) {
	u := newUser(t)
	u.deploy(model{tag: "1-sim-picky"})
	u.seldon("apply", "--atomic", "--try-first", "--max-changed=0", "--predict", u.requests(5, 1), "-f", u.manifest(model{tag: "2-sim-picky"})).
		exits(0).says("the copy fails too", "1 (line 1)", "1 pod gave a good prediction")
}

func TestTryRoleCannotTouchWhatIsLive(t *testing.T) {
	u := newUser(t)
	u.deploy(model{}, fmt.Sprintf(settingsMap, "old"), workload("Job", "1"))
	runner := u.as(u.addRole("try"))
	runner.seldon("try", "-f", u.manifest(model{tag: "2", container: "envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: keys}}]"},
		fmt.Sprintf(settingsMap, "new"), `{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {A: b}}`)).exits(0).says("its own Secret keys")
	for _, object := range []string{"sdep/churn", "deployment/" + deployment, "configmap/settings", "job/cache"} {
		runner.spawn(box.Kubectl, "delete", object).wait().exits(1).says("forbidden")
		runner.spawn(box.Kubectl, "patch", object, "--type=merge", "-p", `{"metadata":{"labels":{"a":"b"}}}`).wait().exits(1).says("forbidden")
	}
}

func TestCopiesAreSeenForWhatTheyAreAndGoWithASignal(t *testing.T) {
	u := newUser(t)
	named := `annotations: {seldon.io/svc-name: scoring}, labels: {serves: churn, team: growth}`
	u.deploy(model{predictor: named}, `{apiVersion: v1, kind: Service, metadata: {name: own}, spec: {selector: {serves: churn}, ports: [{port: 80}]}}`)
	before, file := u.objects(), u.manifest(model{tag: "sim-unready", predictor: named, metadata: "labels: {only: new}"})
	first, second := u.start("try", "-f", file).prints("no label that Service own selects"), u.start("apply", "--try-first", "-f", file)
	u.until("both copies have a pod", func() bool {
		return strings.Count(u.kubectl("get", "pods", "-l", "team=growth", "-o", "name"), "pod/") == 3
	})
	for _, selector := range []string{"serves=churn", "seldon-app=scoring"} {
		if pods := u.kubectl("get", "pods", "-l", selector, "-o", "name"); strings.Contains(pods, "-try-") {
			t.Errorf("%s selects %s", selector, pods)
		}
	}
	u.seldon("status").exits(0).says("a copy of churn")
	u.seldon("status", "--problems").exits(0).omits("-try-")
	u.seldon("status", "-w").exits(0).omits("-try-")
	u.seldon("status", "-l", "only=new").exits(1)
	first.signal(syscall.SIGTERM).wait().exits(143).endsWith(untouched)
	u.until("one copy is left", func() bool { return strings.Count(u.kubectl("get", "sdep", "-o", "name"), "-try-") == 1 })
	second.signal(syscall.SIGINT).wait().exits(130).endsWith(untouched)
	u.backTo(before)
}

func TestKilledTryLeavesNothingOnceItsTimeIsUp(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	before := u.objects()
	u.start("try", "-f", u.manifest(model{tag: "sim-unready", container: readsSettings}, fmt.Sprintf(settingsMap, "new"))).prints("PodsNotReady").signal(syscall.SIGKILL).wait()
	job := u.kubectl("get", "jobs", "-o", "name")
	if ttl := u.get(job, "{.spec.ttlSecondsAfterFinished}"); ttl != "120" {
		t.Errorf("the Job lives for %s s", ttl)
	}
	u.kubectl("patch", job, "-p", `{"spec":{"ttlSecondsAfterFinished":1}}`) // in place of waiting for it
	u.backTo(before)
}

func TestTryRefusesBeforeItCreatesAnything(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	before := u.objects()
	try := func(documents ...any) result {
		return u.seldon("try", "-f", u.manifest(documents...)).exits(1).omits("trying")
	}
	try(model{}, `{apiVersion: v1, kind: Service, metadata: {name: all}, spec: {selector: {seldon.io/model: "true"}}}`).says("(Unsafe)", "Service all in the manifests")
	try(model{}, `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all}, spec: {selector: {}}}`).says("(Unsafe)", "it selects all")
	try(model{container: readsSettings}).says("(MissingReference)", "ConfigMap settings")
	try(model{container: readsSettings}, `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {"a b": c}}`).says("(Rejected)")
	u.seldon("try", "-f", u.manifest(model{}), "--predict", u.file("bad.jsonl", seldonRequest+"\n{\n")).exits(1).says("line 2")
	if after := u.objects(); after != before {
		t.Errorf("got %s", after)
	}
}

func TestCopyWithoutRoomIsNoBadModel(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	u.seldon("try", "--stall-timeout=8s", "-f", u.manifest(model{container: "resources: {requests: {cpu: 100000}}"})).exits(4).says("(NoRoom)")
	for name, hard := range map[string]string{"pods": "pods=1", "jobs": "count/jobs.batch=0"} {
		u.kubectl("create", "quota", name, "--hard", hard)
		u.until("the quota counts", func() bool { return u.get("quota/"+name, "{.status.used}") != "" })
		u.seldon("apply", "--try-first", "--debounce=1s", "-f", u.manifest(model{tag: "2"})).exits(4).says("(NoRoom)", "exceeded quota").endsWith(untouched)
		u.kubectl("delete", "quota", name)
	}
}

func TestSeveralModelsAreTriedAndOneFailureHoldsAllBack(t *testing.T) {
	u := newUser(t)
	models := []any{model{name: "a"}, model{name: "b"}, model{name: "c"}, model{name: "d"}, model{name: "e", container: impossibleResources}}
	u.seldon("apply", "--try-first", "-f", u.manifest(models...)).exits(3).says("copy of d Available").endsWith("copy of e Failed (OperatorError); " + untouched)
	u.until("there is no model", func() bool { return u.kubectl("get", "sdep", "-o", "name") == "" })
}

func TestReleaseThatIsOvertakenDuringItsTryIsNotApplied(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	p := u.start("apply", "--try-first", "--stable-for=5s", "-f", u.manifest(model{tag: "2"})).prints("trying it as")
	u.kubectl("apply", "-f", u.manifest(model{tag: "3"}))
	p.wait().exits(5).endsWith(untouched)
}

func TestWhichPredictorsAreTried(t *testing.T) {
	u := newUser(t)
	const predictor = `{name: %s, traffic: %d, replicas: 1, graph: {name: %[3]s, type: MODEL}, componentSpecs: [{spec: {containers: [{name: %[3]s, image: "a:%d", %s}]}}]}`
	pair := func(traffic int, container string, tag int, reads, spec string) string {
		return fmt.Sprintf(`{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: churn}, spec: {predictors: [%s, %s], %s}}`,
			fmt.Sprintf(predictor, "main", 100-traffic, "a", 1, reads), fmt.Sprintf(predictor, "canary", traffic, container, tag, ""), spec)
	}
	const keys, reads, timeout = `{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {A: b}}`, "envFrom: [{secretRef: {name: keys}}]", "annotations: {seldon.io/rest-timeout: '5'}"
	u.seldon("apply", "--server-side", "--wait", "-f", u.manifest(pair(10, "a", 1, reads, timeout), keys)).exits(0)
	tries := func(as *user, want, model string, flags ...string) {
		t.Helper()
		got := regexp.MustCompile(`"predictors":\[(.*?)\]`).FindStringSubmatch(as.seldon(append(flags, "--server-side", "--dry-run=server", "-ojson", "-f", u.manifest(model, keys))...).exits(0).stdout)
		if got = append(got, "", ""); got[1] != want {
			t.Errorf("%v tries %s, want %s", flags, got[1], want)
		}
	}
	tries(u, ``, pair(50, "a", 1, reads, timeout), "apply", "--try-first")
	tries(u, `"main","canary"`, pair(50, "a", 1, reads, timeout), "try")
	tries(u, `"canary"`, pair(10, "a", 2, reads, timeout), "apply", "--try-first")
	tries(u, `"canary"`, pair(10, "a", 2, reads, timeout), "apply", "--try-first", "--ignore-field=spec.containers[*]")
	tries(u, `"main","canary"`, pair(10, "a", 1, reads, ""), "apply", "--try-first")
	tries(u, `"main","canary"`, pair(10, "b", 1, reads, timeout), "try")                      // alone, it would get main's port
	tries(u.as(u.addRole("try")), `"main","canary"`, pair(10, "a", 2, reads, timeout), "try") // the Secret may have changed
}
