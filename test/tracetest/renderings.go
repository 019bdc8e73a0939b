package tracetest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/pkg/status"
)

// A Rendering is what a real operator made of a base spec with one field set. Field is empty for the base itself.
type Rendering struct {
	Base             string                       `json:"base"`
	Field            string                       `json:"field"`
	Value            json.RawMessage              `json:"value,omitempty"`
	SeldonDeployment *unstructured.Unstructured   `json:"sdep"`
	Deployments      []*appsv1.Deployment         `json:"deployments"`
	Others           []*unstructured.Unstructured `json:"others,omitempty"`
}

// Snapshot returns the rendering's objects.
func (r Rendering) Snapshot() status.Snapshot {
	return status.Snapshot{SeldonDeployment: r.SeldonDeployment, Deployments: r.Deployments, Others: r.Others}
}

// Renderings reads those of one release of the operator.
func Renderings(t testing.TB, release string) []Rendering {
	t.Helper()
	file, err := os.Open(filepath.Join(Root(t), "testdata", "renderings", release+".jsonl.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var all []Rendering
	for decoder := json.NewDecoder(unzipped); decoder.More(); {
		var r Rendering
		if err := decoder.Decode(&r); err != nil {
			t.Fatal(err)
		}
		all = append(all, r)
	}
	return all
}

// An Edit adds, changes or removes one field.
type Edit struct {
	From, To Rendering
	// Applied is the spec of To, under the name and UID of From.
	Applied *unstructured.Unstructured
}

func (e Edit) String() string {
	return fmt.Sprintf("%s: %s: %s → %s", e.From.Base, e.Field(), cmp.Or(string(e.From.Value), "unset"), cmp.Or(string(e.To.Value), "unset"))
}

// Field is the one that is edited.
func (e Edit) Field() string { return cmp.Or(e.From.Field, e.To.Field) }

// Edits returns all those between renderings or, with -short, those from a sample of them.
func Edits(t testing.TB, all []Rendering) []Edit {
	t.Helper()
	var edits []Edit
	for _, from := range sample(all) {
		for _, to := range all {
			if from.SeldonDeployment == to.SeldonDeployment || from.Base != to.Base || from.Field != to.Field && from.Field != "" && to.Field != "" {
				continue
			}
			text, err := to.SeldonDeployment.MarshalJSON()
			applied := &unstructured.Unstructured{}
			if err == nil {
				err = applied.UnmarshalJSON(bytes.ReplaceAll(text, []byte(to.SeldonDeployment.GetName()), []byte(from.SeldonDeployment.GetName())))
			}
			if err != nil {
				t.Fatal(err)
			}
			applied.SetUID(from.SeldonDeployment.GetUID())
			applied.Object["status"] = from.SeldonDeployment.Object["status"]
			edits = append(edits, Edit{from, to, applied})
		}
	}
	return edits
}

// Differ reports whether the operator made something else of the two specs, in the part of each Deployment that pick returns.
func (e Edit) Differ(pick func(*appsv1.Deployment) any) bool {
	describe := func(r Rendering) []string {
		var parts []string
		for _, d := range r.Deployments {
			text, _ := json.Marshal(pick(d))
			text = encoded.ReplaceAllFunc(text, func(record []byte) []byte {
				decoded, _ := base64.StdEncoding.DecodeString(string(record))
				return decoded
			})
			parts = append(parts, strings.ReplaceAll(d.Name+string(text), r.SeldonDeployment.GetName(), ""))
		}
		slices.Sort(parts)
		return parts
	}
	return !slices.Equal(describe(e.From), describe(e.To))
}

// encoded finds the value of ENGINE_PREDICTOR, which has the SeldonDeployment's name inside.
var encoded = regexp.MustCompile(`eyJuYW1l[A-Za-z0-9+/=]+`)
