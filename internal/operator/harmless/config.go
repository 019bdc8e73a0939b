package harmless

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/podconfig"
)

// referenceFields says, for each field that refers to a ConfigMap or a Secret, which of the two it is.
var referenceFields = map[string]string{
	"configMap.name": podconfig.ConfigMap, "configMapRef.name": podconfig.ConfigMap, "configMapKeyRef.name": podconfig.ConfigMap,
	"secret.name": podconfig.Secret, "secret.secretName": podconfig.Secret, "secretRef.name": podconfig.Secret,
	"secretKeyRef.name":     podconfig.Secret,
	"imagePullSecrets.name": podconfig.Secret, "nodePublishSecretRef.name": podconfig.Secret, "ssl.certSecretName": podconfig.Secret,
	"graph.envSecretRefName": podconfig.Secret, "children.envSecretRefName": podconfig.Secret,
}

// copyConfig gives the copy its own ConfigMaps and Secrets: the live ones have the old values, and writing the new ones would
// change the live model.
func (m maker) copyConfig() {
	for i, object := range m.Input.Config {
		name := m.nameFor(object.GetName())
		if slices.ContainsFunc(m.Copy.Config, func(other *unstructured.Unstructured) bool { return other.GetName() == name }) {
			name += fmt.Sprint("-", i)
		}
		if rename(m.root["spec"], "", object, name) {
			m.Copy.Config = append(m.Copy.Config, untracked(object, name))
			m.note("its own "+object.GetKind()+" "+object.GetName(), object.GetKind()+" "+object.GetName(), "copied as "+name)
		}
	}
}

// rename rewrites the references to an object, and reports whether there were any.
func rename(value any, parent string, object *unstructured.Unstructured, name string) (found bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			found = rename(item, parent, object, name) || found
		}
	case fields:
		for key, child := range value {
			if referenceFields[parent+"."+key] == object.GetKind() && child == object.GetName() {
				value[key], found = name, true
			}
			found = rename(child, key, object, name) || found
		}
	}
	return found
}
