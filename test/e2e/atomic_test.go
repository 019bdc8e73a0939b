//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// owners returns who owns which of an object's fields, but for its status.
func (u *user) owners(object string) string {
	u.t.Helper()
	var stored metav1.PartialObjectMetadata
	u.parse(u.kubectl("get", object, "--show-managed-fields", "-o", "json"), &stored)
	var all []string
	for _, e := range stored.ManagedFields {
		if e.Subresource == "" {
			all = append(all, e.Manager+" "+string(e.Operation)+" "+e.FieldsV1.GetRawString())
		}
	}
	slices.Sort(all)
	return strings.Join(all, "\n")
}

func TestAtomicReleaseComesBackWhole(t *testing.T) {
	for _, modes := range [][2]string{{"false", "false"}, {"true", "true"}, {"false", "true"}} {
		t.Run("server-side "+modes[0]+" then "+modes[1], func(t *testing.T) {
			u := newUser(t)
			release := func(mode string, documents ...any) result {
				return u.seldon("apply", "--atomic", "--server-side="+mode, "--debounce=1s", "-f", u.manifest(documents...))
			}
			const service = `{apiVersion: v1, kind: Service, metadata: {name: cache}, spec: {ports: [{port: 80, targetPort: %d}]}}`
			const secret = `{apiVersion: v1, kind: Secret, type: example.com/keys, metadata: {name: keys}, stringData: {%s}}`
			reads := "envFrom: [{secretRef: {name: keys}}]"
			good := []any{model{container: reads}, strings.Replace(workload("Deployment", "1"), "selector:", "replicas: 2, selector:", 1), fmt.Sprintf(service, 80), fmt.Sprintf(secret, "A: first")}
			release(modes[0], good...).exits(0)
			// The kubectl on PATH may be an older one, which takes any file that starts with "{" for JSON.
			u.kubectl("apply", "--server-side", "--field-manager=theirs", "-f",
				u.manifest("---\n{apiVersion: v1, kind: Secret, metadata: {name: keys, labels: {theirs: x}}, data: {THEIRS: MQ==}}"))
			state := func() (all []string) {
				for _, object := range []string{"sdep/churn", "deployment/cache", "service/cache", "secret/keys"} {
					all = append(all, u.get(object, `{.spec}{.data}{.metadata.labels}{.metadata.annotations.kubectl\.kubernetes\.io/last-applied-configuration}`), u.owners(object))
				}
				return all
			}
			want := state()

			release(modes[1], model{tag: "sim-slow", container: reads}, strings.Replace(workload("Deployment", "sim-missing"), "containers:", "serviceAccountName: default, containers:", 1),
				fmt.Sprintf(service, 81), fmt.Sprintf(secret, "A: second, ADDED: added")).
				exits(3).says("stopped because of deployment/cache", "restored: service/cache, secret/keys, churn, deployment/cache", "and the release was rolled back")
			if diff := cmp.Diff(want, state()); diff != "" {
				t.Errorf("(-before +after):\n%s", diff)
			}
			u.onlyRuns("1", 3)
			u.seldon("undo", "churn").exits(1).says("was itself rolled back", "--to")
			u.seldon("history", "churn").exits(0).says("reverted", "rolled back to this revision").omits("<unknown>")
		})
	}
}

func TestRefusedObjectTakesAnAtomicReleaseBack(t *testing.T) {
	u := newUser(t)
	const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {a: %s}}`
	u.deploy(model{}, fmt.Sprintf(settings, "a", "old"))
	u.seldon("apply", "--atomic", "-f", u.manifest(model{tag: "2"}, fmt.Sprintf(settings, "a", "new"), fmt.Sprintf(settings, "b", "new"), fmt.Sprintf(settings, "c", "1"))).
		exits(1).says("restored: configmap/a\n", "not applied: configmap/c, churn\n", "kubectl delete configmap/b -n", "the objects that the release created still exist")
	if got := u.get("configmap/a", "{.data.a}"); got != "old" {
		t.Errorf("the value is %s", got)
	}
}

func TestKindMayBeDefinedInTheSameManifests(t *testing.T) {
	u := newUser(t)
	u.seldon("apply", "-f", u.manifest(`{apiVersion: example.com/v1, kind: Gauge, metadata: {name: a}}`,
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gauges.example.com}, spec: {group: example.com, scope: Namespaced,
		names: {kind: Gauge, plural: gauges}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)).
		exits(0).says("gauge.example.com/a created")
}

func TestExportedDeploymentIsRolledBack(t *testing.T) {
	u := newUser(t)
	for _, tag := range []string{"1", "2"} {
		u.seldon("apply", "--atomic", "-f", u.manifest(workload("Deployment", tag))).exits(0)
	}
	exported := strings.Replace(workload("Deployment", "sim-missing"), "name: cache}", `name: cache, annotations: {deployment.kubernetes.io/revision: "1"}}`, 1)
	u.seldon("apply", "--atomic", "--debounce=1s", "-f", u.manifest(exported)).exits(3).says("was rolled back")
	u.onlyRuns("2", 1)
}

func TestKeyWithNoValueRestartsNothingTwice(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side=true"} {
		t.Run(mode, func(t *testing.T) {
			u := newUser(t)
			release := func(extra string) result {
				settings := `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {A: a, EXTRA: ` + extra + `}}`
				return u.seldon("apply", "--atomic", mode, "-f", u.manifest(model{container: readsSettings}, settings)).exits(0)
			}
			release("a")
			release("").says("restarting")
			release("").omits("restarting")
		})
	}
}

func TestUndoIsNotAdvisedForAChangeOfScale(t *testing.T) {
	u := newUser(t)
	u.deploy(model{}, model{name: "broken"})
	u.deploy(model{tag: "2"})
	u.seldon("apply", "--wait", "--rollback-on-failure", "--debounce=1s", "-f", u.manifest(model{tag: "2", replicas: 2}, model{name: "broken", tag: "sim-missing"})).
		exits(3).says("apply the previous manifests").omits("undo")
	u.seldon("apply", "--wait", "--rollback-on-failure", "--debounce=1s", "-f", u.manifest(model{tag: "3", replicas: 2}, model{name: "broken", tag: "sim-missing"})).
		exits(3).says("To roll back the rest: kubectl seldon undo churn")

	u.kubectl("create", "quota", "full", "--hard", "pods=0")
	u.until("the quota counts", func() bool { return u.get("quota/full", "{.status.used}") != "" })
	u.seldon("apply", "--wait", "--debounce=1s", "-f", u.manifest(model{tag: "3", replicas: 3})).exits(3).says("PodsForbidden").omits("undo")
}

func TestRollbackNamesTheOtherReadersThatItAffects(t *testing.T) {
	u := newUser(t)
	const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {%s}}`
	u.deploy(model{container: readsSettings}, model{name: "bystander", container: readsSettings}, model{name: "healthy"}, fmt.Sprintf(settings, "A: old"))
	p := u.start("apply", "--wait", "--rollback-on-failure", "-f", u.manifest(fmt.Sprintf(settings, "A: new, B: new"), model{tag: "sim-unready", container: readsSettings},
		model{name: "healthy", container: "env: [{name: B, valueFrom: {configMapKeyRef: {name: settings, key: B}}}]"}), "--timeout=20s").prints("0 of 1 new pod")
	u.seldon("restart", "bystander", "--wait").exits(0)
	p.wait().exits(4).says("(ConfigChanged): bystander: ConfigMap settings has been restored", "the new key B was kept, since it is read by bystander, healthy").
		says("only a part of the release was rolled back")
}

func TestHotfixOfASettingKeepsWhatItsModelMayNeed(t *testing.T) {
	u := newUser(t)
	const service = `{apiVersion: v1, kind: Service, metadata: {name: cache}, spec: {ports: [{port: %d}]}}`
	u.deploy(model{container: readsSettings}, fmt.Sprintf(settingsMap, "old"), fmt.Sprintf(service, 80))
	p := u.start("apply", "--atomic", "--timeout=10s", "-f", u.manifest(model{tag: "sim-unready", container: readsSettings}, fmt.Sprintf(settingsMap, "new"), fmt.Sprintf(service, 81))).prints("0 of 1 new pod")
	u.kubectl("patch", "configmap", "settings", "-p", `{"data": {"SCORE": "hotfix"}}`)
	p.wait().exits(5).says("changed by someone else: configmap/settings").omits("restored")
	if got := u.get("service/cache", "{..port}") + u.get("configmap/settings", "{.data.SCORE}"); got != "81hotfix" {
		t.Errorf("got %s", got)
	}
}

func TestPreviewHasTheWarningsAboutOtherWorkloads(t *testing.T) {
	u := newUser(t)
	reader := strings.Replace(workload("Deployment", "1"), "image:", readsSettings+", image:", 1)
	u.seldon("apply", "--atomic", "-f", u.manifest(reader, fmt.Sprintf(settingsMap, "old"))).exits(0).omits("ConfigChanged")
	next := u.manifest(model{}, reader, fmt.Sprintf(settingsMap, "new"))
	u.seldon("apply", "--wait", "--dry-run=server", "--fail-on=NotWaitedFor", "-f", next).exits(3)
	u.seldon("apply", "--wait", "--all-workloads", "--dry-run=server", "--fail-on=ConfigChanged", "-f", next).exits(3).says("rollout restart deployment/cache")
	u.seldon("apply", "--atomic", "--dry-run=server", "--fail-on=ConfigChanged", "-f", next).exits(0).says("deployment/cache: a restart")
	u.seldon("apply", "--atomic", "-f", u.manifest(strings.Replace(reader, "cache:1", "cache:2", 1), fmt.Sprintf(settingsMap, "new"))).exits(0).omits("ConfigChanged")
}
