package scene

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/traffic/judge"
	"example.com/kubectl-seldon/internal/trial"
	"example.com/kubectl-seldon/pkg/status"
)

// Options are those of an apply, and of the rollout.Command of any verb. The zero value only writes.
type Options struct {
	rollout.ApplyOptions
	Rules    tracker.Options
	Requests predict.Requests
	Ask      func(context.Context, sdep.Entrypoint, predict.Check) predict.Answer
	Trace    *trace.Writer
	PodLogs  engine.LogOptions
}

// InMode returns the options of an apply that goes as far as a mode does.
func InMode(mode release.Mode, rules tracker.Options) Options {
	return Options{ApplyOptions: rollout.ApplyOptions{Apply: release.Options{Mode: mode}}, Rules: rules}
}

// Waiting is --wait.
func Waiting(rules tracker.Options) Options { return InMode(release.Wait, rules) }

// WithRollback is --wait --rollback-on-failure.
func WithRollback(rules tracker.Options) Options { return InMode(release.RollBackOnFailure, rules) }

// Atomically is --atomic.
func Atomically(rules tracker.Options) Options { return InMode(release.Atomic, rules) }

// FailingOn adds --fail-on.
func (o Options) FailingOn(warnings ...status.Reason) Options {
	o.Rules.FailOn = warnings
	return o
}

// DryRun adds --dry-run.
func (o Options) DryRun(strategy cmdutil.DryRunStrategy) Options {
	o.Apply.DryRun, o.Apply.Validation = strategy, metav1.FieldValidationIgnore
	return o
}

// ServerSide adds --server-side.
func (o Options) ServerSide() Options {
	o.Apply.ServerSide = true
	return o
}

// Restarting adds --restart-on-config-change.
func (o Options) Restarting() Options {
	o.RestartOnConfigChange = true
	return o
}

// TryingFirst adds --try-first.
func (o Options) TryingFirst() Options {
	o.TryFirst = &trial.Options{}
	return o
}

// MaxErrorRate adds that flag, as a fraction.
func (o Options) MaxErrorRate(limit float64) Options {
	o.Rules.Traffic = &judge.Limits{MaxErrorRate: limit, MinRequests: judge.DefaultMinRequests}
	return o
}

// Canary adds --canary.
func (o Options) Canary(long time.Duration) Options {
	o.TryFirst = &trial.Options{Canary: long}
	return o.MaxErrorRate(0)
}

// Of has the options apply these manifests.
func (o Options) Of(manifests preflight.Manifests) Options {
	o.Manifests = manifests
	return o
}
