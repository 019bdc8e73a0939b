package preview

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// CheckNames refuses a SeldonDeployment that calls for a Deployment of another one, since the operator would delete it for each
// in turn. The other is found among the owners of the cluster's deployments, or among the objects that are applied alongside.
func CheckNames(next *unstructured.Unstructured, deployments []*appsv1.Deployment, alongside []*unstructured.Unstructured) error {
	workloads := workloadsOf(next)
	for _, d := range deployments {
		owner := metav1.GetControllerOfNoCopy(d)
		ofAnother := owner != nil && owner.Kind == sdep.Kind && owner.Name != next.GetName()
		if ofAnother && d.Namespace == next.GetNamespace() && d.DeletionTimestamp == nil && sdep.Find(workloads, d.Name) != nil {
			return nameTaken(next, d.Name, owner.Name)
		}
	}
	for _, other := range alongside {
		if !sdep.Is(other) || other.GetNamespace() != next.GetNamespace() || !mayShareNames(next.GetName(), other.GetName()) {
			continue
		}
		for _, w := range workloadsOf(other) {
			if sdep.Find(workloads, w.Name) != nil {
				return nameTaken(next, w.Name, other.GetName())
			}
		}
	}
	return nil
}

// mayShareNames saves decoding every pair: a Deployment's name starts with that of its SeldonDeployment, and a dash.
func mayShareNames(a, b string) bool {
	return strings.HasPrefix(a, b+"-") || strings.HasPrefix(b, a+"-")
}

// workloadsOf returns none for a spec that cannot be read, of which the operator makes nothing.
func workloadsOf(object *unstructured.Unstructured) []*sdep.Workload {
	s, err := sdep.Decode(object)
	if err != nil {
		return nil
	}
	return s.Workloads()
}

func nameTaken(next *unstructured.Unstructured, deployment, owner string) error {
	return &cmderror.Error{
		Reason: status.Rejected, Next: "rename the predictor, or give its entry in componentSpecs a metadata.name",
		Message: fmt.Sprintf("%s calls for Deployment %s, which belongs to SeldonDeployment %s; "+
			"the operator would take that model down", next.GetName(), deployment, owner),
	}
}
