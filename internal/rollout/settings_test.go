package rollout_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/fakeapi"
)

func (s *scene) settings(data string) *unstructured.Unstructured {
	return s.object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: ` + data + `}`)
}

func (s *scene) secret(value string) *unstructured.Unstructured {
	return s.object(`{apiVersion: v1, kind: Secret, metadata: {name: bucket}, data: {a: ` + value + `}}`)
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

// readsSecret has the spec read one, and returns the options with which its Deployment is up to date all the same.
func (s *scene) readsSecret() wait.Options {
	stored := s.Model()
	for _, model := range []*unstructured.Unstructured{stored, s.Next} {
		model.Object["spec"].(map[string]any)["predictors"].([]any)[0].(map[string]any)["graph"].(map[string]any)["envSecretRefName"] = "bucket"
	}
	s.Put(stored)
	s.Put(s.secret("MQ=="))
	return wait.Options{Timeout: time.Minute, Options: status.Options{IgnoreFields: []string{"graph.envSecretRefName"}}}
}

func TestIgnoredDifferenceIsNotTakenForAReplacementOfThePods(t *testing.T) {
	play(t, "1.17.1/unchanged", func(s *scene) {
		s.apply(withRollback(s.readsSecret()), s.secret("Mg=="), s.Next).gives(wait.Available).says("churn ConfigChanged")
	})
}

func TestServerSideRollbackTakesTheRestartBack(t *testing.T) {
	play(t, "1.17.1/unchanged", func(s *scene) {
		o := withRollback(s.readsSecret())
		o.RestartOnConfigChange, o.Apply.ServerSide = true, true
		s.apply(o, s.secret("Mg=="), s.Next).gives(wait.TimedOut).says("churn  restarting", "rolling back").omits("not rolled back")
		if _, stamped, _ := unstructured.NestedString(s.Model().Object, "spec", "annotations", sdep.RestartAnnotation); stamped {
			t.Error("the restart is left, and with it the pods that have read the bad settings")
		}
	})
}

func TestRollbackSaysThatNewSettingsStay(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.another("reader", func(model *unstructured.Unstructured) {
			container(model)["envFrom"] = []any{map[string]any{"configMapRef": map[string]any{"name": "settings", "optional": true}}}
		})
		o := withRollback(wait.Options{Timeout: time.Minute})
		o.RestartOnConfigChange = true
		s.apply(o, s.settings(`{a: "2"}`)).gives(wait.TimedOut).says("ConfigMap settings (a) is new, and is not deleted")
	})
}

func TestLookingForReadersOutlastsAServerFault(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.Put(s.settings(`{a: "1"}`))
		s.another("reader", readsKey("a"))
		s.refuse(http.StatusServiceUnavailable, "down", during(0, time.Second, resource("seldondeployments")))
		s.apply(rollout.ApplyOptions{}, s.settings(`{a: "2"}`)).gives().says("reader ConfigChanged")
	})
}

func TestGateDoesNotPassOnAReferenceThatCouldNotBeRead(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		readsKey("a")(s.Next)
		s.refuse(http.StatusBadGateway, "down", resource("configmaps"))
		s.apply(rollout.ApplyOptions{Apply: apply.Options{DryRun: cmdutil.DryRunServer}, RefuseOn: []status.Reason{status.MissingReference}}).fails(status.Unreachable)
	})
}

func TestSecretOfAPrepackagedServerIsRead(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.Put(s.secret("MQ=="))
		s.Put(s.object(`{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: iris}, spec: {predictors: [
			{name: main, graph: {name: classifier, implementation: SKLEARN_SERVER, modelUri: "s3://models/iris", envSecretRefName: bucket}}]}}`))
		s.apply(rollout.ApplyOptions{}, s.secret("Mg==")).gives().says("iris ConfigChanged")
	})
}

func TestRestartThatIsLeftOutIsNamed(t *testing.T) {
	const advice = "ConfigChanged Secret bucket (a) has been changed, but the pods that read it were not restarted"
	play(t, "1.17.1/unchanged", func(s *scene) {
		o := rollout.ApplyOptions{WaitOptions: waiting(s.readsSecret()), RestartOnConfigChange: true}
		s.refuse(http.StatusBadRequest, "a policy forbids it", func(r fakeapi.Request) bool { return r.IsWrite() && r.Resource == "seldondeployments" })
		s.Next.SetLabels(map[string]string{"team": "risk"})
		s.apply(o, s.secret("Mg=="), s.Next).fails(status.Rejected).says(advice, "seldon restart churn")
	})
	play(t, "1.17.1/unchanged", func(s *scene) {
		o := rollout.ApplyOptions{WaitOptions: waiting(s.readsSecret()), RestartOnConfigChange: true, Manifests: s.manifests(s.secret("Mg=="))}
		ctx, interrupt := context.WithCancel(s.t.Context())
		defer interrupt()
		s.OnWrite(func(fakeapi.Request, *unstructured.Unstructured) { interrupt() })
		s.ended(rollout.Apply(ctx, s.Client(), o, s)).says(advice)
		if !errors.Is(s.err, context.Canceled) {
			s.t.Errorf("the error is %v", s.err)
		}
	})
}
