//go:build unix

package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/standin"
)

// namespace is one test's corner of the sandbox, driven through kubectl.
type namespace struct {
	testing.TB
	sandbox *Sandbox
	name    string
}

func (n namespace) kubectl(stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(n.Context(), n.sandbox.Kubectl, append([]string{
		"--kubeconfig", n.sandbox.Kubeconfig, "--cache-dir", n.sandbox.path("kubectl-cache"), "--namespace", n.name,
	}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (n namespace) run(args ...string) string {
	n.Helper()
	output, err := n.kubectl("", args...)
	if err != nil {
		n.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
	return output
}

// create returns once pods can be created in the namespace.
func (n namespace) create() {
	n.Helper()
	_, err := n.sandbox.client.CoreV1().Namespaces().Create(n.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.name}}, metav1.CreateOptions{})
	n.must(err)
	n.await("serviceaccounts", "{.items[*].metadata.name}", "default")
}

func (n namespace) steer(annotation string) { n.run("annotate", "namespace", n.name, annotation) }

func manifest(container, predictor string) string {
	return `{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: churn}, spec: {predictors: [
		{name: main, graph: {name: m}, componentSpecs: [{spec: {containers: [{name: m, ` + container + `}]}}], ` + predictor + `}]}}`
}

func (n namespace) apply(tag, predictor string) {
	n.Helper()
	n.applyText(manifest(`image: "m:`+tag+`"`, predictor))
}

func (n namespace) applyText(text string) {
	n.Helper()
	if output, err := n.kubectl("---\n"+text, "apply", "-f", "-"); err != nil {
		n.Fatalf("applying: %v\n%s", err, output)
	}
}

// apiPaths has the kinds that the tests read outside the core API.
var apiPaths = map[string]string{
	"seldondeployments": "/apis/machinelearning.seldon.io/v1",
	"virtualservices":   "/apis/networking.istio.io/v1alpha3",
	"deployments":       "/apis/apps/v1",
	"jobs":              "/apis/batch/v1",
}

// get reads "resource" or "resource/name". Polling with kubectl would take more CPU than the sandbox itself.
func (n namespace) get(objects string, into any) error {
	resource, _, _ := strings.Cut(objects, "/")
	body, err := n.sandbox.client.Discovery().RESTClient().Get().
		AbsPath(cmp.Or(apiPaths[resource], "/api/v1"), "namespaces", n.name, objects).DoRaw(n.Context())
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// await waits until the JSONPath's value, over the objects, matches the pattern.
func (n namespace) await(objects, path, pattern string) {
	n.Helper()
	err := until(n.Context(), func(context.Context) error {
		var (
			found any
			got   strings.Builder
		)
		query := jsonpath.New(path).AllowMissingKeys(true)
		err := errors.Join(n.get(objects, &found), query.Parse(path))
		if err != nil {
			return err
		}
		err = query.Execute(&got, found)
		if err == nil && !regexp.MustCompile(pattern).MatchString(strings.TrimSpace(got.String())) {
			return fmt.Errorf("%s of %s is %q, want %s", path, objects, got.String(), pattern)
		}
		return err
	})
	if err != nil {
		n.Fatal(err)
	}
}

func (n namespace) awaitState(pattern string) {
	n.Helper()
	n.await("seldondeployments/churn", "{.status.state} {.status.description}", pattern)
}

func (n namespace) awaitOnlyPod(tag string) {
	n.Helper()
	n.await("pods", "{.items[*].spec.containers[0].image}", "^m:"+tag+"$")
	n.awaitState("^Available$")
}

const (
	onePod  = "replicas: 1"
	renamed = "replicas: 1, annotations: {seldon.io/svc-name: api}"
)

var scenarios = map[string]struct {
	standinOnly bool
	run         func(namespace)
}{
	"update": {run: func(n namespace) {
		n.apply("2", onePod)
		n.awaitOnlyPod("2")
		n.await("virtualservices/churn", "{.spec.http[0].route[*].destination.subset}", "^main$")
	}},
	"conditions-and-events": {run: func(n namespace) {
		n.await("seldondeployments/churn", `{range .status.conditions[*]}{.type}={.status} {end}`, "^AmbassadorMappingsReady=True DeploymentsReady=True "+
			"HpasReady=True KedaReady=True PdbsReady=True Ready=True ServicesReady=True istioVirtualServicesReady=True$")
		n.apply("2", onePod)
		for _, reason := range []string{"CreateService", "CreateDeployment", "CreateVirtualService", "UpdateDeployment", "Updated"} {
			n.await("events", `{range .items[?(@.reason=="`+reason+`")]}{.source.component}/{.reportingComponent} {end}`, `^seldon-controller-manager/( |$)`)
		}
	}},
	"no-last-step": {run: func(n namespace) {
		n.run("delete", "sdep/churn", "--cascade=foreground")
		n.apply("sim-unready", onePod)
		n.await("seldondeployments/churn", `{range .status.conditions[*]}{.type}={.status} {end}`,
			"^DeploymentsReady=False HpasReady=True KedaReady=True PdbsReady=True Ready=False ServicesReady=False$")
	}},
	"field-manager": {standinOnly: true, run: func(n namespace) {
		n.await("seldondeployments/churn", `{.metadata.managedFields[?(@.subresource=="status")].manager}`, "^"+standin.FieldManager+"$")
	}},
	"broken-update": {run: func(n namespace) {
		n.apply("sim-crash", onePod)
		n.await("pods", "{..waiting.reason}", "CrashLoopBackOff")
		n.awaitState("^Creating$")
		if logs := n.run("logs", "-l", "seldon-app", "-c", "m"); !strings.Contains(logs, "FileNotFoundError") {
			n.Errorf("the logs are %q", logs)
		}
	}},
	"selector-change": {run: func(n namespace) {
		n.apply("1", renamed)
		n.await("events", "{.items[*].message}", "object is being deleted")
		n.await("pods", "{.items[*].metadata.labels.seldon-app}", "^api$")
		n.awaitState("^Available$")
	}},
	"rewrite-loop": {run: func(n namespace) {
		n.apply("2", "")
		n.await("deployments/churn-main-0-m", "{.metadata.generation}", `\d\d`)
	}},
	"misspelt-field": {run: func(n namespace) {
		output, err := n.kubectl("---\n"+manifest("imagee: m", onePod), "create", "-f", "-")
		if want := `unknown field "spec.predictors[0].componentSpecs[0].spec.containers[0].imagee"`; err == nil || !strings.Contains(output, want) {
			n.Errorf("got %q, want a refusal with %s", output, want)
		}
	}},
	"legacy": {standinOnly: true, run: func(n namespace) {
		n.steer(standin.Legacy + "=true")
		n.await("deployments/churn-main-0-m", `{.metadata.annotations.seldon\.io/last-applied}`, "^$")
		n.apply("1", renamed)
		n.awaitState("^Failed .*field is immutable")
		n.run("delete", "deployment/churn-main-0-m")
		n.awaitState("^Available$")
	}},
	"flip": {standinOnly: true, run: func(n namespace) {
		n.steer(standin.Flip + "=1h")
		n.apply("2", onePod)
		n.awaitState("^Failed .*the object has been modified")
		n.steer(standin.Flip + "-")
		n.awaitOnlyPod("2")
	}},
	"paused": {standinOnly: true, run: holdsBack(standin.Paused, "true")},
	"delay":  {standinOnly: true, run: holdsBack(standin.Delay, "1h")},
}

func holdsBack(key, value string) func(namespace) {
	return func(n namespace) {
		n.steer(key + "=" + value)
		n.apply("2", onePod)
		// Replacing a pod takes far longer than an operator at work would need to update the Deployment.
		n.run("delete", "pods", "--all")
		n.awaitOnlyPod("1")
		n.steer(key + "-")
		n.awaitOnlyPod("2")
	}
}

func TestSandbox(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a control plane")
	}
	s, err := Start(t.Context(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
		if _, err := os.Stat(s.dir); err == nil {
			t.Errorf("%s was left behind", s.dir)
		}
	})
	withModel := func(t *testing.T, name string) namespace {
		n := namespace{t, s, name}
		n.create()
		n.apply("1", onePod)
		n.awaitOnlyPod("1")
		return n
	}

	t.Run("scenarios", func(t *testing.T) {
		for name, scenario := range scenarios {
			t.Run(name, func(t *testing.T) {
				if scenario.standinOnly && s.RealOperator() {
					t.Skip("only the stand-in can be steered")
				}
				t.Parallel()
				scenario.run(withModel(t, name))
			})
		}
	})
	t.Run("node", func(t *testing.T) {
		for name, run := range nodeCases() {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				n := namespace{t, s, name}
				n.create()
				run(n)
			})
		}
	})
	t.Run("restarts", func(t *testing.T) {
		n := withModel(t, "restarts")
		if err := s.Kill(APIServer); err != nil {
			t.Fatal(err)
		}
		if s.ports.apiServer.listening(t.Context()) == nil {
			t.Error("the API server still listens after Kill")
		}
		for _, part := range []Part{APIServer, Controllers, Node, Operator} {
			if err := s.Restart(t.Context(), part); err != nil {
				t.Fatal(err)
			}
		}
		n.apply("2", onePod)
		n.awaitOnlyPod("2")
		n.wantAnswer(n.ask(irisCheck), status.PredictionGood, "")
	})
}
