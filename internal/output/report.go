package output

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/pkg/tui"
	"example.com/kubectl-seldon/pkg/wait"
)

// Report says how to print Rows.
type Report struct {
	// Format is one of ReportFormats, or empty.
	Format string
	// Tree shows a single Row in full. WithNamespace adds a column to the table.
	Tree, WithNamespace bool
	ExitCode            int
}

// ReportFormats are the values of -o for a one-shot status.
var ReportFormats = []string{"wide", "json", "yaml", "name", "plain"}

type statusList struct {
	SchemaVersion int          `json:"schemaVersion"`
	Type          string       `json:"type"`
	Items         []resultLine `json:"items"`
}

// Print prints the rows.
func (r Report) Print(out io.Writer, rows []rollout.Row) error {
	switch r.Format {
	case "json", "yaml":
		return r.printData(out, rows)
	case "name":
		var names []string
		for _, row := range rows {
			names = append(names, strings.ToLower(sdep.Kind)+"."+sdep.Group+"/"+row.Name)
		}
		return Lines(out, names...)
	}
	switch {
	case len(rows) == 0:
		return nil
	case r.Tree && r.Format != "wide":
		return printTree(out, rows[0].Update)
	}
	return Lines(out, columns(r.table(rows))...)
}

// printTree lets the tree choose its colours for a terminal. Anywhere else a CI runner may be reading.
func printTree(out io.Writer, u wait.Update) error {
	if IsTerminal(out) {
		return tui.Print(out, u)
	}
	var tree strings.Builder
	if err := tui.Print(&tree, u); err != nil {
		return err
	}
	return Lines(out, strings.Split(strings.TrimSuffix(tree.String(), "\n"), "\n")...)
}

func (r Report) printData(out io.Writer, rows []rollout.Row) error {
	all := statusList{SchemaVersion: schemaVersion, Type: "list", Items: []resultLine{}}
	for _, row := range rows {
		all.Items = append(all.Items, resultLine{head: newHead("result", row.Time, row.Namespace, row.Name), resultBody: newResultBody(*row.Result), ExitCode: r.ExitCode})
	}
	return printDocument(out, r.Format, all)
}

// printDocument prints as "json" or "yaml".
func printDocument(out io.Writer, format string, document any) error {
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	if format == "json" {
		_, err = fmt.Fprintln(out, escapeJSON(text))
		return err
	}
	if text, err = yaml.JSONToYAML([]byte(escapeJSON(text))); err != nil {
		return err
	}
	return Lines(out, strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")...)
}

func (r Report) table(rows []rollout.Row) [][]string {
	table := [][]string{{"NAMESPACE", "NAME", "STATUS", "REASON", "READY", "OLD", "OPERATOR", "AGE", "PREDICTORS", "MESSAGE"}}
	for _, row := range rows {
		counts, none := row.Report.Counts, "<none>"
		var predictors []string
		for _, p := range row.Report.Predictors {
			predictors = append(predictors, p.Name)
		}
		created := none
		if !row.Created.IsZero() {
			created = age(row.Created, row.Time)
		}
		table = append(table, []string{row.Namespace, row.Name, string(row.Outcome), cmp.Or(string(row.Reason), none),
			fmt.Sprintf("%d/%d", counts.Ready, counts.Wanted), fmt.Sprint(counts.Old), cmp.Or(row.Report.Operator.State, none),
			created, cmp.Or(strings.Join(predictors, ","), none), row.Message})
	}
	for i, cells := range table {
		if r.Format != "wide" {
			cells = cells[:len(cells)-2]
		}
		if !r.WithNamespace {
			cells = slices.Delete(cells, 0, 1)
		}
		table[i] = cells
	}
	return table
}
