//go:build unix

package sandbox

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const nodeName = "node-1"

// containerLog is what every container has logged, in the runtime's format.
const containerLog = `2026-01-01T00:00:00.000000000Z stderr F Traceback (most recent call last):
2026-01-01T00:00:00.000000000Z stderr F FileNotFoundError: /mnt/models/model.joblib
`

func (s *Sandbox) startNode(ctx context.Context) error {
	config, err := kwokConfig(s.path("container.log"))
	if err != nil {
		return err
	}
	if err := errors.Join(s.write("kwok.yaml", config), s.write("container.log", []byte(containerLog))); err != nil {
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
	return s.launch(ctx, Node, program{
		path: s.tools["kwok"],
		args: []string{
			"--kubeconfig=" + s.Kubeconfig, "--config=" + s.path("kwok.yaml"), "--manage-all-nodes",
			"--node-ip=" + loopback, "--node-port=" + s.ports.kubelet.String(), "--server-address=" + s.ports.kubelet.address(),
			"--tls-cert-file=" + s.path(certFile), "--tls-private-key-file=" + s.path(keyFile),
		},
		ready: s.nodeReady,
	})
}

func (s *Sandbox) nodeReady(ctx context.Context) error {
	node, err := s.client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if node.Status.Phase != corev1.NodeRunning {
		return fmt.Errorf("node %s is %s", nodeName, node.Status.Phase)
	}
	return s.ports.kubelet.listening(ctx)
}
