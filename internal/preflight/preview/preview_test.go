package preview_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

type actions map[string][]preview.Action

func predicted(p preview.Preview) actions {
	all := actions{}
	for _, e := range p.Effects {
		if e.Action == preview.MayRoll || e.Action == preview.Return {
			e.Action = preview.Roll
		}
		if e.Action != preview.Retune && e.Action != preview.Reroute {
			all[e.Deployment] = append(all[e.Deployment], e.Action)
		}
	}
	return all
}

// happened reads from a trace what the operator did to each Deployment.
func happened(before, after status.Snapshot) actions {
	all := actions{}
	for _, old := range before.Deployments {
		all[old.Name] = []preview.Action{preview.Remove}
	}
	for _, d := range after.Deployments {
		i := slices.IndexFunc(before.Deployments, func(old *appsv1.Deployment) bool { return old.Name == d.Name })
		delete(all, d.Name)
		switch {
		case i < 0:
			all[d.Name] = []preview.Action{preview.Create}
			continue
		case before.Deployments[i].UID != d.UID:
			all[d.Name] = []preview.Action{preview.Recreate}
		case !reflect.DeepEqual(before.Deployments[i].Spec.Template, d.Spec.Template):
			all[d.Name] = []preview.Action{preview.Roll}
		}
		if *before.Deployments[i].Spec.Replicas != *d.Spec.Replicas {
			all[d.Name] = append(all[d.Name], preview.Scale)
		}
	}
	return all
}

func isPod(line trace.Line) bool {
	_, ok := line.Object.(*corev1.Pod)
	return ok
}

func TestPredictionsHoldOnEveryTrace(t *testing.T) {
	for _, name := range tracetest.Names(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := tracetest.Load(t, name)
			before, applied := tr.Snapshot(tr.Header.AppliedAtLine-1), tr.Snapshot(tr.Header.AppliedAtLine).SeldonDeployment
			p, err := preview.Of(applied, before, status.Options{})
			if err != nil {
				t.Fatal(err)
			}
			warns := func(reason status.Reason) bool {
				return slices.ContainsFunc(p.Warnings, func(w status.Warning) bool { return w.Reason == reason })
			}
			run := tr.Run(t, tracker.Options{})
			for _, reason := range []status.Reason{status.SelectorImmutable, status.SpecNotHonoured, status.StuckAtZero} {
				if warns(reason) != (tr.Expect.Reason == reason) {
					t.Errorf("the warning of %s is wrong: %v", reason, p.Warnings)
				}
			}
			for _, reason := range []status.Reason{status.NoEndpoints, status.Downtime, status.CapacityDrop, status.EvictionBlocked} {
				if warns(reason) {
					t.Errorf("a wrong warning of %s: %v", reason, p.Warnings)
				}
			}
			// What KEDA does to pods that crash cannot be told from the spec.
			scaledAway := tr.Expect.Reason == status.CrashLoop && run.Result.Report.Counts.Wanted == 0
			for _, w := range run.Result.Warnings {
				idled := w.Reason == status.ScaledToZero && slices.ContainsFunc(tr.Snapshot(0).Others, func(o *unstructured.Unstructured) bool { return o.GetKind() == "ScaledObject" })
				if w.Reason != status.OperatorSilent && !scaledAway && !idled && !warns(w.Reason) {
					t.Errorf("no warning of %s", w.Reason)
				}
			}
			after := tr.Snapshot(0)
			switch tr.Expect.Reason {
			case status.OperatorError, status.SelectorImmutable, status.NotReconciled: // the operator tried and was refused, or did not try
				if len(predicted(p)) != 1 {
					t.Errorf("predicted %v", p.Effects)
				}
				return
			case status.Deleted, status.SpecChanged:
				after = tr.Snapshot(run.Line - 1)
			}
			if scaledAway {
				after = tr.Snapshot(tr.Header.AppliedAtLine + slices.IndexFunc(tr.Lines[tr.Header.AppliedAtLine-2:], isPod))
			}
			if diff := cmp.Diff(happened(before, after), predicted(p)); diff != "" {
				t.Errorf("-happened +predicted:\n%s", diff)
			}
			rerouted := slices.ContainsFunc(after.Others, func(o *unstructured.Unstructured) bool {
				isRoute := o.GetKind() == "VirtualService" || o.GetKind() == "Mapping"
				return isRoute && o.GetGeneration() > 1
			})
			if rerouted && !slices.ContainsFunc(p.Effects, func(e preview.Effect) bool { return e.Action == preview.Reroute }) {
				t.Error("the routes changed, unforeseen")
			}
		})
	}
}

func TestPredictionsHoldForEveryField(t *testing.T) {
	for _, e := range tracetest.Edits(t, tracetest.Renderings(t, "1.17.1")) {
		p, err := preview.Of(e.Applied, e.From.Snapshot(), status.Options{})
		if err != nil {
			t.Fatal(err)
		}
		has := func(wanted ...preview.Action) bool {
			return slices.ContainsFunc(p.Effects, func(e preview.Effect) bool { return slices.Contains(wanted, e.Action) })
		}
		rolls := e.Differ(func(d *appsv1.Deployment) any { return d.Spec.Template })
		sure := has(preview.Roll, preview.Create, preview.Remove, preview.Recreate)
		if rolls && !sure && !has(preview.MayRoll) || sure && !rolls {
			t.Errorf("%s: %s", e, p.Headline())
		}
		if !has(preview.Create, preview.Remove) && has(preview.Recreate) != e.Differ(func(d *appsv1.Deployment) any { return d.Spec.Selector }) {
			t.Errorf("%s: wrong about the selector: %s", e, p.Headline())
		}
	}
}
