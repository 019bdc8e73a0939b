package fakeapi

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

// WatchFaults are what a proxy may do to watches.
type WatchFaults struct {
	// Buffer holds back their events.
	Buffer bool
	// CutAfter ends each cleanly, after this long.
	CutAfter time.Duration
}

// SetWatchFaults takes effect at once for Buffer, and with the next watch for CutAfter.
func (s *Server) SetWatchFaults(faults WatchFaults) { s.locked(func() { s.watches = faults }) }

func (s *Server) watch(r Request) *http.Response {
	sent, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	var cut <-chan time.Time
	if s.watches.CutAfter > 0 {
		cut = time.After(s.watches.CutAfter)
	}
	body, out := io.Pipe()
	go func() {
		defer out.Close()
		for {
			var news []change
			var changed chan struct{}
			s.locked(func() {
				changed = s.changed
				if !s.watches.Buffer {
					news, sent = s.history[sent:], len(s.history)
				}
			})
			for _, c := range news {
				if r.selects(c.Object) && json.NewEncoder(out).Encode(c) != nil {
					return
				}
			}
			select {
			case <-changed:
			case <-cut:
				return
			case <-r.Context().Done():
				return
			}
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}
