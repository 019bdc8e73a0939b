package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"
	kubectlapply "k8s.io/kubectl/pkg/cmd/apply"
	kubectldelete "k8s.io/kubectl/pkg/cmd/delete"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/pkg/status"
)

// An Outcome is what became of one object.
type Outcome struct {
	Manifest manifest.Object
	// Name is kubectl's: seldondeployment.machinelearning.seldon.io/churn.
	Name string
	// Operation is kubectl's word, such as created, configured or unchanged, and Answer the stored object. Both are empty if Err is set.
	Operation string
	Answer    *unstructured.Unstructured
	// DryRun is what kubectl adds to the Operation if nothing was stored.
	DryRun   string
	Warnings []string
	Err      *cmderror.Error
	// With Err, Tried is set if a request was made at all, and InDoubt if a write was sent and never answered.
	Tried, InDoubt bool
}

// Apply writes the objects, and reports on each in their order. Like kubectl, it goes on after one is refused.
// What the server says goes through the masker. Even with none, a refusal does not repeat the object's own secrets.
func (p *Plan) Apply(ctx context.Context, masker *redact.Masker, report func(Outcome)) []Outcome {
	var outcomes []Outcome
	var gaveUp atomic.Pointer[cmderror.Error]
	for rest := p.items; len(rest) > 0; {
		// Other kinds may be needed by what follows them. SeldonDeployments in a row need nothing of each other.
		n := 1
		for sdep.Is(rest[0]) && n < len(rest) && sdep.Is(rest[n]) {
			n++
		}
		batch, results := rest[:n], make(chan chan Outcome, parallelism-1)
		go func() {
			defer close(results)
			for _, it := range batch {
				result := make(chan Outcome, 1)
				results <- result
				go func() { result <- p.applyOne(ctx, it, &gaveUp) }()
			}
		}()
		for result := range results {
			outcomes = append(outcomes, masked(<-result, masker))
			report(outcomes[len(outcomes)-1])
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

// applyOne sets gaveUp if the server stays out of order, so that the remaining objects do not each wait for it.
func (p *Plan) applyOne(ctx context.Context, it item, gaveUp *atomic.Pointer[cmderror.Error]) Outcome {
	outcome := Outcome{Manifest: it.Object, Name: strings.ToLower(it.mapping.GroupVersionKind.GroupKind().String()) + "/" + it.GetName()}
	if earlier := gaveUp.Load(); earlier != nil || ctx.Err() != nil {
		outcome.Err = cmderror.New(status.Unreachable, "%s: %s was not tried", it.Source, outcome.Name)
		if earlier != nil {
			outcome.Err.Reason = earlier.Reason
		}
		return outcome
	}
	outcome.Tried = true
	var a *attempt
	err := cluster.Retry(ctx, worthRetrying, func() error {
		a = &attempt{ctx: ctx, next: p.client.HTTP.Transport}
		err := p.run(a, it)
		outcome.InDoubt = outcome.InDoubt || a.unanswered
		return err
	})
	outcome.Warnings = a.warnings
	if err != nil {
		outcome.Err = p.explain(it, outcome, err)
		if worthRetrying(err) {
			gaveUp.Store(new(*outcome.Err))
		}
		return outcome
	}
	outcome.Operation, outcome.Answer = a.operation, a.answer
	if outcome.InDoubt && a.operation == "unchanged" {
		outcome.Operation = "configured"
		outcome.Warnings = append(outcome.Warnings, "the answer to the write of "+outcome.Name+" was lost; the object was then found to be as in the manifest")
	}
	outcome.InDoubt = false
	outcome.DryRun = map[cmdutil.DryRunStrategy]string{cmdutil.DryRunClient: "(dry run)", cmdutil.DryRunServer: "(server dry run)"}[p.options.DryRun]
	return outcome
}

// worthRetrying leaves out a conflict between field managers, which kubectl reports in an error of its own.
func worthRetrying(err error) bool {
	return cluster.IsTransient(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// An attempt is one run of kubectl's apply. As its transport it supplies the context that
// kubectl has no place for, and keeps the error whose type kubectl would throw away.
type attempt struct {
	ctx  context.Context //nolint:containedctx // see above
	next http.RoundTripper

	lost       error
	unanswered bool
	operation  string
	answer     *unstructured.Unstructured
	warnings   []string
}

func (a *attempt) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.next.RoundTrip(request.WithContext(a.ctx))
	a.lost = nil
	if err != nil {
		a.lost = &url.Error{Op: request.Method, URL: request.URL.Path, Err: err}
	}
	gatewayFailed := err == nil && (response.StatusCode == http.StatusBadGateway || response.StatusCode == http.StatusGatewayTimeout)
	a.unanswered = a.unanswered || request.Method != http.MethodGet && (err != nil || gatewayFailed)
	return response, err
}

// HandleWarningHeaderWithContext takes the server's warnings.
func (a *attempt) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	a.warnings = append(a.warnings, text)
}

// Write takes kubectl's warnings.
func (a *attempt) Write(text []byte) (int, error) {
	a.warnings = append(a.warnings, strings.TrimPrefix(strings.Join(strings.Fields(string(text)), " "), "Warning: "))
	return len(text), nil
}

func (p *Plan) run(a *attempt, it item) error {
	config := rest.CopyConfig(p.client.Config)
	gv := it.mapping.GroupVersionKind.GroupVersion()
	config.ContentConfig = resource.UnstructuredPlusDefaultContentConfig()
	config.GroupVersion, config.APIPath, config.WarningHandlerWithContext = &gv, "/apis", a
	if gv.Group == "" {
		config.APIPath = "/api"
	}
	client, err := rest.RESTClientForConfigAndClient(config, &http.Client{Transport: a})
	if err != nil {
		return err
	}
	info := &resource.Info{Client: client, Mapping: it.mapping, Namespace: it.GetNamespace(), Name: it.GetName(), Source: sourceMark, Object: it.DeepCopy()}
	o := &kubectlapply.ApplyOptions{
		Recorder: genericclioptions.NoopRecorder{}, PrintFlags: genericclioptions.NewPrintFlags(""), DeleteOptions: &kubectldelete.DeleteOptions{},
		ToPrinter: func(operation string) (printers.ResourcePrinter, error) {
			a.operation = operation
			return printers.ResourcePrinterFunc(func(runtime.Object, io.Writer) error { return nil }), nil
		},
		ServerSideApply: p.options.ServerSide, ForceConflicts: p.options.ForceConflicts, FieldManager: p.options.FieldManager,
		DryRunStrategy: p.options.DryRun, ValidationDirective: p.options.Validation, Overwrite: true,
		IOStreams:   genericiooptions.IOStreams{Out: io.Discard, ErrOut: a},
		VisitedUids: sets.New[types.UID](), VisitedNamespaces: sets.New[string](),
	}
	o.SetObjects([]*resource.Info{info})
	if err := o.Run(); err != nil {
		if a.lost != nil {
			return a.lost
		}
		return err
	}
	var ok bool
	a.answer, ok = info.Object.(*unstructured.Unstructured)
	if !ok {
		return fmt.Errorf("the server answered with a %T", info.Object)
	}
	return nil
}

// sourceMark shows where kubectl's preamble to an error ends. That holds the whole patch, variables and all.
const sourceMark = "<manifest>"

func (p *Plan) explain(it item, outcome Outcome, err error) *cmderror.Error {
	cause := cluster.Cause(err)
	if i := strings.LastIndex(cause, `"`+sourceMark+`": `); i >= 0 {
		cause = cause[i+len(sourceMark)+len(`"": `):]
	}
	const strict = "strict decoding error: "
	if i := strings.LastIndex(cause, strict); i >= 0 { // for a patch, the server first repeats the object
		cause = cause[i+len(strict):]
	}
	cause, _, conflicts := strings.Cut(cause, "\nPlease review the fields above")
	refusal := cmderror.New(status.Rejected, "%s: %s was refused: %s", it.Source, outcome.Name, cause)
	_, lost := errors.AsType[*url.Error](err)
	switch {
	case outcome.InDoubt && (lost || cluster.IsTransient(err)):
		refusal = cmderror.New(status.Unreachable, "%s: %s was sent to %s, and no answer came: %s", it.Source, outcome.Name, p.client.Config.Host, cause).
			Advise("it may or may not have been applied; applying it again is safe")
	case lost, apierrors.IsUnauthorized(err):
		refusal = cmderror.New(p.client.Explain(err).Reason, "%s: %s was not applied: %s: %s", it.Source, outcome.Name, p.client.Config.Host, cause)
	case conflicts:
		refusal.Next = "take those fields over with --force-conflicts, or leave them out of the manifest"
	case apierrors.IsNotFound(err):
		refusal.Reason = status.NotFound
	case apierrors.IsForbidden(err) && strings.Contains(cause, " cannot "): // a webhook's denial has this code too
		refusal.Reason = status.Forbidden
	case strings.Contains(cause, "failed calling webhook"):
		refusal.Next = "check that the operator, which serves that webhook, is running"
	}
	return refusal
}
