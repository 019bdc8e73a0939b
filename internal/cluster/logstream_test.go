package cluster

import (
	"strings"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/redact"
)

func TestStreamedLogsAreMaskedAndCut(t *testing.T) {
	const stamp = "2026-01-02T03:04:05.000000006Z "
	text := stamp + "GET https://user:s3cr3t-value@bucket.example/m\n" + stamp + strings.Repeat("x", 3*maxLogBytes) + "\nunable to retrieve container logs\n" + stamp + "done"
	var lines []string
	err := readLogs(strings.NewReader(text), redact.New(), func(line string, _ time.Time) { lines = append(lines, line) })
	if err != nil || len(lines) != 3 || strings.Contains(lines[0], "s3cr3t") || len(lines[1]) > maxLineLength+len("…") || lines[2] != "done" {
		t.Errorf("got %q and %v", lines, err)
	}
}
