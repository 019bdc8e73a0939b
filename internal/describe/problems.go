package describe

import (
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/pkg/status"
)

// echoes are the reasons of the events with which the kubelet repeats a container's status.
var echoes = []string{"BackOff", "Failed", "FailedPostStartHook"}

// Events returns those of a problem's events that add to its details, as "reason: message".
func Events(p status.Problem) []string {
	if len(p.PodEvents) == 0 {
		return p.Events
	}
	var lines []string
	said := slices.Clone(p.Details)
	for _, event := range p.PodEvents {
		repeats := slices.ContainsFunc(said, func(text string) bool { return strings.Contains(text, event.Message) })
		if repeats || len(p.Details) > 0 && slices.Contains(echoes, event.Reason) {
			continue
		}
		said, lines = append(said, event.Message), append(lines, event.Reason+": "+event.Message)
	}
	return lines
}

// Began returns the earliest sign of a problem in the cluster's timestamps, or zero.
func Began(p status.Problem) time.Time {
	if first := p.Tries.First; !first.IsZero() && (p.Since.IsZero() || first.Before(p.Since)) {
		return first
	}
	return p.Since
}

// Warnings leaves out those about a state that has passed by the time of the report.
func Warnings(all []status.Warning, r status.Report) []status.Warning {
	return slices.DeleteFunc(slices.Clone(all), func(w status.Warning) bool {
		if w.Reason == status.OperatorSilent {
			return r.Operator.Silence == "" && (r.Available || r.Operator.Reacted)
		}
		return w.Reason == status.ForeignPods && r.Available && !slices.Contains(r.Warnings, w)
	})
}

const longestStructure = 160

// Brief elides long structures. The API server quotes a whole invalid value, which may be a pod's spec.
func Brief(text string) string {
	var brief strings.Builder
	depth, opened, written := 0, 0, 0
	for i, r := range text {
		switch {
		case r == '{':
			if depth == 0 {
				opened = i
			}
			depth++
		case r == '}' && depth > 0:
			depth--
			if depth == 0 && i-opened > longestStructure {
				brief.WriteString(text[written:opened] + fieldpath.Elided)
				written = i + 1
			}
		}
	}
	return brief.String() + text[written:]
}
