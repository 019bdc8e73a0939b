package rollout_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestFailedRolloutIsRolledBack(t *testing.T) {
	play(t, brokenImage, func(s *scene) {
		before := s.Model()
		s.apply(withRollback(wait.Options{})).gives(wait.Failed).says("ImagePull", "rollback Available after the rollback").wrote(2)
		if after := s.Model(); !reflect.DeepEqual(after.Object["spec"], before.Object["spec"]) || !reflect.DeepEqual(after.GetAnnotations(), before.GetAnnotations()) {
			t.Errorf("it is %v, and was %v", after, before)
		}
	})
}

func TestRollbackGivesStoppedPodsTimeToDisappear(t *testing.T) {
	for lingers, want := range map[time.Duration]time.Duration{800 * time.Millisecond: 800 * time.Millisecond, time.Hour: 3 * time.Second} {
		play(t, brokenImage, func(s *scene) {
			stopped := s.object(`{apiVersion: v1, kind: Pod, status: {phase: Failed}, metadata: {name: stopped, uid: stopped,
				deletionTimestamp: "2000-01-01T00:00:00Z", labels: {seldon-deployment-id: churn}}}`)
			var rolledBack time.Time
			s.Intercept(func(r fakeapi.Request) *http.Response {
				if r.IsWrite() && s.Count(fakeapi.Request.IsWrite) == 2 {
					rolledBack = time.Now()
					s.Put(stopped)
					time.AfterFunc(lingers, func() { s.Delete(stopped) })
				}
				return nil
			})
			s.apply(withRollback(wait.Options{})).gives(wait.Failed).says("rollback Available")
			if took := time.Since(rolledBack); took != want {
				t.Errorf("with a pod that stays for %s, it ended after %s", lingers, took)
			}
		})
	}
}

func TestRollbackNeverOverwritesASecondWriter(t *testing.T) {
	play(t, brokenImage, func(s *scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.IsWrite() && s.Count(fakeapi.Request.IsWrite) == 2 {
				theirs := s.Model()
				container(theirs)["image"] = "theirs"
				s.Put(theirs)
			}
			return nil
		})
		s.apply(withRollback(wait.Options{})).gives(wait.Failed).says("rollback Superseded not rolled back")
		if image := container(s.Model())["image"]; image != "theirs" {
			t.Errorf("the image is %s", image)
		}
	})
}

func TestMissingRightsAreFoundBeforeAnyWrite(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.Deny(func(need cluster.Need) bool {
			return need.Verb == "delete" || need.Verb == "watch" && need.Resource.Resource == "pods"
		})
		s.apply(rollout.ApplyOptions{WaitOptions: waiting(wait.Options{Recreates: true})}).
			fails(status.Forbidden).says("delete deployments.apps", "watch pods", "Nothing was applied").wrote(0)
	})
}

func TestSlowDeletionHoldsUpNothingAndItsRefusalFailsTheWait(t *testing.T) {
	play(t, "1.13.1/selector-changed", func(s *scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.Verb != "delete" {
				return nil
			}
			<-time.After(50 * time.Second)
			return fakeapi.Refuse(http.StatusBadRequest, "", "a policy forbids it")
		})
		s.apply(rollout.ApplyOptions{WaitOptions: waiting(wait.Options{Recreates: true})}).
			gives(wait.Failed).says("deleting Deployment", "still waiting after 30s", "SelectorImmutable", "a policy forbids it").wrote(2)
	})
}

func TestStaleExportIsWarnedOfAndCanStopTheApply(t *testing.T) {
	exportOf := func(s *scene, generation int64) rollout.Manifests {
		stored := s.Model()
		stored.SetGeneration(2)
		s.Put(stored)
		m := s.manifests(s.Next)
		m.Objects[0].Export = manifest.Export{UID: stored.GetUID(), Generation: generation}
		return m
	}
	play(t, upgrade, func(s *scene) {
		s.apply(rollout.ApplyOptions{Manifests: exportOf(s, 1)}).gives().says("StaleExport", "containers[classifier].image").wrote(1)
	})
	play(t, upgrade, func(s *scene) {
		s.apply(rollout.ApplyOptions{Manifests: exportOf(s, 2)}).gives().omits("StaleExport")
	})
	play(t, upgrade, func(s *scene) {
		s.apply(rollout.ApplyOptions{Manifests: exportOf(s, 1), WaitOptions: waiting(wait.Options{}), RefuseOn: []status.Reason{status.StaleExport}}).
			gives(wait.Failed).says("Nothing was applied").wrote(0)
	})
}

func TestWhatTheServerRepeatsIsMasked(t *testing.T) {
	const echo = `Invalid value: {"data":{"old":"U0VDUkVULW9sZA=="}}: SECRET-new, SECRET-previous and SECRET-stored are refused`
	withSecrets := func(s *scene) []*unstructured.Unstructured {
		stored := s.Model()
		container(stored)["env"] = []any{map[string]any{"name": "A", "value": "SECRET-previous"}}
		s.Put(stored)
		s.Put(s.object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {a: U0VDUkVULXN0b3JlZA==}}`))
		return []*unstructured.Unstructured{s.object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a: SECRET-new}}`), s.Next}
	}
	play(t, upgrade, func(s *scene) {
		s.refuse(http.StatusUnprocessableEntity, echo, fakeapi.Request.IsWrite)
		s.apply(withRollback(wait.Options{}), withSecrets(s)...).fails(status.Rejected).says("secret/keys was refused", "are refused").omits("SECRET", "U0VD")
	})
	play(t, upgrade, func(s *scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			response := s.Serve(r)
			response.Header.Set("Warning", `299 - "SECRET-new and SECRET-previous are weak"`)
			return response
		})
		s.apply(rollout.ApplyOptions{}, withSecrets(s)...).gives().says("are weak").omits("SECRET")
	})
	play(t, brokenImage, func(s *scene) {
		s.refuse(http.StatusBadRequest, echo, func(r fakeapi.Request) bool { return r.IsWrite() && s.Count(fakeapi.Request.IsWrite) == 3 })
		s.apply(withRollback(wait.Options{}), withSecrets(s)...).gives(wait.Failed).says("rollback Error", "are refused").omits("SECRET", "U0VD")
	})
	play(t, upgrade, func(s *scene) {
		withSecrets(s)
		s.refuse(http.StatusBadRequest, "SECRET-previous is refused", fakeapi.Request.IsWrite)
		s.restart(rollout.Selection{Names: []string{"churn"}}).says("is refused").omits("SECRET")
	})
}

func (s *scene) restart(selection rollout.Selection) *scene {
	selection.Namespace = s.Key.Namespace
	return s.ended(rollout.Restart(s.t.Context(), s.Client(), rollout.RestartOptions{Selection: selection}, s))
}

// another stores a copy of the model, with no pods, after change has had it.
func (s *scene) another(name string, change func(*unstructured.Unstructured)) {
	model := s.Model()
	model.SetName(name)
	model.SetUID("")
	change(model)
	s.Put(model)
}

func TestRestartOfSeveral(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		for _, name := range []string{"a", "b"} {
			s.another(name, func(model *unstructured.Unstructured) { model.SetLabels(map[string]string{"team": "risk"}) })
		}
		s.restart(rollout.Selection{Selector: "team=risk"}).gives().says("a  restarted", "b  restarted").wrote(2)
		s.restart(rollout.Selection{Selector: "team=typo"}).fails(status.NotFound).wrote(2)
		<-time.After(time.Second)
		s.restart(rollout.Selection{Names: []string{"typo", "a"}}).fails(status.NotFound).wrote(3)
		if n := s.Count(func(r fakeapi.Request) bool { return r.URL.Query().Get("fieldManager") == "seldon-restart" }); n != 3 {
			t.Errorf("%d writes under a manager that Flux leaves alone", n)
		}
	})
}

func TestOtherWorkloadsAreNamedIfNotWaitedFor(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.apply(withRollback(wait.Options{}), s.Next, s.object(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: cache}}`)).
			gives(wait.Available).says("NotWaitedFor", "statefulset/cache", "--all-workloads")
	})
}

func TestPreviewAsAGate(t *testing.T) {
	gate := rollout.ApplyOptions{Apply: apply.Options{DryRun: cmdutil.DryRunServer}, RefuseOn: []status.Reason{status.Recreate}}
	play(t, "1.17.1/service-renamed", func(s *scene) { s.apply(gate).gives(wait.Failed).says("Recreate") })
	play(t, upgrade, func(s *scene) { s.apply(gate).gives().says("replaces its 3 pods") })
}

func TestSpecThatCallsForAnotherModelsDeploymentIsRefused(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		const name = "churn-eu-main-0-classifier"
		theirs := s.object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: ` + name + `, labels: {seldon-deployment-id: churn-eu},
			ownerReferences: [{kind: SeldonDeployment, name: churn-eu, uid: theirs, controller: true}]}}`)
		s.Put(theirs)
		s.Next.Object["spec"].(map[string]any)["predictors"].([]any)[0].(map[string]any)["name"] = "eu-main"
		s.apply(rollout.ApplyOptions{}).fails(status.Rejected).says(name, "churn-eu", "Nothing was applied").wrote(0)
	})
}

func TestSecretsOfTheManifestsAreMaskedInEventsButNamesAreNot(t *testing.T) {
	play(t, brokenImage, func(s *scene) {
		// The kubelet's messages in the recording have the first two values.
		keys := s.object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {password: ErrImagePull, token: not found, user: classifier}}`)
		s.apply(rollout.ApplyOptions{WaitOptions: waiting(wait.Options{})}, keys, s.Next).gives(wait.Failed)
		result := s.results[0]
		fmt.Fprintln(&s.shown, result.Report.Problems)
		s.says("Error: "+fieldpath.Hidden).omits("ErrImagePull", "not found", "main-0-"+fieldpath.Hidden)
	})
}

func TestSecretThatIsAlsoANameLeavesTheReplayAsItWas(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	play(t, "1.13.1/selector-changed", func(s *scene) {
		o := rollout.ApplyOptions{WaitOptions: waiting(wait.Options{})}
		o.Trace, s.err = trace.Create(s.t.Context(), path, false)
		keys := s.object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {user: churn}}`)
		s.gives().apply(o, keys, s.Next).gives(wait.Failed)
		if err := o.Trace.Close(); err != nil {
			t.Fatal(err)
		}
		recorded, live := tracetest.Read(t, path), s.results[0]
		if replayed := recorded.Run(t, recorded.Header.Options()).Result; replayed.Reason != live.Reason || replayed.Message != live.Message {
			t.Errorf("replayed as %s: %s, and was %s: %s", replayed.Reason, replayed.Message, live.Reason, live.Message)
		}
	})
}
