package output

import (
	"io"
	"strings"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/tui"
)

// Report says how to print Rows.
type Report struct {
	// Format is one of ReportFormats, or empty.
	Format string
	// Tree shows a single Row in full. WithNamespace adds a column to the table.
	Tree, WithNamespace bool
	NoHeaders           bool
	ExitCode            int
}

// ReportFormats are the values of -o for a one-shot status.
var ReportFormats = []string{"wide", "json", "yaml", "name", "plain", "jsonpath=", "go-template="}

type statusList struct {
	SchemaVersion int          `json:"schemaVersion"`
	Type          string       `json:"type"`
	Items         []resultLine `json:"items"`
}

// Print prints the rows.
func (r Report) Print(out io.Writer, rows []report.Row) error {
	switch {
	case IsData(r.Format):
		return r.printData(out, rows)
	case r.Format == "name":
		var names []string
		for _, row := range rows {
			names = append(names, resourceName(row.Key()))
		}
		return Lines(out, names...)
	case len(rows) == 0:
		return nil
	case r.Tree && r.Format != "wide":
		return printRow(out, rows[0])
	}
	return Lines(out, r.table(rows, layout.Width(out))...)
}

// resourceName is what kubectl get -o name prints.
func resourceName(key kube.Key) string {
	return strings.ToLower(key.Kind) + "." + kube.Resource(key.Kind).Group + "/" + key.Name
}

func printRow(out io.Writer, row report.Row) error {
	row.Changes = row.SinceServing
	err := printTree(out, row.Update)
	if err != nil || row.Undo == "" {
		return err
	}
	return Lines(out, "", "To roll back: "+row.Undo)
}

// printTree lets the tree choose its colours for a terminal. Anywhere else a CI runner may be reading.
func printTree(out io.Writer, u tracker.Update) error {
	if layout.IsTerminal(out) {
		return tui.Print(out, u)
	}
	var tree strings.Builder
	if err := tui.Print(&tree, u); err != nil {
		return err
	}
	return Lines(out, strings.Split(strings.TrimSuffix(tree.String(), "\n"), "\n")...)
}

func (r Report) printData(out io.Writer, rows []report.Row) error {
	all := statusList{SchemaVersion: schemaVersion, Type: "list", Items: []resultLine{}}
	for _, row := range rows {
		all.Items = append(all.Items,
			resultLine{head: newHead("result", row.Time, row.Namespace, row.Name), resultBody: newResultBody(*row.Result),
				Undo: row.Undo, SinceServing: row.SinceServing, ExitCode: r.ExitCode})
	}
	return printDocument(out, r.Format, all)
}
