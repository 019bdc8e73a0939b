//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

const envPath = "{.spec.predictors[0].componentSpecs[0].spec.containers[0].env[*].name}"

func TestTakesTurnsWithKubectlApply(t *testing.T) {
	u := newUser(t)
	full := u.manifest(model{spec: "annotations: {a: b}", container: "env: [{name: A, value: b}]"})
	bare := u.manifest(model{})
	u.kubectl("apply", "-f", full)
	u.seldon("apply", "-f", full).exits(0).says("churn unchanged")
	u.seldon("apply", "--wait", "-f", bare).exits(0).says("churn configured")
	if left := u.get("sdep/churn", "{.spec.annotations}"+envPath); left != "" {
		t.Errorf("removed fields are still there: %s", left)
	}
	if got := u.kubectl("apply", "-f", bare); !strings.HasSuffix(got, "unchanged") {
		t.Errorf("kubectl says %q", got)
	}
	u.seldon("apply", "--wait", "--server-side", "-f", bare).exits(0).says("serverside-applied", "unchanged, no pods replaced")
	u.seldon("apply", "--server-side", "--field-manager=other", "-f", full).exits(1).says("(Rejected)", "conflict", "--force-conflicts")
	u.seldon("apply", "--server-side", "--field-manager=other", "--force-conflicts", "-f", full).exits(0)
}

func TestEverySourceOfManifests(t *testing.T) {
	u := newUser(t)
	dir := t.TempDir()
	u.must(os.Mkdir(filepath.Join(dir, "inner"), 0o700))
	for name, content := range map[string]string{
		"a.yaml": model{name: "a"}.String(), "notes.txt": "not a manifest",
		"inner/b.yml": model{name: "b"}.String(),
	} {
		u.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	u.seldon("apply", "-f", dir).exits(0).says("/a created").omits("/b ")
	u.seldon("apply", "-R", "-f", dir).exits(0).says("/a unchanged", "/b created")
	u.must(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("{namePrefix: k-, resources: [a.yaml]}"), 0o600))
	u.seldon("apply", "--wait", "-k", dir).exits(0).says("✓ k-a Available")
	u.piping(model{name: "c"}.String()).seldon("apply", "-f", "-").exits(0).says("/c created")

	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/d.yaml" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, model{name: "d"}.String())
	}))
	defer web.Close()
	u.seldon("apply", "-f", web.URL+"/d.yaml").exits(0).says("/d created")
	u.seldon("apply", "-f", web.URL+"/gone.yaml?token=s3cr3t").exits(1).says("gone.yaml", "404").omits("s3cr3t")
}

func TestManifestsAsPeopleSaveThemChangeNothing(t *testing.T) {
	u := newUser(t)
	clean := model{}.String()
	u.deploy(clean)
	powerShell := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(clean, "\n", "\r\n"))) {
		powerShell = append(powerShell, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"UTF-16":      string(powerShell),
		"export":      u.kubectl("get", "sdep", "churn", "-o", "yaml"),
		"JSON export": u.kubectl("get", "sdep", "-o", "json"),
		"v1alpha2":    strings.Replace(clean, "/v1", "/v1alpha2", 1),
		"v1alpha3":    strings.Replace(clean, "/v1", "/v1alpha3", 1),
	} {
		t.Log(name)
		u.seldon("apply", "--wait", "-f", u.file("m.yaml", text)).exits(0).says("unchanged, no pods replaced")
		u.seldon("status", "-w", "--timeout=30s", "-f", u.file("m.yaml", text)).exits(0)
	}
	// An export is now out of date, and belongs to an object that is gone.
	export := u.file("export.yaml", u.kubectl("get", "sdep", "churn", "-o", "yaml"))
	u.kubectl("delete", "sdep", "churn")
	u.seldon("apply", "--wait", "-f", export).exits(0).says("created")
	u.onlyRuns("1", 1)
}

func TestBadInputExits1AndAppliesNothing(t *testing.T) {
	u := newUser(t)
	first := model{name: "first"}
	for _, c := range []struct {
		args []string
		says []string
	}{
		{[]string{"-f", "absent.yaml"}, []string{"(BadManifest)", "absent.yaml: no such file"}},
		{[]string{"-f", u.manifest(first, "kind: [")}, []string{"(BadManifest)", "manifest.yaml: line 8"}},
		{[]string{"-f", u.manifest(first, first)}, []string{"(BadManifest)", "twice"}},
		{[]string{"-f", u.manifest(first, model{metadata: "namespace: elsewhere"}), "-n", u.namespace}, []string{"(BadManifest)", `"elsewhere"`}},
		{[]string{"-f", u.manifest(first, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}")}, []string{"(NotInstalled)", "Widget"}},
		{[]string{"-f", u.manifest(model{predictor: "replcas: 2"})}, []string{"(Rejected)", "manifest.yaml", `unknown field "spec.predictors[0].replcas"`}},
		{[]string{"-f", u.manifest(first), "-n", "absent"}, []string{"(NotFound)", `"absent"`}},
		{[]string{"-f", u.manifest("{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}")}, []string{"(Usage)", "no SeldonDeployment"}},
		{[]string{"-f", u.manifest(first), "--trace-file", "/absent/trace"}, []string{"(Usage)", "--trace-file"}},
	} {
		args := append([]string{"apply", "--wait"}, c.args...)
		if r := u.seldon(args...).exits(1).says(c.says...); strings.Count(r.all, "✗") != 1 || r.stdout != "" {
			t.Errorf("want one message, on stderr:\n%s", r.all)
		}
		for _, result := range u.seldon(append(args, "-o", "json")...).exits(1).results() {
			if result.Outcome != "Error" || result.Applied || "("+result.Reason+")" != c.says[0] {
				t.Errorf("%v: %+v", args, result)
			}
		}
	}
	if names := u.kubectl("get", "sdep,configmaps", "-o", "name"); strings.Contains(names, "first") {
		t.Errorf("applied: %s", names)
	}
}

func TestRefusalOfAnUpdateShowsNoVariable(t *testing.T) {
	u := newUser(t)
	u.kubectl("apply", "-f", u.manifest(model{}))
	u.seldon("apply", "-f", u.manifest(model{container: "env: [{name: A, value: s3cr3t}], imagePulPolicy: Always"})).exits(1).
		says("unknown field", "imagePulPolicy").omits("s3cr3t")
}

func TestPartialApplySaysWhichAndStillWaits(t *testing.T) {
	u := newUser(t)
	u.seldon("apply", "--wait", "-f", u.manifest(model{name: "good"}, model{name: "bad", spec: "protokol: v2"})).exits(1).says("✓ good Available",
		"Applied: seldondeployment.machinelearning.seldon.io/good\n", "Not applied: seldondeployment.machinelearning.seldon.io/bad\n")
}

func TestRefusalOutranksATimeout(t *testing.T) {
	u := newUser(t)
	file := u.manifest("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, datta: {}}", model{tag: "sim-unready"})
	u.seldon("apply", "--wait", "--timeout=8s", "-f", file).exits(1).says("churn TimedOut", "(Rejected)", "Not applied: configmap/a")
}

func TestNoClusterOrNoCRD(t *testing.T) {
	u := newUser(t)
	file := u.manifest(model{})
	silent, err := net.Listen("tcp", "127.0.0.1:0") // it accepts, and never answers
	u.must(err)
	defer silent.Close()
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	u.must(closed.Close())
	for _, listener := range []net.Listener{closed, silent} {
		server := fmt.Sprint("https://", listener.Addr())
		r := u.seldon("apply", "--wait", "-o", "json", "-f", file, "--server", server).exits(1).says("(Unreachable)", server)
		if took := r.results()[0].Durations.TotalSeconds; took > 15 {
			t.Errorf("giving up took %.0fs", took)
		}
	}
	u.seldon("apply", "--wait", "-f", file, "--server", fmt.Sprint("https://", silent.Addr()), "--timeout=1s").exits(4).says("(Unreachable)")

	p := u.proxy()
	p.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "machinelearning") && refuse(w, http.StatusNotFound, "NotFound")
	})
	p.user.seldon("apply", "--wait", "-f", file).exits(1).says("(NotInstalled)", "no SeldonDeployment CRD")
	p.user.seldon("status").exits(1).says("(NotInstalled)")
	u.seldon("status", "--token=wrong").exits(1).says("(Forbidden)", "credentials")
}

const (
	sdepRule     = "{apiGroups: [machinelearning.seldon.io], resources: [seldondeployments], verbs: [get, list, watch, create, patch]}"
	workloadRule = "{apiGroups: ['', apps], resources: [pods, deployments, replicasets], verbs: [list, watch]}"
)

func TestMissingPermissionsAreFoundBeforeApplying(t *testing.T) {
	u := newUser(t)
	limited := u.allowed(sdepRule + ", {apiGroups: ['', apps], resources: [pods, deployments], verbs: [list]}")
	limited.seldon("apply", "--wait", "--recreate", "-f", u.manifest(model{}, "{apiVersion: v1, kind: Secret, metadata: {name: s}}")).exits(1).says("(Forbidden)",
		`- {apiGroups: [""], resources: [pods], verbs: [watch]}`,
		`- {apiGroups: ["apps"], resources: [deployments], verbs: [delete, watch]}`,
		`- {apiGroups: ["apps"], resources: [replicasets], verbs: [list, watch]}`,
		`- {apiGroups: [""], resources: [secrets], verbs: [create, get, patch]}`, "Nothing was applied")
	if names := u.kubectl("get", "sdep", "-o", "name"); names != "" {
		t.Errorf("applied: %s", names)
	}
}

func TestOnlyTheFourKindsAreRequired(t *testing.T) {
	u := newUser(t)
	least := u.allowed(sdepRule + ", " + workloadRule)
	r := least.seldon("apply", "--wait", "-o", "json", "-f", u.manifest(canary(10))).exits(0)
	if skipped := fmt.Sprint(r.results()[0].SkippedChecks); skipped != "[traffic: VirtualServices cannot be read]" {
		t.Errorf("skipped %s", skipped)
	}
	shift := u.manifest(canary(50))
	least.seldon("apply", "--wait", "-f", shift).exits(1).says("(Forbidden)", "virtualservices", "--ignore-field traffic")
	if got := u.get("sdep/churn", "{.spec.predictors[1].traffic}"); got != "10" {
		t.Errorf("the shift was applied: %s", got)
	}
	least.seldon("apply", "--wait", "--ignore-field=traffic", "-f", shift).exits(0)
	least.seldon("apply", "--wait", "--max-restarts=1", "-f", u.manifest(model{name: "bad", tag: "sim-crash"})).exits(3).says("(CrashLoop)").omits("Traceback")
}

func TestShippedRolesSuffice(t *testing.T) {
	u := newUser(t)
	u.kubectl("apply", "-f", filepath.Join(root, "examples", "rbac"))
	applier, watcher := u.as("seldon-apply"), u.as("seldon-watch")
	applier.seldon("apply", "--wait", "-f", u.manifest(model{})).exits(0).omits("skipped")
	applier.seldon("restart", "churn", "--wait").exits(0)
	applier.seldon("apply", "--wait", "--rollback-on-failure", "--max-restarts=1", "-f", u.manifest(model{tag: "sim-crash"})).exits(3).says("Traceback", "was rolled back")
	watcher.seldon("status", "-w", "churn").exits(0).omits("skipped")
	watcher.seldon("apply", "-f", u.manifest(model{tag: "2"})).exits(1).says("(Forbidden)", "patch")
}
