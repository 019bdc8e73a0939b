package cluster

import (
	"net/http"
	"sync"
	"time"
)

// A serverClock knows how far the API server's clock is from ours, from the Date of its answers.
// Each answer was dated while its request was under way, and the date is rounded down to the second,
// which bounds the offset on both sides.
type serverClock struct {
	mu          sync.Mutex
	least, most time.Duration
	known       bool
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (c *serverClock) reading(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		sent := time.Now()
		response, err := next.RoundTrip(request)
		if err == nil && response.StatusCode < http.StatusMultipleChoices { // an error may be a proxy's, with a clock of its own
			if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
				c.narrow(time.Until(date), date.Add(time.Second).Sub(sent))
			}
		}
		return response, err
	})
}

func (c *serverClock) narrow(least, most time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known && least <= c.most && most >= c.least { // otherwise one of the clocks has been set
		least, most = max(least, c.least), min(most, c.most)
	}
	c.least, c.most, c.known = least, most, true
}

// ClockOffset is how far the API server's clock is ahead of ours, at the least. It is zero while the two may agree.
func (c *Client) ClockOffset() time.Duration {
	c.clock.mu.Lock()
	defer c.clock.mu.Unlock()
	return min(max(0, c.clock.least), c.clock.most)
}

// Now reads the API server's clock, to about a second. It is the one to compare the cluster's timestamps with.
func (c *Client) Now() time.Time { return time.Now().Add(c.ClockOffset()) }
