package output

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/yaml"
)

// IsData reports whether a format prints the JSON document, or a part of it.
func IsData(format string) bool { return format == "json" || format == "yaml" || isTemplate(format) }

func isTemplate(format string) bool {
	name, _, _ := strings.Cut(format, "=")
	return slices.Contains(genericclioptions.NewKubeTemplatePrintFlags().AllowedFormats(), name)
}

// CheckFormat refuses one that is not among the allowed, or whose template is faulty.
func CheckFormat(format string, allowed []string) error {
	if isTemplate(format) {
		_, err := genericclioptions.NewKubeTemplatePrintFlags().ToPrinter(format)
		return err
	} else if format != "" && !slices.Contains(allowed, format) {
		return fmt.Errorf("the output is one of %s, not %q", strings.Join(allowed, ", "), format)
	}
	return nil
}

// printDocument prints in a format for which IsData holds.
func printDocument(out io.Writer, format string, document any) error {
	text, err := json.MarshalIndent(document, "", "  ")
	switch {
	case err != nil:
		return err
	case format == "json":
		_, err = fmt.Fprintln(out, escapeJSON(text))
		return err
	case isTemplate(format):
		return printTemplate(out, format, text)
	}
	text, err = yaml.JSONToYAML([]byte(escapeJSON(text)))
	if err != nil {
		return err
	}
	return Lines(out, strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")...)
}

// printTemplate makes the values inert, and not the output, whose tabs and line breaks are the user's own.
func printTemplate(out io.Writer, format string, document []byte) error {
	printer, err := genericclioptions.NewKubeTemplatePrintFlags().ToPrinter(format)
	if err != nil {
		return err
	}
	var object unstructured.Unstructured
	if err := utiljson.Unmarshal(document, &object.Object); err != nil {
		return err
	}
	withInertText(object.Object)
	return printer.PrintObj(&object, out)
}

func withInertText(value any) any {
	switch value := value.(type) {
	case string:
		return inert(value)
	case []any:
		for i := range value {
			value[i] = withInertText(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = withInertText(value[key])
		}
	}
	return value
}
