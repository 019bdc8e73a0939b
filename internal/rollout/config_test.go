package rollout_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

func settings(s *scene.Scene, data string) *unstructured.Unstructured {
	return s.Object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: ` + data + `}`)
}

func secret(s *scene.Scene, value string) *unstructured.Unstructured {
	return s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: bucket}, data: {a: ` + value + `}}`)
}

func readsKey(key string) func(*unstructured.Unstructured) {
	return func(model *unstructured.Unstructured) {
		scene.Container(model)["env"] = []any{map[string]any{"name": "A", "valueFrom": map[string]any{"configMapKeyRef": map[string]any{"name": "settings", "key": key}}}}
	}
}

func TestConfigChangedNamesOnlyTheModelsThatReadWhatChanged(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Put(settings(s, `{a: "1", b: "1", theirs: "1"}`))
		for _, key := range []string{"a", "b", "theirs"} {
			another(s, "reads-"+key, readsKey(key))
		}
		s.Apply(scene.Options{}, settings(s, `{a: "2", b: "1"}`)).Gives().Says("reads-a ConfigChanged", "ConfigMap settings (a)").Omits("reads-b", "reads-theirs", "churn")
		s.Apply(scene.Options{}, settings(s, `{a: "2"}`)).Gives().Says("reads-b ConfigChanged").Omits("reads-theirs")
	})
}

func TestConfigChangedIsNotGivenIfThePodsAreReplacedAnyway(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Put(settings(s, `{a: "1"}`))
		readsKey("a")(s.Next)
		s.Apply(scene.Options{}, settings(s, `{a: "2"}`), s.Next).Gives().Omits("ConfigChanged")
	})
}

func TestConfigChangedIsNotGivenForWhatThePodsWereWaitingFor(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		another(s, "reader", readsKey("a"))
		s.Apply(scene.Options{}, settings(s, `{a: "1"}`)).Gives().Omits("ConfigChanged")
	})
}

func TestConfigIsRolledBackWithARestartThatFails(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Put(settings(s, `{a: "1"}`))
		another(s, "reader", readsKey("a"))
		o := scene.WithRollback(tracker.Options{Timeout: time.Minute})
		o.RestartOnConfigChange = true
		s.Apply(o, settings(s, `{a: "2"}`)).Gives(tracker.TimedOut).Says("reader  restarting", "restoring ConfigMap settings").Omits("churn").Wrote(4)
		value, _, _ := unstructured.NestedString(s.Get("configmaps", s.Key.Namespace, "settings").Object, "data", "a")
		_, stamped, _ := unstructured.NestedString(s.Get("seldondeployments", s.Key.Namespace, "reader").Object, "spec", "annotations", sdep.RestartAnnotation)
		if value != "1" || stamped {
			t.Errorf("the value is %s, and the restart is left: %v", value, stamped)
		}
	})
}

func TestPreviewWarnsOfMissingReferencesAsFarAsItMayLook(t *testing.T) {
	dryRun := scene.Options{}.DryRun(cmdutil.DryRunServer)
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		readsKey("a")(s.Next)
		s.Apply(dryRun, settings(s, `{a: "1"}`), s.Next).Gives().Omits("MissingReference")
		s.Deny(func(need cluster.Need) bool { return need.Resource.Resource == "configmaps" })
		s.Apply(dryRun).Gives().Omits("MissingReference")
		s.Deny(nil)
		s.Apply(dryRun, s.Object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-7b5c}}`), s.Next).
			Gives().Says("MissingReference", "ConfigMap settings,", "settings-7b5c: Kustomize")
	})
}

// readsSecret has the spec read one, and returns the options with which its Deployment is up to date all the same.
func readsSecret(s *scene.Scene) tracker.Options {
	stored := s.Model()
	for _, model := range []*unstructured.Unstructured{stored, s.Next} {
		model.Object["spec"].(map[string]any)["predictors"].([]any)[0].(map[string]any)["graph"].(map[string]any)["envSecretRefName"] = "bucket"
	}
	s.Put(stored)
	s.Put(secret(s, "MQ=="))
	return tracker.Options{Timeout: time.Minute, Options: status.Options{IgnoreFields: []string{"graph.envSecretRefName"}}}
}

func TestIgnoredDifferenceIsNotTakenForAReplacementOfThePods(t *testing.T) {
	scene.Play(t, "1.17.1/unchanged", func(s *scene.Scene) {
		s.Apply(scene.WithRollback(readsSecret(s)), secret(s, "Mg=="), s.Next).Gives(tracker.Available).Says("churn ConfigChanged")
	})
}

func TestServerSideRollbackTakesTheRestartBack(t *testing.T) {
	scene.Play(t, "1.17.1/unchanged", func(s *scene.Scene) {
		o := scene.WithRollback(readsSecret(s))
		o.RestartOnConfigChange, o.Apply.ServerSide, o.Apply.ForceConflicts = true, true, true
		s.Apply(o, secret(s, "Mg=="), s.Next).Gives(tracker.TimedOut).Says("churn  restarting", "rolling back").Omits("not rolled back")
		if _, stamped, _ := unstructured.NestedString(s.Model().Object, "spec", "annotations", sdep.RestartAnnotation); stamped {
			t.Error("the restart is left, and with it the pods that have read the bad settings")
		}
	})
}

func TestRollbackSaysThatNewSettingsStay(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		another(s, "reader", func(model *unstructured.Unstructured) {
			scene.Container(model)["envFrom"] = []any{map[string]any{"configMapRef": map[string]any{"name": "settings", "optional": true}}}
		})
		o := scene.WithRollback(tracker.Options{Timeout: time.Minute})
		o.RestartOnConfigChange = true
		s.Apply(o, settings(s, `{a: "2"}`)).Gives(tracker.TimedOut).Says("To delete what was created: kubectl delete configmap/settings -n")
	})
}

func TestLookingForReadersOutlastsAServerFault(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Put(settings(s, `{a: "1"}`))
		another(s, "reader", readsKey("a"))
		s.Refuse(http.StatusServiceUnavailable, "down", scene.During(0, time.Second, scene.Resource("seldondeployments")))
		s.Apply(scene.Options{}, settings(s, `{a: "2"}`)).Gives().Says("reader ConfigChanged")
	})
}

func TestGateDoesNotPassOnAReferenceThatCouldNotBeRead(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		readsKey("a")(s.Next)
		s.Refuse(http.StatusBadGateway, "down", scene.Resource("configmaps"))
		s.Apply(scene.Options{}.DryRun(cmdutil.DryRunServer).FailingOn(status.MissingReference)).Fails(status.Unreachable)
	})
}

func TestSecretOfAPrepackagedServerIsRead(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Put(secret(s, "MQ=="))
		s.Put(s.Object(`{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: iris}, spec: {predictors: [
			{name: main, graph: {name: classifier, implementation: SKLEARN_SERVER, modelUri: "s3://models/iris", envSecretRefName: bucket}}]}}`))
		s.Apply(scene.Options{}, secret(s, "Mg==")).Gives().Says("iris ConfigChanged")
	})
}

func TestRestartThatIsLeftOutIsNamed(t *testing.T) {
	const advice = "ConfigChanged Secret bucket (a) has been changed, but the pods that read it were not restarted"
	scene.Play(t, "1.17.1/unchanged", func(s *scene.Scene) {
		o := scene.Waiting(readsSecret(s)).Restarting()
		s.Refuse(http.StatusBadRequest, "a policy forbids it", func(r fakeapi.Request) bool { return r.IsWrite() && r.Resource == "seldondeployments" })
		s.Next.SetLabels(map[string]string{"team": "risk"})
		s.Apply(o, secret(s, "Mg=="), s.Next).Fails(status.Rejected).Says(advice, "seldon restart churn")
	})
	scene.Play(t, "1.17.1/unchanged", func(s *scene.Scene) {
		o := scene.Waiting(readsSecret(s)).Restarting()
		ctx, interrupt := context.WithCancel(s.T.Context())
		defer interrupt()
		s.OnWrite(func(fakeapi.Request, *unstructured.Unstructured) { interrupt() })
		s.ApplyUntil(ctx, o, secret(s, "Mg==")).Says(advice)
		if !errors.Is(s.Err, context.Canceled) {
			s.T.Errorf("the error is %v", s.Err)
		}
	})
}

func TestOnlyKeysThatTheApplyWritesCountAsChanged(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		another(s, "reader", func(model *unstructured.Unstructured) {
			scene.Container(model)["envFrom"] = []any{map[string]any{"secretRef": map[string]any{"name": "bucket"}}}
		})
		serverSide := scene.Options{}.ServerSide()
		s.Apply(serverSide, secret(s, "MTIzNDU2")).Gives()
		s.ApplyAs("theirs", s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: bucket}, data: {b: MQ==}}`))
		s.Apply(serverSide, secret(s, `"MTIz\nNDU2\n"`)).Gives().Omits("ConfigChanged")
		s.Apply(serverSide, s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: bucket}}`)).Gives().Says("Secret bucket (a),")
	})
}

func TestPreviewSaysWhichModelsWouldRestart(t *testing.T) {
	for mode, says := range map[cmdutil.DryRunStrategy]string{cmdutil.DryRunServer: "its pods are restarted", cmdutil.DryRunClient: "reader  would restart"} {
		scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
			s.Put(settings(s, `{a: "1"}`))
			another(s, "reader", readsKey("a"))
			o := scene.WithRollback(tracker.Options{}).DryRun(mode).Restarting()
			s.Apply(o, settings(s, `{a: "2"}`)).Gives().Says(says).Omits("ConfigChanged", "churn").Wrote(0)
		})
	}
}

func TestMissingKeyAndMissingClaim(t *testing.T) {
	gate := scene.Options{}.FailingOn(status.MissingReference)
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(scene.Options{}, settings(s, `{a: "1", b: "1"}`))
		readsKey("c")(s.Next)
		s.Apply(gate).Gives(tracker.Failed).Says("the key c of ConfigMap settings").Wrote(1)
		readsKey("b")(s.Next)
		s.Apply(gate, settings(s, `{a: "1"}`), s.Next).Gives(tracker.Failed).Says("the key b of ConfigMap settings").Wrote(1)
		s.Next.Object["spec"].(map[string]any)["predictors"].([]any)[0].(map[string]any)["graph"].(map[string]any)["modelUri"] = "pvc://models/churn"
		s.Apply(gate).Gives(tracker.Failed).Says("PersistentVolumeClaim models,").Wrote(1)
		s.Apply(gate, s.Next, s.Object(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: models}}`)).Gives().Wrote(3)
	})
}
