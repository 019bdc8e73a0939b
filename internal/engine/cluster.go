package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/crd"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/pkg/status"
)

// A Cluster runs waits on a live cluster, for the commands and for wait.For. Its Watcher is read before any write.
type Cluster struct {
	*watch.Watcher
	client  *cluster.Client
	schemas map[schema.GroupVersionKind]*crd.Schema
}

// NewCluster makes no request yet.
func NewCluster(client *cluster.Client, scopes ...watch.Scope) *Cluster {
	return &Cluster{Watcher: watch.New(client, scopes...), client: client, schemas: map[schema.GroupVersionKind]*crd.Schema{}}
}

// Extras are what a wait on a cluster does beyond watching. The zero value does none of it, and masks nothing.
type Extras struct {
	Masker  *redact.Masker
	Probes  []Probe
	PodLogs LogOptions
	// AfterWrite reads everything afresh first. AwaitRemoval is for a rollback or an undo: see awaitRemoval.
	AfterWrite, AwaitRemoval bool
}

// LogOptions say which logs of new pods a wait shows as it goes. The zero value shows none.
type LogOptions struct {
	Show func(describe.LogLine)
	// Stream, once it is closed, has all their lines shown.
	Stream <-chan struct{}
	// Latest has each heartbeat followed by the last line of the awaited container.
	Latest bool
}

// Run gives the engine its Source, logs and tasks, and runs it. The watches then close in the background, which awaitClosed waits for.
func (c *Cluster) Run(ctx context.Context, e Engine, x Extras) (awaitClosed func()) {
	e.Logs = ClusterLogs(c.client, x.Masker)
	e.Probes = x.Probes
	if x.PodLogs.Latest {
		e.Tasks = append(e.Tasks, LatestLog(c.client, x.Masker, x.PodLogs.Show))
	}
	if x.PodLogs.Stream != nil {
		streams := NewLogStreams(c.client, x.Masker, x.PodLogs.Stream, x.PodLogs.Show)
		e.Tasks, e.Ended = append(e.Tasks, streams.Task), append(e.Ended, streams.End)
	}
	source := c.Follow(ctx, x.AfterWrite)
	defer source.Cancel()
	e.Source = source
	_ = e.Run(ctx) // a cluster's source ends only with its context, which gives results
	if x.AwaitRemoval {
		awaitRemoval(ctx, source, e.Keys)
	}
	return source.Stop
}

// Dropped returns the fields of a SeldonDeployment's manifest that the installed CRD drops. The schema is
// large, so it is read only if the stored object differs. A server before 1.24 has none, and then there are none.
func (c *Cluster) Dropped(ctx context.Context, key kube.Key, manifest *unstructured.Unstructured) []string {
	if stored := c.Store.Find(key); stored != nil {
		differences, err := status.CompareManifest(manifest, stored, status.Options{})
		if err != nil || len(differences) == 0 {
			return nil
		}
	}
	kind := manifest.GroupVersionKind()
	schema, read := c.schemas[kind]
	if !read {
		document, err := c.client.OpenAPI(ctx, kind.GroupVersion())
		if err == nil {
			schema, _ = crd.Find(document, kind) // without it, such a field keeps the wait from beginning, and is named
		}
		c.schemas[kind] = schema
	}
	if schema == nil {
		return nil
	}
	return schema.Dropped(manifest)
}

// RequireProof refuses a change that shows only in a kind that cannot be read, and keeps such a kind from being skipped later on.
func (c *Cluster) RequireProof(previous, next *unstructured.Unstructured, o status.Options) error {
	from, err := sdep.Decode(previous)
	if err != nil {
		return nil // an unreadable previous spec has made nothing that could pass for the new one
	}
	to, err := sdep.Decode(next)
	if err != nil {
		return err
	}
	key := kube.KeyOf(previous)
	snapshot := c.Store.Snapshot(key)
	change := drift.Change{From: from, To: to, Deployments: snapshot.Deployments, Others: snapshot.Others, Ignored: o.IgnoreFields}
	for kind, resource := range c.OptionalKinds(key.Namespace) {
		path := change.ShownOnlyIn(kind)
		if path == "" {
			continue
		}
		unusable := c.NeverSkip(kind, key.Namespace)
		what := "the change to " + path + " of " + key.Name + " shows only in " + kind + "s"
		if cluster.IsDenied(unusable) {
			refusal := cluster.Missing([]cluster.Need{
				{Verb: "list", Resource: resource, Namespace: key.Namespace}, {Verb: "watch", Resource: resource, Namespace: key.Namespace},
			})
			refusal.Explained.Message = what + ", and " + refusal.Explained.Message
			refusal.Explained.Next = "add that rule, or skip this check with --ignore-field " + path
			return refusal
		} else if unusable != nil {
			return cmderror.New(status.Unreachable, "%s, which the API server fails to list: %v", what, unusable).
				Advise("try again later, or skip this check with --ignore-field %s", path)
		}
	}
	return nil
}
