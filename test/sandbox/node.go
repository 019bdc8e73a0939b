//go:build unix

package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/test/sandbox/kubelet"
)

const nodeName = "node-1"

// startNode runs KWOK, which writes the pods' status, beside the server for their logs and ports.
func (s *Sandbox) startNode(ctx context.Context) error {
	config, err := kwokConfig(s.ports.kubelet)
	if err != nil {
		return err
	}
	if err := s.write("kwok.yaml", config); err != nil {
		return err
	}
	room := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("20000"),
		corev1.ResourceMemory: resource.MustParse("40Ti"),
		corev1.ResourcePods:   resource.MustParse("20000"),
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}, Status: corev1.NodeStatus{Capacity: room, Allocatable: room}}
	if _, err := s.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	err = s.launch(ctx, Node, program{
		path:  s.tools["kwok"],
		args:  []string{"--kubeconfig=" + s.Kubeconfig, "--config=" + s.path("kwok.yaml"), "--manage-all-nodes", "--node-ip=" + loopback},
		ready: s.nodeReady,
	})
	if err != nil {
		return err
	}
	stopKubelet, err := s.serveKubelet()
	if err != nil {
		return err
	}
	stopKWOK := s.running[Node]
	s.running[Node] = func() error { return errors.Join(stopKubelet(), stopKWOK()) }
	return nil
}

func (s *Sandbox) serveKubelet() (stop func() error, err error) {
	pair, err := tls.X509KeyPair(s.CertPEM, s.KeyPEM)
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", s.ports.kubelet.address(), &tls.Config{Certificates: []tls.Certificate{pair}})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	handler := kubelet.New(s.client.CoreV1(), &s.journal)
	server := &http.Server{
		Handler:  handler,
		ErrorLog: log.New(io.Discard, "", 0),
		// Closing a server leaves its upgraded connections open, but a node that dies takes its port-forwards along.
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateHijacked {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
		},
	}
	go handler.Call(ctx, s.client.CoreV1())
	go func() { _ = server.Serve(listener) }() // it ends only when it is closed
	return func() error {
		cancel()
		defer handler.Close()
		return server.Close()
	}, nil
}

// ModelRequests returns the requests that have reached the pods of a namespace through a port-forward, oldest first.
func (s *Sandbox) ModelRequests(namespace string) []kubelet.Request {
	return s.journal.Requests(namespace)
}

func (s *Sandbox) nodeReady(ctx context.Context) error {
	node, err := s.client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if node.Status.Phase != corev1.NodeRunning {
		return fmt.Errorf("node %s is %s", nodeName, node.Status.Phase)
	}
	return nil
}
