package predict

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/url"
	"time"
)

// The defaults for a Check.
const (
	DefaultTolerance = 1e-4
	DefaultTimeout   = 30 * time.Second
)

// A Check is what a pod is asked, and what counts as a good answer.
type Check struct {
	// Request is the JSON that is sent.
	Request []byte
	// Expect, if not empty, is JSON that the answer must contain.
	Expect []byte
	// Cases, if there are any, are what an Exam sends. The first is the Request and Expect above.
	Cases []Case
	// Tolerance is how far a number may be from the expected one, relative to it or, from 0, absolute. Zero means that they must be equal.
	Tolerance float64
	// Timeout bounds each of the two requests. Zero means DefaultTimeout.
	Timeout time.Duration
	// Path, if set, takes the place of the protocol's route.
	Path string
	// Mask, if set, hides secret values in an Answer's Detail. It runs before the text is cut, which may be in mid-value.
	Mask func(string) string
}

// Validate reports why the check cannot be used for a SeldonDeployment with this spec.protocol.
func (c Check) Validate(protocolName string) error {
	p, err := protocolNamed(protocolName)
	if err != nil {
		return err
	}
	if c.Tolerance < 0 || math.IsNaN(c.Tolerance) || math.IsInf(c.Tolerance, 0) {
		return fmt.Errorf("the tolerance must be a number that is zero or more, not %v", c.Tolerance)
	}
	if c.Timeout < 0 {
		return fmt.Errorf("the timeout for a prediction must not be negative, but is %s", c.Timeout)
	}
	if route, err := url.ParseRequestURI(c.Path); c.Path != "" && (err != nil || route.Host != "" || c.Path[0] != '/') {
		return fmt.Errorf("the path must be one such as /predict, not %q", c.Path)
	}
	for _, one := range c.Cases {
		if err := fits(one.Request.fields, p, requestFields); err != nil {
			return fmt.Errorf("the request in %s %w", one.Request.Name, err)
		}
		if asksForBinaryOutput(one.Request.Text) {
			return fmt.Errorf("the request in %s %w", one.Request.Name, errBinaryOutput)
		}
		if err := fits(one.Expect.fields, p, answerFields); err != nil && one.Expect.Text != nil {
			return fmt.Errorf("the expected answer in %s %w", one.Expect.Name, err)
		}
	}
	err = validateBody(blankNonFinite(c.Request), p, requestFields)
	if err != nil {
		return fmt.Errorf("the request %w", err)
	}
	if asksForBinaryOutput(c.Request) {
		return fmt.Errorf("the request %w", errBinaryOutput)
	}
	if len(c.Expect) == 0 {
		return nil
	}
	err = validateBody(c.Expect, p, answerFields)
	if err != nil {
		return fmt.Errorf("the expected answer %w", err)
	}
	return nil
}

var errBinaryOutput = errors.New("asks for binary output, which cannot be checked: " +
	"remove binary_data_output and binary_data from its parameters")

// asksForBinaryOutput finds a v2 request to which Triton would answer with raw bytes after the JSON.
func asksForBinaryOutput(request []byte) bool {
	if !bytes.Contains(request, []byte("binary_data")) { // spares parsing every request again
		return false
	}
	body, _ := parseObject(blankNonFinite(request)) // Validate reports the error
	isBinary := func(output any) bool { return field(output, "parameters", "binary_data") == true }
	return field(body, "parameters", "binary_data_output") == true || anyOutput(body, isBinary)
}

func requestFields(p *protocol) []string { return p.requestFields }
func answerFields(p *protocol) []string  { return p.answerFields }

func validateBody(text []byte, p *protocol, fields func(*protocol) []string) error {
	if len(text) > MaxFileSize {
		return errFileTooLarge
	}
	body, err := parseOwn(text)
	if err != nil {
		return err
	}
	return fits(body, p, fields)
}

// fits catches a file that is meant for another protocol, for which a good model would be blamed.
func fits(body object, p *protocol, fields func(*protocol) []string) error {
	if hasAny(body, fields(p)) {
		return nil
	}
	message := fmt.Sprintf("does not fit the %s protocol: it needs %s", p.name, oneOf(fields(p)))
	var likely []string
	for _, other := range protocols {
		if hasAny(body, fields(other)) {
			likely = append(likely, other.name)
		}
	}
	if len(likely) > 0 {
		message += fmt.Sprintf(" (it would fit spec.protocol %s)", oneOf(likely))
	}
	return errors.New(message)
}
