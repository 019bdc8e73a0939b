package rollout_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

// foreseeable has, for each warning that can be given before a write, a release that earns it. Each starts from a
// model that reads the ConfigMap settings.
var foreseeable = map[status.Reason]func(*scene.Scene) preflight.Manifests{
	status.Recreate:         changing(scene.Model{Predictor: "annotations: {seldon.io/svc-name: other}"}),
	status.ServiceRemoved:   changing(scene.Model{Predictor: "annotations: {seldon.io/svc-name: other}"}),
	status.RewriteLoop:      changing(scene.Model{Replicas: "traffic: 100"}),
	status.ScaledToZero:     changing(scene.Model{Replicas: "replicas: 0"}),
	status.NeverCalled:      changing(scene.Model{Graph: "type: model"}),
	status.OutOfMemory:      changing(scene.Model{Container: "resources: {limits: {memory: 512m}}"}),
	status.MissingReference: changing(scene.Model{Container: "envFrom: [{secretRef: {name: absent}}]"}),
	status.SpecNotHonoured:  changing(scene.Model{Container: "env: [{name: PREDICTIVE_UNIT_HTTP_SERVICE_PORT, value: '9000'}, {name: B, value: b}]"}),
	status.NoEndpoints: func(s *scene.Scene) preflight.Manifests {
		return s.Manifests(front(s, "", "app: churn-main-0-classifier"), s.Manifest(renamed))
	},
	status.Downtime: changing(scene.Model{Predictor: "annotations: {seldon.io/no-engine: 'true'}"}),
	status.CapacityDrop: func(s *scene.Scene) preflight.Manifests {
		next := s.Manifest(scene.Model{Replicas: "replicas: 1", Predictor: "traffic: 90"})
		addCanary(s, next, "model:2")
		return s.Manifests(next)
	},
	status.EvictionBlocked: func(s *scene.Scene) preflight.Manifests {
		const predictor = "traffic: 50, replicas: 2, graph: {name: classifier}, componentSpecs: [{pdbSpec: {minAvailable: 1}, spec: {containers: [{name: classifier, image: m}]}}]"
		return s.Manifests(s.Object(`{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: churn},
			spec: {predictors: [{name: main, ` + predictor + `}, {name: canary, ` + predictor + `}]}}`))
	},
	status.OperatorBlocked: func(s *scene.Scene) preflight.Manifests {
		next := s.Manifest(scene.Model{Replicas: "replicas: 0", Predictor: "traffic: 90"})
		addCanary(s, next, "model:2")
		return s.Manifests(next)
	},
	status.StuckAtZero: func(s *scene.Scene) preflight.Manifests {
		s.Released(s.Manifest(scene.Model{Replicas: "replicas: 0"}))
		return changing(scene.Model{Replicas: "traffic: 100"})(s)
	},
	status.SelectorImmutable: func(s *scene.Scene) preflight.Manifests {
		d := s.All("deployments")[0]
		containers, _, _ := unstructured.NestedFieldNoCopy(d.Object, "spec", "template", "spec", "containers")
		containers.([]any)[1].(map[string]any)["image"] = "seldonio/seldon-core-executor:1.13.1"
		s.Put(d)
		return changing(scene.Model{Predictor: "annotations: {seldon.io/svc-name: other}"})(s)
	},
	status.ValueIgnored: func(s *scene.Scene) preflight.Manifests {
		s.Put(cache(s, "cache:1", "serviceAccountName: reader"))
		m := s.Manifests(s.Manifest(scene.Model{}), cache(s, "cache:1", ""))
		m.AllWorkloads = true
		return m
	},
	status.ForeignPods: func(s *scene.Scene) preflight.Manifests {
		s.Put(s.Object(`{apiVersion: v1, kind: Pod, metadata: {name: debug, labels: {seldon-deployment-id: churn, seldon-app: churn-main}},
			status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`))
		return changing(scene.Model{Image: "model:2"})(s)
	},
	status.StaleExport: func(s *scene.Scene) preflight.Manifests {
		m := changing(scene.Model{Image: "model:2"})(s)
		m.Objects[0].Export = manifest.Export{UID: s.Model().GetUID(), Generation: s.Model().GetGeneration() + 1}
		return m
	},
	status.ConfigChanged: func(s *scene.Scene) preflight.Manifests {
		return s.Manifests(settings(s, `{a: "2"}`), s.Manifest(scene.Model{Container: scene.ReadsSettings}))
	},
	status.NotWaitedFor: func(s *scene.Scene) preflight.Manifests {
		return s.Manifests(s.Manifest(scene.Model{}), cache(s, "cache:1", ""))
	},
}

// onlyInAWait have a cause that no manifest shows.
var onlyInAWait = []status.Reason{status.MixedDigests, status.Restarting, status.OperatorSilent}

func changing(next scene.Model) func(*scene.Scene) preflight.Manifests {
	return func(s *scene.Scene) preflight.Manifests { return s.Manifests(s.Manifest(next)) }
}

// cache returns a Deployment that reads the ConfigMap settings.
func cache(s *scene.Scene, image, podFields string) *unstructured.Unstructured {
	return s.Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: cache}, spec: {replicas: 1, selector: {matchLabels: {app: cache}},
		template: {metadata: {labels: {app: cache}}, spec: {containers: [{name: c, image: "` + image + `", ` + scene.ReadsSettings + `}], ` + podFields + `}}}}`)
}

func TestEveryWarningRefusesBeforeTheFirstWriteInEveryMode(t *testing.T) {
	modes := map[string]scene.Options{
		"no wait":          {},
		"wait":             scene.Waiting(tracker.Options{}),
		"rollback":         scene.WithRollback(tracker.Options{}),
		"atomic":           scene.Atomically(tracker.Options{}),
		"try first":        scene.Waiting(tracker.Options{}).TryingFirst(),
		"atomic try first": scene.Atomically(tracker.Options{}).TryingFirst(),
		"client dry run":   scene.Waiting(tracker.Options{}).DryRun(cmdutil.DryRunClient),
		"server dry run":   scene.Waiting(tracker.Options{}).DryRun(cmdutil.DryRunServer),
	}
	for _, warning := range sets.List(sets.New(slices.Concat(tracker.Warnings(), preflight.Warnings())...).Delete(onlyInAWait...)) {
		t.Run(string(warning), func(t *testing.T) {
			scene.Simulate(t, func(s *scene.Scene) {
				s.Released(settings(s, `{a: "1"}`), s.Manifest(scene.Model{Container: scene.ReadsSettings}))
				manifests := foreseeable[warning](s)
				for name, o := range modes {
					// An atomic release restarts and waits for everything, and one with no wait has nothing to leave out.
					isAtomic, isAboutWaiting := o.Apply.Mode == release.Atomic, warning == status.NotWaitedFor
					if isAtomic && (warning == status.ConfigChanged || isAboutWaiting) || isAboutWaiting && !o.Apply.Mode.Waits() {
						continue
					}
					fmt.Fprintln(&s.Forget().Shown, name)
					s.Apply(o.FailingOn(warning).Of(manifests)).Gives(tracker.Failed).Wrote(0)
					if s.Results[0].Reason != warning {
						s.T.Errorf("%s: got %+v", name, s.Results[0])
					}
				}
			})
		})
	}
}

func TestTryChecksTheGatesOfTheRelease(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(settings(s, `{a: "1"}`), s.Manifest(scene.Model{Container: scene.ReadsSettings}))
		o := rollout.TryOptions{Manifests: foreseeable[status.Recreate](s)}
		s.Ended(rollout.Try(s.T.Context(), s.Command(scene.Options{}.FailingOn(status.Recreate)), o)).Gives(tracker.Failed).Says("Recreate").Wrote(0)
	})
}

func TestGateThatMayNotLookHasNotPassed(t *testing.T) {
	for warning, resource := range map[status.Reason]string{status.Recreate: "deployments", status.ConfigChanged: "configmaps"} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Released(settings(s, `{a: "1"}`), s.Manifest(scene.Model{Container: scene.ReadsSettings}))
			s.Refuse(http.StatusForbidden, "no", func(r fakeapi.Request) bool { return r.Resource == resource && !r.IsWrite() })
			s.Apply(scene.Options{}.FailingOn(warning).Of(foreseeable[warning](s))).Fails(status.Forbidden).Wrote(0)
		})
	}
}

func TestRestartAndUndoAreRefusedBeforeTheirWrite(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(s.Manifest(scene.Model{Replicas: "traffic: 100"})).Released(s.Manifest(scene.Model{Replicas: "traffic: 100", Image: "model:2"}))
		command := s.Command(scene.Options{}.FailingOn(status.RewriteLoop))
		selection := rollout.Selection{Namespace: s.Key.Namespace, Names: []string{s.Key.Name}}
		s.Ended(rollout.Restart(s.T.Context(), command, rollout.RestartOptions{Selection: selection, Wait: true})).Gives(tracker.Failed)
		s.Ended(rollout.Undo(s.T.Context(), command, rollout.UndoOptions{Key: s.Key, Mode: rollout.UndoAndWait})).Gives(tracker.Failed)
		s.Says("Nothing was restarted", "Nothing was undone").Wrote(0)
	})
}

// export returns a stored object as kubectl get would have saved it, after edit has had it.
func export(s *scene.Scene, stored *unstructured.Unstructured, edit func(*unstructured.Unstructured)) scene.Options {
	edit(stored)
	text, err := stored.MarshalJSON()
	if err != nil {
		s.T.Fatal(err)
	}
	m := s.Manifests()
	if m.Objects, err = manifest.Parse("export.json", text); err != nil {
		s.T.Fatal(err)
	}
	return scene.Options{}.Of(m)
}

func TestStaleExportOfAnyKindIsRefused(t *testing.T) {
	label := func(object *unstructured.Unstructured) { object.SetLabels(map[string]string{"team": "risk"}) }
	for resource, version := range map[string]func(*scene.Scene, string) *unstructured.Unstructured{
		"seldondeployments": func(s *scene.Scene, v string) *unstructured.Unstructured { return s.Manifest(scene.Model{Image: v}) },
		"configmaps":        func(s *scene.Scene, v string) *unstructured.Unstructured { return settings(s, "{a: "+v+"}") },
		"deployments":       func(s *scene.Scene, v string) *unstructured.Unstructured { return cache(s, v, "") },
	} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Apply(scene.Options{}, version(s, "first")).Gives()
			stale, elsewhere := export(s, s.All(resource)[0], label), s.All(resource)[0]
			s.ApplyAs("on-call", version(s, "hotfix"))
			s.Apply(stale).Gives(tracker.Failed).Says("StaleExport", "has been modified since export.json").Wrote(1)

			elsewhere.SetUID("of-another-cluster")
			s.Forget().Apply(export(s, elsewhere, label)).Gives().Omits("StaleExport").Wrote(2)
		})
	}
}

func TestExportStillAppliesIfOnlyTheStatusHasChanged(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Apply(scene.Options{}, s.Manifest(scene.Model{})).Gives()
		edited := export(s, s.Model(), func(model *unstructured.Unstructured) { scene.Container(model)["image"] = "model:2" })
		<-time.After(time.Minute)
		s.Apply(edited).Gives().Omits("StaleExport").HasImage("model:2")
	})
}
