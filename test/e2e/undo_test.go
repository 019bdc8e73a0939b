//go:build unix

package e2e

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
)

func TestUndoOfAnotherToolsRelease(t *testing.T) {
	u := newUser(t)
	good := u.manifest(model{replicas: 2, spec: "annotations: {note: old}", container: "env: [{name: THRESHOLD, value: masked-value}]"})
	u.seldon("apply", "--wait", "-f", good).exits(0)
	before := u.pods()
	bad := u.manifest(model{replicas: 2, tag: "sim-missing"})
	u.kubectl("apply", "-f", bad)
	u.start("status", "-w", "churn", "--debounce=1s").wait().exits(3)

	u.seldon("history", "churn").exits(0).says("serving", "current", "sim-missing", "env[THRESHOLD]", "(hidden)")
	u.seldon("undo", "churn", "--wait").exits(0).says("rolling back to revision")
	if after := u.pods(); !slices.Equal(before, after) {
		t.Errorf("before %v, after %v", before, after)
	}
	u.seldon("status", "-w", "-f", good).exits(0)

	u.kubectl("apply", "-f", bad)
	if got := u.get("sdep/churn", "{.spec.annotations.note}"); got != "" {
		t.Errorf("the next apply has left the annotation %q", got)
	}
}

func TestUndoKeepsASecondWritersChange(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	u.deploy(model{tag: "2"})

	p := u.proxy()
	theirs := u.manifest(model{tag: "3"})
	var raced atomic.Bool
	p.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if isPatch(r) && !raced.Swap(true) {
			u.spawn(box.Kubectl, "apply", "-f", theirs).wait()
		}
		return false
	})
	p.user.seldon("undo", "churn", "--wait").exits(5).says("(SpecChanged)", "nothing was undone")
	if got := u.get("sdep/churn", imagePath); got != "registry.example/classifier:3" {
		t.Errorf("the other writer's change is lost: the image is %s", got)
	}
}
