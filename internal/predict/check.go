// Package predict asks one pod for a prediction, over REST through a port-forward, and judges the answer.
package predict

import (
	"errors"
	"fmt"
	"math"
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
	// Tolerance is how far a number may be from the expected one, relative to it. Zero means that they must be equal.
	Tolerance float64
	// Timeout bounds each of the two requests. Zero means DefaultTimeout.
	Timeout time.Duration
	// Mask, if set, hides secret values in an Answer's Detail. It runs before the text is cut, which may be in mid-value.
	Mask func(string) string
}

// A Request is a Check's own part, as package wait exports it.
type Request struct {
	Request, Expect []byte
	Tolerance       float64
	Timeout         time.Duration
}

// Check returns one with no Mask.
func (r Request) Check() Check {
	return Check{Request: r.Request, Expect: r.Expect, Tolerance: r.Tolerance, Timeout: r.Timeout}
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
	err = validateBody(c.Request, p, func(p *protocol) []string { return p.requestFields })
	if err != nil {
		return fmt.Errorf("the request %w", err)
	}
	if len(c.Expect) == 0 {
		return nil
	}
	err = validateBody(c.Expect, p, func(p *protocol) []string { return p.answerFields })
	if err != nil {
		return fmt.Errorf("the expected answer %w", err)
	}
	return nil
}

// validateBody catches a file that is meant for another protocol, for which a good model would be blamed.
func validateBody(text []byte, p *protocol, fields func(*protocol) []string) error {
	if len(text) > MaxFileSize {
		return errFileTooLarge
	}
	body, err := parseObject(text)
	if err != nil {
		return err
	}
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
