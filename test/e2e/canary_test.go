//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// call starts the sandbox's callers of the zero model. Their request is one that sim-picky fails.
func (u *user) call() {
	u.t.Helper()
	u.kubectl("apply", "-f", filepath.Join(root, "examples", "sandbox", "callers.yaml"))
}

func TestCanaryRoleStopsABadReleaseAndLetsAGoodOneOut(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	u.call()
	before, trace, summary := u.objects(), filepath.Join(t.TempDir(), "trace"), u.file("summary", "")
	release := func(runner *user, tag string, flags ...string) result {
		return runner.seldon(append([]string{"apply", "--atomic", "--predict", u.requests(3), "--trace-file", trace, "-f", u.manifest(model{tag: tag})}, flags...)...)
	}
	release(u.as(u.addRole("apply"), u.addRole("try")), "2", "--canary=1m").exits(1).says("patch pods", "list networkpolicies")

	runner := u.as(u.addRole("canary"), "seldon-apply", "seldon-try").with("GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+summary)
	release(runner, "sim-picky", "--canary=2m").exits(3).
		says("canary of churn Failed", "(ErrorRate)", "about 50%", "Input contains NaN", "main, new pods: ", "main, old pods: ").endsWith(untouched)
	if text := u.contentOf(summary); !strings.Contains(text, "churn (canary)") || !strings.Contains(text, "old pods") {
		t.Errorf("the step summary is %s", text)
	}
	u.seldon("replay", trace, "-o", "json").exits(3).says(`"canaryOf":"churn"`, `"serverErrors":`)
	u.backTo(before)

	release(runner, "2", "--canary=8s", "--min-requests=5").exits(0).says("canary of churn Available").omits("ForeignPods", untouched)
	u.until("the canary has gone", func() bool { return strings.Count(u.kubectl("get", "pods", "-o", "name"), "pod/") == 1 })
	u.onlyRuns("2", 1)
}

// The lease's own end, two minutes later, is that of any copy.
func TestCanaryOfAKilledCommandShowsAndGoesWithItsJob(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	before := u.objects()
	u.start("apply", "--canary=1h", "-f", u.manifest(model{tag: "2"})).prints("CanaryServing").signal(syscall.SIGKILL).wait()
	u.seldon("status").exits(0).says("a canary serves beside its pods", "a copy of churn")
	u.seldon("status", "churn").exits(0).says("is a canary").omits("ForeignPods")
	u.kubectl("patch", u.kubectl("get", "jobs", "-o", "name"), "-p", `{"spec": {"ttlSecondsAfterFinished": 0}}`)
	u.backTo(before)
}

func TestCallersErrorsShowInStatusAndRollARolloutBack(t *testing.T) {
	u := newUser(t)
	u.deploy(model{}, model{name: "idle"})
	u.call()
	runner := u.as(u.addRole("apply"), u.addRole("predict"))
	picky := u.manifest(model{tag: "sim-picky"})
	runner.seldon("apply", "--atomic", "--max-error-rate=1%", "--stable-for=15s", "-f", picky).exits(3).says("(ErrorRate)", "Input contains NaN", "was rolled back")
	u.onlyRuns("1", 2)
	u.deploy(model{tag: "sim-picky"})
	runner.seldon("status", "--traffic").exits(0).says("REQ/S", "ERRORS", "LATENCY", "100%")
	runner.seldon("status", "--problems", "--max-error-rate=1%").exits(3).says("churn", "ErrorRate").omits("idle")
}
