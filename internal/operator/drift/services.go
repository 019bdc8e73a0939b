package drift

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// EndpointsPath is the ignored field that turns off the check that Services select the pods.
const EndpointsPath = "endpoints"

// EndpointsOf returns the path that waives that check for one Service.
func EndpointsOf(service string) string { return fieldpath.Key(EndpointsPath, service) }

// The conditions in which the operator says whether it writes objects of a kind.
const (
	IstioCondition = "istioVirtualServicesReady"
	KEDACondition  = "KedaReady"
)

// OperatorWrites reports whether one of the operator's conditions says that it writes objects of some kind, and whether it says at all.
func OperatorWrites(status sdep.Status, condition string) (writes, says bool) {
	for _, c := range status.Conditions {
		if c.Type == condition && c.Reason != "" {
			return !strings.HasPrefix(c.Reason, "No "), true
		}
	}
	return false, false
}

// UsesIstio reports whether Istio routes the requests of a SeldonDeployment, given the objects that it owns.
func UsesIstio(status sdep.Status, others []*unstructured.Unstructured) bool {
	if writes, says := OperatorWrites(status, IstioCondition); says {
		return writes
	}
	return slices.ContainsFunc(others, func(o *unstructured.Unstructured) bool { return o.GetKind() == VirtualService })
}

// SubsetVersion returns the version that Istio's subset selected under the spec that a pod template was made from.
func SubsetVersion(template *corev1.PodTemplateSpec) string {
	for _, container := range template.Spec.Containers {
		var labels map[string]string
		if value, _ := lastValue(container.Env, sdep.LabelsVariable); json.Unmarshal([]byte(value), &labels) == nil {
			return cmp.Or(labels[sdep.VersionLabel], template.Labels[sdep.VersionLabel])
		}
	}
	return template.Labels[sdep.VersionLabel]
}

// DeletesService says why the operator deletes a Service that is not its own, given its sdep.IDLabel, and what to do about that.
// Both are empty if it does not.
func DeletesService(s *sdep.SeldonDeployment, service, id string, operator Version) (cause, fix string) {
	if id != sdep.ID(s.Name) || operator.Before(15, 0) {
		return "", ""
	}
	return fmt.Sprintf("the operator deletes Service %s, since it has the label %s=%s", service, sdep.IDLabel, id),
		"remove that label from the Service's metadata; its selector may keep it"
}

// NodePorts returns the numbers on which a node of the workload serves, with the settings of Seldon's Helm chart.
func NodePorts(w *sdep.Workload, node string) (http, grpc int32) {
	own := &corev1.Container{}
	for _, c := range numberedContainers(w.Predictor) {
		if c.Name == node {
			own = c
		}
	}
	number := func(port string) int32 {
		return cmp.Or(sdep.PortNumber(own, port), int32(sdep.FirstPorts[port]+PortPlace(w, node, port))) //nolint:gosec // a spec has few containers
	}
	return number("http"), number("grpc")
}

// IsCalledThroughService reports whether the executor reaches the workload's nodes through their Services, and not on localhost.
func IsCalledThroughService(w *sdep.Workload) bool {
	return w.Role == sdep.RunsModels && !w.Predictor.HasNoExecutor() && !w.TakesRequests()
}
