package trace

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"example.com/kubectl-seldon/internal/drift"
	"example.com/kubectl-seldon/internal/sdep"
)

// A masker replaces the values of environment variables, wherever they are copied to, with keyed
// hashes. Equal values stay equal, so the verdict is the same. The key is never stored, so a guess
// at a value cannot be tested.
type masker struct {
	key []byte
	// secrets has each SeldonDeployment's values, to be taken out of messages.
	secrets map[string]sdep.Secrets
}

func newMasker() *masker {
	return &masker{key: []byte(rand.Text()), secrets: map[string]sdep.Secrets{}}
}

func (m *masker) hash(value string) string {
	if value == "" {
		return ""
	}
	mac := hmac.New(sha256.New, m.key)
	mac.Write([]byte(value))
	return "masked-" + hex.EncodeToString(mac.Sum(nil)[:8])
}

// object masks JSON of any shape, since pod specs turn up in many, and no field may be lost.
func (m *masker) object(text []byte) ([]byte, error) {
	var content map[string]any
	if err := json.Unmarshal(text, &content); err != nil {
		return nil, err
	}
	if object := (&unstructured.Unstructured{Object: content}); sdep.Is(object) {
		if decoded, err := sdep.Decode(object); err == nil {
			m.secrets[decoded.Namespace+"/"+decoded.Name] = decoded.Secrets()
		}
		// Tools that apply keep their copies of the manifest in annotations, each in its own encoding.
		annotations := object.GetAnnotations()
		maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "seldon.io/") })
		object.SetAnnotations(annotations)
	}
	m.walk(content)
	return json.Marshal(content)
}

func (m *masker) walk(value any) {
	switch v := value.(type) {
	case []any:
		for _, entry := range v {
			m.walk(entry)
		}
	case map[string]any:
		for field, inner := range v {
			m.field(v, field, inner)
		}
	}
}

func (m *masker) field(parent map[string]any, field string, value any) {
	text, isText := value.(string)
	switch {
	case field == "env":
		eachNamedValue(value, m.variable)
	case field == "parameters":
		eachNamedValue(value, m.parameter)
	case !isText:
		m.walk(value)
	case field == corev1.LastAppliedConfigAnnotation:
		delete(parent, field) // no verdict reads it
	case field == drift.LastAppliedAnnotation:
		parent[field] = m.lastApplied(text)
	case strings.HasPrefix(field, sdep.ExecutorEnvPrefix) && field != sdep.SeparateExecutorAnnotation, field == "oauth_secret":
		parent[field] = m.hash(text)
	case field == "initParameters":
		var parsed any
		if parent[field] = m.hash(text); json.Unmarshal([]byte(text), &parsed) == nil {
			parent[field] = `"` + m.hashJSON(parsed) + `"`
		}
	case field == "message" || field == "description":
		for _, secrets := range m.secrets {
			text = secrets.Hide(text)
		}
		parent[field] = text
	}
}

func eachNamedValue(list any, mask func(name, value string) string) {
	entries, _ := list.([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		name, _ := fields["name"].(string)
		if value, ok := fields["value"].(string); ok {
			fields["value"] = mask(name, value)
		}
	}
}

func (m *masker) variable(name, value string) string {
	switch name {
	case drift.PredictorVariable:
		if text, err := base64.StdEncoding.DecodeString(value); err == nil {
			if text, err = m.object(text); err == nil {
				return base64.StdEncoding.EncodeToString(text)
			}
		}
	case drift.ParametersVariable:
		var parameters []sdep.Parameter
		if json.Unmarshal([]byte(value), &parameters) == nil {
			for i, p := range parameters {
				parameters[i].Value = m.parameter(p.Name, p.Value)
			}
			return m.marshal(parameters)
		}
	case drift.ExtraVariable:
		var settings drift.ExplainerSettings
		if json.Unmarshal([]byte(value), &settings) == nil && settings.Type != "" {
			if settings.InitParameters != nil {
				settings.InitParameters = m.hashJSON(settings.InitParameters)
			}
			return m.marshal(settings)
		}
	}
	if drift.MayBeAddition(name, value) {
		return value
	}
	return m.hash(value)
}

// parameter masks a node's parameter, which becomes part of a variable.
func (m *masker) parameter(name, value string) string {
	if drift.MayBeOwnParameter(name, value) {
		return value
	}
	return m.hash(value)
}

func (m *masker) lastApplied(value string) string {
	text, err := drift.UnpackLastApplied(value)
	if err == nil {
		text, err = m.object(text)
	}
	if err == nil {
		if packed, err := drift.PackLastApplied(text); err == nil {
			return packed
		}
	}
	return m.hash(value)
}

func (m *masker) hashJSON(value any) string { return m.hash(m.marshal(value)) }

// marshal is for values that were decoded from JSON, and so cannot fail to be encoded.
func (*masker) marshal(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
