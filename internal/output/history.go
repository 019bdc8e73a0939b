package output

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/words"
)

// HistoryFormats are the values of -o for a history.
var HistoryFormats = []string{"json", "yaml", "jsonpath=", "go-template="}

// A History is the revisions of one SeldonDeployment.
type History struct {
	Key       kube.Key
	Revisions []report.Revision
	Now       time.Time
}

type historyDocument struct {
	head
	Revisions []report.Revision `json:"revisions"`
}

// Print prints a table, or one of HistoryFormats.
func (h History) Print(out io.Writer, format string) error {
	if format == "" {
		return Lines(out, h.lines(layout.Width(out))...)
	}
	document := historyDocument{head: newHead("history", h.Now, h.Key.Namespace, h.Key.Name), Revisions: []report.Revision{}}
	for _, r := range h.Revisions {
		r.Models, r.Changes, r.Unrecovered = list(r.Models), list(r.Changes), list(r.Unrecovered)
		document.Revisions = append(document.Revisions, r)
	}
	return printDocument(out, format, document)
}

// lines puts each revision's changes under its row, since they are too long for a column.
func (h History) lines(width int) []string {
	if len(h.Revisions) == 0 {
		return []string{h.Key.Name + " has no revisions: it has no ReplicaSets"}
	}
	table := [][]string{{"PREDICTOR", "HASH", "AGE", "READY", "STATE", "MODEL"}}
	for _, r := range h.Revisions {
		var state []string
		if r.Wanted {
			state = append(state, "current")
		}
		if r.Serving {
			state = append(state, "serving")
		}
		if r.GoneBackFrom {
			state = append(state, "reverted")
		}
		began := r.Created
		if r.Return {
			began = r.Returned
		}
		table = append(table, []string{r.Predictor, r.Hash, cmp.Or(age(began, h.Now), "<unknown>"), fmt.Sprintf("%d/%d", r.Ready, r.Pods),
			cmp.Or(strings.Join(state, ","), r.Past), cmp.Or(words.Some(r.Models, 2), "<none>")})
	}
	rows := fitColumns(table, width, len(table[0])-1)
	lines := []string{rows[0]}
	for i, r := range h.Revisions {
		lines = append(lines, rows[i+1])
		if r.Return {
			lines = append(lines, "  rolled back to this revision")
		}
		for _, change := range r.Changes {
			lines = append(lines, "  "+describe.Change(change))
		}
		if len(r.Unrecovered) > 0 {
			lines = append(lines, "  cannot be recovered at "+words.Some(r.Unrecovered, maxListed))
		}
	}
	return lines
}
