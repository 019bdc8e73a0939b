package predict

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// maxClasses is how many different whole numbers are surely classes. For more, the distance from a label matters too.
const maxClasses = 10

// An Accuracy is how the answers of a copy, and perhaps of a live pod, stand to the labels of the rows.
type Accuracy struct {
	// Labelled counts the requests that have a label, and Unlabelled the others.
	Labelled, Unlabelled int
	New                  Score
	// Live is nil unless answers were compared.
	Live *Score
}

// A Score is how one model does on the labelled rows.
type Score struct {
	// Correct counts the right answers. A request that the model fails is not among them.
	Correct int
	// NoAccuracy says why Correct means nothing, or is empty. It quotes no data, so a trace may hold it.
	NoAccuracy string
	// MeanError is the mean absolute error of the answers. It is nil unless the labels are numbers that may be no classes.
	MeanError *float64
}

// A scorer builds a Score.
type scorer struct {
	answered int
	// unreadable is set once an answer cannot be held against its label.
	unreadable string

	// Among lists of scores, the labels are all names of classes, or else all indexes.
	lists, named, rightByName, indexes, rightByIndex int

	values, rightValues int
	numbers             int
	sumOfErrors         float64
	hasFractions        bool
	hasText             bool
	labels              map[float64]bool
}

func (s *scorer) add(label string, answer judgedReply) {
	if !answer.isComparable() || answer.empty {
		return
	}
	s.answered++
	g, err := guessIn(answer.prediction())
	switch {
	case err != nil:
		s.unreadable = err.Error()
	case len(g.values) > 1:
		s.addScores(label, g)
	default:
		s.addValue(label, g.values[0])
	}
}

func (s *scorer) addScores(label string, g guess) {
	top := topClass(g.values)
	s.lists++
	if slices.ContainsFunc(g.names, func(name string) bool { return sameClass(name, label) }) {
		s.named++
		if sameClass(g.names[top], label) {
			s.rightByName++
		}
	}
	if index, ok := numericValue(label); ok && isWhole(index) && index >= 0 && index < float64(len(g.values)) {
		s.indexes++
		if index == float64(top) {
			s.rightByIndex++
		}
	}
}

func (s *scorer) addValue(label string, value any) {
	text := strings.TrimSpace(fmt.Sprint(value))
	s.values++
	if sameClass(text, label) {
		s.rightValues++
	}
	want, labelIsNumber := numericValue(label)
	got, valueIsNumber := numericValue(text)
	if !labelIsNumber || !valueIsNumber {
		s.hasText = s.hasText || !labelIsNumber && !valueIsNumber
		return
	}
	s.numbers++
	s.sumOfErrors = min(s.sumOfErrors+math.Abs(got-want), math.MaxFloat64)
	s.hasFractions = s.hasFractions || !isWhole(want) || !isWhole(got)
	if s.labels == nil {
		s.labels = map[float64]bool{}
	}
	s.labels[want] = true
}

func isWhole(value float64) bool { return value == math.Trunc(value) }

func (s *scorer) score() Score {
	switch {
	case s.unreadable != "":
		return Score{NoAccuracy: s.unreadable}
	case s.answered == 0:
		return Score{NoAccuracy: "no row with a label was answered"}
	case s.lists > 0 && s.values > 0:
		return Score{NoAccuracy: "some answers are lists of scores, and others single values"}
	case s.values > 0:
		return s.scoreOfValues()
	case s.named < s.lists && s.indexes == s.lists:
		return Score{Correct: s.rightByIndex}
	case s.named > 0: // a label that names no class is one that the model gets wrong
		return Score{Correct: s.rightByName}
	}
	return Score{NoAccuracy: "the answers are lists of scores, and the labels are neither the names of their classes nor indexes from 0"}
}

func (s *scorer) scoreOfValues() Score {
	score := Score{Correct: s.rightValues}
	allNumbers := s.numbers == s.values
	switch {
	case s.numbers == 0 && !s.hasText:
		return Score{NoAccuracy: "either the labels or the answers are text, and the others are numbers"}
	case s.hasFractions && !s.hasText:
		score = Score{NoAccuracy: "the labels or the answers are numbers with fractions, so they are not classes"}
	}
	if allNumbers && (s.hasFractions || len(s.labels) > maxClasses) {
		score.MeanError = new(s.sumOfErrors / float64(s.numbers))
	}
	return score
}

// scorers build an Accuracy.
type scorers struct {
	labelled, unlabelled int
	ofCopy, ofLive       scorer
}

func (s *scorers) add(e exchange) {
	label := e.Request.Label
	if label == "" {
		s.unlabelled++
		return
	}
	s.labelled++
	s.ofCopy.add(label, e.ofCopy)
	s.ofLive.add(label, e.ofLive)
}

// result is nil if no request has a label. The comparison may be nil.
func (s *scorers) result(c *Comparison) *Accuracy {
	if s.labelled == 0 {
		return nil
	}
	a := &Accuracy{Labelled: s.labelled, Unlabelled: s.unlabelled, New: s.ofCopy.score()}
	if c != nil && c.NotCompared == "" {
		a.Live = new(s.ofLive.score())
	}
	return a
}

// HasLabels reports whether any request has one.
func (c Check) HasLabels() bool {
	return slices.ContainsFunc(c.Cases, func(one Case) bool { return one.Request.Label != "" })
}
