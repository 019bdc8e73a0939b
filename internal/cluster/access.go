package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/pkg/status"
)

// A Need is one thing that the user must be allowed to do. Name may be empty.
type Need struct {
	Verb            string
	Resource        schema.GroupResource
	Namespace, Name string
}

// accessCache has an *accessReview for each Need that has been asked about.
type accessCache struct{ reviews sync.Map }

type accessReview struct {
	done    chan struct{}
	allowed bool
	err     error
}

var anything = schema.GroupResource{Group: "*", Resource: "*"}

// Allows reports whether the user may do it. A server that will not say is
// given the benefit of the doubt: the request itself then has the last word.
func (c *Client) Allows(ctx context.Context, need Need) bool {
	allowed, err := c.Review(ctx, need)
	return allowed || err != nil
}

// Review asks the server whether the user may do it.
func (c *Client) Review(ctx context.Context, need Need) (allowed bool, err error) {
	// Most users may do anything, everywhere or in their namespace, which takes one request instead of dozens.
	for _, wider := range []Need{{Verb: "*", Resource: anything}, {Verb: "*", Resource: anything, Namespace: need.Namespace}, need} {
		allowed, err = c.reviewOnce(ctx, wider)
		if allowed || err != nil {
			break
		}
	}
	return allowed, err
}

func (c *Client) reviewOnce(ctx context.Context, need Need) (bool, error) {
	stored, asked := c.access.reviews.LoadOrStore(need, &accessReview{done: make(chan struct{})})
	r := stored.(*accessReview)
	if !asked {
		r.allowed, r.err = c.review(ctx, need)
		close(r.done)
	}
	select {
	case <-r.done:
		return r.allowed, r.err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (c *Client) review(ctx context.Context, need Need) (bool, error) {
	resource, subresource, _ := strings.Cut(need.Resource.Resource, "/")
	review, err := c.authorization.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: need.Verb, Group: need.Resource.Group, Resource: resource, Subresource: subresource, Namespace: need.Namespace,
				Name: need.Name,
			},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// A DeniedError is the error for needs that are not met.
type DeniedError struct {
	Needs []Need
	// Explained is the same for the user.
	Explained *cmderror.Error
}

func (e *DeniedError) Error() string { return e.Explained.Error() }
func (e *DeniedError) Unwrap() error { return e.Explained }

// Missing returns the error for needs that are not met. It names the rules to add.
func Missing(needs []Need) *DeniedError {
	verbs := map[Need][]string{}
	for _, need := range needs {
		rule := Need{Resource: need.Resource, Namespace: need.Namespace}
		if !slices.Contains(verbs[rule], need.Verb) {
			verbs[rule] = append(verbs[rule], need.Verb)
		}
	}
	rules := slices.SortedFunc(maps.Keys(verbs), func(a, b Need) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Resource.String(), b.Resource.String()))
	})
	err := &cmderror.Error{Reason: status.Forbidden}
	var phrases []string
	for i, rule := range rules {
		slices.Sort(verbs[rule])
		phrases = append(phrases, strings.Join(verbs[rule], "/")+" "+rule.Resource.String())
		if i == 0 || rules[i-1].Namespace != rule.Namespace {
			role := "a Role in namespace " + rule.Namespace
			if rule.Namespace == "" {
				role = "a ClusterRole"
			}
			err.Details = append(err.Details, "Add to "+role+":")
		}
		err.Details = append(err.Details, fmt.Sprintf("- {apiGroups: [%q], resources: [%s], verbs: [%s]}",
			rule.Resource.Group, rule.Resource.Resource, strings.Join(verbs[rule], ", ")))
	}
	err.Message = "you may not " + strings.Join(phrases, ", ")
	return &DeniedError{Needs: needs, Explained: err}
}

// JoinDenials returns the first error that is no DeniedError, or else one for all the needs that are not met, or nil.
func JoinDenials(errs ...error) error {
	var joined *DeniedError
	for _, err := range errs {
		switch denied, ok := errors.AsType[*DeniedError](err); {
		case err == nil:
		case !ok:
			return err
		case joined == nil:
			joined = denied
		default:
			joined = Missing(slices.Concat(joined.Needs, denied.Needs))
		}
	}
	if joined == nil {
		return nil
	}
	return joined
}

// Require returns a *DeniedError if any of the needs is not met.
func (c *Client) Require(ctx context.Context, needs ...Need) error {
	errs := make([]error, len(needs))
	var group sync.WaitGroup
	for i, need := range needs {
		group.Go(func() {
			if !c.Allows(ctx, need) {
				errs[i] = Missing([]Need{need})
			}
		})
	}
	group.Wait()
	return JoinDenials(errs...)
}

// RequireAlso adds the needs that are not met to the error of a read, so that all missing permissions are named at once.
func (c *Client) RequireAlso(ctx context.Context, err error, needs ...Need) error {
	if err != nil && !IsDenied(err) {
		return err
	}
	return JoinDenials(err, c.Require(ctx, needs...))
}

// IsDenied reports whether an error is a *DeniedError.
func IsDenied(err error) bool {
	_, denied := errors.AsType[*DeniedError](err)
	return denied
}
