package kubelet

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	// CallersLabel marks a ConfigMap that stands for callers. Its key service names a predictor's Service, and its key
	// request is the JSON that is posted there, twenty times a second.
	CallersLabel = "sandbox.test/callers"

	callersTick     = 250 * time.Millisecond
	requestsPerTick = 5
	executorPort    = 8000
)

// Call sends the requests of all callers until ctx ends. As kube-proxy would, it spreads them over a Service's ready pods.
func (k *Kubelet) Call(ctx context.Context, configMaps coreclient.ConfigMapsGetter) {
	turn := 0
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		callers, err := configMaps.ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: CallersLabel, ResourceVersion: "0"})
		if err != nil {
			return // tests stop the API server
		}
		for _, caller := range callers.Items {
			pods := k.readyPods(ctx, caller.Namespace, caller.Data["service"])
			for i := 0; i < requestsPerTick && len(pods) > 0; i++ {
				k.post(ctx, &pods[(turn+i)%len(pods)], caller.Data["request"])
			}
		}
		turn += requestsPerTick
	}, callersTick)
}

func (k *Kubelet) readyPods(ctx context.Context, namespace, service string) []corev1.Pod {
	list, err := k.pods.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "seldon-app=" + service})
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
		return pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, isReady)
	})
}

// post drops the answer, which the executor's counters have.
func (k *Kubelet) post(ctx context.Context, pod *corev1.Pod, body string) {
	address, err := k.modelAddress(pod, executorPort)
	if err != nil {
		return
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+seldon.executorPath, strings.NewReader(body))
	if err != nil {
		return
	}
	if response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request); err == nil {
		_ = response.Body.Close()
	}
}
