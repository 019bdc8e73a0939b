package redact

import (
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A place is where a value is in an object.
type place struct {
	// field holds the value, and is itself held by parent, and that by grandparent. A list adds no level.
	grandparent, parent, field string
	// owner is the name of the nearest thing that has one, such as a container.
	owner string
	// credential is set in and below a field with the name of one.
	credential bool
}

var (
	// Their key is the name of an entry or of a label.
	keyedStructures = []string{"secretKeyRef", "configMapKeyRef", "fileKeyRef", "items", "tolerations", "matchExpressions", "matchFields"}
	// Their entries are amounts, under the names of resources.
	resourceLists = []string{"limits", "requests", "overhead", "hard", "used", "allocatedResources"}
	// Their field secret or serviceAccountToken says where to find one.
	volumeSources = []string{"volumes", "sources"}
	// harmlessSettings are the last words of settings that say what is read or measured.
	harmlessSettings = []string{
		"name", "namespace", "class", "type", "mode", "query", "topic", "group", "bucket", "region", "timezone", "start", "end",
	}
)

// in returns the place of a field of the value at p.
func (w *walker) in(p place, field string) place {
	inner := place{grandparent: p.parent, parent: p.field, field: field, owner: p.owner}
	switch {
	case field == "key" && slices.Contains(keyedStructures, p.field):
	case slices.Contains(resourceLists, p.field), slices.Contains(volumeSources, p.field):
	case sdep.OverwritesLabel(field): // it ends in the name of a container
	case p.credential:
		inner.credential = !endsInOneOf(wordsOf(field), aboutCredential)
	default:
		inner.credential = w.namesCredential(field)
	}
	return inner
}

// namesCredential remembers its answers, since the same few fields come in every object.
func (w *walker) namesCredential(field string) bool {
	answer, known := w.credentialNames[field]
	if !known {
		answer = namesCredential(field)
		w.credentialNames[field] = answer
	}
	return answer
}

// holdsSecret reports whether the whole of the text at p is to be hidden.
func (p place) holdsSecret(value string) bool {
	switch {
	case value == "":
		return false
	case p.field == "oauth_secret", p.field == "initParameters":
		return true
	case strings.HasPrefix(p.field, sdep.ExecutorEnvPrefix): // these become variables
		return p.field != sdep.SeparateExecutorAnnotation
	}
	return p.credential && !isTrivial(value) || isWebhook(p.field, value)
}

// isExplainerConfig reports whether the value is one that the operator turns into a flag.
func (p place) isExplainerConfig() bool { return p.parent == "config" }

// isSetting reports whether the value is for a KEDA scaler or a volume's driver, each of which has its own names for credentials.
func (p place) isSetting() bool {
	return p.parent == "volumeAttributes" || p.grandparent == "flexVolume" && p.parent == "options" ||
		p.grandparent == "triggers" && p.parent == "metadata"
}

// isDownload reports whether a list is the arguments of a model initializer, the first of which is a modelUri.
func (p place) isDownload(arguments []any) bool {
	return strings.HasSuffix(p.owner, sdep.InitializerSuffix) && len(arguments) == 2 && arguments[1] == sdep.ModelPath
}
