package status

import (
	"fmt"
	"slices"

	"example.com/kubectl-seldon/internal/kube"
)

// evaluateWorkload judges a Deployment, StatefulSet, DaemonSet or Job by the same conditions and pod rules as a SeldonDeployment.
func (e *Evaluator) evaluateWorkload(s Snapshot) Report {
	kind, name := s.Workload.GetKind(), s.Workload.GetName()
	workload, err := decodeWorkload(kind, s.Workload)
	if err != nil {
		return Report{Awaiting: NotReconciled, Message: err.Error()}
	}
	ev := &evaluation{Evaluator: e, snapshot: s, pods: e.newPodContext(&s)}
	w := &workloadPods{podGroup: ev.newPodGroup(Deployment{Kind: kind, Name: name, Predictor: name, CarriesSpec: true})}
	ev.plain, ev.report = w, Report{Predictors: []Predictor{{Name: name}}, Notes: workload.sortPods(w)}
	w.countPods()
	ev.addToReport(w.podGroup)
	w.view.Predictor = "" // a problem has none

	report, awaited := ev.report, ev.awaited()
	report.Available, report.Awaiting, report.Message, report.Next = awaited.reason == "", awaited.reason, awaited.message, awaited.next
	if !report.Available {
		w.awaited = awaited.message
	} else if w.wanted == 0 && len(report.Notes) == 0 {
		report.Warnings = []Warning{{Reason: ScaledToZero, Message: w.title() + " calls for no pods, so none has tried this spec"}}
	}
	if w.current != nil && (w.job == nil || !report.Available) {
		ev.judged = ev.groups
	}
	report.Problems = ev.findProblems()
	return ev.explained(report)
}

func (w *workloadPods) countPods() {
	counts := &w.view.Counts
	if w.current != nil {
		w.id = w.current.name
		w.count(w.current)
		w.rememberEvictions()
	}
	for _, old := range w.old {
		w.count(old)
	}
	if w.job != nil {
		counts.Updated, counts.Ready = counts.Updated+w.job.Status.Succeeded, w.job.Status.Succeeded
	}
	counts.Wanted, w.lacksPods = w.wanted, counts.Updated < w.wanted
	// Edited pods, and those that wait to be deleted, hold places that no new pod can take. They are awaited as stale ones.
	if len(w.edited) == 0 && (!w.onDelete || counts.Old == 0) {
		w.awaitsPods = w.awaitedCount(w.wanted + w.spare)
	}
	// A StatefulSet does not replace a pod that an earlier, broken spec has left unready.
	i := slices.IndexFunc(w.stale, func(p Pod) bool { return !p.Ready && !p.Terminating && !p.Finished })
	if i >= 0 && w.view.Kind == kube.StatefulSet {
		w.fix = w.kubectl("delete pod %s", w.stale[i].Name) + ", since the StatefulSet waits for that old pod to be ready"
		if old := w.stale[i]; w.awaitsPods != "" && w.current != nil {
			text := "; it waits for its old pod %s (%s), which it does not replace by itself. If that one is broken, delete it"
			if old.Failing {
				text = "; it is stuck on its old pod %s (%s), which it does not replace by itself. Delete that pod"
			}
			w.awaitsPods += fmt.Sprintf(text, old.Name, old.State)
		}
	}
}

func (ev *evaluation) awaitedTemplate() (message, next string) {
	if w := ev.plain; w.current == nil {
		return w.title() + " " + w.pending, w.nextCommand()
	}
	return "", ""
}

func (ev *evaluation) awaitedController() (message, next string) {
	switch w := ev.plain; {
	case w.view.Counts.Ready < w.wanted: // with OnDelete, the last old pod is on its way out
		return w.title() + " has yet to replace a deleted pod", w.nextCommand()
	case !w.counted && !w.onDelete:
		return w.title() + " does not count all its new pods as available yet", w.nextCommand()
	}
	return "", ""
}
