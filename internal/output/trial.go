package output

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/operator/harmless"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
)

// Tried prints how a copy would be made, in a dry run, or else how it compares. A failure's details come at the end.
func (p *Plain) Tried(t *report.Trial) {
	if t.Result == nil {
		p.out.line("%s: would be tried as %s", p.names.of(t.Model), t.Copy)
		for _, change := range t.Changes {
			p.out.line("  %s: %s", change.Path, change.What)
		}
		return
	}
	if t.Result.Outcome == tracker.Available {
		p.passed[t.Key()] = true
		p.summary(*t.Result)
	}
	for _, line := range comparisonLines(t, p.names.of(t.Key())) {
		p.out.line("%s", line)
	}
}

// A factRow is one of the table under a copy's result.
type factRow struct {
	shown       bool
	label, text string
}

func comparisonLines(t *report.Trial, name string) (lines []string) {
	for _, predictor := range t.Predictors {
		heading := name + ", predictor " + predictor + ":"
		var facts []factRow
		if a := t.Accuracies[predictor]; a != nil {
			facts = accuracyRows(a)
		}
		if c := t.Comparisons[predictor]; c != nil && c.NotCompared == "" {
			heading = name + ", against the live predictor " + c.Predictor + ":"
			facts = append(facts, comparisonRows(c)...)
		}
		var rows [][]string
		for _, fact := range facts {
			if fact.shown {
				rows = append(rows, []string{fact.label, fact.text})
			}
		}
		if len(rows) == 0 {
			continue
		}
		lines = append(lines, heading)
		for _, line := range fitColumns(rows, layout.Unlimited) {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

func comparisonRows(c *predict.Comparison) []factRow {
	return []factRow{
		{true, "answers that differ", share(c.Differed, c.Compared)},
		{c.LiveUnstable > 0, "of those, live answers vary too", strconv.Itoa(c.LiveUnstable)},
		{c.LiveUnstable > 0 || c.Changed != c.Differed, "changed beyond chance", share(c.Changed, c.Compared)},
		{c.Largest > 0, "largest difference", fmt.Sprintf("%.4g (%s)", c.Largest, c.LargestAt)},
		{c.Rows > 0, "rows with a different class", share(c.TopChanged, c.Rows)},
		{c.ClassesChanged() != c.TopChanged, "of those, beyond chance", share(c.ClassesChanged(), c.Rows)},
		{c.LiveFailed > 0, "left out: the live model fails", namedCount(c.LiveFailed, c.LiveFailedAt)},
		{c.BothFailed > 0, "of those, the copy fails too", namedCount(c.BothFailed, c.BothFailedAt)},
		{true, "median latency", "copy " + words.Latency(c.New.Median) + ", live " + words.Latency(c.Live.Median)},
		{true, "99th percentile", "copy " + words.Latency(c.New.P99) + ", live " + words.Latency(c.Live.P99)},
	}
}

func accuracyRows(a *predict.Accuracy) []factRow {
	both := func(describe func(predict.Score) string) string {
		if a.Live == nil {
			return describe(a.New)
		}
		return "copy " + describe(a.New) + ", live " + describe(*a.Live)
	}
	accuracy := func(s predict.Score) string {
		if s.NoAccuracy != "" {
			return "not measured (" + s.NoAccuracy + ")"
		}
		return fmt.Sprintf("%s (%d of %d)", predict.Percent(s.Correct, a.Labelled), s.Correct, a.Labelled)
	}
	meanError := func(s predict.Score) string {
		if s.MeanError == nil {
			return "not measured"
		}
		return fmt.Sprintf("%.6g", *s.MeanError)
	}
	return []factRow{
		{a.New.NoAccuracy == "" || a.New.MeanError == nil, "accuracy", both(accuracy)},
		{a.New.MeanError != nil, "mean absolute error", both(meanError)},
		{a.Unlabelled > 0, "requests with no label", strconv.Itoa(a.Unlabelled)},
	}
}

func share(part, whole int) string {
	return fmt.Sprintf("%d of %d (%.3g%%)", part, whole, 100*float64(part)/float64(max(whole, 1)))
}

// namedCount returns a count of requests with the names of the first few, as "7 (line 2, line 5, …)".
func namedCount(count int, names []string) string {
	list := strings.Join(names, ", ")
	if count > len(names) {
		list += ", …"
	}
	return fmt.Sprintf("%d (%s)", count, list)
}

// untouched is the last word of a command that has only tried.
func (e Ending) untouched(names *names) string {
	if e.ExitCode == 0 {
		return "✓ the try has passed; the live model was not touched"
	}
	return "✗ " + e.cause(names) + "; the live model was not touched"
}

// Tried writes a line.
func (j *JSON) Tried(t *report.Trial) {
	line := trialLine{
		head: newHead("trial", j.now(), t.Model.Namespace, t.Model.Name), Copy: t.Copy, Predictors: list(t.Predictors),
		Changes:     list(t.Changes),
		Comparisons: []comparisonBody{}, DryRun: t.Result == nil,
	}
	if t.Result != nil {
		line.Result = new(newResultBody(t.Result.Result))
	}
	for _, predictor := range t.Predictors {
		if c := t.Comparisons[predictor]; c != nil {
			line.Comparisons = append(line.Comparisons, newComparisonBody(predictor, c))
		}
		if a := t.Accuracies[predictor]; a != nil {
			line.Accuracies = append(line.Accuracies, newAccuracyBody(predictor, a))
		}
	}
	j.write(line)
}

type trialLine struct {
	head
	Copy        string            `json:"copy"`
	Predictors  []string          `json:"predictors"`
	Changes     []harmless.Change `json:"changes"`
	DryRun      bool              `json:"dryRun,omitempty"`
	Result      *resultBody       `json:"result,omitempty"`
	Comparisons []comparisonBody  `json:"comparisons"`
	Accuracies  []accuracyBody    `json:"accuracies,omitempty"`
}

type accuracyBody struct {
	Predictor  string `json:"predictor"`
	Labelled   int    `json:"labelled"`
	Unlabelled int    `json:"unlabelled"`
	scoreBody
	Live *scoreBody `json:"live,omitempty"`
}

type scoreBody struct {
	Correct    *int     `json:"correct,omitempty"`
	Accuracy   *float64 `json:"accuracy,omitempty"`
	NoAccuracy string   `json:"noAccuracy,omitempty"`
	MeanError  *float64 `json:"meanAbsoluteError,omitempty"`
}

func newAccuracyBody(predictor string, a *predict.Accuracy) accuracyBody {
	body := accuracyBody{Predictor: predictor, Labelled: a.Labelled, Unlabelled: a.Unlabelled, scoreBody: newScoreBody(a.New, a.Labelled)}
	if a.Live != nil {
		body.Live = new(newScoreBody(*a.Live, a.Labelled))
	}
	return body
}

func newScoreBody(s predict.Score, labelled int) scoreBody {
	body := scoreBody{NoAccuracy: s.NoAccuracy, MeanError: s.MeanError}
	if s.NoAccuracy == "" {
		body.Correct, body.Accuracy = &s.Correct, new(float64(s.Correct)/float64(labelled))
	}
	return body
}

type comparisonBody struct {
	Predictor         string      `json:"predictor"`
	LivePredictor     string      `json:"livePredictor,omitempty"`
	LivePod           string      `json:"livePod"`
	NotCompared       string      `json:"notCompared,omitempty"`
	Compared          int         `json:"compared"`
	Changed           int         `json:"changed"`
	LiveFailed        int         `json:"liveFailed"`
	LiveUnstable      int         `json:"liveUnstable"`
	Differed          int         `json:"differed"`
	LiveFailedAt      []string    `json:"liveFailedAt,omitempty"`
	BothFailed        int         `json:"bothFailed"`
	BothFailedAt      []string    `json:"bothFailedAt,omitempty"`
	LargestDifference float64     `json:"largestDifference"`
	LargestAt         string      `json:"largestDifferenceAt"`
	Rows              int         `json:"scoreRows"`
	TopClassChanged   int         `json:"topClassChanged"`
	ClassChanged      int         `json:"classChanged"`
	ShapeChanged      int         `json:"shapeChanged"`
	Latency           latencyBody `json:"latency"`
	LiveLatency       latencyBody `json:"liveLatency"`
}

func newComparisonBody(predictor string, c *predict.Comparison) comparisonBody {
	return comparisonBody{
		Predictor: predictor, LivePredictor: c.Predictor, LivePod: c.Pod, NotCompared: c.NotCompared,
		Compared: c.Compared, Differed: c.Differed, Changed: c.Changed, LiveUnstable: c.LiveUnstable,
		LiveFailed: c.LiveFailed, LiveFailedAt: c.LiveFailedAt, BothFailed: c.BothFailed, BothFailedAt: c.BothFailedAt,
		LargestDifference: c.Largest, LargestAt: c.LargestAt,
		Rows: c.Rows, TopClassChanged: c.TopChanged, ClassChanged: c.ClassesChanged(), ShapeChanged: c.Reshaped,
		Latency: newLatencyBody(c.New), LiveLatency: newLatencyBody(c.Live),
	}
}

type latencyBody struct {
	MedianSeconds float64 `json:"medianSeconds"`
	P99Seconds    float64 `json:"p99Seconds"`
}

func newLatencyBody(l predict.Latencies) latencyBody {
	return latencyBody{l.Median.Round(time.Microsecond).Seconds(), l.P99.Round(time.Microsecond).Seconds()}
}
