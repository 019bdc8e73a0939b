package rollout_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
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
	"example.com/kubectl-seldon/test/scene"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestFailedRolloutIsRolledBack(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		before := s.Model()
		s.Apply(scene.WithRollback(wait.Options{})).Gives(wait.Failed).Says("ImagePull", "rollback Available after the rollback").Wrote(2)
		if after := s.Model(); !reflect.DeepEqual(after.Object["spec"], before.Object["spec"]) || !reflect.DeepEqual(after.GetAnnotations(), before.GetAnnotations()) {
			t.Errorf("it is %v, and was %v", after, before)
		}
	})
}

func TestRollbackGivesStoppedPodsTimeToDisappear(t *testing.T) {
	for lingers, want := range map[time.Duration]time.Duration{800 * time.Millisecond: 800 * time.Millisecond, time.Hour: 3 * time.Second} {
		scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
			stopped := s.Object(`{apiVersion: v1, kind: Pod, status: {phase: Failed}, metadata: {name: stopped, uid: stopped,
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
			s.Apply(scene.WithRollback(wait.Options{})).Gives(wait.Failed).Says("rollback Available")
			if took := time.Since(rolledBack); took != want {
				t.Errorf("with a pod that stays for %s, it ended after %s", lingers, took)
			}
		})
	}
}

func TestRollbackNeverOverwritesASecondWriter(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.IsWrite() && s.Count(fakeapi.Request.IsWrite) == 2 {
				theirs := s.Model()
				scene.Container(theirs)["image"] = "theirs"
				s.Put(theirs)
			}
			return nil
		})
		s.Apply(scene.WithRollback(wait.Options{})).Gives(wait.Failed).Says("rollback Superseded not rolled back")
		if image := scene.Container(s.Model())["image"]; image != "theirs" {
			t.Errorf("the image is %s", image)
		}
	})
}

func TestMissingRightsAreFoundBeforeAnyWrite(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Deny(func(need cluster.Need) bool {
			return need.Verb == "delete" || need.Verb == "watch" && need.Resource.Resource == "pods"
		})
		s.Apply(rollout.ApplyOptions{WaitOptions: scene.Waiting(wait.Options{Recreates: true})}).
			Fails(status.Forbidden).Says("delete deployments.apps", "watch pods", "Nothing was applied").Wrote(0)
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
		s.Apply(rollout.ApplyOptions{WaitOptions: scene.Waiting(wait.Options{Recreates: true})}).
			Gives(wait.Failed).Says("deleting Deployment", "still waiting after 30s", "SelectorImmutable", "a policy forbids it").Wrote(2)
	})
}

func TestStaleExportIsWarnedOfAndCanStopTheApply(t *testing.T) {
	exportOf := func(s *scene.Scene, generation int64) rollout.Manifests {
		stored := s.Model()
		stored.SetGeneration(2)
		s.Put(stored)
		m := s.Manifests(s.Next)
		m.Objects[0].Export = manifest.Export{UID: stored.GetUID(), Generation: generation}
		return m
	}
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(rollout.ApplyOptions{Manifests: exportOf(s, 1)}).Gives().Says("StaleExport", "containers[classifier].image").Wrote(1)
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(rollout.ApplyOptions{Manifests: exportOf(s, 2)}).Gives().Omits("StaleExport")
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(rollout.ApplyOptions{Manifests: exportOf(s, 1), WaitOptions: scene.Waiting(wait.Options{}), RefuseOn: []status.Reason{status.StaleExport}}).
			Gives(wait.Failed).Says("Nothing was applied").Wrote(0)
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
		s.Apply(scene.WithRollback(wait.Options{}), withSecrets(s)...).Fails(status.Rejected).Says("secret/keys was refused", "are refused").Omits("SECRET", "U0VD")
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			response := s.Serve(r)
			response.Header.Set("Warning", `299 - "SECRET-new and SECRET-previous are weak"`)
			return response
		})
		s.Apply(rollout.ApplyOptions{}, withSecrets(s)...).Gives().Says("are weak").Omits("SECRET")
	})
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		s.Refuse(http.StatusBadRequest, echo, func(r fakeapi.Request) bool { return r.IsWrite() && s.Count(fakeapi.Request.IsWrite) == 3 })
		s.Apply(scene.WithRollback(wait.Options{}), withSecrets(s)...).Gives(wait.Failed).Says("rollback Error", "are refused").Omits("SECRET", "U0VD")
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		withSecrets(s)
		s.Refuse(http.StatusBadRequest, "SECRET-previous is refused", fakeapi.Request.IsWrite)
		restart(s, rollout.Selection{Names: []string{"churn"}}).Says("is refused").Omits("SECRET")
	})
}

func restart(s *scene.Scene, selection rollout.Selection) *scene.Scene {
	selection.Namespace = s.Key.Namespace
	return s.Ended(rollout.Restart(s.T.Context(), s.Client(), rollout.RestartOptions{Selection: selection}, s))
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
		s.Apply(scene.WithRollback(wait.Options{}), s.Next, s.Object(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: cache}}`)).
			Gives(wait.Available).Says("NotWaitedFor", "statefulset/cache", "--all-workloads")
	})
}

func TestPreviewAsAGate(t *testing.T) {
	gate := rollout.ApplyOptions{Apply: apply.Options{DryRun: cmdutil.DryRunServer}, RefuseOn: []status.Reason{status.Recreate}}
	scene.Play(t, "1.17.1/service-renamed", func(s *scene.Scene) { s.Apply(gate).Gives(wait.Failed).Says("Recreate") })
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) { s.Apply(gate).Gives().Says("replaces its 3 pods") })
}

func TestSpecThatCallsForAnotherModelsDeploymentIsRefused(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		const name = "churn-eu-main-0-classifier"
		theirs := s.Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: ` + name + `, labels: {seldon-deployment-id: churn-eu},
			ownerReferences: [{kind: SeldonDeployment, name: churn-eu, uid: theirs, controller: true}]}}`)
		s.Put(theirs)
		s.Next.Object["spec"].(map[string]any)["predictors"].([]any)[0].(map[string]any)["name"] = "eu-main"
		s.Apply(rollout.ApplyOptions{}).Fails(status.Rejected).Says(name, "churn-eu", "Nothing was applied").Wrote(0)
	})
}

func TestSecretsOfTheManifestsAreMaskedInEventsButNamesAreNot(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		// The kubelet's messages in the recording have the first two values.
		keys := s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {password: ErrImagePull, token: not found, user: classifier}}`)
		s.Apply(rollout.ApplyOptions{WaitOptions: scene.Waiting(wait.Options{})}, keys, s.Next).Gives(wait.Failed)
		result := s.Results[0]
		fmt.Fprintln(&s.Shown, result.Report.Problems)
		s.Says("Error: "+fieldpath.Hidden).Omits("ErrImagePull", "not found", "main-0-"+fieldpath.Hidden)
	})
}

func TestSecretThatIsAlsoANameLeavesTheReplayAsItWas(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	scene.Play(t, "1.13.1/selector-changed", func(s *scene.Scene) {
		o := rollout.ApplyOptions{WaitOptions: scene.Waiting(wait.Options{})}
		o.Trace, s.Err = trace.Create(s.T.Context(), path, false)
		keys := s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {user: churn}}`)
		s.Gives().Apply(o, keys, s.Next).Gives(wait.Failed)
		if err := o.Trace.Close(); err != nil {
			t.Fatal(err)
		}
		recorded, live := tracetest.Read(t, path), s.Results[0]
		if replayed := recorded.Run(t, recorded.Header.Options()).Result; replayed.Reason != live.Reason || replayed.Message != live.Message {
			t.Errorf("replayed as %s: %s, and was %s: %s", replayed.Reason, replayed.Message, live.Reason, live.Message)
		}
	})
}

func TestOutageAtTheTimeoutIsNoReasonToRollBack(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.Refuse(http.StatusServiceUnavailable, "down", scene.During(time.Second, 31*time.Second, scene.Everything))
		s.Apply(scene.WithRollback(wait.Options{Timeout: 30 * time.Second})).Gives(wait.TimedOut).Says("Unreachable", "not rolled back").Wrote(1)
	})
}

func TestOutageThatUsesUpTheTimeForStableForIsNoReasonToRollBack(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.Refuse(http.StatusServiceUnavailable, "down", scene.During(time.Second, 50*time.Second, scene.Everything))
		s.Apply(scene.WithRollback(wait.Options{StableFor: 20 * time.Second, Timeout: time.Minute})).Gives(wait.TimedOut).Says("not rolled back").Wrote(1)
	})
}

// losing is a connection that loses the requests that match.
type losing struct {
	http.RoundTripper
	matches func(*http.Request) bool
}

func (l losing) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.matches(r) {
		return nil, syscall.ECONNREFUSED
	}
	return l.RoundTripper.RoundTrip(r)
}

func TestRollbackOutlastsAShortOutage(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		var backAt atomic.Int64
		client, err := cluster.Connect(&rest.Config{Host: s.Config().Host, Transport: losing{s.Server, func(*http.Request) bool { return time.Now().Unix() < backAt.Load() }}})
		if err != nil {
			s.T.Fatal(err)
		}
		o := scene.WithRollback(wait.Options{})
		o.Manifests = s.Manifests(s.Next)
		s.Ended(rollout.Apply(s.T.Context(), client, o, onResult{s, func() { backAt.CompareAndSwap(0, time.Now().Unix()+3) }})).
			Gives(wait.Failed).Says("rollback Available").Wrote(2)
	})
}

type onResult struct {
	*scene.Scene
	then func()
}

func (v onResult) Update(u wait.Update) {
	if u.Result != nil {
		v.then()
	}
}
