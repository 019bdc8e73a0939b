package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// maxListed bounds each list in a summary. The JSON output has them whole.
const maxListed = 20

func mark(outcome wait.Outcome) string {
	switch outcome {
	case wait.Available:
		return "✓"
	case wait.Interrupted, wait.Progressing:
		return "…"
	default:
		return "✗"
	}
}

func verdict(r wait.Result) string {
	if r.Reason == "" {
		return string(r.Outcome)
	}
	return fmt.Sprintf("%s (%s)", r.Outcome, r.Reason)
}

func headline(name string, r wait.Result) string {
	reason := ""
	if r.Reason != "" {
		reason = " (" + string(r.Reason) + ")"
	}
	return fmt.Sprintf("%s after %s%s: %s", strings.TrimSpace(name+" "+string(r.Outcome)), words.Duration(r.Elapsed), reason, r.Message)
}

// explanation returns what follows a headline: what happened, to which object, and what to do next.
func explanation(r wait.Result, now time.Time) []string {
	var lines []string
	if p := r.Problem; p != nil {
		lines = append(lines, describeProblem(*p, p.Message != r.Message)...)
	}
	if r.Outcome == wait.TimedOut || r.Reason == status.OperatorSilent {
		for _, d := range listed(r.Report.Drift) {
			if line := d.Object + ": " + d.String(); !strings.Contains(r.Message, line) {
				lines = append(lines, line)
			}
		}
	}
	if len(r.Report.StalePods) > 0 && r.Outcome != wait.Superseded {
		lines = append(lines, stalePods(r.Report.StalePods, now)...)
	}
	switch serving := oldPodsServing(r.Report); {
	case r.Outcome == wait.Superseded, r.Reason == status.SpecNotHonoured: // these pods are not the previous version's
	case serving == 1:
		lines = append(lines, "The 1 old pod still serves the previous version.")
	case serving > 1:
		lines = append(lines, fmt.Sprintf("The %d old pods still serve the previous version.", serving))
	}
	if len(r.Flips) > 0 {
		longest := slices.MaxFunc(r.Flips, func(a, b wait.Flip) int { return cmp.Compare(a.Length, b.Length) })
		lines = append(lines, fmt.Sprintf("Debounced %s to Failed, for at most %s.", words.Count(len(r.Flips), "flip"), words.Duration(longest.Length)))
	}
	for _, w := range r.Warnings {
		if w.Reason != r.Reason {
			lines = append(lines, fmt.Sprintf("Warning (%s): %s", w.Reason, w.Message))
		}
	}
	for _, note := range r.Report.Notes {
		lines = append(lines, "Note: "+note)
	}
	for _, check := range r.Report.Skipped {
		lines = append(lines, "Note: skipped the check of "+check)
	}
	if r.Outcome == wait.Interrupted && r.Applied {
		lines = append(lines, "The rollout goes on.", fmt.Sprintf("Next: kubectl seldon status -w %s -n %s", r.Name, r.Namespace))
	} else if r.Next != "" {
		lines = append(lines, "Next: "+r.Next)
	}
	return lines
}

func listed[T any](all []T) []T { return all[:min(len(all), maxListed)] }

func describeProblem(p status.Problem, withMessage bool) []string {
	var lines []string
	if withMessage {
		lines = append(lines, fmt.Sprintf("Likely cause (%s): %s", p.Reason, p.Message))
	}
	switch {
	case p.Pod != "" && p.Predictor == "":
		lines = append(lines, "pod "+p.Pod)
	case p.Pod != "":
		lines = append(lines, fmt.Sprintf("predictor %s, pod %s", p.Predictor, p.Pod))
	case p.Predictor != "":
		lines = append(lines, fmt.Sprintf("predictor %s, Deployment %s", p.Predictor, p.Deployment))
	}
	lines = append(lines, listed(p.Details)...)
	for _, log := range p.Logs {
		lines = append(lines, "  │ "+log)
	}
	for _, event := range p.Events {
		_, message, _ := strings.Cut(event, ": ")
		if !slices.Contains(p.Details, message) {
			lines = append(lines, "event "+event)
		}
	}
	return lines
}

func oldPodsServing(report status.Report) int {
	serving := 0
	for _, d := range report.Deployments {
		for _, rs := range d.ReplicaSets {
			for _, pod := range rs.Pods {
				if pod.Ready && (pod.Stale != "" || !d.CarriesSpec) {
					serving++
				}
			}
		}
	}
	return serving
}

func age(created, now time.Time) string { return duration.HumanDuration(max(now.Sub(created), 0)) }

func stalePods(pods []status.Pod, now time.Time) []string {
	rows := [][]string{{"STALE POD", "HASH", "AGE", "STATE", "IMAGE", "WHY"}}
	for _, pod := range listed(pods) {
		rows = append(rows, []string{pod.Name, pod.Hash, age(pod.Created, now), pod.State, pod.Image, pod.Stale})
	}
	lines := columns(rows)
	if len(pods) > maxListed {
		lines = append(lines, fmt.Sprintf("and %d more", len(pods)-maxListed))
	}
	return lines
}

// columns aligns rows as kubectl does.
func columns(rows [][]string) []string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = words.Line(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a strings.Builder cannot fail
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

func errorLines(err *joberr.Error) []string {
	message, more, _ := strings.Cut(err.Message, "\n")
	lines := []string{fmt.Sprintf("✗ Error (%s): %s", err.Reason, message)}
	for line := range strings.Lines(more) {
		lines = append(lines, "  "+strings.TrimRight(line, "\n"))
	}
	for _, detail := range err.Details {
		lines = append(lines, "  "+detail)
	}
	if err.Next != "" {
		lines = append(lines, "  Next: "+err.Next)
	}
	return lines
}
