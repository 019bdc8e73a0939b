package predict

import (
	"encoding/json"
	"math"
	"slices"
)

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
