package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// maxListed bounds each list in a summary. The JSON output has them whole.
const maxListed = 20

func mark(outcome tracker.Outcome) string {
	switch outcome {
	case tracker.Available:
		return "✓"
	case tracker.Interrupted, tracker.Progressing:
		return "…"
	default:
		return "✗"
	}
}

func verdict(r tracker.Result) string {
	if r.Reason == "" {
		return string(r.Outcome)
	}
	return fmt.Sprintf("%s (%s)", r.Outcome, r.Reason)
}

func headline(name string, r tracker.Result) string {
	reason := ""
	if r.Reason != "" {
		reason = " (" + string(r.Reason) + ")"
	}
	return fmt.Sprintf("%s after %s%s: %s",
		strings.TrimSpace(name+" "+string(r.Outcome)), words.Duration(r.Elapsed), reason, describe.Brief(r.Message))
}

// explanation returns what follows a headline: the cause, what it means for the model, and what to do next.
func explanation(r report.Result, now time.Time, width int) []string {
	var outage []string
	if r.Report.NotServing {
		outage = []string{"Outage: " + describe.NotServing}
	}
	lines := slices.Concat(outage, causes(r), callerLines(r.Report.Traffic), oldPods(r.Result, now, width), remarks(r.Result))
	if r.Outcome == tracker.Interrupted && r.Applied && r.Rollback == nil {
		lines = append(lines, "The rollout continues in the cluster.")
	}
	if r.Next != "" {
		lines = append(lines, "Next: "+r.Next)
	}
	if r.Undo != "" {
		lines = append(lines, "To roll back: "+r.Undo)
	}
	return lines
}

func listed[T any](all []T) []T { return all[:min(len(all), maxListed)] }

func causes(r report.Result) []string {
	var lines []string
	if p := r.Problem; p != nil {
		if !strings.HasSuffix(r.Message, p.Message) {
			lines = append(lines, fmt.Sprintf("Likely cause (%s): %s", p.Reason, p.Message))
		}
		shown := *p
		if r.Rollback != nil && r.Rollback.Applied && p.Pod != "" && !hasPod(r.Report, p.Pod) {
			shown.Pod += " (replaced since)"
		}
		lines = append(lines, describeProblem(shown)...)
	}
	if r.Outcome == tracker.TimedOut || r.Reason == status.OperatorSilent {
		for _, d := range listed(r.Report.Drift) {
			if line := d.Object + ": " + d.String(); !strings.Contains(r.Message, line) {
				lines = append(lines, describe.Brief(line))
			}
		}
	}
	return lines
}

func hasPod(now status.Report, name string) bool {
	for _, pod := range describe.Pods(now) {
		if pod.Name == name {
			return true
		}
	}
	return false
}

func describeProblem(p status.Problem) []string {
	var lines []string
	for _, detail := range listed(p.Details) {
		lines = append(lines, describe.Brief(detail))
	}
	for _, log := range p.Logs {
		lines = append(lines, "  │ "+log)
	}
	for _, event := range describe.Events(p) {
		lines = append(lines, "Event "+describe.Brief(event))
	}
	switch {
	case p.Pod != "":
		lines = append(lines, "Pod: "+p.Pod)
	case p.Deployment != "" && p.Deployment != p.Predictor: // which is a plain workload, and named already
		lines = append(lines, "Deployment: "+p.Deployment)
	}
	return lines
}

// oldPods says which pods keep the model up, and lists the other stale ones of a wait that has ended badly.
func oldPods(r tracker.Result, now time.Time, width int) []string {
	stale := unfinished(r.Report.StalePods)
	switch {
	case r.Outcome == tracker.Superseded, r.Reason == status.SpecNotHonoured: // these pods are not the previous version's
		return nil
	case r.Outcome == tracker.Available && len(stale) > 0:
		return []string{"Still shutting down: " + words.Count(len(stale), "old pod") + podNames(stale)}
	case r.Reason == status.StalePods:
		return stalePods(stale, now, width)
	}
	var lines []string
	if serving := describe.StillServing(r.Report); len(serving) > 0 {
		lines = append(lines, "Still serving: "+describe.PodsWithModels(serving)+podNames(serving))
	}
	if len(r.Report.Routes) > 0 {
		lines = append(lines, "Traffic: "+describe.Routes(r.Report.Routes))
	}
	return append(lines, stalePods(slices.DeleteFunc(stale, func(p status.Pod) bool { return p.Ready }), now, width)...)
}

func podNames(pods []status.Pod) string {
	var all []string
	for _, pod := range pods {
		all = append(all, describe.ShortName(pod))
	}
	return " (" + words.Some(all, 3) + ")"
}

// unfinished leaves out the evicted and completed pods. An old pod is one of those for a moment before it goes.
func unfinished(pods []status.Pod) []status.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p status.Pod) bool { return p.Finished })
}

func recoveries(flips []tracker.Flip) string {
	longest := slices.MaxFunc(flips, func(a, b tracker.Flip) int { return cmp.Compare(a.Length, b.Length) })
	length := words.Duration(longest.Length)
	if len(flips) == 1 {
		return fmt.Sprintf("The operator reported Failed for %s, then recovered.", length)
	}
	return fmt.Sprintf("The operator reported Failed %d times, for at most %s, and recovered each time.", len(flips), length)
}

func remarks(r tracker.Result) []string {
	var lines []string
	if len(r.Flips) > 0 {
		lines = append(lines, recoveries(r.Flips))
	}
	for _, w := range describe.Warnings(r.Warnings, r.Report) {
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
	return lines
}

func stalePods(pods []status.Pod, now time.Time, width int) []string {
	if len(pods) == 0 {
		return nil
	}
	rows := [][]string{{"STALE POD", "AGE", "STATE", "MODEL", "WHY"}}
	for _, pod := range listed(pods) {
		state := pod.State
		if pod.Terminating {
			state += words.For(pod.Since, now)
		}
		rows = append(rows, []string{pod.Name, age(pod.Created, now), state, cmp.Or(pod.ModelURI, pod.Image), pod.Stale})
	}
	if width < 1 {
		width = layout.Unlimited
	}
	lines := fitColumns(rows, width, 0, 3, 4)
	if len(pods) > maxListed {
		lines = append(lines, fmt.Sprintf("and %d more", len(pods)-maxListed))
	}
	return lines
}

func errorLines(err *cmderror.Error) []string {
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
