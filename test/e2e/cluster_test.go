//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/test/sandbox"
	"example.com/kubectl-seldon/test/standin"
)

func TestOperatorRestartsMidRollout(t *testing.T) {
	u := soleUser(t)
	u.kubectl("label", "namespace", u.namespace, sandbox.NoWebhook+"=true")
	u.must(box.Kill(sandbox.Operator))
	p := u.start("apply", "--wait", "--debounce=1s", "-f", u.manifest(model{replicas: 2})).prints("(OperatorSilent): the operator has written no status")
	u.must(box.Restart(t.Context(), sandbox.Operator))
	p.prints("PodsNotReady")
	u.must(box.Kill(sandbox.Operator))
	u.until("the pods are ready", func() bool { return u.get("deployment/"+deployment, "{.status.readyReplicas}") == "2" })
	u.must(box.Restart(t.Context(), sandbox.Operator))
	p.wait().exits(0)
}

// firstPod passes over a pod that has stopped, and is about to disappear.
func (u *user) firstPod() string {
	return "pod/" + u.kubectl("get", "pods", "--field-selector=status.phase!=Failed,status.phase!=Succeeded", "-o", "jsonpath={.items[0].metadata.name}")
}

func TestPodThatStaysTerminatingIsStale(t *testing.T) {
	u := newUser(t)
	u.deploy(model{tag: "1-sim-linger"})
	pod := u.firstPod()
	u.seldon("apply", "--wait", "--stall-timeout=8s", "-f", u.manifest(model{tag: "2"})).exits(4).
		says("(StalePods)", strings.TrimPrefix(pod, "pod/"), "Terminating", "classifier:1", "--ignore-terminating")
	u.seldon("status", "-w", "churn", "--ignore-terminating").exits(0).says("Still shutting down: 1 old pod")
}

func TestEvictedPodsHoldNothingUp(t *testing.T) {
	u := newUser(t)
	evict := func(pod string) {
		u.kubectl("patch", pod, "--subresource=status", "--type=merge", "-p", `{"status":{"phase":"Failed","reason":"Evicted"}}`)
	}
	u.deploy(model{})
	evict(u.firstPod())
	p := u.start("apply", "--wait", "--stable-for=5s", "--verbose", "-f", u.manifest(model{tag: "2"})).prints("NotStable")
	evict("pod/" + u.get("pods", `{.items[?(@.spec.containers[0].image=="registry.example/classifier:2")].metadata.name}`))
	p.wait().exits(0).says("Evicted")
	u.onlyRuns("2", 1)
}

func TestAutoscalersDoNotDisturbTheVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		model  model
		scaled string
	}{
		"on the Deployment":        {model{replicas: -1, component: "hpaSpec: {minReplicas: 1, maxReplicas: 9}"}, "deployment/" + deployment},
		"on the scale subresource": {model{replicas: -1, spec: "replicas: 1"}, "sdep/churn"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.deploy(c.model)
			c.model.tag = "2"
			p := u.start("apply", "--wait", "--stable-for=4s", "-f", u.manifest(c.model)).prints("PodsNotReady")
			for _, replicas := range []string{"4", "2"} {
				u.kubectl("scale", c.scaled, "--replicas", replicas)
				u.until("the Deployment follows", func() bool { return u.get("deployment/"+deployment, "{.spec.replicas}") == replicas })
			}
			p.wait().exits(0)
			u.onlyRuns("2", 2)
		})
	}
}

// mutateDeployments installs, for the user's namespace, a registry mirror that also injects a variable and a sidecar.
func (u *user) mutateDeployments() {
	u.t.Helper()
	server := u.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var d appsv1.Deployment
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &d) != nil {
			http.Error(w, "not a review of a Deployment", http.StatusBadRequest)
			return
		}
		containers := d.Spec.Template.Spec.Containers
		if sdep.Container(containers, "agent") == nil {
			for i := range containers {
				containers[i].Image = "mirror.example/" + containers[i].Image
				containers[i].Env = append([]corev1.EnvVar{{Name: "INJECTED", Value: "yes"}}, containers[i].Env...)
			}
			containers = append(containers, corev1.Container{Name: "agent", Image: "mirror.example/agent:1"})
		}
		value, _ := json.Marshal(containers)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: fmt.Appendf(nil, `[{"op":"replace","path":"/spec/template/spec/containers","value":%s}]`, value)}
		_ = json.NewEncoder(w).Encode(review)
	}), func(l net.Listener) net.Listener { return l })
	webhooks := client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err := webhooks.Create(u.t.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: u.namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "mirror.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			ClientConfig:      registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: box.CertPEM},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: u.namespace}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
			}},
		}},
	}, metav1.CreateOptions{})
	u.must(err)
	u.t.Cleanup(func() { u.must(webhooks.Delete(context.Background(), u.namespace, metav1.DeleteOptions{})) })
	u.until("the webhook is in force", func() bool {
		return strings.Contains(u.kubectl("create", "deployment", "probe", "--image=probe", "--dry-run=server", "-o", "json"), "mirror.example")
	})
}

func TestMutatingWebhookNeitherFailsNorFoolsTheWait(t *testing.T) {
	for _, legacy := range []string{"false", "true"} { // with and without the last-applied record
		t.Run("legacy="+legacy, func(t *testing.T) {
			u := newUser(t)
			if legacy == "true" {
				u.steer(standin.Legacy, legacy)
			}
			u.mutateDeployments()
			u.deploy(model{container: "env: [{name: A, value: b}]"})
			u.seldon("apply", "--wait", "-f", u.manifest(model{tag: "2", container: "env: [{name: A, value: b}]"})).exits(0).says("an admission webhook then changed")
			u.onlyRuns("2", 1)
			u.seldon("status", "churn").exits(0)

			u.steer(standin.Paused, "true")
			u.seldon("apply", "--wait", "--timeout=8s", "-f", u.manifest(model{tag: "2"})).exits(4).says("env[A]")
			u.steer(standin.Paused, "")
			u.seldon("status", "-w", "churn").exits(0)
		})
	}
}

func TestRolloutRestartIsFollowedAndAHandEditIsNot(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	u.steer(standin.Paused, "true")
	old := u.firstPod()
	u.kubectl("rollout", "restart", "deployment/"+deployment)
	u.seldon("status", "-w", "churn").exits(0)
	if slices.Contains(u.pods(), old) {
		t.Errorf("%s is still there", old)
	}
	u.kubectl("set", "image", "deployment/"+deployment, "classifier=registry.example/classifier:hotfix")
	u.seldon("status", "churn").exits(4).says("hotfix")
}
