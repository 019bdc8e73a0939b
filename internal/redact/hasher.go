package redact

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A Hasher masks objects for a trace. It replaces each secret, wherever it is copied to, with a keyed hash.
// Equal values stay equal, so the verdict is the same. The key is never stored, so a guess cannot be tested.
type Hasher struct {
	key    []byte
	walker *walker
	// known has the secrets so far, to be taken out of messages.
	known *Masker
}

// NewHasher returns one with a key of its own.
func NewHasher() *Hasher {
	h := &Hasher{key: []byte(rand.Text()), known: New()}
	h.walker = newWalker(h.hash)
	h.walker.variable, h.walker.parameter, h.walker.special = h.variable, h.parameter, h.special
	return h
}

// Learn notes the objects' secrets, which messages in other objects may repeat.
func (h *Hasher) Learn(objects ...*unstructured.Unstructured) { h.known = h.known.With(objects...) }

func (h *Hasher) hash(value string) string {
	mac := hmac.New(sha256.New, h.key)
	mac.Write([]byte(value))
	return "masked-" + hex.EncodeToString(mac.Sum(nil)[:8])
}

// Object masks an object's JSON.
func (h *Hasher) Object(text []byte) ([]byte, error) {
	var content map[string]any
	if err := json.Unmarshal(text, &content); err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: content}
	annotations := object.GetAnnotations()
	// Tools that apply keep copies of the manifest in annotations, each in its own encoding. No verdict reads those.
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation ||
			!slices.ContainsFunc(readAnnotations, func(part string) bool { return strings.Contains(key, part) })
	})
	if annotations != nil {
		object.SetAnnotations(annotations)
	}
	pointConfigAtDownload(content)
	h.walker.value(place{}, content)
	h.valuesAsKeys(content)
	return json.Marshal(content)
}

var readAnnotations = []string{"seldon.io/", "kubernetes.io/", "keda.sh/", "getambassador.io/", "daemonset.template"}

// pointConfigAtDownload replaces an explainer's modelUri in its config, as the operator does. Once masked, it could not be found there.
func pointConfigAtDownload(content map[string]any) {
	found, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "predictors")
	predictors, _ := found.([]any)
	for _, entry := range append(slices.Clone(predictors), content) { // the executor's record is one predictor
		predictor, _ := entry.(map[string]any)
		explainer, _ := predictor["explainer"].(map[string]any)
		config, _ := explainer["config"].(map[string]any)
		uri, _ := explainer["modelUri"].(string)
		for key, value := range config {
			if text, ok := value.(string); ok && uri != "" {
				config[key] = strings.Replace(text, uri, sdep.ModelPath, 1)
			}
		}
	}
}

// valuesAsKeys is for older operators, which also turn the value of each of a predictor's annotations into a key.
func (h *Hasher) valuesAsKeys(content map[string]any) {
	found, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "template", "metadata", "annotations")
	annotations, _ := found.(map[string]any)
	values := slices.Collect(maps.Values(annotations))
	for key, value := range maps.Clone(annotations) {
		if value != "" {
			continue
		}
		for _, masked := range []string{h.hash(key), inText(key, h.hash)} {
			if slices.Contains(values, any(masked)) {
				delete(annotations, key)
				annotations[masked] = ""
				break
			}
		}
	}
}

func (h *Hasher) special(p place, text string) (string, bool) {
	if p.parent == "explainer" && p.field == "type" { // it becomes an argument
		return h.walker.argument("", text), true
	}
	switch p.field {
	case drift.LastAppliedAnnotation:
		return h.lastApplied(text), true
	case "initParameters":
		var parsed any
		if json.Unmarshal([]byte(text), &parsed) == nil {
			return `"` + h.hash(marshal(parsed)) + `"`, true
		}
	case "message", "description":
		return h.known.Text(text), true
	}
	return "", false
}

func (h *Hasher) variable(name, value string) string {
	switch name {
	case drift.PredictorVariable:
		text, err := base64.StdEncoding.DecodeString(value)
		if err == nil {
			text, err = h.Object(text)
		}
		if err == nil {
			return base64.StdEncoding.EncodeToString(text)
		}
	case sdep.ParametersVariable:
		var parameters []sdep.Parameter
		if json.Unmarshal([]byte(value), &parameters) == nil {
			for i, p := range parameters {
				parameters[i].Value = h.parameter(p.Name, p.Value)
			}
			return marshal(parameters)
		}
	case sdep.LabelsVariable:
		var labels map[string]any
		if json.Unmarshal([]byte(value), &labels) == nil {
			return marshal(h.walker.value(place{field: "labels"}, labels))
		}
	case sdep.ExtraVariable:
		var settings drift.ExplainerSettings
		if json.Unmarshal([]byte(value), &settings) == nil && settings.Type != "" {
			if settings.InitParameters != nil {
				settings.InitParameters = h.hash(marshal(settings.InitParameters))
			}
			return marshal(settings)
		}
	}
	if drift.MayBeAddition(name, value) {
		return inText(value, h.hash)
	}
	return h.hash(value)
}

// parameter masks a node's parameter, which becomes part of a variable.
func (h *Hasher) parameter(name, value string) string {
	if value == "" || drift.MayBeOwnParameter(name, value) {
		return value
	}
	return h.hash(value)
}

func (h *Hasher) lastApplied(value string) string {
	text, err := drift.UnpackLastApplied(value)
	if err == nil {
		text, err = h.Object(text)
	}
	packed := ""
	if err == nil {
		packed, err = drift.PackLastApplied(text)
	}
	if err != nil {
		return h.hash(value)
	}
	return packed
}
