package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kubectl-seldon/test/tracetest"
)

// jsonTraces fill the lists and the optional parts of a result between them.
var jsonTraces = []string{"1.2.1/memory", "1.17.1/crash-loop", "1.17.1/operator-ignores", "1.17.1/no-replicas", "1.17.1/env-dropped"}

func describeJSON(t *testing.T, p plugin) []string {
	commands := [][]string{
		{"status"}, {"apply", "--wiat"},
		{"apply", "--wait", "--server-side", "--validate=false", "-f", manifestFile},
		{"status", "-n", crashing}, {"history", "churn", "-n", crashing}, {"undo", "churn", "-n", crashing, "--dry-run"},
		{"apply", "--dry-run=server", "-f", "upgrade.json"},
		{"apply", "--wait", "--rollback-on-failure", "--timeout", "1s", "-f", "upgrade.json"},
		{"apply", "--wait", "--rollback-on-failure", "--timeout", "1s", "-f", "down.json"},
		{"undo", "churn", "-n", crashing, "--wait", "--timeout", "1s"},
		{"replay", format2(t, "predictions")}, {"replay", format2(t, "bad-prediction")},
	}
	for _, name := range jsonTraces {
		commands = append(commands, []string{"replay", tracetest.Path(t, name)})
	}
	var facts []string
	for _, args := range commands {
		out, _ := p.run(t, append(args, "-o", "json")...)
		facts = append(facts, outputFacts(t, out)...)
	}
	return facts
}

// format2 returns the path of a trace that the release recorded.
func format2(t *testing.T, name string) string {
	return filepath.Join(tracetest.Root(t), "internal", "trace", "testdata", "format-2", name+".jsonl.gz")
}

// outputFacts gives the type of each field, by the type of its line.
func outputFacts(t *testing.T, out string) []string {
	t.Helper()
	var facts []string
	for decoder := json.NewDecoder(strings.NewReader(out)); decoder.More(); {
		var line map[string]any
		must(t, decoder.Decode(&line))
		facts = append(facts, valueFacts(fmt.Sprintf("version %v: %v", line["schemaVersion"], line["type"]), line)...)
	}
	return facts
}

func valueFacts(path string, value any) []string {
	var facts []string
	kind := "null"
	switch v := value.(type) {
	case map[string]any:
		kind = "an object"
		for key, field := range v {
			facts = append(facts, valueFacts(path+"."+key, field)...)
		}
	case []any:
		kind = "an array"
		for _, item := range v {
			facts = append(facts, valueFacts(path+"[]", item)...)
		}
	case string:
		kind = "a string"
	case float64:
		kind = "a number"
	case bool:
		kind = "a boolean"
	}
	return append(facts, path+" is "+kind)
}

// schema is the part of JSON Schema that docs/output.schema.json uses.
type schema struct {
	Ref          string `json:"$ref"`
	Type, Format string
	Const        any
	Enum         []any
	Required     []string
	Properties   map[string]schema
	Items        *schema
	AllOf, OneOf []schema
	Definitions  map[string]schema `json:"$defs"`
}

func (s schema) name() string { return strings.TrimPrefix(s.Ref, "#/$defs/") }

// facts follows references, so that moving a field into a definition changes nothing.
func (s schema) facts(path string, definitions map[string]schema) []string {
	var facts []string
	if s.Ref != "" {
		facts = definitions[s.name()].facts(path, definitions)
	}
	if s.Type != "" {
		facts = append(facts, strings.TrimSpace(path+" has the type "+s.Type+" "+s.Format))
	}
	for _, value := range append(s.Enum, s.Const) {
		if value != nil {
			facts = append(facts, fmt.Sprintf("%s may be %v", path, value))
		}
	}
	for _, name := range s.Required {
		facts = append(facts, path+"."+name+" is always there")
	}
	for name, field := range s.Properties {
		facts = append(facts, field.facts(path+"."+name, definitions)...)
	}
	if s.Items != nil {
		facts = append(facts, s.Items.facts(path+"[]", definitions)...)
	}
	for _, part := range s.AllOf {
		facts = append(facts, part.facts(path, definitions)...)
	}
	for _, choice := range s.OneOf {
		facts = append(facts, choice.facts(choice.name(), definitions)...)
	}
	return facts
}

func schemaFacts(t *testing.T, text string) []string {
	t.Helper()
	var root schema
	must(t, json.Unmarshal([]byte(text), &root))
	return root.facts("line", root.Definitions)
}

func TestTheSchemaKeepsItsFields(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(sourceRoot(t), "docs", "output.schema.json"))
	must(t, err)
	keeps(t, "schema", schemaFacts(t, string(text)))
}

func TestOnlyABreakingChangeToJSONIsReported(t *testing.T) {
	const line = `{"schemaVersion": 1, "type": "result", "notes": [], "stalePods": [{"restarts": 1}]}`
	checkEdits(t, line, func(text string) []string { return outputFacts(t, text) }, map[string]edit{
		"renamed":         {"restarts", "restartCount", true},
		"another type":    {`"restarts": 1`, `"restarts": "1"`, true},
		"null for a list": {"[]", "null", true},
		"another version": {"1", "2", true},
		"a new field":     {`"notes"`, `"new": 1, "notes"`, false},
	})
	const definition = `{"oneOf": [{"$ref": "#/$defs/result"}], "$defs": {"text": {"type": "string"},
		"result": {"required": ["next"], "properties": {"next": {"type": "string"}, "exitCode": {"enum": [0, 3]}}}}}`
	checkEdits(t, definition, func(text string) []string { return schemaFacts(t, text) }, map[string]edit{
		"now optional":     {`["next"]`, "[]", true},
		"another type":     {`"next": {"type": "string"}`, `"next": {"type": "array"}`, true},
		"a value is gone":  {"0, 3", "0", true},
		"a new value":      {"0, 3", "0, 3, 129", false},
		"moved into $defs": {`"next": {"type": "string"}`, `"next": {"$ref": "#/$defs/text"}`, false},
	})
}
