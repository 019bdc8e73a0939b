//go:build unix

package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/test/standin"
)

const seldonGroup = "machinelearning.seldon.io"

// crd spares the module a dependency on the API extensions server for one type.
type crd struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            crdSpec           `json:"spec"`
}

type crdSpec struct {
	Group    string       `json:"group"`
	Scope    string       `json:"scope"`
	Names    crdNames     `json:"names"`
	Versions []crdVersion `json:"versions"`
}

type crdNames struct {
	Kind       string   `json:"kind"`
	Plural     string   `json:"plural"`
	ShortNames []string `json:"shortNames,omitempty"`
}

type crdVersion struct {
	Name    string `json:"name"`
	Served  bool   `json:"served"`
	Storage bool   `json:"storage"`
	Schema  struct {
		Root schema `json:"openAPIV3Schema"`
	} `json:"schema"`
	Subresources json.RawMessage `json:"subresources,omitempty"`
}

// newCRD stores the first of the versions.
func newCRD(group, kind string, root schema, versions ...string) crd {
	plural := strings.ToLower(kind) + "s"
	c := crd{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		Metadata: metav1.ObjectMeta{Name: plural + "." + group},
		Spec:     crdSpec{Group: group, Scope: "Namespaced", Names: crdNames{Kind: kind, Plural: plural}},
	}
	for i, name := range versions {
		version := crdVersion{Name: name, Served: true, Storage: i == 0}
		version.Schema.Root = root
		c.Spec.Versions = append(c.Spec.Versions, version)
	}
	return c
}

func seldonDeploymentCRD() crd {
	root := schemaOf(reflect.TypeFor[standin.SeldonDeployment](), map[reflect.Type]int{})
	// The API server knows an object's own metadata, and lets no CRD describe it.
	root.Properties["metadata"] = schema{Type: "object"}
	c := newCRD(seldonGroup, "SeldonDeployment", root, "v1", "v1alpha2", "v1alpha3")
	c.Spec.Names.ShortNames = []string{"sdep"}
	for i := range c.Spec.Versions {
		c.Spec.Versions[i].Subresources = json.RawMessage(
			`{"status": {}, "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}}`)
	}
	return c
}

func (s *Sandbox) installCRDs(ctx context.Context) error {
	crds := []crd{
		seldonDeploymentCRD(),
		newCRD("networking.istio.io", "VirtualService", anyObject, "v1alpha3"),
		newCRD("networking.istio.io", "DestinationRule", anyObject, "v1alpha3"),
	}
	for _, c := range crds {
		body, err := json.Marshal(c)
		if err == nil {
			err = s.client.Discovery().RESTClient().Post().AbsPath("/apis", c.APIVersion, "customresourcedefinitions").
				SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
		}
		if err != nil {
			return fmt.Errorf("creating CRD %s: %w", c.Metadata.Name, err)
		}
	}
	for _, c := range crds {
		version := "/apis/" + c.Spec.Group + "/" + c.Spec.Versions[0].Name
		// kubectl reads the OpenAPI document, which is published later, to learn that the server validates fields.
		for _, path := range []string{version + "/" + c.Spec.Names.Plural, "/openapi/v3" + version} {
			if err := until(ctx, s.serves(path)); err != nil {
				return fmt.Errorf("waiting for %s: %w", path, err)
			}
		}
	}
	return nil
}
