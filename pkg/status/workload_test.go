package status_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/pkg/status"
)

func deploymentWith(t *testing.T, container, pod string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	text := `{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: a, image: a, ` + container + `}], ` + pod + `}}}}`
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestManifestOfAWorkloadDiffersByWhatItRemovesButNotByDefaults(t *testing.T) {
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
		drift, err := status.CompareManifest(deploymentWith(t, c.manifest, ""), deploymentWith(t, c.stored, c.storedPod), status.Options{})
		if err != nil || len(drift) > 0 != c.differs {
			t.Errorf("%+v: %v, %v", c, drift, err)
		}
	}
}

func TestListEntryThatNoManagerWroteIsAWebhooks(t *testing.T) {
	const own = `"k:{\"name\":\"A\"}":{"f:name":{}}`
	for env, differs := range map[string]bool{own: false, own + `,"k:{\"name\":\"PROXY\"}":{"f:name":{}}`: true, "": true} {
		manifest, stored := deploymentWith(t, "env: [{name: A}]", ""), deploymentWith(t, "env: [{name: A}, {name: PROXY}]", "")
		fields := `{"f:spec":{"f:template":{"f:spec":{"f:containers":{"k:{\"name\":\"a\"}":{"f:env":{` + env + `}}}}}}}`
		stored.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "helm", FieldsV1: metav1.NewFieldsV1(fields)}})
		drift, err := status.CompareManifest(manifest, stored, status.Options{})
		if err != nil || len(drift) > 0 != differs {
			t.Errorf("%s: %v, %v", env, drift, err)
		}
	}
}

func TestLastAppliedOfAnEarlierToolIsPassedOver(t *testing.T) {
	manifest, stored := deploymentWith(t, "", ""), deploymentWith(t, "imagePullPolicy: Never", "")
	text, err := stored.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	stored.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(text)})
	now := time.Now()
	for clientSide, differs := range map[time.Time]bool{now.Add(-time.Hour): false, now.Add(time.Hour): true} {
		stored.SetManagedFields([]metav1.ManagedFieldsEntry{
			{Manager: "kubectl-client-side-apply", Operation: metav1.ManagedFieldsOperationUpdate, Time: new(metav1.NewTime(clientSide)),
				FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + corev1.LastAppliedConfigAnnotation + `":{}}}}`)},
			{Manager: "argocd-controller", Operation: metav1.ManagedFieldsOperationApply, Time: new(metav1.NewTime(now)),
				FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:selector":{}}}`)},
		})
		drift, err := status.CompareManifest(manifest, stored, status.Options{})
		if err != nil || len(drift) > 0 != differs {
			t.Errorf("want a difference: %t; got %v, %v", differs, drift, err)
		}
	}
}
