package cluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/redact"
)

func TestStreamedLogsAreMaskedAndCut(t *testing.T) {
	const stamp = "2026-01-02T03:04:05.000000006Z "
	text := stamp + "GET https://user:s3cr3t-value@bucket.example/m\n" + stamp + strings.Repeat("x", 3*maxLogBytes) + "\nunable to retrieve container logs\n" + stamp + "done"
	var lines []string
	counted, _ := countRepeats(func(line string, _ time.Time) { lines = append(lines, line) })
	err := readLogs(strings.NewReader(text), redact.New(), counted)
	if err != nil || len(lines) != 3 || strings.Contains(lines[0], "s3cr3t") || len(lines[1]) > maxLineLength+len("…") || lines[2] != "done" {
		t.Errorf("got %q and %v", lines, err)
	}
}

func TestRepeatedLinesAreShownOnceWithACount(t *testing.T) {
	lines := []string{"a", `{"ts":1.5,"msg":"not ready"}`, `{"ts":2.5,"msg":"not ready"}`, "2026-01-01 10:00:01,5 b", "2026-01-01 10:00:02,5 b", "10%", "20%"}
	if got, want := withCounts(lines), []string{"a", lines[2] + " (2 times)", lines[4] + " (2 times)", "10%", "20%"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	var got []string
	counted, flush := countRepeats(func(line string, _ time.Time) { got = append(got, line) })
	for _, line := range lines[:5] {
		counted(line, time.Time{})
	}
	flush()
	if want := []string{"a", lines[1], "(repeated 1 more time)", lines[3], "(repeated 1 more time)"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
