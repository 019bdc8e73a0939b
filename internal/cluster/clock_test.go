package cluster

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestServersClockIsReadFromItsAnswers(t *testing.T) {
	for ahead, want := range map[time.Duration]time.Duration{0: 0, 21 * time.Second: 21 * time.Second, -21 * time.Second: -20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			client := &Client{}
			server := client.clock.reading(roundTripper(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Header: http.Header{"Date": {time.Now().Add(ahead).UTC().Format(http.TimeFormat)}}}, nil
			}))
			response, _ := server.RoundTrip(nil)
			defer response.Body.Close()
			if got := client.ClockOffset(); got != want {
				t.Errorf("%s ahead reads as %s", ahead, got)
			}
		})
	}
}
