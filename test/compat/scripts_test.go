package compat

import (
	"fmt"
	"strings"
	"testing"

	"example.com/kubectl-seldon/test/tracetest"
)

func describeColumns(t *testing.T, p plugin) []string {
	var facts []string
	for _, command := range []string{"status", "status -A", "status -o wide", "status -A -o wide", "history churn -n " + crashing} {
		table, _ := p.run(t, strings.Fields(command)...)
		facts = append(facts, columnFacts(command, table)...)
	}
	return facts
}

// columnFacts includes positions, because scripts pick columns with awk and cut.
func columnFacts(command, table string) []string {
	header, _, _ := strings.Cut(table, "\n")
	var facts []string
	for i, name := range strings.Fields(header) {
		facts = append(facts, fmt.Sprintf("%s: column %d is %s", command, i+1, name))
	}
	return facts
}

func TestOnlyABreakingChangeToATableIsReported(t *testing.T) {
	checkEdits(t, "NAME STATUS AGE\n", func(text string) []string { return columnFacts("status", text) }, map[string]edit{
		"renamed":          {"STATUS", "STATE", true},
		"moved":            {"NAME", "NAME KIND", true},
		"added at the end": {"AGE", "AGE KIND", false},
	})
}

func describeExitCodes(t *testing.T, p plugin) []string {
	commands := map[string][]string{
		"an unknown flag":          {"apply", "--wiat"},
		"a missing manifest":       {"apply", "-f", "absent"},
		"a one-shot status":        {"status"},
		"a selector with no match": {"status", "-l", "team=none"},
		"a history":                {"history", "churn", "-n", crashing},
		"a history of no model":    {"history", "absent"},
		"a dry run of an undo":     {"undo", "churn", "-n", crashing, "--dry-run"},
		"an undo with no way back": {"undo", "churn"},
		"a replay of a bad answer": {"replay", format2(t, "bad-prediction")},
	}
	for _, name := range []string{"image", "crash-loop", "operator-ignores", "superseded", "deleted"} {
		commands["a replay of "+name] = []string{"replay", tracetest.Path(t, "1.17.1/"+name)}
	}
	var facts []string
	for name, args := range commands {
		_, code := p.run(t, args...)
		facts = append(facts, fmt.Sprintf("%s exits %d", name, code))
	}
	return facts
}
