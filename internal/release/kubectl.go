package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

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

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/pkg/status"
)

// An attempt is one run of kubectl's apply. As its transport it supplies the context that
// kubectl has no place for, and keeps the error whose type kubectl would throw away.
type attempt struct {
	ctx  context.Context //nolint:containedctx // see above
	next http.RoundTripper

	lost       error
	unanswered bool
	writes     int64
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
	if request.Method != http.MethodGet && (err != nil || gatewayFailed || response.StatusCode < http.StatusMultipleChoices) {
		a.writes++
	}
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
	info := &resource.Info{
		Client: client, Mapping: it.mapping, Namespace: it.GetNamespace(), Name: it.GetName(), Source: sourceMark, Object: it.DeepCopy(),
	}
	o := &kubectlapply.ApplyOptions{
		Recorder: genericclioptions.NoopRecorder{}, PrintFlags: genericclioptions.NewPrintFlags(""),
		DeleteOptions: &kubectldelete.DeleteOptions{},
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
		refusal = cmderror.New(status.Unreachable, "%s: %s was sent to %s, and no answer came: %s",
			it.Source, outcome.Name, p.client.Config.Host, cause).
			Advise("it may or may not have been applied; applying it again is safe")
	case lost, apierrors.IsUnauthorized(err):
		refusal = cmderror.New(p.client.Explain(err).Reason, "%s: %s was not applied: %s: %s",
			it.Source, outcome.Name, p.client.Config.Host, cause)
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
