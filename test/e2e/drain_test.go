//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestDrainPolicyGivesExecutorsAHook(t *testing.T) {
	u := newUser(t)
	const hooks = `{.items[*].spec.containers[?(@.name=="seldon-container-engine")].lifecycle.preStop.sleep.seconds}`
	pointsToPolicy := func() bool {
		preview := u.seldon("apply", "--dry-run=server", "-f", u.manifest(model{tag: "3"})).exits(0)
		return strings.Contains(preview.stdout, "examples/drain/policy.yaml")
	}
	u.kubectl("apply", "-f", filepath.Join(root, "examples", "drain", "policy.yaml"))
	u.deploy(model{})
	if got := u.get("pods", hooks); got != "" || !pointsToPolicy() {
		t.Fatalf("without the namespace's label, the hooks are %q, or the preview does not point to the policy", got)
	}

	u.kubectl("label", "namespace", u.namespace, "seldon-drain=enabled")
	u.until("the API server has loaded the policy", func() bool {
		return strings.Contains(u.kubectl("run", "seldon-container-engine", "--image=executor", "--dry-run=server", "-o", "yaml"), "preStop")
	})
	u.deploy(model{tag: "2"})
	u.onlyRuns("2", 1)
	if got := u.get("pods", hooks); got != "5" || pointsToPolicy() {
		t.Errorf("with the label, the hooks are %q, or the preview still points to the policy", got)
	}
}
