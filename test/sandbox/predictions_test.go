//go:build unix

package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/sandbox/kubelet"
)

const noExecutor = onePod + `, annotations: {seldon.io/no-engine: "true"}`

var irisCheck = predict.Check{Request: []byte(`{"data": {"ndarray": [[5.1, 3.5]]}}`), Expect: []byte(`{"data": {"ndarray": [[0.1, 0.9]]}}`)}

func predictionCases() map[string]func(namespace) {
	var (
		tensorflow = predict.Check{Request: []byte(`{"instances": [[5.1]]}`), Expect: []byte(`{"predictions": [[0.1, 0.9]]}`)}
		v2         = predict.Check{Request: []byte(`{"inputs": [{"name": "x"}]}`), Expect: []byte(`{"outputs": [{"name": "predict", "data": [0.1, 0.9]}]}`)}
	)
	return map[string]func(namespace){
		"seldon":           speaks("seldon", onePod, irisCheck, "/api/v1.0/predictions"),
		"seldon-alone":     speaks("seldon", noExecutor, irisCheck, "/api/v1.0/predictions"),
		"seldon-tls":       speaks("seldon", onePod+", ssl: {certSecretName: cert}", irisCheck, "/api/v1.0/predictions"),
		"tensorflow":       speaks("tensorflow", onePod, tensorflow, "/v1/models/:predict"),
		"tensorflow-alone": speaks("tensorflow", noExecutor, tensorflow, "/v1/models/m:predict"),
		"v2":               speaks("v2", onePod, v2, "/v2/models/infer"),
		"v2-alone":         speaks("v2", noExecutor, v2, "/v2/models/m/infer"),

		"once":         answers("sim-once", status.PredictionFailed, "on the second request"),
		"wrongpredict": answers("sim-wrongpredict", status.PredictionWrong, "data.ndarray[0][0] is 0.9, expected 0.1"),
		"nan":          answers("sim-nan", status.PredictionFailed, "NaN or infinity"),
		"empty":        answers("sim-empty", status.PredictionFailed, "no prediction"),
		"refuse":       answers("sim-refuse", status.PredictionUnreachable, "refuses a port-forward"),
		"hangup":       answers("sim-hangup", status.PredictionFailed, "closed the connection"),
		"badpredict": func(n namespace) {
			answers("sim-badpredict", status.PredictionFailed, "expects 5")(n)
			if logs := n.run("logs", "-l", "seldon-app", "-c", "m"); !strings.Contains(logs, "ValueError") {
				n.Errorf("the logs are %q", logs)
			}
		},
		"warmup": func(n namespace) {
			answers("sim-warmup", status.PredictionFailed, "still loading")(n)
			n.wantAnswer(n.ask(irisCheck), status.PredictionFailed, "503")
			n.wantAnswer(n.ask(irisCheck), status.PredictionGood, "")
		},
		"slowpredict": func(n namespace) {
			n.deploy("sim-slowpredict", "", onePod)
			n.wantAnswer(n.ask(predict.Check{Request: irisCheck.Request, Timeout: time.Second / 2}), status.PredictionFailed, "did not answer within 0.5s")
		},
		"separate-executor": func(n namespace) {
			n.deploy("sim-badpredict", `annotations: {seldon.io/engine-separate-pod: "true"},`, onePod)
			n.wantAnswer(n.ask(irisCheck), status.PredictionFailed, "expects 5")
		},
		"rights":       needsRights,
		"port-forward": forwardsWithKubectl,
	}
}

func (n namespace) deploy(tag, spec, predictor string) {
	n.Helper()
	n.applyText(strings.Replace(manifest(`image: "m:`+tag+`"`, predictor), "spec: {", "spec: {"+spec, 1))
	n.awaitState("^Available$")
}

// endpoints returns those of the SeldonDeployment churn.
func (n namespace) endpoints() []sdep.Entrypoint {
	n.Helper()
	var s sdep.SeldonDeployment
	n.must(n.get("seldondeployments/churn", &s))
	var all []sdep.Entrypoint
	for _, w := range s.Workloads() {
		d, err := n.sandbox.client.AppsV1().Deployments(n.name).Get(n.Context(), w.Name, metav1.GetOptions{})
		n.must(err)
		pods, err := n.sandbox.client.CoreV1().Pods(n.name).List(n.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
		n.must(err)
		for _, pod := range pods.Items {
			if e, ok := sdep.EntrypointOf(w, &d.Spec.Template.Spec, pod.Name); ok {
				all = append(all, e)
			}
		}
	}
	return all
}

func (n namespace) onlyEndpoint() sdep.Entrypoint {
	n.Helper()
	all := n.endpoints()
	if len(all) != 1 {
		n.Fatalf("the endpoints are %+v, want one", all)
	}
	return all[0]
}

func (n namespace) ask(c predict.Check) predict.Answer {
	n.Helper()
	return predict.NewAsker(n.sandbox.Config()).Ask(n.Context(), n.onlyEndpoint(), c)
}

func (n namespace) wantAnswer(got predict.Answer, outcome status.PredictionOutcome, text string) {
	n.Helper()
	if got.Outcome != outcome || !strings.Contains(got.Fault+": "+got.Detail, text) {
		n.Errorf("got %+v, want %s with %q", got, outcome, text)
	}
}

func (n namespace) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func speaks(protocol, predictor string, c predict.Check, path string) func(namespace) {
	return func(n namespace) {
		n.must(c.Validate(protocol))
		n.deploy("1", "protocol: "+protocol+",", predictor)
		n.wantAnswer(n.ask(c), status.PredictionGood, "")
		request := kubelet.Request{Pod: n.onlyEndpoint().Pod, Path: path}
		if got := n.sandbox.ModelRequests(n.name); !slices.Equal(got, []kubelet.Request{request, request}) {
			n.Errorf("the requests were %+v, want %+v twice", got, request)
		}
	}
}

func answers(tag string, outcome status.PredictionOutcome, text string) func(namespace) {
	return func(n namespace) {
		n.deploy(tag, "", onePod)
		n.wantAnswer(n.ask(irisCheck), outcome, text)
	}
}

// needsRights also shows that each transport works alone: a WebSocket needs get, and SPDY create.
func needsRights(n namespace) {
	n.deploy("1", "", onePod)
	e := n.onlyEndpoint()
	askAs := func(ctx context.Context, user string) predict.Answer {
		config := n.sandbox.Config()
		config.Impersonate.UserName = user
		return predict.NewAsker(config).Ask(ctx, e, irisCheck)
	}
	if got := askAs(n.Context(), "nobody"); got.Outcome != status.PredictionUnreachable || got.Cause != status.CauseForbidden || !strings.Contains(got.Detail, "pods/portforward") {
		n.Errorf("a user with no rights got %+v", got)
	}
	for _, need := range cluster.PortForwardNeeds("") {
		verb := need.Verb
		n.run("create", "role", verb, "--verb", verb, "--resource", need.Resource.String())
		n.run("create", "rolebinding", verb, "--role", verb, "--user", verb)
		n.must(until(n.Context(), func(ctx context.Context) error {
			if got := askAs(ctx, verb); got.Outcome != status.PredictionGood {
				return fmt.Errorf("a user who may %s got %+v", verb, got)
			}
			return nil
		}))
	}
	e.Pod = "absent"
	n.wantAnswer(predict.NewAsker(n.sandbox.Config()).Ask(n.Context(), e, irisCheck), status.PredictionUnreachable, "not found")
}

func forwardsWithKubectl(n namespace) {
	n.deploy("1", "", onePod)
	cmd := exec.CommandContext(n.Context(), n.sandbox.Kubectl, "--kubeconfig", n.sandbox.Kubeconfig, "--cache-dir", n.sandbox.path("kubectl-cache"),
		"--namespace", n.name, "port-forward", "--address", loopback, n.onlyEndpoint().Pod, ":8000")
	output, err := cmd.StdoutPipe()
	n.must(err)
	n.must(cmd.Start())
	n.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context kills it
	var address string
	_, err = fmt.Fscanf(bufio.NewReader(output), "Forwarding from %s", &address)
	n.must(err)
	response, err := http.Post("http://"+address+"/api/v1.0/predictions", "application/json", strings.NewReader(`{"strData": "a"}`))
	n.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	n.must(err)
	if !strings.Contains(string(body), "[[0.1,0.9]]") {
		n.Errorf("the answer is %s", body)
	}
}

// BenchmarkAsk measures asking all of a model's pods at once.
func BenchmarkAsk(b *testing.B) {
	s, err := Start(b.Context(), Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = s.Stop() })
	for _, pods := range []int{2, 100} {
		b.Run(fmt.Sprint(pods, "-pods"), func(b *testing.B) {
			n := namespace{b, s, fmt.Sprint("pods-", pods)}
			n.create()
			n.deploy("1", "", fmt.Sprint("replicas: ", pods))
			endpoints := n.endpoints()
			for b.Loop() {
				asker := predict.NewAsker(s.Config())
				var group sync.WaitGroup
				for _, e := range endpoints {
					group.Go(func() { n.wantAnswer(asker.Ask(b.Context(), e, irisCheck), status.PredictionGood, "") })
				}
				group.Wait()
			}
		})
	}
}
