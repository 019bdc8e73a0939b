package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// flagLine finds a flag's shorthand, its name, the name of its value, the value that it has alone, and its usage.
	flagLine     = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( [\w-]+)?(?:\[=(.*?)\])?  +(.*)`)
	continuation = regexp.MustCompile(`\n {8,}`)
	defaultValue = regexp.MustCompile(`\(default (.*)\)$`)
	commandList  = regexp.MustCompile(`(?m)^Commands:\n(?:  .*\n)+`)
	commandName  = regexp.MustCompile(`(?m)^  (\S+)`)
)

// flagsWithChoices are those whose values the shell's completion lists without a cluster.
var flagsWithChoices = []string{"--output", "--fail-on"}

func describeCommands(t *testing.T, p plugin) []string {
	connectionFlags, _ := p.run(t, "options")
	return append(flagFacts("seldon", connectionFlags), describeCommand(t, p, nil)...)
}

func describeCommand(t *testing.T, p plugin, path []string) []string {
	command := strings.Join(slices.Concat([]string{"seldon"}, path), " ")
	help, _ := p.run(t, slices.Concat(path, []string{"--help"})...)
	facts := append(flagFacts(command, help), command+" exists")
	for _, name := range flagsWithChoices {
		if !slices.Contains(facts, command+" "+name+" takes a value") {
			continue
		}
		choices, _ := p.run(t, slices.Concat([]string{"__completeNoDesc"}, path, []string{name, ""})...)
		for _, choice := range strings.Fields(choices) {
			if !strings.HasPrefix(choice, ":") { // the last line instructs the shell
				facts = append(facts, command+" "+name+" may be "+choice)
			}
		}
	}
	for _, child := range commandName.FindAllStringSubmatch(commandList.FindString(help), -1) {
		facts = append(facts, describeCommand(t, p, slices.Concat(path, child[1:]))...)
	}
	return facts
}

// flagFacts leaves out the wording of the help, which may change.
func flagFacts(command, help string) []string {
	var facts []string
	for _, match := range flagLine.FindAllStringSubmatch(continuation.ReplaceAllString(help, " "), -1) {
		shorthand, name, value, alone, usage := match[1], match[2], match[3], match[4], match[5]
		add := func(fact string) { facts = append(facts, command+" "+name+" "+fact) }
		switch {
		case alone != "":
			add("alone means " + alone)
		case value != "":
			add("takes a value")
		default:
			add("is a switch")
		}
		if shorthand != "" {
			add("is also " + shorthand)
		}
		if given := defaultValue.FindStringSubmatch(usage); given != nil {
			add("defaults to " + given[1])
		} else {
			add("has no default")
		}
	}
	return facts
}

func TestOnlyABreakingChangeToAFlagIsReported(t *testing.T) {
	const help = `Flags:
      --debounce duration          How long a failure
                                   must last (default 20s)
      --dry-run modes[="client"]   Store nothing
  -w, --watch                      Block
`
	checkEdits(t, help, func(text string) []string { return flagFacts("seldon", text) }, map[string]edit{
		"renamed":            {"--watch", "--wait", true},
		"no shorthand":       {"-w,", "   ", true},
		"another default":    {"20s", "30s", true},
		"on by default":      {"Block", "Block (default true)", true},
		"now takes a value":  {"--watch", "--watch mode", true},
		"now needs a value":  {`[="client"]`, "", true},
		"other words":        {"duration          How long", "time              For how long", false},
		"a new flag":         {"Block\n", "Block\n      --new   New\n", false},
		"gains a short form": {"    --debounce", "-d, --debounce", false},
	})
}
