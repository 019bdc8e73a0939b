package release_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

// A world is a cluster with no controllers, where every rollout times out, and a second manager.
type world struct {
	*scene.Scene
	random *rand.Rand
}

func (w world) maybe(text string) string { return []string{"", text}[w.random.IntN(2)] }

// manifests returns a random release. Each object has its version in the label rev, and the first four read nothing.
func (w world) manifests(rev string) []*unstructured.Unstructured {
	meta := func(name string) string {
		return fmt.Sprintf("metadata: {name: %s, labels: {rev: %s, %s}, %s}", name, rev, w.maybe(rev+": x"), w.maybe("annotations: {note: "+rev+"}"))
	}
	values := func(value string) string {
		return fmt.Sprintf("{a: %[1]s, %s %s}", value, w.maybe("b: "+value+","), w.maybe(rev+": "+value))
	}
	reads := "envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: keys}}]"
	var all []*unstructured.Unstructured
	for _, text := range []string{
		"apiVersion: v1, kind: ConfigMap, " + meta("settings") + ", data: " + values(rev),
		"apiVersion: v1, kind: Secret, type: example.com/typed, " + meta("keys") + ", " + cmp.Or(w.maybe("stringData: "+values(rev)), "data: "+values(rev+"A")),
		"apiVersion: v1, kind: ConfigMap, " + meta("unread") + ", data: " + values(rev),
		"apiVersion: v1, kind: Service, " + meta("cache") + ", spec: {ports: [{name: " + rev + ", port: " + fmt.Sprint(80+w.random.IntN(2)) + "}]}",
		"apiVersion: apps/v1, kind: Deployment, " + meta("cache") + ", spec: {" + w.maybe("replicas: 3,") + " template: {spec: {" + w.maybe("serviceAccountName: "+rev+",") +
			" containers: [{name: c, image: " + rev + ", " + reads + "}]}}}",
		"apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, " + meta("churn") + ", spec: {" + w.maybe("annotations: {a: "+rev+"},") +
			" predictors: [{name: main, graph: {name: c}, componentSpecs: [{spec: {containers: [{name: c, image: " + cmp.Or(w.maybe("same"), rev) + ", " + reads + "}]}}]}]}",
	} {
		all = append(all, w.Object("{"+text+"}"))
	}
	return all
}

// theirs returns a write of the second manager to fields of its own.
func (w world) theirs(object *unstructured.Unstructured, value string) *unstructured.Unstructured {
	data := map[bool]string{true: "data: {theirs: " + value + "}"}[podconfig.Is(object)]
	return w.Object(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, labels: {theirs: %s}, finalizers: [example.com/hold], "+
		"ownerReferences: [{apiVersion: v1, kind: Pod, name: owner, uid: owner}]}, %s}", object.GetAPIVersion(), object.GetKind(), object.GetName(), value, data))
}

func (w world) find(key kube.Key) *unstructured.Unstructured {
	return w.Get(kube.Resource(key.Kind).Resource, key.Namespace, key.Name)
}

// content is all that a rollback must leave as it was, with the owners of each field.
func content(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	owners := map[string]string{}
	for _, e := range object.GetManagedFields() {
		owners[e.Manager+"/"+string(e.Operation)] = e.FieldsV1.GetRawString()
	}
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	return map[string]any{"object": object.Object, "owners": owners}
}

var faults = []string{"none", "refusal", "lost answer", "outage", "signal", "their own field", "hotfix"}

func TestRandomReleasesComeBackWholeOrSayWhatIsLive(t *testing.T) {
	seeds, complete := 210, atomic.Int32{}
	if testing.Short() {
		seeds = 28
	}
	for seed := range seeds {
		fault := faults[seed%len(faults)]
		t.Run(fmt.Sprint(seed, " ", fault), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if randomRelease(t, rand.New(rand.NewPCG(uint64(seed), 0)), fault) {
					complete.Add(1)
				}
			})
		})
	}
	if int(complete.Load()) < seeds/5 {
		t.Errorf("only %d of %d releases were rolled back", complete.Load(), seeds)
	}
}

// randomRelease has a fault at one of its writes, going out or coming back. A twin cluster, which never gets the release, shows what going back must give.
func randomRelease(t *testing.T, random *rand.Rand, fault string) (rolledBack bool) {
	newWorld := func() world {
		return world{&scene.Scene{Rollout: &fakeapi.Rollout{Server: fakeapi.New(), Key: kube.ModelKey("models", "churn")}, T: t}, random}
	}
	w, twin := newWorld(), newWorld()
	old, first := w.manifests("old"), scene.Options{}
	first.Apply.ServerSide = random.IntN(2) == 0
	old = slices.DeleteFunc(old, func(*unstructured.Unstructured) bool { return random.IntN(20) == 0 })
	both := func(object *unstructured.Unstructured) {
		w.ApplyAs("theirs", object)
		twin.ApplyAs("theirs", object)
	}
	w.Apply(first, old...).Gives()
	twin.Apply(first, old...).Gives()
	for _, object := range old {
		if random.IntN(2) == 0 {
			both(w.theirs(object, "Zmlyc3Qh"))
		}
	}
	<-time.After(time.Minute)

	next := w.manifests("new")
	o := scene.Atomically(tracker.Options{Timeout: 20 * time.Second}).Of(w.Manifests(next...))
	o.Apply.ServerSide = random.IntN(2) == 0
	if random.IntN(4) == 0 {
		o.Apply.Mode = release.RollBackOnFailure
	}
	o.Manifests.AllWorkloads, o.Apply.ForceConflicts = true, o.Apply.ServerSide
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	at, target, start := random.Int32N(14)+1, old[random.IntN(len(old))], time.Now()
	var writes atomic.Int32
	var hotfixed, rollsBackDespiteSignal bool
	var outageEnds atomic.Int64
	w.Intercept(func(r fakeapi.Request) *http.Response {
		if time.Now().Unix() < outageEnds.Load() {
			return fakeapi.Refuse(http.StatusServiceUnavailable, "", "down")
		}
		if !r.IsWrite() || writes.Add(1) != at {
			return nil
		}
		switch fault {
		case "refusal":
			return fakeapi.Refuse(http.StatusBadRequest, metav1.StatusReasonBadRequest, "a policy forbids it")
		case "outage":
			outageEnds.Store(time.Now().Unix() + 15)
			fallthrough
		case "lost answer":
			defer w.Serve(r).Body.Close()
			return fakeapi.Refuse(http.StatusGatewayTimeout, "", "no answer")
		case "signal":
			rollsBackDespiteSignal = o.Apply.Mode == release.Atomic || time.Since(start) >= o.Rules.Timeout
			interrupt()
		case "their own field":
			both(w.theirs(target, "bGF0ZXIh"))
		case "hotfix":
			isStillApplied := r.Name == target.GetName() && r.Header.Get("Content-Type") != "application/merge-patch+json"
			hotfixed = w.find(kube.KeyOf(target)).GetLabels()["rev"] == "new" && !isStillApplied
			if hotfixed {
				w.ApplyAs("hotfix", w.Object(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, labels: {rev: fixed}}}", target.GetAPIVersion(), target.GetKind(), target.GetName())))
			}
		}
		return nil
	})
	w.ApplyUntil(ctx, o)
	if w.Live == nil || len(w.Live.Objects) != len(next) || w.Interrupted != rollsBackDespiteSignal {
		t.Fatalf("interrupted: %v; the account is %+v\n%s", w.Interrupted, w.Live, &w.Shown)
	}
	for _, object := range w.Live.Objects {
		live := w.find(object.Key)
		var wrong string
		switch isFixed := hotfixed && object.Key == kube.KeyOf(target); {
		case isFixed:
			wrong = gocmp.Diff("fixed", live.GetLabels()["rev"])
		case object.State == report.Updated, object.State == report.Created:
			wrong = gocmp.Diff("new", live.GetLabels()["rev"]) + gocmp.Diff(object.State == report.Created, twin.find(object.Key) == nil)
		case object.State == report.Unknown && (fault == "outage" || fault == "signal"):
		case object.State == report.Restored && object.Why != "": // its values are back, and their owners are not
			wrong = gocmp.Diff(content(twin.find(object.Key))["object"], content(live)["object"])
		default:
			wrong = gocmp.Diff(content(twin.find(object.Key)), content(live))
		}
		if wrong != "" {
			t.Errorf("%s is said to be %s (-want +got):\n%s\n%s", object.Label(), object.State, wrong, &w.Shown)
		}
	}
	mustBeWhole := fault == "none" || fault == "lost answer" || fault == "their own field" || rollsBackDespiteSignal
	if o.Apply.Mode == release.Atomic && mustBeWhole && w.Live.Has(report.Updated, report.Superseded, report.Unknown) {
		t.Errorf("not all went back: %#v\n%s", w.Live, &w.Shown)
	}
	return w.Live.RolledBack()
}
