package release

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// An Outcome is what became of one object.
type Outcome struct {
	Manifest manifest.Object
	// Name is kubectl's: seldondeployment.machinelearning.seldon.io/churn.
	Name string
	// Operation is kubectl's word, such as created, configured or unchanged. It is empty if Err is set, and so is the Write's After.
	Operation string
	Write
	// DryRun is what kubectl adds to the Operation if nothing was stored.
	DryRun   string
	Warnings []string
	Err      *cmderror.Error
	// With Err, Tried is set if a request was made at all, and InDoubt if a write was sent and never answered.
	Tried, InDoubt bool
}

// finishWrite is how long a write that is under way may go on after a signal. A rollback must know whether it was made.
const finishWrite = time.Second

func (o Outcome) event() report.Applied {
	return report.Applied{
		Key: o.Key, Resource: o.Name, Operation: o.Operation, DryRun: o.DryRun,
		Warnings: o.Warnings, Err: o.Err, InDoubt: o.InDoubt,
	}
}

// Apply writes the objects, and reports on each in their order. Like kubectl, it goes on after one is refused, unless it is Atomic.
// What the server says is masked. Even with masking off, a refusal does not repeat the object's own secrets.
func (p *Plan) Apply(ctx context.Context, out *report.Reporter) []Outcome {
	var outcomes []Outcome
	var gaveUp atomic.Pointer[cmderror.Error]
	for rest := p.items; len(rest) > 0; {
		// Other kinds may be needed by what follows them. SeldonDeployments in a row need nothing of each other.
		n := 1
		for sdep.Is(rest[0]) && n < len(rest) && sdep.Is(rest[n]) {
			n++
		}
		batch, results := rest[:n], make(chan chan Outcome, cluster.ParallelRequests-1)
		go func() {
			defer close(results)
			for _, it := range batch {
				result := make(chan Outcome, 1)
				results <- result
				go func() { result <- p.applyOne(ctx, it, &gaveUp) }()
			}
		}()
		for result := range results {
			outcome := masked(<-result, out.Masker())
			out.Send(func(sink report.Sink) { sink.Applied(outcome.event()) })
			outcomes = append(outcomes, outcome)
		}
		rest = rest[n:]
	}
	return outcomes
}

func masked(o Outcome, masker *redact.Masker) Outcome {
	if masker == nil && (o.Err != nil || o.Manifest.GetKind() == "Secret") {
		masker = redact.New(o.Manifest.Unstructured)
	}
	o.Warnings = masker.Lines(o.Warnings)
	if o.Err != nil {
		o.Err.Message = masker.Text(o.Err.Message)
	}
	return o
}

// applyOne sets gaveUp to stop an Atomic plan, and if the server stays out of order,
// so that the remaining objects do not each wait for it.
func (p *Plan) applyOne(ctx context.Context, it item, gaveUp *atomic.Pointer[cmderror.Error]) Outcome {
	outcome := Outcome{Manifest: it.Object, Name: it.ref().String(), Write: Write{Ref: it.ref(), Manager: p.options.FieldManager}}
	if earlier := gaveUp.Load(); earlier != nil || ctx.Err() != nil {
		outcome.Err = cmderror.New(status.Unreachable, "%s: %s was not applied", it.Source, outcome.Name)
		if earlier != nil {
			outcome.Err.Reason = earlier.Reason
		}
		return outcome
	}
	outcome.Tried = true
	sending := ctx
	if p.options.Mode == Atomic {
		var cancel context.CancelFunc
		sending, cancel = cluster.Outlasting(ctx, finishWrite)
		defer cancel()
	}
	var a *attempt
	retry := func(err error) bool {
		return worthRetrying(err) || it.awaitsCRD && apierrors.IsNotFound(err) && p.options.DryRun == cmdutil.DryRunNone
	}
	err := cluster.Retry(ctx, retry, func() error {
		a = &attempt{ctx: sending, next: p.client.HTTP.Transport}
		if p.options.keepsPrevious() && !outcome.InDoubt {
			if err := outcome.readBefore(ctx, p.client); err != nil {
				return err
			}
		}
		err := p.run(a, it)
		if p.options.ServerSide && !p.options.IsDryRun() && a.metUnfinishedRollback(err) {
			err = p.finishRollback(ctx, &outcome.Write)
			if err == nil {
				err = p.run(a, it)
			}
		}
		outcome.InDoubt, outcome.requests = outcome.InDoubt || a.unanswered, outcome.requests+a.writes
		if err == nil && a.unanswered && p.options.keepsPrevious() { // kubectl does without the answer to a write that only hands fields over
			return apierrors.NewTimeoutError("the answer was lost", 0)
		}
		return err
	})
	outcome.Warnings = a.warnings
	if err != nil {
		outcome.Err = p.explain(it, outcome, err)
		if worthRetrying(err) || p.options.Mode == Atomic {
			gaveUp.Store(new(*outcome.Err))
		}
		return outcome
	}
	outcome.Operation, outcome.After = a.operation, a.answer
	if outcome.InDoubt && a.operation == "unchanged" {
		outcome.Operation = "configured"
		outcome.Warnings = append(outcome.Warnings,
			"the answer to the write of "+outcome.Name+" was lost; the object was then found to be as in the manifest")
	}
	outcome.InDoubt = false
	outcome.DryRun = map[cmdutil.DryRunStrategy]string{
		cmdutil.DryRunClient: "(dry run)",
		cmdutil.DryRunServer: "(server dry run)",
	}[p.options.DryRun]
	return outcome
}

// worthRetrying leaves out a conflict between field managers, which kubectl reports in an error of its own.
func worthRetrying(err error) bool {
	return cluster.IsTransient(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}
