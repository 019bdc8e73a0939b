package fieldpath

import (
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Hidden stands for a value that is masked, and Elided for a structure that is not spelt out.
const (
	Hidden = "(hidden)"
	Elided = "{…}"
)

const maxInline = 160

// A Summariser is a structure that says in a few words what it holds.
type Summariser interface{ Summary() string }

// render never returns "" for a value that is present. A structure is JSON, unless that is too long to read.
func render(v reflect.Value) string {
	if !v.IsValid() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0 {
		return ""
	}
	switch value := v.Interface().(type) {
	case resource.Quantity:
		return value.String()
	case intstr.IntOrString:
		return orQuotes(value.String())
	case Summariser:
		return value.Summary()
	case corev1.EnvVar:
		if value.ValueFrom != nil {
			return "from " + marshal(value.ValueFrom)
		}
		return orQuotes(value.Value)
	case corev1.Container:
		if value.Image != "" {
			return value.Image
		}
		return Elided
	}
	switch v.Kind() {
	case reflect.Struct, reflect.Map, reflect.Slice:
		text := marshal(v.Interface())
		if len(text) > maxInline && v.Kind() != reflect.Slice {
			return Elided
		}
		return text
	default:
		return orQuotes(fmt.Sprint(v.Interface()))
	}
}

func orQuotes(text string) string {
	if text == "" {
		return `""`
	}
	return text
}

func marshal(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return Elided
	}
	return string(text)
}
