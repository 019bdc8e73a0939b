// Package describe picks and words the facts of a status.Report that every view shows, so that the views agree.
package describe

import (
	"regexp"

	"example.com/kubectl-seldon/pkg/status"
)

// abbreviations are applied to a path in turn. They leave the predictor, the container or node, and the field.
var abbreviations = []struct {
	pattern *regexp.Regexp
	short   string
}{
	{regexp.MustCompile(`^spec\.predictors\[([^]]+)]$`), "predictor $1"},
	{regexp.MustCompile(`^spec\.predictors\[([^]]+)]\.`), "$1 "},
	{regexp.MustCompile(` componentSpecs\[\d+]\.spec\.(?:initC|c)ontainers\[([^]]+)]$`), " container $1"},
	{regexp.MustCompile(` componentSpecs\[\d+]\.spec\.(?:initC|c)ontainers\[([^]]+)]\.`), "/$1 "},
	{regexp.MustCompile(` componentSpecs\[0]\.(?:spec\.)?`), " "},
	{regexp.MustCompile(` graph(?:\.children\[([^]]+)])+$`), " node $1"},
	{regexp.MustCompile(` graph(?:\.children\[([^]]+)])+\.`), "/$1 "},
	{regexp.MustCompile(` graph\.modelUri$`), " modelUri"},
	{regexp.MustCompile(`^spec\.template\.spec\.(?:initC|c)ontainers\[([^]]+)]\.`), "$1 "},
	{regexp.MustCompile(` resources\.(requests|limits)`), " $1"},
	{regexp.MustCompile(`^spec\.`), ""},
}

// Path shortens the path of a field in a spec.
func Path(path string) string {
	for _, a := range abbreviations {
		path = a.pattern.ReplaceAllString(path, a.short)
	}
	return path
}

// Change returns the short form, such as "main/classifier image: a → b".
func Change(c status.Change) string {
	c.Path = Path(c.Path)
	return c.String()
}
