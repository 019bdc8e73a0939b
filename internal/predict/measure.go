package predict

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
)

func (c *Comparison) measureAnswers(live, copied judgedReply, request string) {
	before := c.Rows
	c.measure(live.prediction(), copied.prediction(), request)
	var alone Comparison
	alone.measure(live.prediction(), live.prediction(), "")
	if !live.empty && c.Rows-before < max(alone.Rows, 1) {
		c.WithoutClasses++
	}
}

// measure finds the largest difference, and the rows with another top class, in the values that both answers have.
func (c *Comparison) measure(live, copied any, request string) {
	switch live := live.(type) {
	case json.Number:
		copied, ok := copied.(json.Number)
		gap := min(math.Abs(float(copied)-float(live)), math.MaxFloat64)
		if ok && gap > c.Largest {
			c.Largest, c.LargestAt = gap, request
		}
	case object:
		copied, _ := copied.(object)
		copied = withClassesInOrder(stringsIn(live["names"]), copied)
		for key, value := range live {
			if key != "shape" {
				c.measure(inRows(live, value), inRows(copied, copied[key]), request)
			}
		}
	case []any:
		copied, _ := copied.([]any)
		for i := range min(len(live), len(copied)) {
			c.measure(live[i], copied[i], request)
			c.countRow(topClass(live[i]), topClass(copied[i]))
		}
	}
}

func (c *Comparison) countRow(liveTop, copyTop int) {
	if liveTop < 0 || copyTop < 0 {
		return
	}
	c.Rows++
	if liveTop != copyTop {
		c.TopChanged++
	}
}

// inRows cuts the flat values of a tensor into rows, if its shape has two dimensions. Anything else is returned as it is.
func inRows(tensor object, value any) any {
	shape, _ := tensor["shape"].([]any)
	flat, _ := value.([]any)
	if len(shape) != 2 || topClass(flat) < 0 {
		return value
	}
	width, _ := shape[1].(json.Number)
	var rows []any
	for row := range slices.Chunk(flat, int(max(min(float(width), float64(len(flat))), 1))) {
		rows = append(rows, row)
	}
	return rows
}

// topClass returns the place of the highest in a list of two or more numbers, or else -1.
func topClass(value any) (top int) {
	scores, _ := value.([]any)
	if len(scores) < 2 {
		return -1
	}
	for i, score := range scores {
		number, ok := score.(json.Number)
		if !ok {
			return -1
		}
		if float(number) > float(scores[top].(json.Number)) {
			top = i
		}
	}
	return top
}

// withClassesInOrder returns the data of an answer with its scores in the order of these names, if it has the same
// names in another order. The top class is the name, and not its place.
func withClassesInOrder(names []string, data object) object {
	own := stringsIn(data["names"])
	if slices.Equal(names, own) || !slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(own))) {
		return data
	}
	order := make([]int, len(names))
	places := map[string]int{}
	for i, name := range own {
		places[name] = i
	}
	for i, name := range names {
		order[i] = places[name]
	}
	return reordered(data, order).(object)
}

// reordered moves the numbers in each row of a value. The flat values of a tensor are several rows.
func reordered(value any, order []int) any {
	switch value := value.(type) {
	case object:
		result := maps.Clone(value)
		for key := range value {
			if key != "shape" {
				result[key] = reordered(value[key], order)
			}
		}
		return result
	case []any:
		result := make([]any, len(value))
		isRows := topClass(value) >= 0 && len(value)%len(order) == 0
		for i := range value {
			if place := i % len(order); isRows {
				result[i] = value[i-place+order[place]]
			} else {
				result[i] = reordered(value[i], order)
			}
		}
		return result
	}
	return value
}
