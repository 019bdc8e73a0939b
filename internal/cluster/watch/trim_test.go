package watch

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
)

func TestASnapshotHasWhatIsReadOfTheOptionalKinds(t *testing.T) {
	const metadata = `
metadata:
  name: churn
  namespace: prod
  uid: "1"
  resourceVersion: "7"
  annotations: {getambassador.io/config: routes}
  ownerReferences: [{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, name: churn, uid: "2", controller: true}]
  managedFields: [{manager: manager, time: "2026-01-02T03:04:05Z", fieldsV1: {"f:ownerReferences": {}}}]
`
	const route = "apiVersion: networking.istio.io/v1alpha3\nkind: VirtualService" + metadata + "spec: {http: [{route: [{weight: 25}]}]}\nstatus: {observedGeneration: 3}"
	const service = "apiVersion: v1\nkind: Service" + metadata
	for name, c := range map[string]struct {
		into       runtime.Object
		sent, want string
	}{
		drift.VirtualService: {&unstructured.Unstructured{}, route, route},
		drift.Service:        {&corev1.Service{}, service + "spec: {clusterIP: 10.0.0.1, selector: {a: b}}", service + "spec: {selector: {a: b}}"},
	} {
		want := &unstructured.Unstructured{}
		if err := errors.Join(yaml.Unmarshal([]byte(c.sent), c.into), yaml.Unmarshal([]byte(c.want), want)); err != nil {
			t.Fatal(err)
		}
		objects, k := store.New(), kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })]
		objects.Apply(store.Change{Object: k.trim(c.into)})
		got := objects.Snapshot(kube.ModelKey("prod", "churn")).Others
		if diff := cmp.Diff([]*unstructured.Unstructured{want}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOnlyEqualPodSpecsAreShared(t *testing.T) {
	template := func(image, hash string) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Image: image}}},
		}
	}
	d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: template("new", "")}}
	current := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: template("new", "b")}}
	old := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: template("old", "a")}}
	var specs podSpecs
	for _, object := range []kube.Object{old, d, current} {
		specs.share(object)
	}
	if &d.Spec.Template.Spec.Containers[0] != &current.Spec.Template.Spec.Containers[0] {
		t.Error("the Deployment and its ReplicaSet each have a copy")
	}
	want := []corev1.PodTemplateSpec{template("old", "a"), template("new", ""), template("new", "b")}
	if diff := cmp.Diff(want, []corev1.PodTemplateSpec{old.Spec.Template, d.Spec.Template, current.Spec.Template}); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
