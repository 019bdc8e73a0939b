package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kubectl/pkg/polymorphichelpers"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/words"
)

// A workloadRollout is a plain workload in one Snapshot.
type workloadRollout struct {
	workloadPods
	source *unstructured.Unstructured
	// title is the kind and the name.
	title string
	group *podGroup
	view  Deployment
	stale []Pod
	// template is that of the spec, and edited has the pods that no longer run its images.
	template *corev1.PodSpec
	edited   []Pod
}

// evaluateWorkload judges a Deployment, StatefulSet, DaemonSet or Job by the same standard and pod rules as a SeldonDeployment.
func (e *Evaluator) evaluateWorkload(s Snapshot) Report {
	workload, err := decodeWorkload(s.Workload.GetKind(), s.Workload)
	if err != nil {
		return Report{Awaiting: NotReconciled, Message: err.Error()}
	}
	ev := &evaluation{Evaluator: e, snapshot: s, pods: e.newPodContext(&s)}
	w := newWorkloadRollout(ev.pods, workload)
	var awaited awaiting
	success := words.Count(w.view.Counts.Ready, "pod") + " ready on this spec"
	if j := w.group.job; j != nil {
		awaited, success = w.awaitedCompletion(j), "complete; "+words.Count(j.Status.Succeeded, "pod")+" succeeded"
	} else {
		awaited = cmp.Or(w.awaitedPods(), w.awaitedOldPods(), w.awaitedController())
	}
	w.group.awaited = awaited.message
	if w.current != nil && (w.group.job == nil || awaited.reason != "") {
		ev.groups = []*podGroup{w.group}
	}
	ev.report = Report{Available: awaited.reason == "", Awaiting: awaited.reason, Message: cmp.Or(awaited.message, success), Next: awaited.next,
		Predictors: []Predictor{{Name: w.view.Name}}, Deployments: []Deployment{w.view}, Counts: w.view.Counts, StalePods: w.stale, Notes: w.notes}
	if ev.report.Available && w.wanted == 0 && len(w.notes) == 0 {
		ev.report.Warnings = []Warning{{Reason: ScaledToZero, Message: w.title + " calls for no pods, so none has tried this spec"}}
	}
	ev.report.Problems = ev.findProblems()
	return ev.explained(ev.report)
}

func newWorkloadRollout(c *podContext, workload plainWorkload) *workloadRollout {
	source := c.snapshot.Workload
	w := &workloadRollout{workloadPods: workload.revisions(c.snapshot), source: source, title: source.GetKind() + " " + source.GetName(),
		template: &workload.template().Spec}
	w.view = Deployment{Kind: source.GetKind(), Name: source.GetName(), Predictor: source.GetName(), CarriesSpec: true, Counts: Counts{Wanted: w.wanted}}
	w.group = &podGroup{podContext: c, namespace: source.GetNamespace(), owner: Deployment{Kind: w.view.Kind, Name: w.view.Name}, replicaSet: w.replicaSet}
	if w.current != nil {
		w.group.id = w.current.name
		w.addRevision(w.current)
		w.group.rememberEvictions()
	}
	for _, old := range w.old {
		w.addRevision(old)
	}
	switch typed := workload.(type) {
	case *plainDeployment:
		w.group.deployment = &typed.Deployment
	case *job:
		w.group.job, w.view.Counts.Ready = &typed.Job, typed.Status.Succeeded
		w.view.Counts.Updated += typed.Status.Succeeded
	}
	w.group.lacksPods = w.view.Counts.Updated < w.wanted
	return w
}

func (w *workloadRollout) addRevision(r *revision) {
	view, counts := ReplicaSet{Name: r.name, Hash: r.hash, Current: r == w.current}, &w.view.Counts
	for _, pod := range r.pods {
		p := w.group.describe(pod)
		p.Hash = r.hash
		switch edit := imageEdit(pod, w.template); {
		case view.Current && edit != "" && kube.IsActive(pod):
			p.Stale = edit
			w.stale, w.edited = append(w.stale, p), append(w.edited, p)
		case view.Current:
			w.group.add(pod)
		case w.current != nil || w.view.Kind == "Deployment": // other kinds know their old pods only from the controller
			p.Stale = "it runs an old template"
			w.stale = append(w.stale, p)
		}
		switch {
		case p.Finished:
		case !view.Current, p.Stale != "":
			counts.Old++
		case p.Ready:
			counts.Updated, counts.Ready = counts.Updated+1, counts.Ready+1
		case !p.Terminating:
			counts.Updated++
		}
		view.Pods = append(view.Pods, p)
	}
	w.view.ReplicaSets = append(w.view.ReplicaSets, view)
}

func (w *workloadRollout) describeCommand() string {
	if i := slices.IndexFunc(w.group.active, func(pod *corev1.Pod) bool { return !kube.IsReady(pod) }); i >= 0 {
		return w.group.kubectl("describe pod %s", w.group.active[i].Name)
	}
	return w.group.kubectl("describe %s %s", strings.ToLower(w.view.Kind), w.view.Name)
}

func (w *workloadRollout) awaitedPods() awaiting {
	counts := w.view.Counts
	switch {
	case w.current == nil:
		return awaiting{NotReconciled, w.title + " " + w.pending, w.describeCommand()}
	case len(w.edited) > 0 && counts.Ready+counts.Old >= counts.Wanted:
		return awaitedEditedPod(w.edited[0], w.group.kubectl)
	case w.onDelete && counts.Old > 0:
		return awaiting{}
	case counts.Ready < counts.Wanted:
		next := w.describeCommand()
		// A StatefulSet does not replace a pod that an earlier, broken spec has left unready.
		if i := slices.IndexFunc(w.stale, func(p Pod) bool { return !p.Ready && !p.Terminating && !p.Finished }); i >= 0 && w.view.Kind == "StatefulSet" {
			next = w.group.kubectl("delete pod %s", w.stale[i].Name) + ", since the StatefulSet waits for that old pod to be ready"
		}
		return awaiting{PodsNotReady, fmt.Sprintf("%d of %s ready in %s", counts.Ready, words.Count(counts.Wanted, "new pod"), w.title), next}
	case counts.Updated > counts.Wanted:
		return awaiting{PodsNotReady, fmt.Sprintf("%s is scaling down from %d to %s", w.title, counts.Updated, words.Count(counts.Wanted, "pod")), w.describeCommand()}
	}
	return awaiting{}
}

func (w *workloadRollout) awaitedOldPods() awaiting {
	stale := awaitedStale(w.stale, w.group.options, func(pod string) string {
		if w.onDelete {
			return w.group.kubectl("delete pod %s", pod) + ", since the update strategy is OnDelete"
		}
		return w.group.kubectl("describe pod %s", pod)
	})
	switch {
	case stale.reason != "":
		return stale
	case w.scalingDown != nil:
		return awaiting{StalePods, "old ReplicaSet " + w.scalingDown.Name + " has not been scaled down", w.describeCommand()}
	case w.view.Counts.Ready < w.wanted: // with OnDelete, the last old pod is on its way out
		return awaiting{PodsNotReady, w.title + " has yet to replace a deleted pod", w.describeCommand()}
	}
	return awaiting{}
}

// awaitedController asks what kubectl rollout status asks. That covers minReadySeconds, and pods that the watch has not shown yet.
func (w *workloadRollout) awaitedController() awaiting {
	if w.onDelete { // kubectl has no answer for that strategy
		return awaiting{}
	}
	viewer, err := polymorphichelpers.StatusViewerFor(w.source.GroupVersionKind().GroupKind())
	if err != nil {
		return awaiting{NotReconciled, err.Error(), w.describeCommand()}
	}
	// Its one error here is a missed deadline, which is a failure rule's to judge.
	if _, done, err := viewer.Status(w.source, 0); err != nil || !done || w.settling {
		return awaiting{PodsNotReady, w.title + " does not count all its new pods as available yet", w.describeCommand()}
	}
	return awaiting{}
}

func jobCondition(j *batchv1.Job, kinds ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range j.Status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(kinds, c.Type) {
			return &j.Status.Conditions[i]
		}
	}
	return nil
}

func (w *workloadRollout) awaitedCompletion(j *batchv1.Job) awaiting {
	switch {
	case jobCondition(j, batchv1.JobComplete) != nil:
		return awaiting{}
	case j.Spec.Suspend != nil && *j.Spec.Suspend:
		return awaiting{JobNotComplete, w.title + " is suspended", "set spec.suspend to false"}
	}
	return awaiting{JobNotComplete, fmt.Sprintf("%s has %d of %s", w.title, j.Status.Succeeded, words.Count(w.wanted, "completion")), w.describeCommand()}
}

// jobFailed leaves the number of tries to the Job's own backoffLimit. Until that is reached, a failed pod is only explained.
func jobFailed(g *podGroup) []Problem {
	if g.job == nil {
		return nil
	}
	p, podFailed := g.lastFailedContainer()
	failed := jobCondition(g.job, batchv1.JobFailed, batchv1.JobFailureTarget)
	if failed == nil && !podFailed {
		return nil
	}
	cause := p.Message
	p.Reason, p.Key, p.Patience, p.Message = JobFailed, g.id, Never, "a pod of the Job has failed"
	if failed != nil {
		p.Patience, p.Message, p.Since = AtOnce, "the Job has failed", failed.LastTransitionTime.Time
		p.Details = append(p.Details, failed.Reason+": "+failed.Message)
		p.Next = cmp.Or(p.Next, g.kubectl("describe job %s", g.job.Name))
	}
	if cause != "" {
		p.Message += ": " + cause
	}
	return []Problem{p}
}

func (g *podGroup) lastFailedContainer() (Problem, bool) {
	for _, pod := range slices.Backward(g.inactive) {
		for _, c := range containersOf(pod, g.events[pod.UID]) {
			if pod.Status.Phase == corev1.PodFailed && c.State.Terminated != nil && c.State.Terminated.ExitCode != 0 && !c.isSidecar() {
				p := describeExit(g, c)
				p.Pod = pod.Name
				return *p, true
			}
		}
	}
	return Problem{}, false
}
