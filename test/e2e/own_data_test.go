package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The sandbox's model always takes the second class, so three of these four labels are right.
const labelledRows = "age;spend;Churned\r\n31;3.5;1\r\n32;3.5;1\r\n;;\r\n33;3.5;0\r\n34;;1\r\n"

func TestTryScoresLabelledRows(t *testing.T) {
	u := newUser(t)
	rows := u.file("rows.csv", labelledRows)
	try := func(tag string, flags ...string) result {
		return u.seldon(append([]string{"try", "--predict", rows, "--label-column=churned", "-f", u.manifest(model{tag: tag})}, flags...)...)
	}
	try("1", "--dry-run").exits(0).says("the first of 4 requests, from line 2", `{"data":{"names":["age","spend"],"ndarray":[[31,3.5]]}}`)
	try("1", "--min-accuracy=0.95").exits(1).says("write 95%")
	try("1", "--min-accuracy=95%", "--label-column=").exits(1).says("--label-column")
	try("1", "--min-accuracy=75%").exits(0).says("75% (3 of 4)").omits("live 75")
	u.seldon("apply", "--wait", "--predict", rows, "--label-column=churned", "-f", u.manifest(model{})).exits(0).says("1 of 4 requests")
	try("sim-wrongpredict", "--min-accuracy=75%", "--compare").exits(3).says("(LowAccuracy)", "copy 25% (1 of 4), live 75% (3 of 4)")

	// A gate that cannot be measured is the command's fault, and not the model's.
	words := u.file("words.csv", "age,churned\n31,yes\n")
	u.seldon("apply", "--atomic", "--try-first", "--predict", words, "--label-column=churned", "--min-accuracy=0%", "-f", u.manifest(model{tag: "2"})).
		exits(1).says("GateDoesNotFit", "neither the names").endsWith(untouched)
}

func TestTrySavesDifferences(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	requests, saved := u.requests(3), u.file("differences.jsonl", "old\n")
	try := func(manifest, file string) result {
		return u.seldon("try", "--predict", requests, "--max-class-changed=2%", "--save-differences", file, "-f", manifest)
	}
	try(u.manifest(model{tag: "sim-retrained"}), saved).exits(0).says("saved 3 requests")
	manifest := u.manifest(model{tag: "sim-wrongpredict"})
	try(manifest, saved).exits(3).says("(ClassesChanged)", "3 of 3 rows")
	info, err := os.Stat(saved)
	u.must(err)
	text := u.contentOf(saved)
	if info.Mode().Perm() != 0o600 || strings.Count(text, "\n") != 3 || !strings.Contains(text, `"line":3`) || strings.Count(text, `"liveAnswer":{`) != 3 {
		t.Errorf("the file has the mode %s, and %s", info.Mode(), text)
	}

	link := filepath.Join(t.TempDir(), "link")
	u.must(os.Symlink(requests, link))
	for _, input := range []string{requests, link, manifest} {
		content := u.contentOf(input)
		try(manifest, input).exits(1).says("would be overwritten")
		if u.contentOf(input) != content {
			t.Errorf("%s was overwritten", input)
		}
	}
}
