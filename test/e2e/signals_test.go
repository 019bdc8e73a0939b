//go:build unix

package e2e

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
)

func TestHangupGivesAResult(t *testing.T) {
	u := newUser(t)
	// Under nohup, the plugin would inherit that SIGHUP is ignored. It inherits nothing of a signal that is handled.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	u.start("apply", "--wait", "-o", "json", "-f", u.manifest(model{tag: "sim-unready"})).prints("PodsNotReady").
		signal(syscall.SIGHUP).wait().exits(129).says(`"outcome":"Interrupted"`, `"exitCode":129`)
}

func TestClosedOutputStopsNeitherTheWaitNorItsRollback(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	const script = `kubectl seldon apply --wait --max-restarts=1 --rollback-on-failure -f "$1" | head -1; exit "${PIPESTATUS[0]}"`
	u.spawn("bash", "-c", script, "bash", u.manifest(model{tag: "sim-crash"})).wait().exits(3)
	u.onlyRuns("1", 1)
}

func TestTraceFileDestroysNoManifest(t *testing.T) {
	u := newUser(t)
	file := u.manifest(model{})
	u.piping(model{}.String()).seldon("apply", "--wait", "-f", "-", "--trace-file", file).exits(1).says("would be overwritten")
	u.seldon("apply", "--wait", "-f", "typo.yaml", "--trace-file", file).exits(1)
	if got := u.contentOf(file); got != (model{}).String() {
		t.Errorf("the manifest is now %q", got)
	}
}
