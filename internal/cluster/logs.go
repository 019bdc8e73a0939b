package cluster

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/redact"
)

const (
	logLines      = 10
	maxLogBytes   = 64 << 10
	maxLineLength = 400
	logTimeout    = 3 * time.Second
	// secretsTimeout is the further time for reading the Secrets that a log may repeat.
	secretsTimeout = 2 * time.Second
)

// A Container names one, in a pod.
type Container struct{ Namespace, Pod, Name string }

// LastLogs returns the last lines of a container's present run or, with previous, of the one before. The container may have
// been restarted meanwhile, so the other is tried too.
// Logs are a courtesy: if they may not be read, or do not come soon, there are none.
func (c *Client) LastLogs(ctx context.Context, of Container, previous bool, masker *redact.Masker) []string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout+secretsTimeout)
	defer cancel()
	// The pod is read beside its log, since a Job may be about to delete it.
	pod := sync.OnceValues(func() (*corev1.Pod, error) { return c.podOf(ctx, of) })
	if masker != nil {
		go pod() //nolint:errcheck // the later call has the error
	}
	lines := c.lastLines(ctx, of, previous)
	if len(lines) == 0 {
		return nil
	}
	masker, err := c.withSecretsOf(ctx, pod, masker)
	if err != nil {
		return nil
	}
	for i, line := range lines {
		lines[i] = cut(masker.Text(line))
	}
	return withCounts(lines)
}

// lastLines returns them unmasked.
func (c *Client) lastLines(ctx context.Context, of Container, previous bool) []string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	for _, previous := range []bool{previous, !previous} {
		text, err := c.Core.Pods(of.Namespace).GetLogs(of.Pod, &corev1.PodLogOptions{
			Container: of.Name, Previous: previous, Timestamps: true, TailLines: new(int64(logLines)), LimitBytes: new(int64(maxLogBytes)),
		}).DoRaw(ctx)
		var lines []string
		for raw := range strings.Lines(string(text)) {
			if line, _, ok := logLine(raw); ok {
				lines = append(lines, line)
			}
		}
		if err == nil && len(lines) > 0 {
			return lines[max(0, len(lines)-logLines):]
		}
	}
	return nil
}

// logLine takes the time off a line. One that has none is the kubelet's own error, which it sends with success, in place of a log.
func logLine(raw string) (line string, at time.Time, ok bool) {
	stamp, line, _ := strings.Cut(strings.TrimRight(raw, "\r\n"), " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	return line, at, err == nil
}

// cut is for a line that has been masked, since it may fall in mid-value.
func cut(line string) string {
	if len(line) > maxLineLength {
		return line[:maxLineLength] + "…"
	}
	return line
}

// ownTime finds a timestamp that a program has put in its line.
var ownTime = regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?|"(ts|time|timestamp)": ?[\d.e+]+`)

func isRepeat(a, b string) bool {
	return ownTime.ReplaceAllString(a, "") == ownTime.ReplaceAllString(b, "")
}

// withCounts shows each run of equal lines once.
func withCounts(lines []string) (all []string) {
	for first, i := 0, 1; i <= len(lines); i++ {
		if i < len(lines) && isRepeat(lines[first], lines[i]) {
			continue
		}
		if all = append(all, lines[i-1]); i-first > 1 {
			all[len(all)-1] += fmt.Sprintf(" (%d times)", i-first)
		}
		first = i
	}
	return all
}
