//go:build unix

package sandbox

import (
	"fmt"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// maxNesting bounds a type that contains itself, as the graph does, since a structural schema cannot recurse.
const maxNesting = 11

// schema is the part of OpenAPI that the CRDs need.
type schema struct {
	Type                 string            `json:"type,omitempty"`
	Format               string            `json:"format,omitempty"`
	Pattern              string            `json:"pattern,omitempty"`
	Properties           map[string]schema `json:"properties,omitempty"`
	Required             []string          `json:"required,omitempty"`
	Items                *schema           `json:"items,omitempty"`
	AdditionalProperties *schema           `json:"additionalProperties,omitempty"`
	IntOrString          bool              `json:"x-kubernetes-int-or-string,omitempty"`
	Schemaless           bool              `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
}

var anyObject = schema{Type: "object", Schemaless: true}

// ownEncodings are the types whose JSON does not follow their fields.
var ownEncodings = map[reflect.Type]schema{
	reflect.TypeFor[resource.Quantity]():  {IntOrString: true, Pattern: `^[+-]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$`},
	reflect.TypeFor[intstr.IntOrString](): {IntOrString: true},
	reflect.TypeFor[metav1.Time]():        {Type: "string", Format: "date-time"},
	reflect.TypeFor[metav1.FieldsV1]():    anyObject,
}

// schemaOf describes t's JSON. open counts how often each struct type encloses this one.
func schemaOf(t reflect.Type, open map[reflect.Type]int) schema {
	if s, ok := ownEncodings[t]; ok {
		return s
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), open)
	case reflect.String:
		return schema{Type: "string"}
	case reflect.Bool:
		return schema{Type: "boolean"}
	case reflect.Int32, reflect.Int64:
		return schema{Type: "integer", Format: t.Kind().String()}
	case reflect.Slice:
		return schema{Type: "array", Items: new(schemaOf(t.Elem(), open))}
	case reflect.Map:
		return schema{Type: "object", AdditionalProperties: new(schemaOf(t.Elem(), open))}
	case reflect.Struct:
		return schemaOfStruct(t, open)
	default:
		panic(fmt.Sprintf("no schema for %s", t))
	}
}

func schemaOfStruct(t reflect.Type, open map[reflect.Type]int) schema {
	s := schema{Type: "object", Properties: map[string]schema{}}
	if open[t] == maxNesting {
		return s
	}
	open[t]++
	defer func() { open[t]-- }()
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			maps.Copy(s.Properties, schemaOf(field.Type, open).Properties)
			continue
		}
		s.Properties[name] = schemaOf(field.Type, open)
		if field.Tag.Get("crd") == "required" {
			s.Required = append(s.Required, name)
		}
	}
	return s
}
