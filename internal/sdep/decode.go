package sdep

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/fxamacker/cbor/v2"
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

// likeJSON makes the choices of Kubernetes's JSON decoder.
var likeJSON, _ = cbor.DecOptions{
	FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
	IntDec:            cbor.IntDecConvertSignedOrFail,
	DefaultMapType:    reflect.TypeFor[map[string]any](),
}.DecMode()

// Convert sets a typed value from a part of an unstructured object.
func Convert[T any](from any, into *T) error {
	// JSON's decoder first studies every type that a pod spec could hold, and the unstructured converter copies
	// its cache for each new field, which takes a sixth of a short run. CBOR's looks only at what is there.
	var quick, exact T
	if packed, err := cbor.Marshal(from); err == nil && likeJSON.Unmarshal(packed, &quick) == nil {
		*into = quick
		return nil
	}
	// JSON accepts more, such as a number for a quantity, and says where a fault is.
	text, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(text, &exact)
	}
	*into = exact
	return err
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
