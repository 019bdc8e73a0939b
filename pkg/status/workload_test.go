package status_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/pkg/status"
)

func TestManifestOfAWorkloadDiffersByWhatItRemovesButNotByDefaults(t *testing.T) {
	deployment := func(container, pod string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		text := `{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: a, image: a, ` + container + `}], ` + pod + `}}}}`
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	for _, c := range []struct {
		manifest, stored, storedPod string
		differs                     bool
	}{
		{"", "imagePullPolicy: Always, terminationMessagePath: /dev/termination-log, resources: {}", "dnsPolicy: ClusterFirst, securityContext: {}", false},
		{"", "terminationMessagePath: /x", "", true},
		{"stdin: false", "stdin: true", "", true},
		{"securityContext: {runAsUser: 0}", "securityContext: {runAsUser: 1}", "", true},
		{"ports: [{containerPort: 1}]", "ports: [{containerPort: 1, protocol: TCP}]", "", false},
		{"livenessProbe: {tcpSocket: {port: 1}}", "livenessProbe: {tcpSocket: {port: 1}, periodSeconds: 10}", "", false},
		{"", "env: [{name: A, value: b}]", "", true},
		{"env: [{name: A, value: b}]", "env: [{name: A, value: b}, {name: B, value: b}]", "", true},
		{"", "args: [a]", "", true},
		{"", "livenessProbe: {tcpSocket: {port: 1}}", "", true},
		{"", "resources: {limits: {memory: 1Gi}}", "", true},
		{"", "", "volumes: [{name: a, emptyDir: {}}]", true},
		{"", "", "initContainers: [{name: b, image: b}]", true},
		{"", "", "nodeSelector: {a: b}", true},
	} {
		drift, err := status.CompareManifest(deployment(c.manifest, ""), deployment(c.stored, c.storedPod), status.Options{})
		if err != nil || len(drift) > 0 != c.differs {
			t.Errorf("%+v: %v, %v", c, drift, err)
		}
	}
}
