//go:build unix

package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/test/standin"
)

// NoWebhook is a Namespace label that skips a real operator's webhook there, so that a test can apply
// while the operator is down.
const NoWebhook = "sandbox.test/no-webhook"

const operatorNamespace = "seldon-system"

// operatorSettings are those of a default 1.17.1 installation, with Istio on.
var operatorSettings = []string{
	"POD_NAMESPACE=" + operatorNamespace,
	"ISTIO_ENABLED=true", "ISTIO_GATEWAY=" + standin.IstioGateway, "AMBASSADOR_ENABLED=false", "KEDA_ENABLED=false",
	"DEFAULT_USER_ID=8888",
	"PREDICTIVE_UNIT_HTTP_SERVICE_PORT=9000", "PREDICTIVE_UNIT_GRPC_SERVICE_PORT=9500", "PREDICTIVE_UNIT_METRICS_PORT_NAME=metrics",
	"USE_EXECUTOR=true",
	"EXECUTOR_CONTAINER_IMAGE_AND_VERSION=" + standin.ExecutorImage, "EXECUTOR_CONTAINER_IMAGE_PULL_POLICY=IfNotPresent",
	"EXECUTOR_CONTAINER_USER=8888", "EXECUTOR_CONTAINER_SERVICE_ACCOUNT_NAME=default",
	"EXECUTOR_SERVER_PORT=8000", "EXECUTOR_SERVER_METRICS_PORT_NAME=metrics", "EXECUTOR_PROMETHEUS_PATH=/prometheus",
	"EXECUTOR_DEFAULT_CPU_REQUEST=500m", "EXECUTOR_DEFAULT_MEMORY_REQUEST=512Mi",
	"EXECUTOR_DEFAULT_CPU_LIMIT=500m", "EXECUTOR_DEFAULT_MEMORY_LIMIT=512Mi",
	"EXECUTOR_REQUEST_LOGGER_DEFAULT_ENDPOINT=http://default-broker",
	"EXECUTOR_REQUEST_LOGGER_WORK_QUEUE_SIZE=10000", "EXECUTOR_REQUEST_LOGGER_WRITE_TIMEOUT_MS=2000",
	"EXECUTOR_FULL_HEALTH_CHECKS=false",
}

func (s *Sandbox) startOperator(ctx context.Context) error {
	if s.RealOperator() {
		return s.startRealOperator(ctx)
	}
	log, err := s.openLog(Operator)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	operator, err := standin.Start(ctx, s.config, log)
	if err != nil {
		return errors.Join(err, log.Close())
	}
	s.running[Operator] = func() error {
		operator.Stop()
		return log.Close()
	}
	return nil
}

func (s *Sandbox) startRealOperator(ctx context.Context) error {
	// The operator looks for its webhook's certificate here, under $TMPDIR.
	const certs = "k8s-webhook-server/serving-certs/"
	if err := errors.Join(s.write(certs+certFile, s.CertPEM), s.write(certs+keyFile, s.KeyPEM), s.configureOperator(ctx)); err != nil {
		return err
	}
	earlier, err := s.operatorStarts()
	if err != nil {
		return err
	}
	return s.launch(ctx, Operator, program{
		path: s.operator,
		args: []string{"--metrics-addr=0", "--webhook-port=" + s.ports.webhook.String()},
		env:  operatorSettings,
		ready: func(ctx context.Context) error {
			if starts, err := s.operatorStarts(); err != nil || starts == earlier {
				return errors.Join(errors.New("its workers have not started"), err)
			}
			return s.ports.webhook.listening(ctx)
		},
	})
}

// operatorStarts reads the log, because the operator has no readiness endpoint.
func (s *Sandbox) operatorStarts() (int, error) {
	log, err := os.ReadFile(s.logPath(Operator))
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	return bytes.Count(log, []byte("Starting workers")), err
}

func (s *Sandbox) configureOperator(ctx context.Context) error {
	config, err := operatorConfig()
	if err != nil {
		return err
	}
	options := metav1.CreateOptions{}
	_, namespaceErr := s.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: operatorNamespace}}, options)
	_, configErr := s.client.CoreV1().ConfigMaps(operatorNamespace).Create(ctx, config, options)
	_, webhookErr := s.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, s.webhook(), options)
	for _, err := range []error{namespaceErr, configErr, webhookErr} {
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("configuring the operator: %w", err)
		}
	}
	return nil
}

func operatorConfig() (*corev1.ConfigMap, error) {
	type image struct {
		Repository string `json:"image"`
		Tag        string `json:"defaultImageVersion"`
	}
	type server struct {
		Protocols map[string]image `json:"protocols"`
	}
	servers := map[string]server{}
	for implementation, images := range standin.ServerImages {
		servers[implementation] = server{Protocols: map[string]image{}}
		for protocol, reference := range images {
			repository, tag, _ := strings.Cut(reference, ":")
			servers[implementation].Protocols[protocol] = image{repository, tag}
		}
	}
	serversJSON, err := json.Marshal(servers)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "seldon-config"},
		Data: map[string]string{
			"predictor_servers": string(serversJSON),
			"credentials":       "{}",
			"explainer":         fmt.Sprintf(`{"image": %q, "image_v2": %q}`, standin.ExplainerImage, standin.ExplainerImageV2),
			"storageInitializer": fmt.Sprintf(
				`{"image": %q, "cpuRequest": "100m", "cpuLimit": "1", "memoryRequest": "100Mi", "memoryLimit": "1Gi"}`, standin.InitializerImage),
		},
	}, err
}

func (s *Sandbox) webhook() *admissionv1.ValidatingWebhookConfiguration {
	without := func(labels ...string) *metav1.LabelSelector {
		selector := &metav1.LabelSelector{}
		for _, label := range labels {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: label, Operator: metav1.LabelSelectorOpDoesNotExist})
		}
		return selector
	}
	const otherController = "seldon.io/controller-id"
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "seldon"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "v1.vseldondeployment.kb.io",
			ClientConfig: admissionv1.WebhookClientConfig{
				URL:      new("https://" + s.ports.webhook.address() + "/validate-machinelearning-seldon-io-v1-seldondeployment"),
				CABundle: s.CertPEM,
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{seldonGroup}, APIVersions: []string{"v1"}, Resources: []string{"seldondeployments"}},
			}},
			NamespaceSelector:       without(otherController, NoWebhook),
			ObjectSelector:          without(otherController),
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}
