package rollout_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestMissingRightsAreFoundBeforeAnyWrite(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Deny(func(need cluster.Need) bool {
			return need.Verb == "delete" || need.Verb == "watch" && need.Resource.Resource == "pods" || slices.Contains([]string{"secrets", "pods/portforward"}, need.Resource.Resource)
		})
		o := scene.Waiting(tracker.Options{Recreates: true}).Restarting()
		o.Requests = predict.Requests{"": {Request: []byte(`{"data": {}}`)}}
		s.Apply(o, s.Next, secret(s, "MQ==")).Fails(status.Forbidden).Says("create/get/patch secrets", "create/get pods/portforward", "delete deployments.apps", "watch pods", "Nothing was applied").Wrote(0)
	})
}

func TestSlowDeletionHoldsUpNothingAndItsRefusalFailsTheWait(t *testing.T) {
	scene.Play(t, "1.13.1/selector-changed", func(s *scene.Scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.Verb != "delete" {
				return nil
			}
			<-time.After(50 * time.Second)
			return fakeapi.Refuse(http.StatusBadRequest, "", "a policy forbids it")
		})
		s.Apply(scene.Waiting(tracker.Options{Recreates: true})).
			Gives(tracker.Failed).Says("deleting Deployment", "still waiting after 30s", "SelectorImmutable", "a policy forbids it").Wrote(2)
	})
}

func TestWhatTheServerRepeatsIsMasked(t *testing.T) {
	const echo = `Invalid value: {"data":{"old":"U0VDUkVULW9sZA=="}}: SECRET-new, SECRET-previous and SECRET-stored are refused`
	withSecrets := func(s *scene.Scene) []*unstructured.Unstructured {
		stored := s.Model()
		scene.Container(stored)["env"] = []any{map[string]any{"name": "A", "value": "SECRET-previous"}}
		s.Put(stored)
		s.Put(s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {a: U0VDUkVULXN0b3JlZA==}}`))
		return []*unstructured.Unstructured{s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a: SECRET-new}}`), s.Next}
	}
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Refuse(http.StatusUnprocessableEntity, echo, fakeapi.Request.IsWrite)
		s.Apply(scene.WithRollback(tracker.Options{}), withSecrets(s)...).Fails(status.Rejected).Says("secret/keys was refused", "are refused").Omits("SECRET", "U0VD")
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			response := s.Serve(r)
			response.Header.Set("Warning", `299 - "SECRET-new and SECRET-previous are weak"`)
			return response
		})
		s.Apply(scene.Options{}, withSecrets(s)...).Gives().Says("are weak").Omits("SECRET")
	})
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		s.Refuse(http.StatusBadRequest, echo, func(r fakeapi.Request) bool { return r.IsWrite() && s.Count(fakeapi.Request.IsWrite) == 3 })
		s.Apply(scene.WithRollback(tracker.Options{}), withSecrets(s)...).Gives(tracker.Failed).Says("rollback Error", "are refused").Omits("SECRET", "U0VD")
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		withSecrets(s)
		s.Refuse(http.StatusBadRequest, "SECRET-previous is refused", fakeapi.Request.IsWrite)
		restart(s, rollout.Selection{Names: []string{"churn"}}).Says("is refused").Omits("SECRET")
	})
}

func restart(s *scene.Scene, selection rollout.Selection) *scene.Scene {
	selection.Namespace = s.Key.Namespace
	return s.Ended(rollout.Restart(s.T.Context(), s.Command(scene.Options{}), rollout.RestartOptions{Selection: selection}))
}

// another stores a copy of the model, with no pods, after change has had it.
func another(s *scene.Scene, name string, change func(*unstructured.Unstructured)) {
	model := s.Model()
	model.SetName(name)
	model.SetUID("")
	change(model)
	s.Put(model)
}

func TestRestartOfSeveral(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		for _, name := range []string{"a", "b"} {
			another(s, name, func(model *unstructured.Unstructured) { model.SetLabels(map[string]string{"team": "risk"}) })
		}
		restart(s, rollout.Selection{Selector: "team=risk"}).Gives().Says("a  restarted", "b  restarted").Wrote(2)
		restart(s, rollout.Selection{Selector: "team=typo"}).Fails(status.NotFound).Wrote(2)
		<-time.After(time.Second)
		restart(s, rollout.Selection{Names: []string{"typo", "a"}}).Fails(status.NotFound).Wrote(3)
		if n := s.Count(func(r fakeapi.Request) bool { return r.URL.Query().Get("fieldManager") == "seldon-restart" }); n != 3 {
			t.Errorf("%d writes under a manager that Flux leaves alone", n)
		}
	})
}

func TestOtherWorkloadsAreNamedIfNotWaitedFor(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(scene.WithRollback(tracker.Options{}), s.Next, s.Object(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: cache}}`)).
			Gives(tracker.Available).Says("NotWaitedFor", "statefulset/cache", "--all-workloads")
	})
}

func TestPreviewAsAGate(t *testing.T) {
	gate := scene.Options{}.DryRun(cmdutil.DryRunServer).FailingOn(status.Recreate)
	scene.Play(t, "1.17.1/service-renamed", func(s *scene.Scene) { s.Apply(gate).Gives(tracker.Failed).Says("Recreate") })
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) { s.Apply(gate).Gives().Says("replaces its 3 pods") })
}

func TestSpecThatCallsForAnotherModelsDeploymentIsRefused(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		const name = "churn-eu-main-0-classifier"
		theirs := s.Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: ` + name + `, labels: {seldon-deployment-id: churn-eu},
			ownerReferences: [{kind: SeldonDeployment, name: churn-eu, uid: theirs, controller: true}]}}`)
		s.Put(theirs)
		s.Next.Object["spec"].(map[string]any)["predictors"].([]any)[0].(map[string]any)["name"] = "eu-main"
		s.Apply(scene.Options{}).Fails(status.Rejected).Says(name, "churn-eu", "Nothing was applied").Wrote(0)
	})
}

func TestSecretsOfTheManifestsAreMaskedInEventsButNamesAreNot(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		// The kubelet's messages in the recording have the first two values.
		keys := s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {password: ErrImagePull, token: not found, user: classifier}}`)
		s.Apply(scene.Waiting(tracker.Options{}), keys, s.Next).Gives(tracker.Failed)
		result := s.Results[0]
		fmt.Fprintln(&s.Shown, result.Report.Problems)
		s.Says("Error: "+fieldpath.Hidden).Omits("ErrImagePull", "not found", "main-0-"+fieldpath.Hidden)
	})
}

func TestSecretThatIsAlsoANameLeavesTheReplayAsItWas(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	scene.Play(t, "1.13.1/selector-changed", func(s *scene.Scene) {
		o := scene.Waiting(tracker.Options{})
		o.Trace, s.Err = trace.Create(s.T.Context(), path, false)
		keys := s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {user: churn}}`)
		s.Gives().Apply(o, keys, s.Next).Gives(tracker.Failed)
		if err := o.Trace.Close(); err != nil {
			t.Fatal(err)
		}
		recorded, live := tracetest.Read(t, path), s.Results[0]
		if replayed := recorded.Run(t, recorded.Header.Options()).Result; replayed.Reason != live.Reason || replayed.Message != live.Message {
			t.Errorf("replayed as %s: %s, and was %s: %s", replayed.Reason, replayed.Message, live.Reason, live.Message)
		}
	})
}

func TestWhatPodsReadIsWrittenFirst(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		var order []string
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.IsWrite() {
				order = append(order, r.Resource)
			}
			return nil
		})
		s.Apply(scene.Options{}, s.Object(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}}`), s.Next, secret(s, "MQ=="),
			s.Object(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}`), settings(s, "{}")).Gives()
		if got := strings.Join(order, " "); got != "secrets serviceaccounts configmaps jobs seldondeployments" {
			t.Error(got)
		}
	})
}

func TestServiceThatCallersUseIsNotRemovedInSilence(t *testing.T) {
	gate := scene.Options{}.FailingOn(status.ServiceRemoved)
	scene.Play(t, "1.17.1/service-renamed", func(s *scene.Scene) {
		s.Apply(gate).Gives(tracker.Failed).Says("deletes Service churn-main,", "svc-name").Wrote(0)
	})
	scene.Play(t, scene.TrafficOnly, func(s *scene.Scene) {
		s.Apply(gate).Gives()
		spec := s.Next.Object["spec"].(map[string]any)
		spec["predictors"] = spec["predictors"].([]any)[1:]
		s.Apply(gate).Gives(tracker.Failed).Says("deletes Service churn-main,", "predictor named main").Wrote(1)
	})
}
