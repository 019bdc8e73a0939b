package kubelet

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	executorContainer = "seldon-container-engine"
	wrongFeatures     = "X has 4 features, but the model expects 5"
)

// delays are how long the slow models take to answer.
var delays = map[string]time.Duration{"slowpredict": 5 * time.Second, "laggy": 50 * time.Millisecond}

// A protocol is how a model is asked, and how it answers.
type protocol struct {
	// executorPath is the executor's route. modelPath is a model's, with %s for its name if it has one there.
	executorPath, modelPath string
	requestFields           []string
	// answer has %s for the scores, and failure %q for the message.
	answer, failure string
}

var (
	seldon = protocol{
		"/api/v1.0/predictions", "/api/v1.0/predictions", []string{"data", "jsonData", "strData", "binData"},
		`{"data":{"names":["t:0","t:1"],"ndarray":[[%s]]},"meta":{}}`, `{"status":{"code":-1,"info":%q,"status":1}}`,
	}
	tensorflow = protocol{
		"/v1/models/:predict", "/v1/models/%s:predict", []string{"instances", "inputs"},
		`{"predictions":[[%s]]}`, `{"error":%q}`,
	}
	v2 = protocol{
		"/v2/models/infer", "/v2/models/%s/infer", []string{"inputs"},
		`{"outputs":[{"name":"predict","shape":[1,2],"datatype":"FP32","data":[%s]}]}`, `{"error":%q}`,
	}
)

// A model answers for one container of one pod.
type model struct {
	pod     *corev1.Pod
	marker  string
	routes  map[string]protocol
	journal *Journal
	asked   atomic.Int32
}

func startModel(pod *corev1.Pod, c *corev1.Container, journal *Journal) *httptest.Server {
	server := httptest.NewUnstartedServer(&model{pod: pod, marker: marker(pod), routes: routes(c), journal: journal})
	if c.Name == executorContainer {
		server.Config.Handler = withCounters(server.Config.Handler)
	}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if c.Name == executorContainer && variable(c, "SELDON_CERT_MOUNT_PATH") != "" {
		server.StartTLS()
	} else {
		server.Start()
	}
	return server
}

// routes gives an executor the protocol in its arguments. A model's container does not say which it speaks, so it gets all.
func routes(c *corev1.Container) map[string]protocol {
	if c.Name != executorContainer {
		return map[string]protocol{
			seldon.modelPath: seldon,
			fmt.Sprintf(tensorflow.modelPath, c.Name): tensorflow,
			fmt.Sprintf(v2.modelPath, c.Name):         v2,
		}
	}
	p := seldon
	switch arguments := strings.Join(c.Args, " "); {
	case strings.Contains(arguments, "--protocol tensorflow"):
		p = tensorflow
	case strings.Contains(arguments, "--protocol v2"), strings.Contains(arguments, "--protocol kfserving"):
		p = v2
	}
	return map[string]protocol{p.executorPath: p}
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.journal.add(m.pod.Namespace, Request{Pod: m.pod.Name, Path: r.URL.Path, Logged: r.Header.Get("Seldon-Skip-Logging") != "true"})
	body, err := io.ReadAll(r.Body)
	p, ok := m.routes[r.URL.Path]
	if err != nil || !ok || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fail := func(status int, message string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, p.failure, message)
	}
	if !p.accepts(body) {
		fail(http.StatusBadRequest, "Invalid request data type")
		return
	}
	scores := "0.1,0.9"
	switch asked := m.asked.Add(1); {
	case m.marker == "badpredict":
		fail(http.StatusInternalServerError, wrongFeatures)
		return
	case m.marker == "once" && asked > 1:
		fail(http.StatusInternalServerError, "the session is closed")
		return
	case m.marker == "warmup" && asked <= 2:
		fail(http.StatusServiceUnavailable, "the model is still loading")
		return
	case m.marker == "hangup":
		panic(http.ErrAbortHandler)
	case m.marker == "wrongpredict":
		scores = "0.9,0.1"
	case m.marker == "picky" && bytes.Contains(body, []byte("null")):
		fail(http.StatusInternalServerError, "Input contains NaN")
		return
	case m.marker == "retrained":
		scores = "0.12,0.88"
	case m.marker == "reshaped":
		scores = "0.1,0.8,0.1"
	case m.marker == "nan":
		scores = "NaN,NaN"
	case m.marker == "empty":
		scores = ""
	case delays[m.marker] > 0:
		select {
		case <-time.After(delays[m.marker]):
		case <-r.Context().Done():
		}
	}
	fmt.Fprintf(w, p.answer, scores)
}

func (p protocol) accepts(body []byte) bool {
	var request map[string]json.RawMessage
	err := json.Unmarshal(body, &request)
	return err == nil && slices.ContainsFunc(p.requestFields, func(field string) bool { return request[field] != nil })
}

var markerPattern = regexp.MustCompile(`sim-([a-z]+)`)

// marker returns the pod's sim-* marker without that prefix, or "". An executor
// also has those of the rest of its graph, since it passes their answers on.
func marker(pod *corev1.Pod) string {
	var places []string
	for _, c := range pod.Spec.Containers {
		predictor, _ := base64.StdEncoding.DecodeString(variable(&c, "ENGINE_PREDICTOR")) // what is not base64 has no marker
		places = append(places, c.Image, string(predictor))
	}
	for _, c := range pod.Spec.InitContainers {
		places = append(places, c.Args...)
	}
	for _, text := range places {
		if match := markerPattern.FindStringSubmatch(text); match != nil {
			return match[1]
		}
	}
	return ""
}

func variable(c *corev1.Container, name string) string {
	for _, v := range c.Env {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}
