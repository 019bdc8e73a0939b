package release

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// aboutCounts are the failures that an undo cannot help, since it leaves replica counts and traffic alone.
var aboutCounts = []status.Reason{status.StuckAtZero, status.OperatorBlocked, status.ScaledToZero}

// UndoCommand returns the undo that would help with a result, given the cluster as it ended, or "".
func UndoCommand(r tracker.Result, objects *store.Store, o status.Options) string {
	key := r.Key()
	failsInOneLook := r.Outcome == tracker.Progressing && r.Problem != nil && r.Problem.Patience != status.Never
	if !key.IsModel() || !hasFailed(r) && !failsInOneLook {
		return ""
	}
	if whyNoRollback(r) != "" || slices.Contains(aboutCounts, r.Reason) {
		return ""
	}
	snapshot := objects.Snapshot(key)
	// Helm knows its earlier release even where no ReplicaSet does, as when the operator has refused the spec.
	if helm := HelmRollback(snapshot.SeldonDeployment, o); helm != "" && !r.Applied && snapshot.SeldonDeployment.GetGeneration() > 1 {
		return helm
	}
	undo, flags, err := chooseUndo(r, snapshot, o)
	if err != nil || len(undo.Changes) == 0 || !undo.Serving && failureUnrelatedToRevision(r) {
		return ""
	}
	return o.Kubectl("seldon undo "+key.Name+flags+" --wait", key.Namespace)
}

// chooseUndo returns the undo for a failure, and the flags that select it.
func chooseUndo(r tracker.Result, snapshot status.Snapshot, o status.Options) (undo revision.Undo, flags string, err error) {
	var predictor string
	undo, err = revision.Recover(snapshot, "", "", o)
	if _, left := errors.AsType[*revision.LeftError](err); err != nil && !left && r.Problem != nil && r.Problem.Predictor != "" {
		predictor = r.Problem.Predictor
		flags = " --predictor " + predictor
		undo, err = revision.Recover(snapshot, predictor, "", o)
	}
	// A release that has failed before looks like a return when it is applied again. The revision that it left still serves.
	if left, ok := errors.AsType[*revision.LeftError](err); ok && left.Serving && r.Applied {
		flags += " --to " + left.Hash
		undo, err = revision.Recover(snapshot, predictor, left.Hash, o)
	}
	return undo, flags, err
}

// helmFlags translates kubectl's connection flags.
var helmFlags = strings.NewReplacer("--context ", "--kube-context ")

// HelmRollback returns the command for an object of a Helm release, or "". After an undo, Helm 4's next upgrade would
// fail on a conflict. Flux, which may be driving Helm, would revert either. The object may be nil.
func HelmRollback(object *unstructured.Unstructured, o status.Options) string {
	if object == nil || object.GetLabels()["helm.toolkit.fluxcd.io/name"] != "" {
		return ""
	}
	name, namespace := object.GetAnnotations()["meta.helm.sh/release-name"], object.GetAnnotations()["meta.helm.sh/release-namespace"]
	namespace = cmp.Or(namespace, object.GetNamespace())
	if len(validation.IsDNS1123Subdomain(name))+len(validation.IsDNS1123Label(namespace)) > 0 { // the command may be pasted into a shell
		return ""
	}
	return strings.TrimSpace("helm rollback " + name + " -n " + namespace + " " + helmFlags.Replace(o.KubectlFlags))
}

// failureUnrelatedToRevision reports whether the revision's pods are ready, and only more room or the operator is lacking,
// as after a change of scale or traffic.
func failureUnrelatedToRevision(r tracker.Result) bool {
	cause := r.Reason
	if r.Problem != nil {
		cause = r.Problem.Reason
	}
	unrelated := []status.Reason{status.Unschedulable, status.PodsForbidden, status.NotReconciled, status.OperatorNotReady}
	return r.Report.Counts.Ready > 0 && slices.Contains(unrelated, cause)
}

// WatchCommand returns the command that takes up the wait for a model or workload again.
func WatchCommand(key kube.Key, o status.Options) string {
	switch key.Kind {
	case sdep.Kind:
		return o.Kubectl("seldon status -w "+key.Name, key.Namespace)
	case kube.Job:
		return o.Kubectl("get -w "+key.Label(), key.Namespace)
	}
	return o.Kubectl("rollout status "+key.Label(), key.Namespace)
}
