package preflight

import (
	"context"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/report"
)

// ReadOnce reads the cluster for a command that does not wait. Even with a *cluster.DeniedError, it returns what it could read.
func ReadOnce(ctx context.Context, client *cluster.Client, out *report.Reporter, scopes ...watch.Scope) (*engine.Cluster, error) {
	c := newCluster(client, out, scopes)
	return c, c.ListOnce(ctx)
}

// ReadToWait is ReadOnce for a command that goes on to wait. It must come before any write.
func ReadToWait(ctx context.Context, client *cluster.Client, out *report.Reporter, scopes ...watch.Scope) (*engine.Cluster, error) {
	c := newCluster(client, out, scopes)
	return c, c.Prepare(ctx)
}

func newCluster(client *cluster.Client, out *report.Reporter, scopes []watch.Scope) *engine.Cluster {
	var namespaces []kube.Key
	for _, scope := range scopes {
		namespaces = append(namespaces, kube.Key{Namespace: scope.Namespace})
	}
	out.Send(func(sink report.Sink) { sink.Covers(namespaces) })
	return engine.NewCluster(client, scopes...)
}
