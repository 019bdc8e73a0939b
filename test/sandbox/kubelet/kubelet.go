// Package kubelet serves what the API server asks of a node about simulated pods: logs and port-forwards.
// A port-forward ends at a small model server on loopback, which behaves as the pod's marker says.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
)

// The kubelet's defaults.
const (
	idleTimeout           = 4 * time.Hour
	streamCreationTimeout = 30 * time.Second
)

// A Kubelet is an http.Handler. Close it after use.
type Kubelet struct {
	*http.ServeMux
	pods    coreclient.PodsGetter
	journal *Journal

	mu     sync.Mutex
	closed bool
	models map[socket]*httptest.Server
}

// A socket is one port of one pod.
type socket struct {
	pod  types.UID
	port int32
}

// New returns a Kubelet that notes each request to a model in the journal.
func New(pods coreclient.PodsGetter, journal *Journal) *Kubelet {
	k := &Kubelet{ServeMux: http.NewServeMux(), pods: pods, journal: journal, models: map[socket]*httptest.Server{}}
	k.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.withPod(serveLog))
	k.HandleFunc("/portForward/{namespace}/{pod}", k.withPod(k.servePortForward))
	return k
}

// Close stops the model servers.
func (k *Kubelet) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	for _, server := range k.models {
		server.CloseClientConnections()
		server.Close()
	}
}

func (k *Kubelet) withPod(serve func(http.ResponseWriter, *http.Request, *corev1.Pod)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		pod, err := k.pods.Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		serve(w, r, pod)
	}
}

// servePortForward uses the streaming server of real container runtimes.
func (k *Kubelet) servePortForward(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) {
	options, err := portforward.NewV4Options(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	portforward.ServePortForward(w, r, forwarder{k, pod}, pod.Name, string(pod.UID), options,
		idleTimeout, streamCreationTimeout, portforward.SupportedProtocols)
}

type forwarder struct {
	kubelet *Kubelet
	pod     *corev1.Pod
}

func (f forwarder) PortForward(ctx context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	address, err := f.kubelet.modelAddress(f.pod, port)
	if err != nil {
		return err
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, stream) // however the client ends, the model sees the end of the request
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, err = io.Copy(stream, conn)
	return err
}

// modelAddress starts the server for a pod's port when it is first needed.
func (k *Kubelet) modelAddress(pod *corev1.Pod, port int32) (string, error) {
	container := listener(pod, port)
	if container == nil || marker(pod) == "refuse" {
		return "", fmt.Errorf("failed to connect to localhost:%d inside namespace: connect: connection refused", port)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return "", errors.New("the node is shutting down")
	}
	key := socket{pod.UID, port}
	if k.models[key] == nil {
		k.models[key] = startModel(pod, container, k.journal)
	}
	return k.models[key].Listener.Addr().String(), nil
}

// listener returns the running container that declares the port, or nil.
func listener(pod *corev1.Pod, port int32) *corev1.Container {
	for i, c := range pod.Spec.Containers {
		declares := slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
		if declares && containerStatus(pod, c.Name).State.Running != nil {
			return &pod.Spec.Containers[i]
		}
	}
	return nil
}

func containerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}
