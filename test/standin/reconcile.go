package standin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// memory is what the stand-in knows of one sdep between passes.
type memory struct {
	uid        types.UID
	generation int64
	// seen and begun are when the generation was first noticed and first acted on.
	seen, begun time.Time
	isUpdate    bool

	deployments map[string]*deploymentMemory
	dependents  map[types.UID]string
}

// pass is one attempt to bring the cluster in line with an sdep.
type pass struct {
	*Operator
	steering
	stored *unstructured.Unstructured
	sdep   *SeldonDeployment
	memory *memory
	// status begins as the stored one, and each step updates its part.
	status status
	// rolling names the Deployments that this pass has created or given new pods.
	rolling []string
}

func (o *Operator) reconcile(ctx context.Context, name cache.ObjectName) error {
	object, exists, err := o.sdeps.GetByKey(name.String())
	if err != nil {
		return err
	}
	if !exists {
		o.memories.Delete(name)
		return nil
	}
	p := &pass{Operator: o, stored: object.(*unstructured.Unstructured), sdep: &SeldonDeployment{}}
	if p.stored.GetDeletionTimestamp() != nil || p.stored.GetLabels()[labelController] != "" {
		return nil
	}
	p.memory = o.recall(name, p.stored)
	p.steering, err = p.readSteering(ctx)
	if err != nil || p.paused {
		return err
	}
	if p.memory.begun.IsZero() {
		if p.holdUntil(p.memory.seen.Add(p.delay)) {
			return nil
		}
		p.memory.begun = time.Now()
	}
	if err := json.Unmarshal([]byte(jsonText(p.stored)), p.sdep); err != nil {
		return fmt.Errorf("decoding: %w", err)
	}
	return p.run(ctx)
}

func (o *Operator) recall(name cache.ObjectName, sdep metav1.Object) *memory {
	stored, _ := o.memories.Load(name)
	m, known := stored.(*memory)
	if !known || m.uid != sdep.GetUID() {
		m = &memory{uid: sdep.GetUID(), deployments: map[string]*deploymentMemory{}, dependents: map[types.UID]string{}}
		o.memories.Store(name, m)
	}
	if m.generation != sdep.GetGeneration() {
		m.isUpdate = m.generation != 0
		m.generation, m.seen, m.begun = sdep.GetGeneration(), time.Now(), time.Time{}
	}
	return m
}

// readSteering asks the server before it begins a generation: a test annotates the namespace and applies at
// once, and the cache may hear of the two in either order.
func (p *pass) readSteering(ctx context.Context) (steering, error) {
	cached, exists, err := p.namespaces.GetByKey(p.stored.GetNamespace())
	if err != nil {
		return steering{}, err
	}
	if exists && !p.memory.begun.IsZero() {
		return steeringOf(cached.(*corev1.Namespace))
	}
	namespace, err := p.client.CoreV1().Namespaces().Get(ctx, p.stored.GetNamespace(), metav1.GetOptions{})
	if err != nil {
		return steering{}, err
	}
	return steeringOf(namespace)
}

// holdUntil reports whether t is still to come, and if so arranges another pass for then.
func (p *pass) holdUntil(t time.Time) bool {
	left := time.Until(t)
	if left > 0 {
		p.queue.AddAfter(cache.MetaObjectToName(p.stored), left)
	}
	return left > 0
}

func (p *pass) run(ctx context.Context) error {
	p.status = p.sdep.Status.clone()
	plan, err := render(p.sdep)
	if err != nil {
		return p.fail(ctx, apierrors.NewBadRequest(err.Error()))
	}
	if err := p.converge(ctx, plan); err != nil {
		return p.fail(ctx, err)
	}
	if p.memory.isUpdate && len(plan.workloads) > 0 && p.holdUntil(p.memory.begun.Add(p.flip)) {
		p.status.State, p.status.Description = "Failed", writeConflict(plan.workloads[0].Name).Error()
		return p.writeStatus(ctx)
	}
	if err := p.writeStatus(ctx); err != nil {
		return err
	}
	p.announce("Updated", "Updated SeldonDeployment %q", p.sdep.Name)
	return nil
}

func (p *pass) fail(ctx context.Context, err error) error {
	p.events.Event(p.stored, corev1.EventTypeWarning, "InternalError", err.Error())
	if !isRefusal(err) {
		return err
	}
	p.status.State, p.status.Description = "Failed", err.Error()
	return errors.Join(err, p.writeStatus(ctx))
}

// converge returns the API server's errors unwrapped, because they become the status's description.
func (p *pass) converge(ctx context.Context, plan plan) error {
	p.status.Address = plan.address
	supportsReady, err := p.writeSupports(ctx, plan)
	if err != nil {
		return err
	}
	deploymentsReady, stuck, err := p.writeDeployments(ctx, plan)
	if err != nil {
		return err
	}
	if deploymentsReady {
		if err := p.lastStep(ctx, plan); err != nil {
			return err
		}
	}
	switch {
	case deploymentsReady && supportsReady:
		p.status.State, p.status.Description = "Available", ""
	case stuck:
		p.status.State, p.status.Description = "Failed", "Deployment is no longer progressing and not available."
	default:
		p.status.State, p.status.Description = "Creating", ""
	}
	return nil
}

// writeSupports counts an object as ready from the pass after the one that wrote it.
func (p *pass) writeSupports(ctx context.Context, plan plan) (ready bool, err error) {
	servicesReady, err := p.writeDependents(ctx, services, plan.supports...)
	if err != nil {
		return false, err
	}
	p.status.mark("ServicesReady", false, "Not all services created") // until the last step
	autoscalersReady, err := p.writeDependents(ctx, autoscalers, plan.supports...)
	switch {
	case err != nil:
		return false, err
	case !autoscalersReady:
		p.status.mark("HpasReady", false, "HPAs not ready")
	case slices.ContainsFunc(plan.workloads, func(w workload) bool { return w.autoscaled }):
		p.status.mark("HpasReady", true, "All HPAs resources ready")
	default:
		p.status.mark("HpasReady", true, "No HPAs defined")
	}
	p.status.mark("KedaReady", true, "No KEDA resources defined")
	p.status.mark("PdbsReady", true, "No PDBs defined")
	return servicesReady && autoscalersReady, nil
}

// writeDeployments reports on the first that is not ready, and says nothing of one that it has just rolled.
func (p *pass) writeDeployments(ctx context.Context, plan plan) (ready, stuck bool, err error) {
	ready = true
	for _, w := range plan.workloads {
		live, err := p.writeDeployment(ctx, w)
		if err != nil {
			return false, false, err
		}
		if slices.Contains(p.rolling, live.Name) {
			ready = false
			continue
		}
		p.status.count(live, live.Labels[labelHasEngine] != "" || len(plan.workloads) == 1)
		if !ready {
			continue
		}
		available := conditionOf(live, appsv1.DeploymentAvailable)
		ready = p.looksReady(live)
		stuck = available.Status == corev1.ConditionFalse && conditionOf(live, appsv1.DeploymentProgressing).Status == corev1.ConditionFalse
		if !ready || w.Name == plan.workloads[len(plan.workloads)-1].Name {
			p.status.set("DeploymentsReady", available)
		}
	}
	return ready, stuck, nil
}

// lastStep runs only when all Deployments are ready, so a first rollout has no conditions about routes until then.
func (p *pass) lastStep(ctx context.Context, plan plan) error {
	p.status.ServiceStatus = plan.serviceStatus
	p.status.mark("ServicesReady", true, "All services created")
	routesReady, err := p.writeDependents(ctx, virtualServices, plan.routes)
	if err != nil {
		return err
	}
	reason := "Not all VirtualServices created"
	if routesReady {
		reason = "All VirtualServices created"
	}
	p.status.mark("istioVirtualServicesReady", routesReady, reason)
	p.status.mark("AmbassadorMappingsReady", true, "No Ambassador Mappaings defined") // the operator's spelling
	if err := p.pruneDeployments(ctx, plan); err != nil {
		return err
	}
	return p.pruneDependents(ctx, plan)
}

// isRefusal tells the errors that make an sdep Failed from races and outages, which are only retried.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsAlreadyExists(err) || apierrors.IsInternalError(err)
}

func writeConflict(deployment string) error {
	return apierrors.NewConflict(schema.GroupResource{Group: "apps", Resource: "deployments"}, deployment,
		errors.New("the object has been modified; please apply your changes to the latest version and try again"))
}
