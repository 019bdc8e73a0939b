package predict

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A guess is what a model says of one row: a single value, or a score for each class.
type guess struct {
	// values has one string, boolean or number, or else several numbers.
	values []any
	// names are those of the classes, if the answer gives one for each score.
	names []string
}

// The names under which an answer with several parts has the one to score, best first.
var guessNames = []string{
	"predict", "prediction", "predictions", "predicted_class", "label", "class", "classes", "class_ids",
	"predict_proba", "probabilities", "scores",
}

// guessIn takes the prediction for a request of one row. Its error quotes nothing, so a trace may hold it.
func guessIn(prediction object) (guess, error) {
	var g guess
	value := prediction["outputs"]
	for _, key := range predictionFields {
		if prediction[key] != nil && key != "binData" {
			value = prediction[key]
			break
		}
	}
	for {
		list, isList := value.([]any)
		parts, isObject := value.(object)
		switch {
		case isList && len(list) == 1:
			value = list[0]
		case isList && topClass(list) >= 0:
			g.values = list
			if len(g.names) != len(list) {
				g.names = nil
			}
			return g, nil
		case isObject:
			if names := stringsIn(parts["names"]); names != nil {
				g.names = names
			}
			value = partToScore(parts)
		case isList, value == nil:
			return g, errors.New("an answer is neither one value nor one list of scores")
		default:
			return guess{values: []any{value}}, nil
		}
	}
}

// partToScore returns nil if it could be one of several.
func partToScore(parts object) any {
	for _, key := range slices.Concat([]string{"ndarray", "tensor", "tftensor", "values", "data"}, guessNames) {
		if parts[key] != nil {
			return parts[key]
		}
	}
	if len(parts) != 1 {
		return nil
	}
	return slices.Collect(maps.Values(parts))[0]
}

// stringsIn returns nil unless the value is a list of strings.
func stringsIn(value any) (all []string) {
	list, _ := value.([]any)
	for _, item := range list {
		text, ok := item.(string)
		if !ok {
			return nil
		}
		all = append(all, text)
	}
	return all
}

// numericValue reads a label, a class's name or a single value. True is 1, as in Python.
func numericValue(text string) (value float64, ok bool) {
	switch {
	case strings.EqualFold(text, "true"):
		return 1, true
	case strings.EqualFold(text, "false"):
		return 0, true
	}
	value, err := strconv.ParseFloat(numberIn(text), 64)
	return value, err == nil && !math.IsInf(value, 0)
}

// sameClass takes 1.0 for 1, and Setosa for setosa.
func sameClass(a, b string) bool {
	first, firstIsNumber := numericValue(a)
	second, secondIsNumber := numericValue(b)
	return strings.EqualFold(a, b) || firstIsNumber && secondIsNumber && first == second
}
