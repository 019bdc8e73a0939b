package fieldpath

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"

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

// sensitive finds the paths whose values end up in environment variables.
var sensitive = regexp.MustCompile(`(^|\.)(env|parameters)\[|initParameters$|annotations\[seldon\.io/engine-`)

// holdsVariables finds the same in JSON.
var holdsVariables = regexp.MustCompile(`"(env|parameters|initParameters)"|seldon\.io/engine-`)

// Masked returns the difference with the values of environment variables hidden.
func (d Difference) Masked() Difference {
	if d.Order || !sensitive.MatchString(d.Path) || strings.HasSuffix(d.Path, "engine-separate-pod]") {
		return d
	}
	if d.Want != "" {
		d.Want = Hidden
	}
	if d.Got != "" {
		d.Got = Hidden
	}
	return d
}

// render never returns "" for a value that is present. It spells out no structure that
// holds variables, so that Masked can tell from the path alone what must be hidden.
func render(v reflect.Value) string {
	if !v.IsValid() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0 {
		return ""
	}
	switch value := v.Interface().(type) {
	case resource.Quantity:
		return value.String()
	case intstr.IntOrString:
		return orQuotes(value.String())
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
		if holdsVariables.MatchString(text) || len(text) > maxInline && v.Kind() != reflect.Slice {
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
