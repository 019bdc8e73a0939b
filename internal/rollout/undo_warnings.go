package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
)

// The warnings of an undo.
const (
	ManagedElsewhere status.Reason = "ManagedElsewhere"
	DefaultPinned    status.Reason = "DefaultPinned"
)

// undoWarnings returns what an undo leaves undone, and who may revert it.
func (s session) undoWarnings(ctx context.Context, plan undoPlan) (all []status.Warning) {
	key := kube.KeyOf(plan.Next)
	warn := func(reason status.Reason, message string) {
		all = append(all, status.Warning{Reason: reason, Message: message})
	}
	writes, _ := preflight.ConfigWrites(ctx, s.Client, key.Namespace, podconfig.OfObject(plan.Next)) // no reason to hold up an undo
	for _, write := range writes {
		if write.Time.After(plan.Since) && !plan.Removes {
			warn(status.ConfigChanged, write.Describe(s.Client.Now())+
				", after that revision began. An undo does not restore it, so new pods of that revision get its present values")
		}
	}
	if len(plan.Pinned) > 0 {
		warn(DefaultPinned, "the earlier spec may have left these fields to the operator's defaults; "+
			"undo sets them, to be sure of the same pods: "+
			strings.Join(plan.Pinned, ", "))
	}
	// The snapshot has only a summary of the managed fields. Without them, the labels and annotations must do.
	whole, _ := release.RefOf(key).Get(ctx, s.Client, func(error) bool { return false })
	if owner := managedBy(cmp.Or(whole, plan.snapshot.SeldonDeployment), s.judging()); owner != "" {
		var changes []string
		for _, change := range plan.preview.Changes {
			changes = append(changes, change.String())
		}
		warn(ManagedElsewhere, owner+". Make this change there too: "+strings.Join(changes, "; "))
	}
	return all
}

// managedBy says which tool will write its own spec again, or returns "". Flux and Argo CD come first, since they may be driving Helm.
func managedBy(object *unstructured.Unstructured, o status.Options) string {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	writtenBy := func(matches func(metav1.ManagedFieldsEntry) bool) bool {
		return slices.ContainsFunc(object.GetManagedFields(), matches)
	}
	byArgo := writtenBy(func(entry metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(entry.Manager, "argocd") })
	serverSide := writtenBy(func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
	})
	chart := annotations["meta.helm.sh/release-name"]
	helm := "Helm manages it as release " + chart + ", which still has the spec that is being undone. Prefer " +
		release.HelmRollback(object, o)
	switch {
	case labels["kustomize.toolkit.fluxcd.io/name"] != "", labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux manages it, and reverts this undo when it next corrects drift"
	case byArgo, annotations["argocd.argoproj.io/tracking-id"] != "", labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD manages it, and reverts this undo at its next sync"
	case chart != "" && serverSide: // as by Helm 4
		return helm + ". After this undo, the next helm upgrade or rollback that changes these fields needs --force-conflicts"
	case chart != "":
		return helm
	case serverSide:
		return "it is applied server-side, so the next apply that changes these fields needs --force-conflicts"
	}
	return ""
}
