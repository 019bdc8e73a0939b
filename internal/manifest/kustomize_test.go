package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestNameReferenceOfTheManualRenamesEachReference(t *testing.T) {
	page, err := os.ReadFile("../../docs/release.md")
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	for name, text := range map[string]string{
		"seldon-references.yaml": regexp.MustCompile("(?s)nameReference:\n[^`]*").FindString(string(page)),
		"kustomization.yaml": `{resources: [model.yaml], configurations: [seldon-references.yaml],
			configMapGenerator: [{name: generated}], secretGenerator: [{name: generated}]}`,
		"model.yaml": `{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: churn}, spec: {predictors: [{
			graph: {envSecretRefName: generated}, componentSpecs: [{spec: {
				volumes: [{configMap: {name: generated}}, {secret: {secretName: generated}}],
				containers: [{envFrom: [{configMapRef: {name: generated}}, {secretRef: {name: generated}}],
					env: [{valueFrom: {configMapKeyRef: {name: generated}}}, {valueFrom: {secretKeyRef: {name: generated}}}]}]}}]}]}}`,
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	objects, err := Read(t.Context(), Sources{Kustomize: folder})
	if err != nil {
		t.Fatal(err)
	}
	model := objects[slices.IndexFunc(objects, func(o Object) bool { return o.GetName() == "churn" })]
	if text := fmt.Sprint(model.Object); strings.Count(text, "generated-") != 7 {
		t.Errorf("got %s", text)
	}
}
