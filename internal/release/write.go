package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A Release is all that an apply is to write.
type Release struct {
	Plan *Plan
	// Awaited has the models and workloads to wait for, each as it was read before the write, or nil if it is new.
	Awaited map[kube.Key]*unstructured.Unstructured
	// Restarts are made after the Plan's writes.
	Restarts []StaleReader
	// Advice says how to word suggested commands.
	Advice status.Options
}

// A StaleReader is a model or workload whose pods would keep old values of ConfigMaps or Secrets.
type StaleReader struct {
	kube.Key
	Reads []StaleConfig
	// OnlyWith, if set, has the templates of those pods. If the apply gives the workload any other, they are replaced anyway.
	OnlyWith []*corev1.PodTemplateSpec
}

// isReplacedBy reports whether one of the writes makes a restart needless.
func (r StaleReader) isReplacedBy(writes []Write) bool {
	if len(r.OnlyWith) == 0 {
		return false
	}
	return !slices.ContainsFunc(writes, func(w Write) bool {
		isKept := func(template *corev1.PodTemplateSpec) bool { return drift.SameTemplate(template, PodTemplate(w.After)) }
		return w.Key == r.Key && slices.ContainsFunc(r.OnlyWith, isKept)
	})
}

// PodTemplate returns that of a plain workload as the API server has stored it.
func PodTemplate(workload *unstructured.Unstructured) *corev1.PodTemplateSpec {
	fields, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "template")
	var template corev1.PodTemplateSpec
	_ = sdep.Convert(fields, &template) // the API server has checked it
	return &template
}

// A StaleConfig is a ConfigMap or Secret that has other values than some pods have read.
type StaleConfig struct {
	kube.Key
	// Keys are those that this apply changes. With none, the object was written earlier, and they are not known.
	Keys []string
}

// DescribeConfig names ConfigMaps and Secrets, each with its changed keys.
func DescribeConfig(all []StaleConfig) string {
	var phrases []string
	for _, config := range all {
		what := cmp.Or(words.Some(config.Keys, 3), "written after they started")
		phrases = append(phrases, fmt.Sprintf("%s %s (%s)", config.Kind, config.Name, what))
	}
	return words.Some(phrases, 3)
}

// Written is what came of writing a Release.
type Written struct {
	Journal *Journal
	// Rollouts are the writes to wait for, and Refused has a result for each model or workload that could not be written.
	Rollouts []Write
	Refused  report.Results
	// Err is nil if everything was written.
	Err error
}

// Write applies the plan, and then restarts the models and workloads whose pods would keep old values.
func (r Release) Write(ctx context.Context, out *report.Reporter) Written {
	outcomes := r.Plan.Apply(ctx, out)
	written := Written{Journal: NewJournal(outcomes), Err: r.Plan.Error(ctx, out, outcomes)}
	for _, o := range outcomes {
		before, isAwaited := r.Awaited[o.Key]
		switch {
		case !isAwaited || !o.RunsPods():
		case o.Err == nil:
			written.Rollouts = append(written.Rollouts, Write{Ref: o.Ref, Before: before, After: o.After})
		case ctx.Err() == nil:
			written.Refused = append(written.Refused, out.Refused(o.Key, o.Err))
		}
	}
	for _, reader := range r.Restarts {
		if written.Err != nil && r.Plan.options.Mode == Atomic {
			break // all is about to be rolled back
		}
		reader.Reads = slices.DeleteFunc(slices.Clone(reader.Reads), func(config StaleConfig) bool {
			isWritten := func(o Outcome) bool { return o.Key == config.Key && o.Err == nil }
			return len(config.Keys) > 0 && !slices.ContainsFunc(outcomes, isWritten)
		})
		if len(reader.Reads) > 0 && !reader.isReplacedBy(written.Rollouts) {
			r.restart(ctx, out, reader, &written)
		}
	}
	return written
}

// restart adds the restart of one model or workload to what has been written.
func (r Release) restart(ctx context.Context, out *report.Reporter, reader StaleReader, written *Written) {
	key, config := reader.Key, DescribeConfig(reader.Reads)
	if r.Plan.options.IsDryRun() {
		out.Announce(key, "would restart, so that its pods read "+config)
		return
	}
	warnNotRestarted := func() {
		out.Warn(key, status.Warning{Reason: status.ConfigChanged, Message: fmt.Sprintf(
			"%s has been changed, but the pods that read it were not restarted. Run: %s", config, RestartCommand(key, r.Advice))})
	}
	isOwn := func(w Write) bool { return w.Key == key }
	applied := slices.IndexFunc(written.Rollouts, isOwn)
	if _, isAwaited := r.Awaited[key]; isAwaited && applied < 0 || ctx.Err() != nil {
		written.Err = cmp.Or(written.Err, ctx.Err())
		warnNotRestarted()
		return
	}

	out.Announce(key, "restarting, so that its pods read "+config)
	restart, err := Restart(ctx, r.Plan.client, key, "")
	out.Learn(restart.Before)
	if _, inDoubt := errors.AsType[InDoubtError](err); err == nil || inDoubt {
		written.Journal.Add(restart)
	}
	if err == nil && applied >= 0 && !SameSpec(restart.Before, written.Rollouts[applied].After) {
		err = cmderror.New(status.SpecChanged, "someone else changed the spec of %s between the apply and the restart", key.Label())
	}
	switch {
	case err != nil:
		written.Err = cmp.Or(written.Err, err)
		written.Rollouts = slices.DeleteFunc(written.Rollouts, isOwn)
		written.Refused = append(written.Refused, out.Refused(key, err))
		warnNotRestarted()
	case applied >= 0:
		written.Rollouts[applied].After = restart.After
	default:
		written.Rollouts = append(written.Rollouts, restart)
	}
}
