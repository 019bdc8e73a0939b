package sdep

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// Decode reads a SeldonDeployment. Like the operator, it passes over fields that it does not know.
func Decode(object *unstructured.Unstructured) (*SeldonDeployment, error) {
	var s SeldonDeployment
	if err := Convert(object.Object, &s); err != nil {
		return nil, fmt.Errorf("SeldonDeployment %s cannot be read: %s", object.GetName(), Describe(err))
	}
	return &s, nil
}

// Convert sets a typed value from a part of an unstructured object. It goes through
// JSON because that decoder, unlike the unstructured converter, names the field at fault.
func Convert(from, into any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

var wrongType = regexp.MustCompile(`cannot unmarshal (\w+).* field \w*\.(\S+) of type (\S+)`)

// Describe words an error of Convert without Go's types.
func Describe(err error) string {
	match := wrongType.FindStringSubmatch(err.Error())
	switch {
	case match == nil:
		return err.Error()
	case match[3] == "string":
		return fmt.Sprintf("%s must be a string, not a %s; put it in quotes", match[2], match[1])
	case strings.HasPrefix(match[3], "int"):
		return fmt.Sprintf("%s must be a whole number, without quotes", match[2])
	default:
		return fmt.Sprintf("%s must not be of type %s", match[2], match[1])
	}
}
