package standin

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	revisionKey     = "deployment.kubernetes.io/revision"
	rewriteInterval = 250 * time.Millisecond
)

// deploymentMemory is what was last asked of a Deployment. Comparing with it, and not with the live object,
// is why someone else's edit to the template survives until the next update.
type deploymentMemory struct {
	asked  string
	legacy bool
	// written is the server's answer, by which a cache that lags is recognised.
	written   *appsv1.Deployment
	writtenAt time.Time
	// rollout is the generation that the latest template began.
	rollout    int64
	updated    bool
	recreating bool
}

// fingerprint covers what an update writes, other than the replica count.
func fingerprint(d *appsv1.Deployment) string {
	return jsonText([]any{d.Spec.Selector, d.Spec.Template, d.Spec.ProgressDeadlineSeconds})
}

func (p *pass) writeDeployment(ctx context.Context, want workload) (*appsv1.Deployment, error) {
	live, err := p.liveDeployment(ctx, want.Name)
	if err != nil {
		return nil, err
	}
	m := p.recallDeployment(want.Name, live)
	switch {
	case live == nil || live.DeletionTimestamp != nil || !metav1.IsControlledBy(live, p.sdep):
		// While the name is taken, the server refuses: "object is being deleted", or "already exists".
		return p.createDeployment(ctx, want, m)
	case !p.legacy && !equality.Semantic.DeepEqual(live.Spec.Selector, want.Spec.Selector):
		if err := p.deleteDeployment(ctx, live); err != nil {
			return nil, err
		}
		m.recreating, m.written = true, nil
		return p.createDeployment(ctx, want, m)
	case m.asked != fingerprint(want.Deployment) || m.legacy != p.legacy ||
		(want.Spec.Replicas != nil && *want.Spec.Replicas != *live.Spec.Replicas):
		return p.updateDeployment(ctx, want, live.DeepCopy(), m)
	case m.updated && want.Spec.Replicas == nil && !want.autoscaled && !p.legacy && !p.holdUntil(m.writtenAt.Add(rewriteInterval)):
		// The rewrite loop. The record holds the resourceVersion, so each write is a change and brings the next.
		live = live.DeepCopy()
		delete(live.Annotations, revisionKey)
		return p.updateDeployment(ctx, want, live, m)
	}
	return live, nil
}

// liveDeployment returns nil if there is none.
func (p *pass) liveDeployment(ctx context.Context, name string) (*appsv1.Deployment, error) {
	cached, exists, err := p.deployments.GetByKey(cache.NewObjectName(p.sdep.Namespace, name).String())
	if err != nil {
		return nil, err
	}
	if live, _ := cached.(*appsv1.Deployment); exists && !p.memory.deployments[name].newerThan(live) {
		return live, nil
	}
	live, err := p.client.AppsV1().Deployments(p.sdep.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (m *deploymentMemory) newerThan(cached *appsv1.Deployment) bool {
	return m != nil && m.written != nil && (m.written.UID != cached.UID || m.written.Generation > cached.Generation)
}

// recallDeployment falls back on the record after a restart. Without one it assumes nothing, and so writes again.
func (p *pass) recallDeployment(name string, live *appsv1.Deployment) *deploymentMemory {
	if m := p.memory.deployments[name]; m != nil {
		return m
	}
	m := &deploymentMemory{}
	if live != nil {
		if recorded, err := readRecord(live); err == nil {
			m.asked, m.updated = fingerprint(recorded), recorded.ResourceVersion != ""
		}
	}
	p.memory.deployments[name] = m
	return m
}

func (p *pass) createDeployment(ctx context.Context, want workload, m *deploymentMemory) (*appsv1.Deployment, error) {
	d := want.DeepCopy()
	if !p.legacy && !m.recreating {
		if err := setRecord(d); err != nil {
			return nil, err
		}
	}
	created, err := p.client.AppsV1().Deployments(d.Namespace).Create(ctx, d, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	p.announce("CreateDeployment", "Created Deployment %q", d.Name)
	p.rolling = append(p.rolling, d.Name)
	*m = deploymentMemory{asked: fingerprint(d), legacy: p.legacy, written: created, rollout: created.Generation}
	return created, nil
}

// updateDeployment replaces d's spec. Like the operator, it does not keep d's own metadata up to date.
func (p *pass) updateDeployment(ctx context.Context, want workload, d *appsv1.Deployment, m *deploymentMemory) (*appsv1.Deployment, error) {
	replicas, podBefore := d.Spec.Replicas, d.Spec.Template.Spec
	d.Spec = *want.Spec.DeepCopy()
	if d.Spec.Replicas == nil {
		d.Spec.Replicas = replicas
	}
	delete(d.Annotations, recordKey)
	if !p.legacy {
		if err := setRecord(d); err != nil {
			return nil, err
		}
	}
	updated, err := p.client.AppsV1().Deployments(d.Namespace).Update(ctx, d, metav1.UpdateOptions{})
	if err != nil {
		return nil, err
	}
	// The operator compares only the pod's spec, and overlooks what was added to it.
	if !equality.Semantic.DeepDerivative(podBefore, updated.Spec.Template.Spec) {
		p.announce("UpdateDeployment", "Updated Deployment %q", d.Name)
		p.rolling = append(p.rolling, d.Name)
	}
	if asked := fingerprint(d); asked != m.asked {
		m.asked, m.rollout = asked, updated.Generation
	}
	m.legacy, m.written, m.writtenAt, m.updated = p.legacy, updated, time.Now(), true
	return updated, nil
}

func (p *pass) deleteDeployment(ctx context.Context, d *appsv1.Deployment) error {
	err := p.client.AppsV1().Deployments(d.Namespace).Delete(ctx, d.Name, metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationForeground),
		Preconditions:     &metav1.Preconditions{UID: &d.UID},
	})
	if err == nil {
		p.announce("DeleteDeployment", "Deleted Deployment %q", d.Name)
	}
	return ignoreNotFound(err)
}

// looksReady is the operator's loose test. It passes between two steps of a rolling update, and never at zero replicas.
func (p *pass) looksReady(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration >= p.memory.deployments[d.Name].rollout &&
		d.Status.ReadyReplicas > 0 && d.Status.UnavailableReplicas == 0
}

// pruneDeployments deletes those that left the spec, if the status lists them.
func (p *pass) pruneDeployments(ctx context.Context, plan plan) error {
	for name := range p.sdep.Status.DeploymentStatus {
		if slices.ContainsFunc(plan.workloads, func(w workload) bool { return w.Name == name }) {
			continue
		}
		live, err := p.liveDeployment(ctx, name)
		switch {
		case err != nil:
			return err
		case live == nil || !metav1.IsControlledBy(live, p.sdep):
			delete(p.memory.deployments, name)
			delete(p.status.DeploymentStatus, name)
		case live.DeletionTimestamp == nil:
			if err := p.deleteDeployment(ctx, live); err != nil {
				return err
			}
		}
	}
	return nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
