package predict

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// shapeDifference returns the first place where the copy's answer would break a caller of the live model, or nil.
func shapeDifference(live, copied judgedReply) *difference {
	if live.empty { // it shows no shape
		return nil
	}
	return otherShape("", live.content, copied.content, true)
}

// otherShape returns the first place where an answer lacks a field of the live one, or has another type or shape.
// Outside of tensors, as in jsonData, the length of a list is no part of that.
func otherShape(key string, live, got any, tensor bool) *difference {
	differs := &difference{want: live, got: got}
	switch {
	case live == nil:
		return nil
	case reflect.TypeOf(live) != reflect.TypeOf(got):
		return differs
	case tensor && (key == "shape" || key == "datatype" || key == "dtype"):
		return Check{}.differ(live, got)
	}
	switch live := live.(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(live)) {
			value, ok := got.(object)[key]
			if !ok {
				value = absent{}
			}
			if d := otherShape(key, live[key], value, tensor && key != "jsonData" && key != "meta"); d != nil {
				return d.under("." + key)
			}
		}
	case []any:
		got := got.([]any)
		if tensor && len(live) != len(got) {
			return differs
		}
		for i := range min(len(live), len(got)) {
			if d := otherShape("", live[i], got[i], tensor); d != nil {
				return d.under(fmt.Sprintf("[%d]", i))
			}
		}
	}
	return nil
}
