// Package cluster is the connection to the API server: its clients, what it serves,
// what the user may do there, and what its errors mean.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/pkg/status"
)

// A Client has the clients for one API server, all on one connection.
type Client struct {
	Config   *rest.Config
	HTTP     *http.Client
	Core     coreclient.CoreV1Interface
	Apps     appsclient.AppsV1Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	authorization authorizationclient.AuthorizationV1Interface
	access        accessCache
	clock         serverClock
}

// Connect makes no request yet. The config's Timeout bounds the wait for each answer to begin, and never cuts a watch.
func Connect(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	patience := cmp.Or(config.Timeout, answerTimeout)
	// The server has its own fairness; the default of 5 requests a second would only slow a large apply.
	config.Timeout, config.QPS, config.RateLimiter = 0, -1, nil
	config.WarningHandlerWithContext = rest.NoWarnings{}
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	c := &Client{Config: config}
	var err, core, apps, untyped, meta, authorization error
	c.HTTP, err = newHTTPClient(config, patience, &c.clock)
	if err == nil {
		c.Core, core = coreclient.NewForConfigAndClient(config, c.HTTP)
		c.Apps, apps = appsclient.NewForConfigAndClient(config, c.HTTP)
		c.Dynamic, untyped = dynamic.NewForConfigAndClient(config, c.HTTP)
		c.Metadata, meta = metadata.NewForConfigAndClient(config, c.HTTP)
		c.authorization, authorization = authorizationclient.NewForConfigAndClient(config, c.HTTP)
	}
	if err := errors.Join(err, core, apps, untyped, meta, authorization); err != nil {
		return nil, cmderror.New(status.Usage, "the connection to %s is misconfigured: %v", config.Host, err)
	}
	return c, nil
}

func (c *Client) getRaw(ctx context.Context, path string) ([]byte, error) {
	return c.Core.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(ctx)
}

func (c *Client) get(ctx context.Context, path string, into any) error {
	body, err := c.getRaw(ctx, path)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// OpenAPI returns the version 3 document of one version of an API group.
func (c *Client) OpenAPI(ctx context.Context, gv schema.GroupVersion) ([]byte, error) {
	return c.getRaw(ctx, "/openapi/v3/apis/"+gv.String())
}

// Resources lists what one version of an API group serves, which is nothing if it is not installed.
// Asking for just the groups that are needed spares the discovery of all the others.
func (c *Client) Resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	path := "/apis/" + gv.String()
	if gv.Group == "" {
		path = "/api/" + gv.Version
	}
	var list metav1.APIResourceList
	if err := c.get(ctx, path, &list); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return list.APIResources, nil
}

// Version returns the server's.
func (c *Client) Version(ctx context.Context) (version.Info, error) {
	var info version.Info
	err := c.get(ctx, "/version", &info)
	return info, err
}

// IsTransient reports whether a request that failed so may well work if it is made again.
func IsTransient(err error) bool {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		_, lost := errors.AsType[*url.Error](err)
		return lost || strings.Contains(err.Error(), "when reading response body")
	}
	code := answer.Status().Code
	return code == http.StatusTooManyRequests || code == http.StatusUnauthorized || code >= http.StatusInternalServerError
}

// MayHaveArrived reports whether a write that failed so may have been made all the same.
func MayHaveArrived(err error) bool {
	var answer apierrors.APIStatus
	return !errors.As(err, &answer) || answer.Status().Code == http.StatusBadGateway || answer.Status().Code == http.StatusGatewayTimeout
}

// RetryFirstRequest is the test for retrying a command's first requests. It gives up on a server that
// does not answer at all, and asks a credential plugin for a new token once.
func RetryFirstRequest() func(error) bool {
	refusals := 0
	return func(err error) bool {
		if apierrors.IsUnauthorized(err) {
			refusals++
			return refusals == 1
		}
		return IsServerFault(err)
	}
}

// IsServerFault reports whether the server has answered, with 429 or 5xx.
func IsServerFault(err error) bool {
	var answer apierrors.APIStatus
	return errors.As(err, &answer) && IsTransient(err) && !apierrors.IsUnauthorized(err)
}

// Cause returns an error's message without the request that client-go puts before it.
func Cause(err error) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err.Error()
	}
	return err.Error()
}

// NotInstalled is the error for a cluster without the CRD.
func (c *Client) NotInstalled() *cmderror.Error {
	return cmderror.New(status.NotInstalled, "the cluster at %s has no SeldonDeployment CRD", c.Config.Host).
		Advise("install the Seldon Core v1 operator, or check the context").Try("config view --minify")
}

// Explain turns the error of a read into one for the user.
func (c *Client) Explain(err error) *cmderror.Error {
	if known, ok := errors.AsType[*cmderror.Error](err); ok {
		return known
	}
	switch {
	case apierrors.IsUnauthorized(err), strings.Contains(err.Error(), "getting credentials"):
		return cmderror.New(status.Forbidden, "the API server at %s does not accept your credentials: %s", c.Config.Host, Cause(err)).
			Advise("log in again, or check the user in your kubeconfig")
	case apierrors.IsForbidden(err):
		return cmderror.New(status.Forbidden, "%v", err)
	case apierrors.IsBadRequest(err):
		return cmderror.New(status.Usage, "%v", err)
	default:
		return cmderror.New(status.Unreachable, "the API server at %s cannot be reached: %s", c.Config.Host, Cause(err)).
			Advise("check the network, and that this is the right context").Try("config view --minify")
	}
}
