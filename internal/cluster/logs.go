package cluster

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	logLines      = 10
	maxLogBytes   = 64 << 10
	maxLineLength = 400
	logTimeout    = 3 * time.Second
)

// LastLogs returns the last lines of a container's previous run, or else of its present one.
// Logs are a courtesy: if they may not be read, or do not come soon, there are none.
func (c *Client) LastLogs(ctx context.Context, namespace, pod, container string, mask func(string) string) []string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	for _, previous := range []bool{true, false} {
		text, err := c.Core.Pods(namespace).GetLogs(pod, &corev1.PodLogOptions{
			Container: container, Previous: previous, TailLines: ptr.To[int64](logLines), LimitBytes: ptr.To[int64](maxLogBytes),
		}).DoRaw(ctx)
		trimmed := strings.TrimRight(string(text), "\r\n")
		// The kubelet answers so, with success, for a container that has been cleaned up.
		if err != nil || trimmed == "" || strings.HasPrefix(trimmed, "unable to retrieve container logs") {
			continue
		}
		lines := strings.Split(mask(trimmed), "\n") // before lines are cut, which may be in mid-value
		lines = lines[max(0, len(lines)-logLines):]
		for i, line := range lines {
			if len(line) > maxLineLength {
				lines[i] = line[:maxLineLength] + "…"
			}
		}
		return lines
	}
	return nil
}
