package standin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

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
	if p.steering, err = p.readSteering(ctx); err != nil || p.paused {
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
	report, err := p.converge(ctx)
	if err == nil && p.memory.isUpdate && len(report.deployments) > 0 && p.holdUntil(p.memory.begun.Add(p.flip)) {
		return p.writeStatus(ctx, p.sdep.Status.failed(writeConflict(report.deployments[0].Name)))
	}
	if err == nil {
		p.events.Eventf(p.stored, corev1.EventTypeNormal, "Updated", "Updated SeldonDeployment %q", p.sdep.Name)
		return p.writeStatus(ctx, p.sdep.Status.after(report))
	}
	p.events.Event(p.stored, corev1.EventTypeWarning, "InternalError", err.Error())
	if !isRefusal(err) {
		return err
	}
	return errors.Join(err, p.writeStatus(ctx, p.sdep.Status.failed(err)))
}

// converge returns the API server's errors unwrapped, because they become the status's description.
func (p *pass) converge(ctx context.Context) (report, error) {
	plan, err := render(p.sdep)
	if err != nil {
		return report{}, apierrors.NewBadRequest(err.Error())
	}
	for _, d := range plan.supports {
		if err := p.writeDependent(ctx, d); err != nil {
			return report{}, err
		}
	}
	r := report{plan: plan, ready: true}
	for _, w := range plan.workloads {
		live, err := p.writeDeployment(ctx, w)
		if err != nil {
			return report{}, err
		}
		r.deployments = append(r.deployments, live)
		r.ready = r.ready && p.looksReady(live)
	}
	if !r.ready {
		return r, nil
	}
	if err := p.writeDependent(ctx, plan.routes); err != nil {
		return report{}, err
	}
	if r.gone, err = p.pruneDeployments(ctx, plan); err != nil {
		return report{}, err
	}
	return r, p.pruneDependents(ctx, plan)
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
