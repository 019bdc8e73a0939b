package release

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// overwritePollInterval keeps the probe within the right to get, which an apply has already. A watch would take more.
const overwritePollInterval = 2 * time.Second

// An OverwriteProbe notices when someone else changes the values that a release gave its ConfigMaps and Secrets.
type OverwriteProbe struct {
	client  *cluster.Client
	applied []appliedConfig
	started sync.Once
}

// An appliedConfig is a ConfigMap or Secret as a release left it.
type appliedConfig struct {
	Ref
	// values has the manifest's keys. Other managers may do as they like with theirs.
	values map[string]string
	// readers has the keys that each model or workload of the release reads.
	readers map[kube.Key][]string
}

// NewOverwriteProbe looks at the ConfigMaps and Secrets that the written models and workloads read.
func NewOverwriteProbe(client *cluster.Client, written Written) *OverwriteProbe {
	probe := &OverwriteProbe{client: client}
	for _, e := range written.Journal.entries {
		if e.manifest == nil || !podconfig.Is(e.manifest) || len(e.writes) == 0 || e.State == report.Unknown {
			continue
		}
		config := appliedConfig{Ref: e.Ref, values: podconfig.Values(e.writes[len(e.writes)-1].After), readers: map[kube.Key][]string{}}
		ours := podconfig.Values(e.manifest)
		maps.DeleteFunc(config.values, func(key, _ string) bool { return ours[key] == "" }) // an empty one is left for a controller to fill
		for _, rollout := range written.Rollouts {
			if keys := podconfig.KeysRead(rollout.After, e.manifest, slices.Sorted(maps.Keys(config.values))); len(keys) > 0 {
				config.readers[rollout.Key] = keys
			}
		}
		if len(config.readers) > 0 {
			probe.applied = append(probe.applied, config)
		}
	}
	return probe
}

// Sample implements engine.Probe. The first look starts the polling for all waits.
func (p *OverwriteProbe) Sample(look engine.Look) {
	p.started.Do(func() {
		for _, config := range p.applied {
			look.Go(func(ctx context.Context) { p.poll(ctx, look, config) })
		}
	})
}

func (p *OverwriteProbe) poll(ctx context.Context, look engine.Look, config appliedConfig) {
	_ = k8swait.PollUntilContextCancel(ctx, overwritePollInterval, false, func(ctx context.Context) (stop bool, _ error) {
		live, err := config.Get(ctx, p.client, func(error) bool { return false })
		if err != nil {
			return apierrors.IsForbidden(err), nil // a server-side apply needs no right to get
		}
		for reader, keys := range config.readers {
			if overwrite := config.overwriteOf(keys, live); len(overwrite.Keys) > 0 {
				look.Record(store.Sample{Overwrite: &overwrite}.For(reader, "Overwrite", config.Label()))
				delete(config.readers, reader)
			}
		}
		return len(config.readers) == 0, nil
	})
}

// overwriteOf says which of the keys have another value now. Live is nil if the object has been deleted.
func (c appliedConfig) overwriteOf(keys []string, live *unstructured.Unstructured) status.Overwrite {
	overwrite := status.Overwrite{Kind: c.Kind, Name: c.Name}
	now := podconfig.Values(live)
	for _, key := range keys {
		if now[key] != c.values[key] {
			overwrite.Keys = append(overwrite.Keys, key)
		}
	}
	if live != nil {
		overwrite.Manager, _ = podconfig.LastWrite(live, overwrite.Keys...)
	}
	return overwrite
}
