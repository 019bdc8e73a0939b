package rollout_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/pkg/wait"
)

func (s *scene) settings(data string) *unstructured.Unstructured {
	return s.object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: ` + data + `}`)
}

func readsKey(key string) func(*unstructured.Unstructured) {
	return func(model *unstructured.Unstructured) {
		container(model)["env"] = []any{map[string]any{"name": "A", "valueFrom": map[string]any{"configMapKeyRef": map[string]any{"name": "settings", "key": key}}}}
	}
}

func TestConfigChangedNamesOnlyTheModelsThatReadWhatChanged(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.Put(s.settings(`{a: "1", b: "1", theirs: "1"}`))
		for _, key := range []string{"a", "b", "theirs"} {
			s.another("reads-"+key, readsKey(key))
		}
		s.apply(rollout.ApplyOptions{}, s.settings(`{a: "2", b: "1"}`)).gives().says("reads-a ConfigChanged", "ConfigMap settings (a)").omits("reads-b", "reads-theirs", "churn")
		s.apply(rollout.ApplyOptions{}, s.settings(`{a: "2"}`)).gives().says("reads-b ConfigChanged").omits("reads-theirs")
	})
}

func TestConfigChangedIsNotGivenIfThePodsAreReplacedAnyway(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.Put(s.settings(`{a: "1"}`))
		readsKey("a")(s.Next)
		s.apply(rollout.ApplyOptions{}, s.settings(`{a: "2"}`), s.Next).gives().omits("ConfigChanged")
	})
}

func TestConfigChangedIsNotGivenForWhatThePodsWereWaitingFor(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.another("reader", readsKey("a"))
		s.apply(rollout.ApplyOptions{}, s.settings(`{a: "1"}`)).gives().omits("ConfigChanged")
	})
}

func TestSettingsGoBackWithARestartThatFails(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.Put(s.settings(`{a: "1"}`))
		s.another("reader", readsKey("a"))
		o := withRollback(wait.Options{Timeout: time.Minute})
		o.RestartOnConfigChange = true
		s.apply(o, s.settings(`{a: "2"}`)).gives(wait.TimedOut).says("reader  restarting", "putting back ConfigMap settings").omits("churn").wrote(4)
		value, _, _ := unstructured.NestedString(s.Get("configmaps", s.Key.Namespace, "settings").Object, "data", "a")
		_, stamped, _ := unstructured.NestedString(s.Get("seldondeployments", s.Key.Namespace, "reader").Object, "spec", "annotations", sdep.RestartAnnotation)
		if value != "1" || stamped {
			t.Errorf("the value is %s, and the restart is left: %v", value, stamped)
		}
	})
}

func TestPreviewWarnsOfMissingReferencesAsFarAsItMayLook(t *testing.T) {
	dryRun := rollout.ApplyOptions{Apply: apply.Options{DryRun: cmdutil.DryRunServer}}
	play(t, upgrade, func(s *scene) {
		readsKey("a")(s.Next)
		s.apply(dryRun, s.settings(`{a: "1"}`), s.Next).gives().omits("MissingReference")
		s.Deny(func(need cluster.Need) bool { return need.Resource.Resource == "configmaps" })
		s.apply(dryRun).gives().omits("MissingReference")
		s.Deny(nil)
		s.apply(dryRun, s.object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-7b5c}}`), s.Next).
			gives().says("MissingReference", "ConfigMap settings,", "settings-7b5c: Kustomize")
	})
}
