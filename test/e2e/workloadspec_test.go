//go:build unix

package e2e

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// Each field is applied to the real API server, which fills in its defaults. A manifest must match what is stored
// for it, and must not match what is stored for the other value, unless the server stores the same for both.
func TestWorkloadManifestsAreComparedAsTheServerWould(t *testing.T) {
	type edit struct{ place, from, to string }
	edits := []edit{
		{"spec", "minReadySeconds: 5", "minReadySeconds: 0"},
		{"spec", "minReadySeconds: 5", ""},
		{"StatefulSet", "updateStrategy: {rollingUpdate: {partition: 2}}", ""},
		{"StatefulSet", "updateStrategy: {rollingUpdate: {partition: 2}}", "updateStrategy: {type: RollingUpdate}"},
		{"StatefulSet", "ordinals: {start: 1}", ""},
		{"spec", "revisionHistoryLimit: 3", "revisionHistoryLimit: 0"},
		{"pod", "hostNetwork: true", "hostNetwork: false"},
		{"pod", "hostPID: true", ""},
		{"pod", "serviceAccount: a", "serviceAccount: b"},
		{"pod", "serviceAccountName: a", "serviceAccount: a"},
		{"pod", "automountServiceAccountToken: true", "automountServiceAccountToken: false"},
		{"pod", "enableServiceLinks: false", ""},
		{"pod", "terminationGracePeriodSeconds: 30", ""},
		{"pod", "terminationGracePeriodSeconds: 0", ""},
		{"pod", "dnsPolicy: Default", ""},
		{"pod", "securityContext: {runAsUser: 1}", "securityContext: {runAsUser: 0}"},
		{"pod", "tolerations: [{operator: Exists}]", "tolerations: []"},
		{"pod", "initContainers: [{name: b, image: 'b:1'}]", ""},
		{"pod", "volumes: [{name: a, configMap: {name: a}}]", "volumes: [{name: a, configMap: {name: a, defaultMode: 0}}]"},
		{"pod", "volumes: [{name: a, secret: {secretName: a}}]", "volumes: [{name: a, hostPath: {path: /a}}]"},
		{"pod", "volumes: [{name: a}]", "volumes: [{name: a, emptyDir: {}}]"},
		{"pod", "volumes: [{name: a, projected: {sources: [{serviceAccountToken: {path: a}}]}}]", "volumes: [{name: a, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}]"},
		{"pod", "volumes: [{name: a, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]", ""},
		{"container", "stdin: true", "stdin: false"},
		{"container", "securityContext: {allowPrivilegeEscalation: true}", "securityContext: {allowPrivilegeEscalation: false}"},
		{"container", "securityContext: {readOnlyRootFilesystem: true}", ""},
		{"container", "env: [{name: A, value: a}]", "env: [{name: A, value: ''}]"},
		{"container", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]", "env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]"},
		{"container", "resources: {limits: {cpu: 0.5, memory: 1024Mi}}", "resources: {limits: {cpu: 500m, memory: 1Gi}}"},
		{"container", "resources: {limits: {cpu: 1}}", "resources: {}"},
		{"container", "ports: [{containerPort: 80}]", "ports: [{containerPort: 80, protocol: UDP}]"},
		{"container", "readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 5}", "readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}"},
		{"container", "livenessProbe: {grpc: {port: 80}, periodSeconds: 5}", "livenessProbe: {grpc: {port: 80}}"},
		{"container", "lifecycle: {preStop: {httpGet: {port: 80}}}", ""},
	}
	u := newUser(t)
	server := dynamic.NewForConfigOrDie(box.Config())
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		render := func(place, field string) (manifest, stored *unstructured.Unstructured) {
			manifest, fields := &unstructured.Unstructured{}, map[string]string{place: field}
			u.must(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: apps/v1, kind: %s, metadata: {name: a}, spec: {selector: {matchLabels: {a: a}},
				template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: "a:1", %s}], %s}}, %s}}`, kind, fields["container"], fields["pod"], fields["spec"]+fields[kind]), manifest))
			stored, err := server.Resource(kube.Resource(kind)).Namespace(u.namespace).Create(t.Context(), manifest, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			u.must(err)
			return manifest, stored
		}
		for _, e := range edits {
			from, storedFrom := render(e.place, e.from)
			to, storedTo := render(e.place, e.to)
			for _, manifest := range [][2]*unstructured.Unstructured{{from, storedFrom}, {to, storedTo}} {
				for _, stored := range []*unstructured.Unstructured{storedFrom, storedTo} {
					drift, err := status.CompareManifest(manifest[0], stored, status.Options{})
					if same := reflect.DeepEqual(manifest[1].Object["spec"], stored.Object["spec"]); err != nil || same != (len(drift) == 0) {
						t.Errorf("%s, %+v: the server stores the same: %t; the differences: %v %v", kind, e, same, drift, err)
					}
				}
			}
		}
	}
}

// Each way of applying leaves another record of what the manifest had.
func TestWhatAManifestRemovesIsNotAppliedYet(t *testing.T) {
	u := newUser(t)
	server := dynamic.NewForConfigOrDie(box.Config()).Resource(kube.Resource("Deployment")).Namespace(u.namespace)
	text := func(name, place, field string) string {
		fields := map[string]string{place: field}
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {paused: true, selector: {matchLabels: {a: a}},
			template: {metadata: {labels: {a: a, %s}, %s}, spec: {containers: [{name: a, image: "a:1", %s}]}}, %s}}`,
			name, fields["labels"], fields["metadata"], fields["container"], fields["spec"])
	}
	differences := func(name, manifest string) []status.Drift {
		want := &unstructured.Unstructured{}
		u.must(yaml.Unmarshal([]byte(manifest), want))
		stored, err := server.Get(t.Context(), name, metav1.GetOptions{})
		u.must(err)
		drift, err := status.CompareManifest(want, stored, status.Options{})
		u.must(err)
		return drift
	}
	removals := []struct {
		place, field string
		differs      bool
	}{
		{"labels", "tier: web", true},
		{"metadata", "annotations: {sidecar.istio.io/inject: 'false'}", true},
		{"container", "imagePullPolicy: Always", true},
		{"container", "imagePullPolicy: IfNotPresent", false},
		{"container", "ports: [{containerPort: 80}]", true},
		{"spec", "strategy: {type: Recreate}", true},
		{"spec", "strategy: {rollingUpdate: {maxUnavailable: 0}}", true},
		{"spec", "strategy: {type: RollingUpdate}", false},
		{"spec", "progressDeadlineSeconds: 60", true},
		{"spec", "replicas: 3", true},
	}
	for way, command := range map[string][]string{"client": {"apply"}, "server": {"apply", "--server-side"}, "create": {"create"}} {
		var before, after []string
		for i, r := range removals {
			before, after = append(before, text(fmt.Sprint(way, i), r.place, r.field)), append(after, text(fmt.Sprint(way, i), "", ""))
		}
		write := func(manifests []string) {
			u.kubectl(append(command, "-f", u.file("all.yaml", "---\n"+strings.Join(manifests, "\n---\n")))...)
		}
		write(before)
		for i, r := range removals {
			if found := differences(fmt.Sprint(way, i), after[i]); len(found) > 0 != r.differs {
				t.Errorf("%s, without %s: %v", way, r.field, found)
			}
		}
		// What others add stays through an apply, so it must not be waited for.
		u.kubectl("patch", "deployment", way+"0", "-p", `{"spec":{"revisionHistoryLimit":3,"template":{"metadata":{"annotations":{"by":"hand"}}}}}`)
		if way == "create" {
			command = []string{"replace"}
		}
		write(after)
		for i, r := range removals {
			if found := differences(fmt.Sprint(way, i), after[i]); len(found) > 0 {
				t.Errorf("%s, once %s is removed: %v", way, r.field, found)
			}
		}
	}
}
