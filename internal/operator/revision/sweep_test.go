package revision_test

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

var casesFile = flag.String("cases", "", "write the specs that a real operator must render for TestUndoEveryUpdate to this file")

// TestUndoEveryUpdate judges each recovered spec by what a real operator made, and uses none of the product's rules for that.
func TestUndoEveryUpdate(t *testing.T) {
	j, rendered := newJudge(t), renderedUpdates(t, "1.17.1")
	for _, sweep := range []struct {
		name string
		// release has the renderings that show which specs are the same to the operator that was recorded.
		release string
		updates []update
	}{
		{"traces", "", recordedUpdates(t)},
		{"renderings of 1.17.1", "", rendered},
		{"renderings of 1.13.1", "1.13.1", renderedUpdates(t, "1.13.1")},
		{"renderings of 1.17.1, not yet written", "", unwritten(rendered)},
	} {
		t.Run(sweep.name, func(t *testing.T) {
			twins := twinsIn(t, sweep.release)
			var sameSpec, sameTemplates, refused int
			for _, u := range sweep.updates {
				undo, err := revision.Recover(u.snapshot, "", "", status.Options{})
				if left, ok := errors.AsType[*revision.LeftError](err); ok && strings.HasSuffix(u.name, "/back-to-previous") {
					undo, err = revision.Recover(u.snapshot, "", left.Hash, status.Options{})
				}
				// In these two, the revision before the update never had a ready pod.
				neverServed := strings.HasSuffix(u.name, "/fix-after-failure") || strings.HasSuffix(u.name, "/superseded")
				if unproven, ok := errors.AsType[*revision.UnprovenError](err); ok && neverServed {
					undo, err = revision.Recover(u.snapshot, "", unproven.Hash, status.Options{})
				}
				var unrecoverable *revision.UnrecoverableError
				var gone *revision.GoneError
				switch {
				case errors.As(err, &unrecoverable), errors.As(err, &gone):
					refused++
					t.Logf("%s: %v", u.name, err)
				case err != nil:
					t.Errorf("%s: %v", u.name, err)
				case !slices.Equal(scale(undo.Next), scale(u.snapshot.SeldonDeployment)):
					t.Errorf("%s: replica counts or traffic have changed", u.name)
				case caseOf(undo.Next).key() == caseOf(u.earlier).key():
					sameSpec++
				case j.same(t, u, undo.Next, twins[templates(u.earlier, u.deployments)]):
					sameTemplates++
				}
			}
			t.Logf("of %d updates: %d the same spec, %d the same templates, %d refused", len(sweep.updates), sameSpec, sameTemplates, refused)
			if len(sweep.updates) == 0 || !testing.Short() && (sameSpec+sameTemplates)*10 < len(sweep.updates)*9 {
				t.Error("fewer than 90% were undone")
			}
		})
	}
	if *casesFile != "" {
		if err := os.WriteFile(*casesFile, []byte(text(map[string]any{"bases": j.needed})), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// A specCase is a SeldonDeployment without its name and what an undo leaves alone, as a base of test/cmd/renderings.
type specCase struct {
	Annotations map[string]string `json:"annotations,omitempty"`
	Spec        any               `json:"spec"`
}

func caseOf(object *unstructured.Unstructured) specCase {
	anonymous := &unstructured.Unstructured{}
	_ = anonymous.UnmarshalJSON([]byte(strings.ReplaceAll(text(object.Object), object.GetName(), "@")))
	for _, p := range entries(anonymous.Object["spec"], "predictors") {
		delete(p, "replicas")
		delete(p, "traffic")
		for _, component := range entries(p, "componentSpecs") {
			unstructured.RemoveNestedField(component, "metadata", "creationTimestamp") // the webhook of 1.2 sets it at each write
		}
	}
	annotations := anonymous.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "seldon.io/") })
	return specCase{annotations, anonymous.Object["spec"]}
}

func (c specCase) key() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text(c)))) }

func entries(parent any, field string) []map[string]any {
	list, _ := parent.(map[string]any)[field].([]any)
	var all []map[string]any
	for _, entry := range list {
		all = append(all, entry.(map[string]any))
	}
	return all
}

func scale(object *unstructured.Unstructured) []string {
	all := []string{text(object.Object["spec"].(map[string]any)["replicas"])}
	for _, p := range entries(object.Object["spec"], "predictors") {
		explainer, _, _ := unstructured.NestedFieldNoCopy(p, "explainer", "replicas")
		all = append(all, text([]any{p["replicas"], p["traffic"], explainer}))
	}
	return all
}

// templates returns the pod templates as text, with the executor's record decoded, and without the object's name and namespace.
func templates(object *unstructured.Unstructured, deployments []*appsv1.Deployment) string {
	var all []string
	for _, d := range deployments {
		all = append(all, d.Name+record.ReplaceAllStringFunc(text(d.Spec.Template), func(value string) string {
			decoded, _ := base64.StdEncoding.DecodeString(value)
			return string(decoded)
		}))
	}
	slices.Sort(all)
	return strings.NewReplacer(object.GetName(), "@", object.GetNamespace(), "namespace").Replace(strings.Join(all, "\n"))
}

// twinsIn groups the specs of a release's renderings by their templates.
func twinsIn(t *testing.T, release string) map[string][]*unstructured.Unstructured {
	twins := map[string][]*unstructured.Unstructured{}
	if release == "" {
		return twins
	}
	for _, r := range tracetest.Renderings(t, release) {
		made := templates(r.SeldonDeployment, r.Deployments)
		twins[made] = append(twins[made], r.SeldonDeployment)
	}
	return twins
}

// A judge knows what operator 1.17.1 made of some specs.
type judge struct {
	// ofCases and ofUndone are the templates by the key of their spec.
	ofCases, ofUndone map[string]string
	needed            map[string]specCase
}

func newJudge(t *testing.T) *judge {
	j := &judge{ofCases: map[string]string{}, ofUndone: map[string]string{}, needed: map[string]specCase{}}
	for _, r := range tracetest.Renderings(t, "1.17.1") {
		j.ofCases[caseOf(r.SeldonDeployment).key()] = templates(r.SeldonDeployment, r.Deployments)
	}
	for _, r := range tracetest.Renderings(t, "undone") {
		j.ofUndone[r.Base] = templates(r.SeldonDeployment, r.Deployments)
	}
	return j
}

func (j *judge) made(object *unstructured.Unstructured) string {
	c := caseOf(object)
	if made, ok := j.ofCases[c.key()]; ok {
		return made
	}
	j.needed[c.key()] = c
	return j.ofUndone[c.key()]
}

// same reports whether the operator made the same of next as of the earlier spec, or of one of its twins.
func (j *judge) same(t *testing.T, u update, next *unstructured.Unstructured, twins []*unstructured.Unstructured) bool {
	t.Helper()
	got, want := j.made(next), j.made(u.earlier)
	switch {
	case got == "" || want == "":
		t.Errorf("%s: there is no rendering of %s; testdata/README.md says how to record it", u.name, text(caseOf(next)))
	case got == want, slices.ContainsFunc(twins, func(twin *unstructured.Unstructured) bool { return j.made(twin) == got }):
		return true
	default:
		t.Errorf("%s gives another template (-want +got):\n%s", u.name, cmp.Diff(want, got))
	}
	return false
}
