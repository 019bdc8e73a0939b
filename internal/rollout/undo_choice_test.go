package rollout_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/scene"
)

// releaseEach applies one image after another, a minute apart, and leaves those that fail.
func releaseEach(s *scene.Scene, images ...string) *scene.Scene {
	for _, image := range images {
		diedAfterWriting(s, s.Manifest(scene.Model{Image: image}))
	}
	return s
}

func pasts(s *scene.Scene) (all []string) {
	revisions, err := rollout.History(s.T.Context(), s.Command(scene.Options{}), s.Key, "")
	if err != nil {
		s.T.Fatal(err)
	}
	for _, r := range revisions {
		all = append(all, r.Past)
	}
	return all
}

func TestUndoPicksOnlyARevisionThatHasServed(t *testing.T) {
	for _, c := range []struct{ images, pasts, want string }{
		{"a b", "served served", "a"},
		{"a b c", "served served served", "b"},
		{"a crash", "served unfinished", "a"},
		{"a crash b", "served unfinished served", "a"},
		{"a b crash crash-too c", "served served unfinished unfinished served", "b"},
		{"crash a", "unfinished served", ""},
		{"crash crash-too a", "unfinished unfinished served", ""},
	} {
		t.Run(c.images, func(t *testing.T) {
			scene.Simulate(t, func(s *scene.Scene) {
				if got := strings.Join(pasts(releaseEach(s, strings.Fields(c.images)...)), " "); got != c.pasts {
					s.T.Errorf("the history says %s", got)
				}
				if undo(s, rollout.UndoOptions{}); c.want == "" {
					s.Fails(status.Usage).Says("--to")
				} else {
					s.Gives().HasImage(c.want)
				}
			})
		})
	}
}

func TestUndoAsksWhereItCannotTell(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		for _, rs := range releaseEach(s, "a", "b", "c").All("replicasets") {
			rs.SetManagedFields(nil) // as before Kubernetes 1.18
			s.Put(rs)
		}
		undo(s, rollout.UndoOptions{}).Fails(status.Usage).Says("it is not known whether", "--to").HasImage("c")
	})
}

func withCanary(s *scene.Scene, image string) *unstructured.Unstructured {
	next := s.Manifest(scene.Model{Predictor: "traffic: 90"})
	addCanary(s, next, image)
	return next
}

func TestUndoRemovesACanaryAndNeverTheMainPredictor(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(s.Manifest(scene.Model{})).Apply(scene.Waiting(tracker.Options{}), withCanary(s, "model:crash")).Gives(tracker.Failed)
		if advice := s.Results[0].Undo; !strings.Contains(advice, "undo churn --predictor canary") {
			s.T.Errorf("the advice is %q", advice)
		}
		undo(s, rollout.UndoOptions{Predictor: "main"}).Fails(status.NotFound).Wrote(1)
		undo(s, rollout.UndoOptions{Predictor: "canary", Mode: rollout.UndoDryRun}).Gives().Says("removing predictor canary", "deletes Service churn-canary").Wrote(1)
		undo(s, rollout.UndoOptions{Predictor: "canary", Mode: rollout.UndoAndWait}).Gives(tracker.Available).Runs("model:1")
		hasSpecOf(s, s.Manifest(scene.Model{Predictor: "traffic: 100"}))
	})
}

func TestSecondRunRemovesACanaryThatNeverStarted(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		broken := withCanary(s, "model:crash")
		diedAfterWriting(s.Released(s.Manifest(scene.Model{})), broken)
		s.Apply(scene.Atomically(tracker.Options{}), broken).Gives(tracker.Failed).Says("rollback Available").Runs("model:1")
	})
}

func statusOf(s *scene.Scene) report.Row {
	o := rollout.StatusOptions{Selection: rollout.Selection{Namespace: s.Key.Namespace, Names: []string{s.Key.Name}}}
	command := s.Command(scene.Options{})
	command.Waiting.Rules.KubectlFlags = "--context prod"
	fleet, err := rollout.Status(s.T.Context(), command, o, false)
	if err != nil {
		s.T.Fatal(err)
	}
	fmt.Fprintln(&s.Forget().Shown, fleet.Rows[0].Warnings)
	return fleet.Rows[0]
}

func TestAdviceForAHelmReleaseIsHelmRollback(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		broken := s.Manifest(scene.Model{Image: "model:crash"})
		broken.SetAnnotations(map[string]string{"meta.helm.sh/release-name": "web"})
		diedAfterWriting(s.Released(s.Manifest(scene.Model{})), broken)
		if got := statusOf(s).Undo; got != "helm rollback web -n models --kube-context prod" {
			s.T.Errorf("got %q", got)
		}
	})
}

func TestStatusAdvisesNoRestartWithSettingsThatHaveFailed(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		statusOf(diedAfterWriting(s.Released(settings(s, `{a: "1"}`), reader(s, "model:1")), settings(s, `{a: crash}`)))
		s.Says("seldon restart churn")
		undo(diedAfterWriting(s, reader(s, "model:2")), rollout.UndoOptions{Mode: rollout.UndoAndWait}).Gives(tracker.Available)
		statusOf(s)
		s.Says("ConfigChanged", "restore the previous values").Omits("seldon restart")
	})
}

func TestMissingConfigMapBesideAHashedOnePointsAtKustomize(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		generated := s.Object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-7b5c2g8k4m}}`)
		s.Apply(scene.Options{}, generated, reader(s, "model:1")).Gives().Says("MissingReference", "settings-7b5c2g8k4m: Kustomize", "nameReference")
		statusOf(s)
		s.Says("settings-7b5c2g8k4m: Kustomize")
	})
}
