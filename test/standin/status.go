package standin

import (
	"context"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// report is what a pass found.
type report struct {
	plan        plan
	deployments []*appsv1.Deployment
	ready       bool
	// gone names the Deployments that left the spec and no longer exist.
	gone []string
}

// after is the status that follows a pass without errors.
func (s status) after(r report) status {
	s.State, s.Description, s.Address = "Creating", "", r.plan.address
	if r.ready {
		s.State, s.ServiceStatus = "Available", r.plan.serviceStatus
	}
	listed := map[string]deploymentStatus{}
	maps.Copy(listed, s.DeploymentStatus)
	for _, name := range r.gone {
		delete(listed, name)
	}
	s.DeploymentStatus = listed

	deployments := condition{Status: corev1.ConditionTrue}
	for _, d := range r.deployments {
		listed[d.Name] = deploymentStatus{Replicas: d.Status.Replicas, AvailableReplicas: d.Status.AvailableReplicas}
		if d.Labels[labelHasEngine] != "" || len(r.deployments) == 1 {
			s.Replicas = d.Status.Replicas
		}
		available := conditionOf(d, appsv1.DeploymentAvailable)
		if deployments.Status == corev1.ConditionTrue {
			deployments = available
		}
		if available.Status == corev1.ConditionFalse && conditionOf(d, appsv1.DeploymentProgressing).Status == corev1.ConditionFalse {
			s.State, s.Description = "Failed", "Deployment is no longer progressing and not available."
		}
	}
	s.set("DeploymentsReady", deployments)
	s.setReady(r.ready)
	return s
}

func (s status) failed(err error) status {
	s.State, s.Description = "Failed", err.Error()
	s.setReady(false)
	return s
}

// setReady sets ServicesReady, which stands for the operator's last step, and sums the conditions up in Ready.
func (s *status) setReady(finished bool) {
	services, ready := condition{Status: corev1.ConditionTrue, Reason: "All services created"}, condition{Status: corev1.ConditionTrue}
	if !finished {
		services = condition{Status: corev1.ConditionFalse, Reason: "Not all services created"}
		ready = services
	}
	for _, c := range s.Conditions {
		if c.Type == "DeploymentsReady" && c.Status == corev1.ConditionFalse {
			ready = c
		}
	}
	s.set("ServicesReady", services)
	s.set("Ready", ready)
}

// set leaves the slice that it finds untouched, since copies of a status share it.
func (s *status) set(conditionType string, c condition) {
	c.Type, c.LastTransitionTime = conditionType, metav1.Now()
	conditions := []condition{c}
	for _, old := range s.Conditions {
		if old.Type != c.Type {
			conditions = append(conditions, old)
		} else if old.Status == c.Status {
			conditions[0].LastTransitionTime = old.LastTransitionTime
		}
	}
	slices.SortFunc(conditions, func(a, b condition) int { return strings.Compare(a.Type, b.Type) })
	s.Conditions = conditions
}

func conditionOf(d *appsv1.Deployment, conditionType appsv1.DeploymentConditionType) condition {
	for _, c := range d.Status.Conditions {
		if c.Type == conditionType {
			return condition{Status: c.Status, Reason: c.Reason, Message: c.Message}
		}
	}
	return condition{Status: corev1.ConditionUnknown}
}

func (p *pass) writeStatus(ctx context.Context, s status) error {
	if jsonText(s) == jsonText(p.sdep.Status) {
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&s)
	if err != nil {
		return err
	}
	object := p.stored.DeepCopy()
	object.Object["status"] = fields
	_, err = p.dynamic.Resource(sdeps).Namespace(p.sdep.Namespace).UpdateStatus(ctx, object, metav1.UpdateOptions{})
	return ignoreNotFound(err)
}
