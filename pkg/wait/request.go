package wait

import "time"

// A Request is one for a prediction. It is sent through a port-forward, which needs get and create on pods/portforward.
type Request struct {
	// Request is the JSON body, in the SeldonDeployment's protocol.
	Request []byte
	// Expect, if not empty, is JSON that the answer must contain.
	Expect []byte
	// Tolerance is how far a number may be from the expected one, relative to it. Zero means equal.
	Tolerance float64
	// Timeout bounds the wait for each answer. Zero is 30 seconds.
	Timeout time.Duration
}
