package cluster

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/redact"
)

const maxSecretReads = 8

// podOf reads a whole pod: a watched one lacks its spec, and a template lacks what webhooks add.
// It lists, because a wait has that right already, and may lack the right to get.
func (c *Client) podOf(ctx context.Context, of Container) (*corev1.Pod, error) {
	byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", of.Pod).String()}
	list, err := c.Core.Pods(of.Namespace).List(ctx, byName)
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), of.Pod)
	}
	return &list.Items[0], nil
}

// withSecretsOf returns a masker that also knows a pod's own values and the Secrets that it names.
// It passes over what may not be read. After any other error, the pod's log is not safe to show.
func (c *Client) withSecretsOf(ctx context.Context, readPod func() (*corev1.Pod, error), masker *redact.Masker) (*redact.Masker, error) {
	if masker == nil {
		return nil, nil //nolint:nilnil // a nil Masker is one that masks nothing
	}
	pod, err := readPod()
	if apierrors.IsForbidden(err) {
		return masker, nil
	}
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		return nil, err
	}
	secrets, err := c.secretsOf(ctx, pod)
	if err != nil {
		return nil, err
	}
	return masker.With(append(secrets, &unstructured.Unstructured{Object: content})...), nil
}

// secretsOf has nil in place of a Secret that is not there, or may not be read.
func (c *Client) secretsOf(ctx context.Context, pod *corev1.Pod) ([]*unstructured.Unstructured, error) {
	names := sets.New[string]()
	for _, r := range podconfig.OfPod(&pod.Spec) {
		if r.Kind == podconfig.Secret && !r.Unread {
			names.Insert(r.Name)
		}
	}
	client := c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(pod.Namespace)
	secrets := make([]*unstructured.Unstructured, names.Len())
	var group errgroup.Group
	group.SetLimit(maxSecretReads)
	for i, name := range sets.List(names) {
		group.Go(func() error {
			secret, err := client.Get(ctx, name, metav1.GetOptions{})
			if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
				return fmt.Errorf("the log may contain Secret %s, which could not be read for masking: %s", name, Cause(err))
			}
			secrets[i] = secret
			return nil
		})
	}
	return secrets, group.Wait()
}
