package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
)

// addStaleConfig finds the models and workloads whose pods would keep old values of a ConfigMap or Secret: one that
// this apply changes, or one that was written since they started, as by a job that died before its restart.
// Each of them gets a restart, or else a warning.
func (f *Findings) addStaleConfig(ctx context.Context, client *cluster.Client) error {
	errs := make([]error, len(f.Forecasts))
	inParallel(f.Forecasts, func(i int, forecast Forecast) {
		f.Forecasts[i].Stale, errs[i] = f.staleConfigOf(ctx, client, forecast)
	})
	for i := range f.Forecasts {
		forecast := &f.Forecasts[i]
		config := release.DescribeConfig(forecast.Stale.Reads)
		switch {
		case len(forecast.Stale.Reads) == 0:
		case f.Request.RestartOnConfigChange:
			effect := preview.Effect{Action: preview.Restart, Message: "its pods are restarted, so that they read " + config}
			forecast.Effects = append(forecast.Effects, effect)
		default:
			forecast.Warnings = append(forecast.Warnings, status.Warning{Reason: status.ConfigChanged, Message: fmt.Sprintf(
				"this apply does not replace the pods that read %s, so they may keep the old values. Pass --restart-on-config-change, or run: %s",
				config, release.RestartCommand(forecast.Key, f.Request.Rules.Options))})
		}
	}
	return cmp.Or(errs...)
}

func (f *Findings) staleConfigOf(ctx context.Context, client *cluster.Client, forecast Forecast) (release.StaleReader, error) {
	reader := release.StaleReader{Key: forecast.Key}
	for _, group := range f.podsThatStay(forecast) {
		stale, err := f.staleConfigOfGroup(ctx, client, forecast.Key, group)
		if err != nil {
			return reader, err
		}
		if len(stale) > 0 && group.onlyWith != nil {
			reader.OnlyWith = append(reader.OnlyWith, group.onlyWith)
		}
		for _, config := range stale {
			if !slices.ContainsFunc(reader.Reads, func(known release.StaleConfig) bool { return known.Key == config.Key }) {
				reader.Reads = append(reader.Reads, config)
			}
		}
	}
	return reader, nil
}

func (f *Findings) staleConfigOfGroup(
	ctx context.Context, client *cluster.Client, key kube.Key, group podGroup,
) ([]release.StaleConfig, error) {
	stale := f.Config.changesReadThrough(key.Namespace, group.references)
	if len(group.pods) == 0 || !f.IsAwaited(key) || !f.Request.Apply.Mode.Waits() {
		return stale, nil
	}
	writes, err := ConfigWrites(ctx, client, key.Namespace, f.readAtStart(key.Namespace, group.references))
	for _, write := range writes {
		if slices.ContainsFunc(group.pods, write.isAfterStartOf) {
			stale = append(stale, release.StaleConfig{Key: write.Key})
		}
	}
	return stale, err
}

// readAtStart leaves out mounted files, which the kubelet keeps up to date, unless they are in the manifests:
// the apply that changed those would have restarted their readers.
func (f *Findings) readAtStart(namespace string, references []podconfig.Reference) []podconfig.Reference {
	return slices.DeleteFunc(slices.Clone(references), func(r podconfig.Reference) bool {
		return r.Mounted && f.Request.Find(kube.Key{Kind: r.Kind, Namespace: namespace, Name: r.Name}) == nil
	})
}

// A podGroup is the pods of one template, and what they read.
type podGroup struct {
	references []podconfig.Reference
	pods       []*corev1.Pod
	// onlyWith is that template, if the pods stay only in case the write leaves the workload with it.
	onlyWith *corev1.PodTemplateSpec
}

// podsThatStay leaves out the Deployments whose pods the release replaces anyway. It also leaves out the pods of older
// templates, so that a restart which is under way is not made again, unless the release returns to such a template.
func (f *Findings) podsThatStay(forecast Forecast) (groups []podGroup) {
	if !forecast.Key.IsModel() {
		return f.workloadPodsThatStay(forecast)
	}
	spec, err := sdep.Decode(forecast.Next)
	if err != nil {
		return nil // it has no pods to speak of
	}
	for _, w := range spec.Workloads() {
		var isReplaced, returns bool
		for _, e := range forecast.Effects {
			isReplaced = isReplaced || w.Is(e.Deployment) && e.Action >= preview.Roll
			returns = returns || w.Is(e.Deployment) && e.Action == preview.Return
		}
		references := podconfig.Of(w)
		if isReplaced || len(references) == 0 {
			continue
		}
		pods := f.podsWhere(forecast.Key, func(deployment string, pod status.Pod) bool {
			return w.Is(deployment) && (pod.Stale == "" || returns)
		})
		groups = append(groups, podGroup{references: references, pods: pods})
	}
	return groups
}

func (f *Findings) workloadPodsThatStay(forecast Forecast) []podGroup {
	stored := f.Stored(forecast.Key)
	if forecast.Key.Kind == kube.Job || stored == nil {
		return nil
	}
	current := podGroup{references: podconfig.OfObject(forecast.Next)}
	current.pods = f.podsWhere(forecast.Key, func(_ string, pod status.Pod) bool { return pod.Stale == "" })
	if !f.mayChangeTemplate(forecast) {
		return []podGroup{current}
	}
	if !f.Request.RestartOnConfigChange || f.Request.Apply.IsDryRun() {
		return nil
	}
	// Only the write shows whether the pods stay: it keeps another manager's variable, and a webhook may undo its change.
	current.onlyWith = release.PodTemplate(stored)
	groups := []podGroup{current}
	snapshot := f.Cluster.Store.Snapshot(forecast.Key)
	for _, rs := range snapshot.ReplicaSets {
		isOthers := func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, rs) }
		if pods := slices.DeleteFunc(slices.Clone(snapshot.Pods), isOthers); len(pods) > 0 {
			groups = append(groups, podGroup{current.references, pods, &rs.Spec.Template})
		}
	}
	return groups
}

// mayChangeTemplate is about a plain workload that exists.
func (f *Findings) mayChangeTemplate(forecast Forecast) bool {
	// The apply reports a spec that cannot be read.
	differences, _ := status.CompareManifest(forecast.Next, f.Stored(forecast.Key), status.Options{})
	return slices.ContainsFunc(differences, func(d status.Drift) bool { return strings.HasPrefix(d.Path, "spec.template") })
}

func (f *Findings) podsWhere(key kube.Key, matches func(deployment string, pod status.Pod) bool) []*corev1.Pod {
	snapshot := f.Cluster.Store.Snapshot(key)
	names := sets.New[string]()
	for d, pod := range describe.Pods(status.Evaluate(snapshot, f.Request.Rules.Options)) {
		if matches(d.Name, pod) {
			names.Insert(pod.Name)
		}
	}
	return slices.DeleteFunc(snapshot.Pods, func(pod *corev1.Pod) bool { return !names.Has(pod.Name) })
}
