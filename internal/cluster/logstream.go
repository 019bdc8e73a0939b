package cluster

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/words"
)

// backlog is how many lines from before its start a stream has.
const backlog = 20

// FollowLogs calls show with each line of a container's present run, until that or ctx ends.
// Long lines are cut, and repeated ones counted.
func (c *Client) FollowLogs(ctx context.Context, of Container, masker *redact.Masker, show func(line string, at time.Time)) error {
	counted, flush := countRepeats(show)
	defer flush()
	return c.ReadLogs(ctx, of, corev1.PodLogOptions{Follow: true, TailLines: new(int64(backlog))}, masker, counted)
}

// countRepeats holds back the repeats of a line, and shows their number before the next line, or on flush.
func countRepeats(show func(string, time.Time)) (counted func(string, time.Time), flush func()) {
	var last string
	var lastAt time.Time
	repeats := 0
	flush = func() {
		if repeats > 0 {
			show("(repeated "+words.Count(repeats, "more time")+")", lastAt)
		}
		repeats = 0
	}
	return func(line string, at time.Time) {
		if line = cut(line); line != "" && isRepeat(last, line) {
			repeats++
		} else {
			flush()
			show(line, at)
		}
		last, lastAt = line, at
	}, flush
}

// ReadLogs calls show with each line that the options ask for.
func (c *Client) ReadLogs(
	ctx context.Context, of Container, o corev1.PodLogOptions, masker *redact.Masker, show func(line string, at time.Time),
) error {
	o.Container, o.Timestamps = of.Name, true
	stream, err := c.Core.Pods(of.Namespace).GetLogs(of.Pod, &o).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	masker, err = c.withSecretsOf(ctx, func() (*corev1.Pod, error) { return c.podOf(ctx, of) }, masker)
	if err != nil {
		return err
	}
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
			line, at, ok := logLine(string(raw))
			line = masker.Text(line)
			if more {
				line += "…"
			}
			if ok {
				show(line, at)
			}
		}
		continued = more
	}
}
