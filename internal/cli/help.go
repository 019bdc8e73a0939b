package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// helpWidth is that at which the descriptions of flags are wrapped.
const helpWidth = 120

// flagGroups are the headings of --help, in the order in which a release needs them. Each has its flags in the order
// of their importance.
var flagGroups = []struct {
	heading string
	names   string
}{
	{"Choosing what to act on", "filename kustomize recursive selector all-namespaces problems predictor to"},
	{"Applying", "dry-run fail-on restart-on-config-change server-side force-conflicts field-manager validate recreate"},
	{"Waiting", "wait watch follow timeout stable-for all-workloads stall-timeout " +
		"debounce max-restarts fail-fast ignore-terminating ignore-field"},
	{"Testing", "try-first predict predict-expect label-column min-accuracy compare max-changed max-class-changed max-slowdown " +
		"save-differences predict-tolerance predict-timeout predict-path allow-shared-storage"},
	{"Traffic", "canary traffic max-error-rate min-requests"},
	{"Rolling back", "atomic rollback-on-failure"},
	{"Output", "output no-headers logs verbose trace-file speed show-env-values help"},
}

// usageTemplate is cobra's, with the flags in groups and without the connection flags, which would bury a verb's own.
const usageTemplate = `Usage:{{if .Runnable}}
  {{.UseLine}}{{end}}{{if .HasAvailableSubCommands}}
  {{.CommandPath}} COMMAND{{end}}{{if .HasExample}}

Examples:
{{.Example}}{{end}}{{if .HasAvailableSubCommands}}

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}
{{else}}
{{describeFlags .LocalFlags}}{{end}}
All of kubectl's connection flags work, such as --namespace and --context: see "kubectl seldon options".
`

func init() { cobra.AddTemplateFunc("describeFlags", describeFlags) }

// describeFlags puts the flags of a verb that waits under headings. Other verbs have few, in one list.
func describeFlags(all *pflag.FlagSet) string {
	if all.Lookup("timeout") == nil {
		return "\nFlags:\n" + all.FlagUsagesWrapped(helpWidth)
	}
	var text strings.Builder
	for _, group := range flagGroups {
		flags := pflag.NewFlagSet(group.heading, pflag.ContinueOnError)
		flags.SortFlags = false
		for name := range strings.FieldsSeq(group.names) {
			if flag := all.Lookup(name); flag != nil {
				flags.AddFlag(flag)
			}
		}
		if flags.HasFlags() {
			text.WriteString("\n" + group.heading + ":\n" + flags.FlagUsagesWrapped(helpWidth))
		}
	}
	return text.String()
}
