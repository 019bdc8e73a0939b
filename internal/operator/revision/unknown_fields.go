package revision

import (
	"maps"
	"strconv"

	"k8s.io/apimachinery/pkg/util/json"
)

// unknownFields returns the values of a JSON text that were lost as it was decoded, by path.
// A later operator may know more fields, and a change in one of those cannot be reversed.
func unknownFields(text []byte, decoded any) map[string]string {
	all, known := leaves(text), leaves([]byte(encode(decoded)))
	maps.DeleteFunc(all, func(path, _ string) bool { return hasKey(known, path) })
	return all
}

func leaves(text []byte) map[string]string {
	found := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				walk(path+"."+key, child)
			}
		case []any:
			for i, child := range value {
				walk(path+"."+strconv.Itoa(i), child)
			}
		default:
			if value != nil && value != "" && value != false && value != int64(0) {
				found[path[min(len(path), 1):]] = encode(value)
			}
		}
	}
	var root any
	_ = json.Unmarshal(text, &root) // it has been decoded once already
	walk("", root)
	return found
}
