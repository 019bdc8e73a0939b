package kubelet

import (
	"slices"
	"sync"
)

// A Request is one that reached a simulated model.
type Request struct {
	Pod, Path string
	// Logged is set unless the request asked to be kept out of the payload log.
	Logged bool
}

// A Journal lets tests see which pods were asked. The zero value is ready for use.
type Journal struct {
	mu       sync.Mutex
	requests map[string][]Request
}

// Requests returns those in a namespace, oldest first.
func (j *Journal) Requests(namespace string) []Request {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.requests[namespace])
}

func (j *Journal) add(namespace string, r Request) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.requests == nil {
		j.requests = map[string][]Request{}
	}
	j.requests[namespace] = append(j.requests[namespace], r)
}
