package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/pkg/status"
)

// A Need is one thing that the user must be allowed to do. Name may be empty.
type Need struct {
	Verb            string
	Resource        schema.GroupResource
	Namespace, Name string
}

type accessCache struct{ answers sync.Map }

// Allows reports whether the user may do it. A server that will not say is
// given the benefit of the doubt: the request itself then has the last word.
func (c *Client) Allows(ctx context.Context, need Need) bool {
	// Most users may do anything in their namespace, which takes one question instead of a dozen.
	anything := Need{Verb: "*", Resource: schema.GroupResource{Group: "*", Resource: "*"}, Namespace: need.Namespace}
	return c.review(ctx, anything) || c.review(ctx, need)
}

func (c *Client) review(ctx context.Context, need Need) bool {
	answer, _ := c.access.answers.LoadOrStore(need, sync.OnceValue(func() bool {
		review, err := c.authorization.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: need.Verb, Group: need.Resource.Group, Resource: need.Resource.Resource, Namespace: need.Namespace, Name: need.Name,
			}},
		}, metav1.CreateOptions{})
		return err != nil || review.Status.Allowed
	}))
	return answer.(func() bool)()
}

// Missing is the error for needs that are not met. It names the rules to add.
func Missing(needs []Need) *joberr.Error {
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
	err := &joberr.Error{Reason: status.Forbidden}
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
	return err
}
