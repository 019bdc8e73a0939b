package revision_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

// recordings builds clusters from the renderings of operator 1.17.1.
type recordings []tracetest.Rendering

// find takes "" for the base, and else the field, a space and the start of its value.
func (all recordings) find(t testing.TB, base, edit string) tracetest.Rendering {
	t.Helper()
	i := slices.IndexFunc(all, func(r tracetest.Rendering) bool {
		return r.Base == base && (edit == "") == (r.Field == "") && strings.HasPrefix(r.Field+" "+string(r.Value), edit)
	})
	if i < 0 {
		t.Fatalf("no rendering of %s with %s", base, edit)
	}
	return all[i]
}

// after returns the cluster after one release for each edit of the base.
func (all recordings) after(t testing.TB, base string, edits ...string) status.Snapshot {
	t.Helper()
	last := all.find(t, base, edits[len(edits)-1])
	var steps [][]*appsv1.Deployment
	for _, edit := range edits {
		steps = append(steps, renamed(t, all.find(t, base, edit), last))
	}
	return cluster(last.SeldonDeployment.DeepCopy(), steps...)
}

// withPod adds a pod to the ReplicaSet with this hash.
func withPod(s status.Snapshot, hash string, ready corev1.ConditionStatus) status.Snapshot {
	rs := replicaSet(s, hash)
	s.Pods = append(s.Pods, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: rs.CreationTimestamp,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(rs, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	})
	return s
}

func replicaSet(s status.Snapshot, hash string) *appsv1.ReplicaSet {
	return s.ReplicaSets[slices.IndexFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return string(rs.UID) == hash })]
}

// edited changes the template of one ReplicaSet.
func edited(s status.Snapshot, hash string, edit func(*corev1.PodTemplateSpec)) status.Snapshot {
	template := replicaSet(s, hash).Spec.Template.DeepCopy()
	edit(template)
	replicaSet(s, hash).Spec.Template = *template
	return s
}

func executor(template *corev1.PodTemplateSpec) *corev1.Container {
	return sdep.Container(template.Spec.Containers, sdep.ExecutorContainer)
}

// withCanary adds a copy of the predictor, and of its objects, under the name canary. Their hashes start with "c".
func withCanary(t *testing.T, s status.Snapshot) status.Snapshot {
	t.Helper()
	rename := strings.NewReplacer("main", "canary", `"h0-`, `"c0-`, `"h1-`, `"c1-`, string(s.Deployments[0].UID), "canary", "6000", "6001").Replace
	encoded := record.ReplaceAllStringFunc(text(s), func(value string) string {
		decoded, _ := base64.StdEncoding.DecodeString(value)
		return base64.StdEncoding.EncodeToString([]byte(rename(string(decoded))))
	})
	var canary status.Snapshot
	if err := json.Unmarshal([]byte(rename(encoded)), &canary); err != nil {
		t.Fatal(err)
	}
	spec := s.SeldonDeployment.Object["spec"].(map[string]any)
	spec["predictors"] = append(spec["predictors"].([]any), entries(canary.SeldonDeployment.Object["spec"], "predictors")[0])
	s.Deployments, s.ReplicaSets = append(s.Deployments, canary.Deployments...), append(s.ReplicaSets, canary.ReplicaSets...)
	return s
}

func describe(changes []fieldpath.Difference) string {
	var all []string
	for _, d := range changes {
		path := strings.NewReplacer("spec.predictors[main].", "", "componentSpecs[0].spec.", "").Replace(d.Path)
		all = append(all, fmt.Sprintf("%s: %s > %s", path, d.Got, d.Want))
	}
	return strings.Join(all, "; ")
}

func lines(all []revision.Revision) []string {
	var lines []string
	for _, r := range all {
		line := fmt.Sprintf("%s %s %d/%d", r.Predictor, r.Hash, r.Ready, r.Pods)
		if r.Wanted {
			line += " wanted"
		}
		if r.Serving {
			line += " serving"
		}
		lines = append(lines, strings.TrimSpace(line+" "+describe(r.Changes)))
	}
	return lines
}

const (
	otherImage  = `container.image "example/other:2"`
	latestImage = `container.image "example/other:latest"`
	otherModel  = `node.modelUri "gs://m/2"`
	oneVariable = `container.env [{"name":"A","value":"3"}]`
)

func TestHistory(t *testing.T) {
	all := recordings(tracetest.Renderings(t, "1.17.1"))
	unnumbered := all.after(t, "custom", "", otherImage, latestImage)
	for _, rs := range unnumbered.ReplicaSets {
		rs.Annotations = nil
	}
	slices.Reverse(unnumbered.ReplicaSets)
	late := all.after(t, "separate", "", otherImage)
	replicaSet(late, "h1-1").CreationTimestamp = metav1.NewTime(start.Add(90 * time.Second))
	foreign := all.after(t, "custom", "", otherImage)
	foreign.ReplicaSets[0].OwnerReferences[0].UID = "another"

	for name, test := range map[string]struct {
		snapshot  status.Snapshot
		predictor string
		want      []string
	}{
		"a broken release": {
			snapshot: withPod(withPod(all.after(t, "sklearn", oneVariable, otherModel), "h0-0", "True"), "h1-0", "False"),
			want:     []string{"main h0-0 1/1 serving", "main h1-0 0/1 wanted graph.modelUri: gs://m/1 > gs://m/2; containers[model].env[A]: 3 >"},
		},
		"a ReplicaSet that is used again moves by its number": {
			snapshot: all.after(t, "custom", "", otherImage, "", latestImage),
			want: []string{"main h1-0 0/0", "main h0-0 0/0 containers[model].image: example/other:2 > example/model:1",
				"main h3-0 0/0 wanted containers[model].image: example/model:1 > example/other:latest"},
		},
		"without numbers, the creation time decides": {
			snapshot: unnumbered,
			want: []string{"main h0-0 0/0", "main h1-0 0/0 containers[model].image: example/model:1 > example/other:2",
				"main h2-0 0/0 wanted containers[model].image: example/other:2 > example/other:latest"},
		},
		"an explainer changes alone": {
			snapshot: withPod(all.after(t, "explainer", "", `explainer.type "KernelShap"`), "h0-0", "True"),
			want:     []string{"main h0-0 0/0", "main h1-1 1/1 wanted serving explainer.type: AnchorTabular > KernelShap"},
		},
		"two Deployments change as one": {
			snapshot: all.after(t, "separate", "", otherImage),
			want:     []string{"main h0-0 0/0", "main h1-0 0/0 wanted containers[model].image: example/model:1 > example/other:2"},
		},
		"also if the operator was slow between them": {
			snapshot: late,
			want:     []string{"main h0-0 0/0", "main h1-0 0/0 wanted containers[model].image: example/model:1 > example/other:2"},
		},
		"a ReplicaSet of another owner": {snapshot: foreign, want: []string{"main h1-0 0/0 wanted"}},
		"one predictor of two":          {snapshot: withCanary(t, all.after(t, "custom", "")), predictor: "canary", want: []string{"canary c0-0 0/0 wanted"}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := revision.History(test.snapshot, test.predictor, status.Options{})
			if diff := cmp.Diff(test.want, lines(got)); diff != "" || err != nil {
				t.Errorf("error %v (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestSinceServing(t *testing.T) {
	for name, want := range map[string]string{
		"1.17.1/image":         "",
		"1.17.1/create":        "",
		"1.17.1/image-missing": "containers[classifier].image: registry.example/classifier:1.0 > registry.example/classifier:2.0-sim-missing",
		"1.17.1/model-missing": "graph.modelUri: gs://models/churn/1 > gs://models/sim-nomodel",
	} {
		t.Run(name, func(t *testing.T) {
			serving, err := revision.SinceServing(tracetest.Load(t, name).Snapshot(0), status.Options{})
			var got []string
			for _, r := range serving {
				got = append(got, describe(r.Changes))
			}
			if strings.Join(got, "\n") != want || err != nil {
				t.Errorf("got %q (%v), want %q", got, err, want)
			}
		})
	}
}

func TestRecover(t *testing.T) {
	all := recordings(tracetest.Renderings(t, "1.17.1"))
	three := func() status.Snapshot { return all.after(t, "custom", "", otherImage, latestImage) }
	two := func() status.Snapshot { return all.after(t, "custom", "", otherImage) }
	const backOne = "containers[model].image: example/other:2 > example/model:1"
	unrecoverable := func(paths ...string) error {
		return &revision.UnrecoverableError{Predictor: "main", Hash: "h0-0", Paths: paths}
	}
	inject := func(template *corev1.PodTemplateSpec) {
		template.Spec.Containers = append(template.Spec.Containers, corev1.Container{Name: "mesh", Image: "mesh:1"})
	}
	injected := edited(edited(two(), "h0-0", inject), "h1-0", inject)
	injected.Deployments[0].Spec.Template = replicaSet(injected, "h1-0").Spec.Template
	sharedGone := withCanary(t, all.after(t, "custom", "", `spec.annotations.note "a"`))
	sharedGone.ReplicaSets = slices.DeleteFunc(sharedGone.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == "c0-0" })

	for name, test := range map[string]struct {
		snapshot        status.Snapshot
		predictor, hash string
		ignore          []string
		want            string
		pinned          int
		err             error
	}{
		"the one before":              {snapshot: withPod(three(), "h2-0", "True"), want: "h1-0 containers[model].image: example/other:latest > example/other:2"},
		"the one that runs":           {snapshot: withPod(three(), "h0-0", "True"), want: "h0-0 containers[model].image: example/other:latest > example/model:1"},
		"by its hash":                 {snapshot: three(), hash: "h0-0", want: "h0-0 containers[model].image: example/other:latest > example/model:1"},
		"the present one":             {snapshot: three(), hash: "h2-0", want: "h2-0"},
		"by the hash of its executor": {snapshot: all.after(t, "separate", "", otherImage), hash: "h0-1", want: "h0-0 " + backOne},
		"a default that nothing shows is spelt out": {
			snapshot: all.after(t, "sklearn", "", otherImage), pinned: 1,
			want: "h0-0 containers[model].image: example/other:2 > seldonio/sklearnserver:1.17.1",
		},
		"one that the present pods show is not": {snapshot: all.after(t, "sklearn", "", otherModel), want: "h0-0 graph.modelUri: gs://m/2 > gs://m/1"},
		"admission adds to every template":      {snapshot: injected, want: "h0-0 " + backOne},

		"an unknown hash": {snapshot: three(), hash: "abc", err: &revision.GoneError{Hash: "abc"}},
		"a first release": {snapshot: all.after(t, "custom", ""), err: &revision.GoneError{Predictor: "main"}},
		"an unknown predictor": {
			snapshot: two(), predictor: "x", err: &revision.UnknownPredictorError{Predictor: "x", Predictors: []string{"main"}},
		},
		"two predictors changed": {snapshot: withCanary(t, two()), err: &revision.AmbiguousError{Predictors: []string{"main", "canary"}}},
		"one of them is named":   {snapshot: withCanary(t, two()), predictor: "main", want: "h0-0 " + backOne},
		"one is unfinished":      {snapshot: withPod(withCanary(t, two()), "h1-0", "False"), want: "h0-0 " + backOne},
		"one has the hash":       {snapshot: withCanary(t, two()), hash: "c0-0", want: "c0-0 spec.predictors[canary]." + backOne},
		"both go back with the spec's annotation": {
			snapshot: withCanary(t, all.after(t, "custom", "", `spec.annotations.note "a"`)), predictor: "main", want: "h0-0 spec.annotations[note]: a >",
		},
		"the other would get a template that it never had": {snapshot: sharedGone, predictor: "main", err: unrecoverable("spec.predictors[canary]")},

		"an entry's replica count is part of the template": {
			snapshot: all.after(t, "custom", "", "component.replicas 3"),
			err:      &revision.UnrecoverableError{Predictor: "main", Hash: "h0-0", Scaling: true, Paths: []string{"spec.predictors[main].componentSpecs[0].replicas"}},
		},
		"the operator has been upgraded": {
			snapshot: edited(two(), "h0-0", func(template *corev1.PodTemplateSpec) { executor(template).Image = "executor:1.16.0" }),
			err:      unrecoverable("spec.containers[seldon-container-engine].image"),
		},
		"unless that is ignored": {
			snapshot: edited(two(), "h0-0", func(template *corev1.PodTemplateSpec) { executor(template).Image = "executor:1.16.0" }),
			ignore:   []string{"spec.containers[seldon-container-engine].image"}, want: "h0-0 " + backOne,
		},
		"the Deployment was edited by hand": {snapshot: edited(two(), "h0-0", inject), err: unrecoverable("spec.containers[mesh]")},
		"the record has a field of a later operator": {
			snapshot: withRecord(two(), func(old string) string { return `{"future": 1, ` + old[1:] }), err: unrecoverable("ENGINE_PREDICTOR[future]"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			before := text(test.snapshot)
			undo, err := revision.Recover(test.snapshot, test.predictor, test.hash, status.Options{IgnoreFields: test.ignore})
			if !reflect.DeepEqual(err, test.err) {
				t.Fatalf("got error %v, want %v", err, test.err)
			}
			if got := strings.TrimSpace(undo.Hash + " " + describe(undo.Changes)); got != test.want || len(undo.Pinned) != test.pinned {
				t.Errorf("got %q with pins %v, want %q with %d", got, undo.Pinned, test.want, test.pinned)
			}
			if text(test.snapshot) != before {
				t.Error("the snapshot has been changed")
			}
		})
	}
}

// withRecord changes the executor's record in the oldest ReplicaSet.
func withRecord(s status.Snapshot, edit func(string) string) status.Snapshot {
	return edited(s, "h0-0", func(template *corev1.PodTemplateSpec) {
		v := &executor(template).Env[0]
		decoded, _ := base64.StdEncoding.DecodeString(v.Value)
		v.Value = base64.StdEncoding.EncodeToString([]byte(edit(string(decoded))))
	})
}

func TestRecoverWhileTheOldDeploymentStillServes(t *testing.T) {
	tr := tracetest.Load(t, "1.17.1/container-added")
	i := slices.IndexFunc(tr.Lines, func(l trace.Line) bool {
		_, isPod := l.Object.(*corev1.Pod)
		return isPod && l.Number > tr.Header.AppliedAtLine
	})
	undo, err := revision.Recover(tr.Snapshot(tr.Lines[i].Number), "", "", status.Options{})
	if err != nil {
		t.Fatal(err)
	}
	earlier := tr.Snapshot(tr.Header.AppliedAtLine - 1).SeldonDeployment
	if diff := cmp.Diff(earlier.Object["spec"], undo.Next.Object["spec"]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestANewCanaryIsNotTakenForAChangeOfTheOtherPredictor(t *testing.T) {
	all := recordings(tracetest.Renderings(t, "1.17.1"))
	s := withCanary(t, all.after(t, "custom", "", otherImage))
	s.ReplicaSets = slices.DeleteFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == "c0-0" })
	replicaSet(s, "c1-0").CreationTimestamp = metav1.NewTime(start.Add(time.Hour))
	_, err := revision.Recover(s, "", "", status.Options{})
	if want := (&revision.AmbiguousError{Predictors: []string{"main", "canary"}}); !reflect.DeepEqual(err, error(want)) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestRecoverLeavesTheRestOfTheObject(t *testing.T) {
	s := recordings(tracetest.Renderings(t, "1.17.1")).after(t, "custom", `spec.annotations.note "a"`, otherImage)
	live := s.SeldonDeployment
	manifest := text(map[string]any{"kind": sdep.Kind, "spec": live.Object["spec"]})
	live.SetAnnotations(map[string]string{"team": "a", corev1.LastAppliedConfigAnnotation: manifest})
	p := entries(live.Object["spec"], "predictors")[0]
	p["replicas"], p["traffic"], p["future"] = int64(7), int64(100), "kept"

	undo, err := revision.Recover(s, "", "", status.Options{})
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"annotations":{"note":"a"},"predictors":[{"componentSpecs":[{"spec":{"containers":[{"image":"example/model:1","name":"model"}]}}],` +
		`"future":"kept","graph":{"name":"model"},"name":"main","replicas":7,"traffic":100}]}`
	if got := text(undo.Next.Object["spec"]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if undo.Next.GetAnnotations()["team"] != "a" || undo.Next.GetResourceVersion() != live.GetResourceVersion() {
		t.Errorf("the metadata has changed: %v", undo.Next.Object["metadata"])
	}
	var applied unstructured.Unstructured
	if err := applied.UnmarshalJSON([]byte(undo.Next.GetAnnotations()[corev1.LastAppliedConfigAnnotation])); err != nil {
		t.Fatal(err)
	}
	if note, _, _ := unstructured.NestedString(applied.Object, "spec", "annotations", "note"); note != "a" {
		t.Errorf("the next kubectl apply would not remove the annotation: %v", applied.Object)
	}
}

// FuzzRecord feeds the reader any record. What is recovered from it must be a SeldonDeployment.
func FuzzRecord(f *testing.F) {
	all := recordings(tracetest.Renderings(f, "1.17.1"))
	withRecord(all.after(f, "explainer", "", `predictor.labels {"team"`), func(old string) string { f.Add(old); return old })
	for _, seed := range []string{"", "null", `{"name":"main"}`, `{"name":"other"}`, `{"name":"main","componentSpecs":[{},{"spec":{"containers":[{},{}]}}]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, record string) {
		s := withRecord(all.after(t, "explainer", "", `predictor.labels {"team"`), func(string) string { return record })
		if history, err := revision.History(s, "", status.Options{}); err != nil || len(history) == 0 {
			t.Fatalf("no history (%v)", err)
		}
		undo, err := revision.Recover(s, "", "", status.Options{})
		if err != nil {
			return
		}
		if _, err := sdep.Decode(undo.Next); err != nil {
			t.Error(err)
		}
	})
}
