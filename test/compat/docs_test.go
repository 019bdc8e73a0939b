package compat

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/kubectl-seldon/test/tracetest"
)

// The manual is spread over several folders, so a link is easily left behind.
func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	root := os.DirFS(tracetest.Root(t))
	pages, _ := fs.Glob(root, "docs/*/*.md")
	top, _ := fs.Glob(root, "docs/*.md")
	for _, page := range slices.Concat(pages, top, []string{"README.md", "testdata/README.md"}) {
		text, _ := fs.ReadFile(root, page)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(string(text), -1) {
			target := path.Join(path.Dir(page), cmp.Or(link[1], path.Base(page)))
			content, _ := fs.ReadFile(root, target)
			headings := strings.ToLower(strings.NewReplacer(" ", "-", "?", "", ",", "", "'", "").Replace(string(content)))
			if _, err := fs.Stat(root, target); err != nil || link[2] != "" && !strings.Contains(headings, "#-"+link[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}
