package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
)

// Limits, after decompression. A rollout of 200 models with 2,000 pods takes a tenth of them.
const (
	maxLineBytes  = 8 << 20
	maxTraceBytes = 1 << 30
	maxLines      = 1_000_000
	maxDepth      = 200
)

// A Line is one change.
type Line struct {
	// Number counts from 1, the header of its wait. It leaves out blank lines, so that an added one does not move the start of the wait.
	Number int
	Time   time.Time
	// Change has no Object on a line about the connection, which has the next two instead.
	store.Change
	Namespace  string
	Connection store.Connection
}

// A Reader reads a trace line by line.
type Reader struct {
	Header Header
	// Truncated is set once the trace has turned out to end in mid-line, as after a kill.
	Truncated bool

	input  *bufio.Reader
	number int
	// skipped counts the blank lines, and those of earlier waits.
	skipped int
	// nextHeader is the line that has ended this wait by beginning another.
	nextHeader []byte
	size       int
}

// NewReader reads the header of a trace, gzipped or not.
func NewReader(input io.Reader) (*Reader, error) {
	r := &Reader{input: bufio.NewReader(input)}
	if magic, _ := r.input.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(r.input)
		if err != nil {
			return nil, fmt.Errorf("it is not a trace: %w", err)
		}
		r.input = bufio.NewReader(unzipped)
	}
	text, err := r.readLine()
	if errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty, or ends within its first line")
	} else if err != nil {
		return nil, err
	}
	if err := r.readHeader(bytes.TrimPrefix(text, []byte("\ufeff"))); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) readHeader(text []byte) error {
	r.Header, r.nextHeader, r.skipped = Header{}, nil, r.number-1
	switch err := json.Unmarshal(text, &r.Header); {
	case r.Header.Format > Format:
		return fmt.Errorf("it has format %d, and this version reads up to %d: upgrade kubectl-seldon", r.Header.Format, Format)
	case err != nil:
		return fmt.Errorf("it is not a trace: line %d: %w", r.number, err)
	case r.Header.Format < 1 || r.Header.Name == "" || r.Header.Namespace == "":
		return fmt.Errorf("it is not a trace: line %d must have format, name and namespace", r.number)
	case r.Header.AppliedAtLine < 0 || r.Header.AppliedAtLine == 1:
		return errors.New("appliedAtLine must be 2 or more")
	case r.Header.Wait != nil && len(r.Header.Wait.Targets) == 0:
		return errors.New("its header names no target")
	}
	return nil
}

// readLine returns io.EOF at the end, and also in place of a last line that was cut short.
func (r *Reader) readLine() ([]byte, error) {
	var line []byte
	r.number++
	for {
		part, err := r.input.ReadSlice('\n')
		line, r.size = append(line, part...), r.size+len(part)
		switch {
		case len(line) > maxLineBytes:
			return nil, fmt.Errorf("line %d is longer than the limit of %d MiB", r.number, maxLineBytes>>20)
		case r.size > maxTraceBytes || r.number > maxLines:
			return nil, fmt.Errorf("it is larger than the limit of %d MiB or %d lines", maxTraceBytes>>20, maxLines)
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, gzip.ErrChecksum):
			return nil, errors.New("it is damaged: its gzip checksum is wrong")
		case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
			return nil, fmt.Errorf("line %d: %w", r.number, err)
		}
		deepest, closed := fieldpath.Depth(line)
		switch {
		case deepest > maxDepth:
			return nil, fmt.Errorf("line %d is nested deeper than the limit of %d", r.number, maxDepth)
		case err == nil, closed && len(bytes.TrimSpace(line)) > 0:
			return line, nil
		}
		r.Truncated = r.Truncated || !closed || errors.Is(err, io.ErrUnexpectedEOF)
		return nil, io.EOF
	}
}

// Next returns the next line of this wait, or io.EOF.
func (r *Reader) Next() (Line, error) {
	if r.nextHeader != nil {
		return Line{}, io.EOF
	}
	text, err := r.readLine()
	for err == nil && len(bytes.TrimSpace(text)) == 0 {
		r.skipped++
		text, err = r.readLine()
	}
	if err != nil {
		return Line{}, err
	}
	line, err := decodeLine(text)
	if errors.Is(err, errHeader) {
		r.nextHeader = text
		return Line{}, io.EOF
	}
	if err != nil {
		return Line{}, fmt.Errorf("line %d: %w", r.number, err)
	}
	line.Number = r.number - r.skipped
	return line, nil
}

// NextWait passes over the rest of this wait, and reads the Header of the next, if there is one.
// Only at its end does a gzipped file show that it is damaged.
func (r *Reader) NextWait() (found bool, err error) {
	for err == nil {
		_, err = r.Next()
	}
	if !errors.Is(err, io.EOF) {
		return false, err
	}
	if r.nextHeader == nil {
		return false, nil
	}
	return true, r.readHeader(r.nextHeader)
}

var errHeader = errors.New("the line is a header")

func decodeLine(text []byte) (Line, error) {
	var raw rawLine
	if err := json.Unmarshal(text, &raw); err != nil {
		return Line{}, err
	}
	var kind metav1.TypeMeta
	switch {
	case raw.Format != 0 && raw.Type == "":
		return Line{}, errHeader
	case raw.Type != added && raw.Type != modified && raw.Type != deleted:
		return Line{}, fmt.Errorf("the type is %q, not ADDED, MODIFIED or DELETED", raw.Type)
	case raw.Time.IsZero():
		return Line{}, errors.New("it has no time")
	case json.Unmarshal(raw.Object, &kind) != nil || kind.Kind == "":
		return Line{}, errors.New("it has no object with a kind")
	}
	line := Line{Time: raw.Time, Change: store.Change{Deleted: raw.Type == deleted}}
	switch kind.APIVersion + " " + kind.Kind {
	case store.APIVersion + " " + watchKind:
		var connection watchObject
		err := json.Unmarshal(raw.Object, &connection)
		line.Namespace, line.Connection = connection.Namespace, connection.Connection
		return line, err
	case "apps/v1 Deployment":
		line.Object = &appsv1.Deployment{}
	case "apps/v1 ReplicaSet":
		line.Object = &appsv1.ReplicaSet{}
	case "v1 Pod":
		line.Object = &corev1.Pod{}
	case "v1 Event":
		line.Object = &corev1.Event{}
	case "v1 ResourceQuota":
		line.Object = &corev1.ResourceQuota{}
	default:
		line.Object = &unstructured.Unstructured{}
		if kind.APIVersion == store.APIVersion {
			line.Object = &store.Sample{}
		}
	}
	if err := json.Unmarshal(raw.Object, line.Object); err != nil {
		return Line{}, fmt.Errorf("its %s cannot be read: %w", kind.Kind, err)
	}
	if p, ok := line.Object.(*store.Sample); ok && p.Prediction != nil && p.Prediction.Cause == "" {
		p.Prediction.Cause = causeByHTTPStatus(*p.Prediction)
	}
	if line.Object.GetUID() == "" {
		line.Object.SetUID(types.UID(kind.Kind + "/" + kube.KeyOf(line.Object).String()))
	}
	return line, nil
}
