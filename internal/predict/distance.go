package predict

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
)

// distance says how unlike two predictions are. Each value adds from 0 to 1, so that no large number drowns the rest.
func distance(a, b any) float64 {
	switch a := a.(type) {
	case object:
		if b, ok := b.(object); ok {
			return objectDistance(a, b)
		}
	case []any:
		if b, ok := b.([]any); ok {
			return listDistance(a, b)
		}
	case json.Number:
		if b, ok := b.(json.Number); ok {
			return numberDistance(float(a), float(b))
		}
	case string:
		if b, ok := b.(string); ok {
			return textDistance(a, b)
		}
	default:
		if a == b {
			return 0
		}
	}
	return 1
}

func objectDistance(a, b object) (sum float64) {
	for _, key := range slices.Sorted(maps.Keys(a)) { // in order, so that equal answers round alike
		sum += distance(a[key], b[key])
	}
	for key := range b {
		if _, shared := a[key]; !shared {
			sum++
		}
	}
	return sum
}

func listDistance(a, b []any) float64 {
	shared := min(len(a), len(b))
	sum := float64(max(len(a), len(b)) - shared)
	for i := range shared {
		sum += distance(a[i], b[i])
	}
	return sum
}

func numberDistance(a, b float64) float64 {
	if a == b {
		return 0
	}
	scale := max(math.Abs(a), math.Abs(b))
	a, b = a/scale, b/scale
	return math.Abs(a-b) / (math.Abs(a) + math.Abs(b))
}

// textDistance is the share of the pairs of neighbouring bytes that only one of the texts has.
func textDistance(a, b string) float64 {
	if a == b {
		return 0
	}
	surplus := map[string]int{}
	for text, sign := range map[string]int{" " + a + " ": 1, " " + b + " ": -1} {
		for i := range len(text) - 1 {
			surplus[text[i:i+2]] += sign
		}
	}
	var unshared int
	for _, count := range surplus {
		unshared += max(count, -count)
	}
	return float64(unshared) / float64(len(a)+len(b)+2)
}
