package rollout_test

import (
	"strings"
	"testing"

	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/pkg/wait"
)

func TestStatusSaysHowTheSpecDiffersFromWhatServes(t *testing.T) {
	play(t, brokenImage, func(s *scene) {
		s.apply(rollout.ApplyOptions{WaitOptions: waiting(wait.Options{})}).gives(wait.Failed)
		o := rollout.StatusOptions{Selection: rollout.Selection{Namespace: s.Key.Namespace, Names: []string{s.Key.Name}}}
		o.KubectlFlags = "--context prod"
		report, err := rollout.Status(s.t.Context(), s.Client(), o, false)
		if err != nil {
			s.t.Fatal(err)
		}
		row := report.Rows[0]
		if len(row.SinceServing) != 1 || !strings.HasSuffix(row.SinceServing[0].Path, ".image") || row.SinceServing[0].To != container(s.Next)["image"] {
			s.t.Errorf("the differences are %v", row.SinceServing)
		}
		if want := "kubectl seldon undo churn --wait -n " + s.Key.Namespace + " --context prod"; row.Undo != want {
			s.t.Errorf("got %q, want %q", row.Undo, want)
		}
	})
}
