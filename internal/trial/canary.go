package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/traffic"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// drainTime is for kube-proxy and gateways to let go of a pod, and for its last requests to be answered.
const drainTime = 3 * time.Second

// A canary is the pod of a copy that takes a seat.
type canary struct {
	*seat
	of  *Copy
	pod *corev1.Pod
	// counted is how the traffic probe knows the pod.
	counted traffic.Pod
	leaving sync.Once
}

// serveCanaries lets one pod of each copy that has passed serve callers, and returns a Trial for each model that had any.
// Copies has the cluster as the wait for them ended.
func (r Run) serveCanaries(ctx context.Context, b *batch, copies *store.Store) ([]*report.Trial, error) {
	canaries, err := b.pickCanaries(copies)
	if err != nil || len(canaries) == 0 {
		return nil, err
	}
	if err := r.Deadline.Require(r.Options.Canary+r.Waiting.Rules.StableFor, "--canary, with any --stable-for,"); err != nil {
		return nil, err
	}
	bounded, cancel := r.Deadline.Bound(ctx)
	defer cancel()
	job, err := r.canaryJob(bounded, b, canaries)
	if err != nil {
		return nil, waiter.During("reading the live models, for their canaries", waiter.OutOfTime, err)
	}

	for _, c := range canaries {
		defer r.Counters.Forget(c.counted.MetricsEndpoint)
		if err := c.requireCounters(bounded, r.Counters); err != nil {
			return nil, waiter.During("reading the canaries' metrics", waiter.OutOfTime, err)
		}
	}

	var leaving sync.WaitGroup
	takeOut := func(model kube.Key) {
		for _, c := range canaries {
			if c.of.trial.Model == model {
				c.leaving.Do(func() { leaving.Go(func() { b.takeOut(ctx, c) }) })
			}
		}
	}
	defer leaving.Wait()
	for _, c := range canaries {
		defer takeOut(c.of.trial.Model)
		if err := b.putIn(bounded, c, r.Options.Canary); err != nil {
			return nil, waiter.During("labelling the canaries", waiter.OutOfTime, err)
		}
	}
	job.Ended, job.Deadline = append(job.Ended, takeOut), r.Deadline.FromNow()
	waiting := r.Waiting
	waiting.Rules.StableFor = r.Options.Canary
	return b.canaryTrials(waiter.Run(ctx, b.client, b.out, waiting, job)), nil
}

// requireCounters keeps a pod that could not be judged from getting callers.
func (c *canary) requireCounters(ctx context.Context, counters traffic.Source) error {
	err := cluster.Retry(ctx, func(error) bool { return true }, func() error {
		_, err := counters.Read(ctx, c.counted.MetricsEndpoint)
		return err
	})
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return cmderror.New(status.Unreachable, "pod %s cannot be a canary, since its executor's metrics cannot be read: %s",
		c.pod.Name, words.Line(err.Error()))
}

// pickCanaries finds the ready executor's pod for each seat.
func (b *batch) pickCanaries(copies *store.Store) (all []*canary, err error) {
	for _, c := range b.copies {
		if len(c.seats) == 0 {
			b.out.Announce(c.trial.Model, whyNoCanary)
		}
		for _, predictor := range c.trial.Predictors {
			if len(c.seats) > 0 && !slices.Contains(c.seatedPredictors(), predictor) {
				b.out.Announce(c.trial.Model, "predictor "+predictor+" gets no canary, since it has no live pod")
			}
		}
		for _, s := range c.seats {
			picked, err := c.pick(s, copies.Snapshot(c.key()))
			if err != nil {
				return nil, c.noCanary(err)
			}
			all = append(all, picked)
		}
	}
	return all, nil
}

func (c *Copy) pick(s *seat, now status.Snapshot) (*canary, error) {
	spec, err := sdep.Decode(c.made.Model)
	if err != nil {
		return nil, err
	}
	evaluated := status.Evaluate(now, status.Options{})
	for _, pod := range now.Pods {
		w := sdep.Find(spec.Workloads(), describe.DeploymentOf(evaluated, pod.Name))
		template := kube.TemplateOf(pod, now.ReplicaSets)
		if w == nil || w.Predictor.Name != s.predictor || !runsExecutor(w) || template == nil || !kube.IsReady(pod) || !kube.IsActive(pod) {
			continue
		}
		own, _ := sdep.MetricsEndpointOf(pod, template)
		live, _ := sdep.MetricsEndpointOf(pod, s.live)
		if own.TLS != live.TLS || !slices.Equal(executorPorts(template), executorPorts(s.live)) {
			return nil, errors.New("its executor has other ports, or another setting for TLS, than the live pods'")
		}
		entrypoint, _ := sdep.EntrypointOf(w, &template.Spec, pod.Name)
		counted := traffic.Pod{MetricsEndpoint: own, Predictor: s.predictor, Container: entrypoint.Container}
		if w.Role == sdep.RunsExecutor { // its own log says only that a call has failed
			counted.ModelPod, counted.Container = firstModel(spec, evaluated, s.predictor)
		}
		return &canary{seat: s, of: c, pod: pod, counted: counted}, nil
	}
	return nil, errors.New("no pod of predictor " + s.predictor + " is ready any more")
}

// firstModel finds a container of the predictor's graph.
func firstModel(spec *sdep.SeldonDeployment, now status.Report, predictor string) (pod, container string) {
	for d, pod := range describe.Pods(now) {
		if w := sdep.Find(spec.Workloads(), d.Name); w != nil && d.Predictor == predictor && len(w.Nodes()) > 0 {
			return pod.Name, w.Nodes()[0].Name
		}
	}
	return "", sdep.ExecutorContainer
}

func executorPorts(template *corev1.PodTemplateSpec) []int32 {
	ports := sets.New[int32]()
	for _, port := range sdep.Container(template.Spec.Containers, sdep.ExecutorContainer).Ports {
		ports.Insert(port.ContainerPort)
	}
	return sets.List(ports)
}

// canaryJob reads the live models, among whose pods the canaries will be.
func (r Run) canaryJob(ctx context.Context, b *batch, canaries []*canary) (waiter.Job, error) {
	job := waiter.Job{Stage: report.Canary, StopsAll: func(r tracker.Result) bool { return r.Outcome != tracker.Available }}
	counted := map[kube.Key][]traffic.Pod{}
	var models []*unstructured.Unstructured
	for _, c := range b.copies {
		model := c.trial.Model
		target := tracker.Target{Namespace: model.Namespace, Name: model.Name, Traffic: tracker.TrafficRequired}
		for _, one := range canaries {
			if one.of == c {
				counted[model] = append(counted[model], one.counted)
				target.Canaries = append(target.Canaries,
					tracker.Canary{Pod: one.pod.Name, Predictor: one.predictor, Restarts: tracker.Restarts(one.pod)})
			}
		}
		if len(target.Canaries) > 0 {
			job.Targets, models = append(job.Targets, target), append(models, c.live)
		}
	}
	job.Probes = []engine.Probe{traffic.OfCanaries(r.Counters, counted)}
	job.Cluster = engine.NewCluster(b.client, preflight.ScopesOf(models)...)
	return job, job.Cluster.Prepare(ctx)
}

func (b *batch) canaryTrials(results report.Results) (trials []*report.Trial) {
	for _, c := range b.copies {
		model := c.trial.Model
		if result := results.Find(kube.Key{Kind: kube.Canary, Namespace: model.Namespace, Name: model.Name}); result != nil {
			trials = append(trials, &report.Trial{Model: model, Copy: c.trial.Copy, Predictors: c.seatedPredictors(), Result: result})
		}
	}
	return trials
}

// putIn labels the pod. That takes it out of its ReplicaSet, so the same patch gives it to the Job that owns the copy.
func (b *batch) putIn(ctx context.Context, c *canary, long time.Duration) error {
	b.out.Announce(c.of.trial.Model, fmt.Sprintf("pod %s serves as a canary for %s, %s", c.pod.Name, words.Duration(long), c.share()))
	changes := map[string]*string{appsv1.DefaultDeploymentUniqueLabelKey: nil, sdep.CanaryLabel: &c.of.trial.Copy}
	for key, value := range c.labels.All {
		changes[key] = &value
	}
	// After a signal, the patch must not arrive later than the one that takes the pod out.
	ctx, cancel := cluster.Outlasting(ctx, signalGrace/2)
	defer cancel()
	if err := b.patch(ctx, c.pod, podPatch{Labels: changes, OwnerReferences: b.leases[c.of].asOwner()}); err != nil {
		return cmp.Or(ctx.Err(), error(cmderror.New(status.Rejected, "pod %s could not be made a canary: %s",
			c.pod.Name, cluster.Cause(err))))
	}
	return nil
}

// takeOut removes the labels by which callers reach the pod, and lets it drain. It goes on after a signal.
// The pod itself goes with the copy's Job.
func (b *batch) takeOut(ctx context.Context, c *canary) {
	ctx, cancel := cluster.Outlasting(ctx, signalGrace/2)
	defer cancel()
	changes := map[string]*string{}
	for _, key := range c.labels.Joining {
		changes[key] = nil
	}
	switch err := b.patch(ctx, c.pod, podPatch{Labels: changes}); {
	case err == nil:
		<-time.After(drainTime)
	case !apierrors.IsNotFound(err):
		b.warn(c.of, LeftBehind, "the canary could not be taken out (%s), so it serves until the copy is removed", cluster.Cause(err))
	}
}

// A podPatch is the metadata of a merge patch. A label with no value is removed.
type podPatch struct {
	UID             types.UID               `json:"uid"`
	Labels          map[string]*string      `json:"labels"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

func (b *batch) patch(ctx context.Context, pod *corev1.Pod, metadata podPatch) error {
	metadata.UID = pod.UID
	patch, err := json.Marshal(map[string]podPatch{"metadata": metadata})
	if err != nil {
		return err
	}
	return cluster.Retry(ctx, cluster.IsTransient, func() error {
		_, err := b.client.Dynamic.Resource(podsResource).Namespace(pod.Namespace).
			Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		return err
	})
}

var podsResource = corev1.SchemeGroupVersion.WithResource("pods")
