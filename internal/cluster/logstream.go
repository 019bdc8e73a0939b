package cluster

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/redact"
)

// backlog is how many lines from before its start a stream has.
const backlog = 20

// FollowLogs calls show with each line of a container's present run, until that or ctx ends.
func (c *Client) FollowLogs(ctx context.Context, of Container, masker *redact.Masker, show func(line string, at time.Time)) error {
	stream, err := c.Core.Pods(of.Namespace).GetLogs(of.Pod, &corev1.PodLogOptions{
		Container: of.Name, Follow: true, Timestamps: true, TailLines: new(int64(backlog)),
	}).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	return readLogs(stream, masker, show)
}

// readLogs drops the rest of a line that is longer than its buffer, as a progress bar's may be.
func readLogs(stream io.Reader, masker *redact.Masker, show func(string, time.Time)) error {
	reader := bufio.NewReaderSize(stream, maxLogBytes)
	for continued := false; ; {
		raw, more, err := reader.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !continued {
			line, at, ok := logLine(string(raw), masker)
			if ok {
				show(line, at)
			}
		}
		continued = more
	}
}
