package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
		f.Forecasts[i].StaleConfig, errs[i] = f.staleConfigOf(ctx, client, forecast)
	})
	for i := range f.Forecasts {
		forecast := &f.Forecasts[i]
		config := release.DescribeConfig(forecast.StaleConfig)
		switch {
		case len(forecast.StaleConfig) == 0:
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

func (f *Findings) staleConfigOf(ctx context.Context, client *cluster.Client, forecast Forecast) ([]release.StaleConfig, error) {
	var stale []release.StaleConfig
	add := func(config release.StaleConfig) {
		if !slices.ContainsFunc(stale, func(known release.StaleConfig) bool { return known.Key == config.Key }) {
			stale = append(stale, config)
		}
	}
	for _, group := range f.podsThatStay(forecast) {
		for _, config := range f.Config.changesReadThrough(forecast.Key.Namespace, group.references) {
			add(config)
		}
		if len(group.pods) == 0 || !f.IsAwaited(forecast.Key) || !f.Request.Apply.Mode.Waits() {
			continue
		}
		writes, err := ConfigWrites(ctx, client, forecast.Key.Namespace, f.readAtStart(forecast.Key.Namespace, group.references))
		if err != nil {
			return nil, err
		}
		for _, write := range writes {
			if slices.ContainsFunc(group.pods, write.isAfterStartOf) {
				add(release.StaleConfig{Key: write.Key})
			}
		}
	}
	return stale, nil
}

// readAtStart leaves out mounted files, which the kubelet keeps up to date, unless they are in the manifests:
// the apply that changed those would have restarted their readers.
func (f *Findings) readAtStart(namespace string, references []podconfig.Reference) []podconfig.Reference {
	return slices.DeleteFunc(slices.Clone(references), func(r podconfig.Reference) bool {
		return r.Mounted && f.Request.Find(kube.Key{Kind: r.Kind, Namespace: namespace, Name: r.Name}) == nil
	})
}

// A podGroup is the up-to-date pods of one Deployment or other workload, and what they read.
type podGroup struct {
	references []podconfig.Reference
	pods       []*corev1.Pod
}

// podsThatStay leaves out the Deployments whose pods the release replaces anyway.
func (f *Findings) podsThatStay(forecast Forecast) (groups []podGroup) {
	if !forecast.Key.IsModel() {
		return f.workloadPodsThatStay(forecast)
	}
	spec, err := sdep.Decode(forecast.Next)
	if err != nil {
		return nil // it has no pods to speak of
	}
	for _, w := range spec.Workloads() {
		isReplaced := slices.ContainsFunc(forecast.Effects, func(e preview.Effect) bool {
			return w.Is(e.Deployment) && e.Action >= preview.Roll
		})
		if references := podconfig.Of(w); !isReplaced && len(references) > 0 {
			groups = append(groups, podGroup{references, f.upToDatePods(forecast.Key, w.Is)})
		}
	}
	return groups
}

func (f *Findings) workloadPodsThatStay(forecast Forecast) []podGroup {
	stored := f.Stored(forecast.Key)
	if forecast.Key.Kind == kube.Job || stored == nil {
		return nil
	}
	differences, _ := status.CompareManifest(forecast.Next, stored, status.Options{}) // the apply reports a spec that cannot be read
	if slices.ContainsFunc(differences, func(d status.Drift) bool { return strings.HasPrefix(d.Path, "spec.template") }) {
		return nil
	}
	pods := f.upToDatePods(forecast.Key, func(string) bool { return true })
	return []podGroup{{podconfig.OfObject(forecast.Next), pods}}
}

// upToDatePods leaves out the pods of older templates, so that a restart which is under way is not made again.
func (f *Findings) upToDatePods(key kube.Key, isOfDeployment func(name string) bool) []*corev1.Pod {
	snapshot := f.Cluster.Store.Snapshot(key)
	names := sets.New[string]()
	for d, pod := range describe.Pods(status.Evaluate(snapshot, f.Request.Rules.Options)) {
		if isOfDeployment(d.Name) && pod.Stale == "" {
			names.Insert(pod.Name)
		}
	}
	return slices.DeleteFunc(snapshot.Pods, func(pod *corev1.Pod) bool { return !names.Has(pod.Name) })
}
