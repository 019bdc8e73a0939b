package predict

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/kubectl-seldon/pkg/status"
)

func TestRequestIsSentTwiceToTheRightRoute(t *testing.T) {
	const everyAnswer = `{"strData": "a", "predictions": [1], "outputs": [{"data": [1]}]}`
	for _, c := range []struct{ protocol, node, path string }{
		{"", "", "/api/v1.0/predictions"},
		{"seldon", "iris", "/api/v1.0/predictions"},
		{"tensorflow", "", "/v1/models/:predict"},
		{"tensorflow", "iris", "/v1/models/iris:predict"},
		{"v2", "", "/v2/models/infer"},
		{"kfserving", "iris", "/v2/models/iris/infer"},
	} {
		t.Run(c.protocol+"/"+c.node, func(t *testing.T) {
			var requests atomic.Int32
			cluster := clusterWith(t, func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				body, _ := io.ReadAll(r.Body)
				got := fmt.Sprintln(r.Method, r.RequestURI, r.Header["Content-Type"], r.Header["Seldon-Skip-Logging"], r.Header["Authorization"], string(body))
				if want := fmt.Sprintln("POST", c.path, "[application/json] [true] []", irisRequest); got != want {
					t.Errorf("got %swant %s", got, want)
				}
				fmt.Fprint(w, everyAnswer)
			})
			e := churn
			e.Protocol, e.Node = c.protocol, c.node
			got := cluster.Ask(t.Context(), e, irisCheck)
			want(t, got, status.PredictionGood, "", "")
			if requests.Load() != 2 || got.Status != http.StatusOK || got.Latency <= 0 {
				t.Errorf("%d requests gave %+v", requests.Load(), got)
			}
		})
	}
}

func TestTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(irisModel))
	t.Cleanup(server.Close)
	e := churn
	e.TLS = true
	want(t, newCluster(t, forwardTo(server.Listener.Addr().String())).Ask(t.Context(), e, irisCheck), status.PredictionGood, "", "")
	want(t, clusterWith(t, irisModel).Ask(t.Context(), e, irisCheck), status.PredictionFailed, "not valid HTTP", "tls")
}

// writes reads the request, sends text, and ends the connection with the runtime's error.
func writes(text string, end error) func(io.ReadWriteCloser) error {
	return func(stream io.ReadWriteCloser) error {
		request, err := http.ReadRequest(bufio.NewReader(stream))
		if err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, request.Body)
		_, _ = io.WriteString(stream, text)
		return end
	}
}

func TestHowAConnectionEnds(t *testing.T) {
	fails := func(message string) func(io.ReadWriteCloser) error {
		return func(io.ReadWriteCloser) error { return errors.New(message) }
	}
	const half = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{"
	for name, c := range map[string]struct {
		forward       func(io.ReadWriteCloser) error
		outcome       status.PredictionOutcome
		fault, detail string
	}{
		"refused":        {fails("failed to connect to localhost:8000: dial tcp4 127.0.0.1:8000: connect: connection refused"), status.PredictionUnreachable, "gVisor", ""},
		"refused, socat": {fails("exit status 1: socat[7] E connect(5, AF=2 127.0.0.1:8000, 16): Connection refused"), status.PredictionUnreachable, "gVisor", ""},
		"reset":          {writes("", errors.New("read: connection reset by peer")), status.PredictionFailed, "closed the connection", ""},
		"closed":         {writes("", nil), status.PredictionFailed, "closed the connection", ""},
		"half an answer": {writes(half, nil), status.PredictionFailed, "closed the connection", ""},
		"not HTTP":       {writes("-ERR unknown command\r\n", nil), status.PredictionFailed, "not valid HTTP", "malformed"},
		"redirect":       {writes("HTTP/1.1 302 Found\r\nLocation: /login\r\n\r\n", nil), status.PredictionFailed, "302 Found", ""},
		"no length":      {writes("HTTP/1.0 200 OK\r\n\r\n"+irisAnswer, nil), status.PredictionGood, "", ""},
		"interim status": {writes("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n\r\n"+irisAnswer, nil), status.PredictionGood, "", ""},
		"pod is gone":    {fails(`network namespace for sandbox "3f" is closed`), status.PredictionUnreachable, "broke", "network namespace"},
		"node cannot":    {fails("unable to do port forwarding: socat not found"), status.PredictionUnreachable, "broke", "socat not found"},
	} {
		t.Run(name, func(t *testing.T) {
			want(t, newCluster(t, c.forward).Ask(t.Context(), churn, irisCheck), c.outcome, c.fault, c.detail)
		})
	}
}

func TestCutTunnelIsNeverTheModelsFault(t *testing.T) {
	for name, sent := range map[string]string{
		"before the answer":      "",
		"in the headers":         "HTTP/1.1 200 OK\r\nContent-Le",
		"in the body":            "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{",
		"in a chunk":             "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n64\r\n{",
		"in a body of no length": "HTTP/1.0 200 OK\r\n\r\n{",
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, nil)
			cluster.forward = func(stream io.ReadWriteCloser) error {
				defer cluster.cut()
				return writes(sent, nil)(stream)
			}
			want(t, cluster.Ask(t.Context(), churn, irisCheck), status.PredictionUnreachable, "broke", "")
		})
	}
}

func TestSlowModel(t *testing.T) {
	check := Check{Request: []byte(irisRequest), Timeout: 100 * time.Millisecond}
	want(t, clusterWith(t, hang).Ask(t.Context(), churn, check), status.PredictionFailed, "did not answer within 0.1s", "")
}

func TestStalledTunnelIsNotASlowModel(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, nil)
	cluster.forward = func(stream io.ReadWriteCloser) error {
		_, err := stream.Read(make([]byte, 1))
		cluster.stall.Lock()
		<-t.Context().Done()
		cluster.stall.Unlock()
		return err
	}
	check := Check{Request: []byte(irisRequest), Timeout: time.Second}
	want(t, cluster.Ask(t.Context(), churn, check), status.PredictionUnreachable, "broke", "no answer from the cluster")
}

func TestRefusedPortForward(t *testing.T) {
	for _, code := range []int32{http.StatusForbidden, http.StatusUnauthorized, http.StatusNotFound, http.StatusServiceUnavailable} {
		cluster := clusterWith(t, irisModel)
		cluster.refusal.Store(code)
		got := cluster.Ask(t.Context(), churn, irisCheck)
		want(t, got, status.PredictionUnreachable, "port-forward", "not today")
		if (got.Status != 0) != (code == http.StatusForbidden) {
			t.Errorf("%d gave %+v", code, got)
		}
	}
}

func TestWebSocketIsTriedOnlyUntilSPDYHasWorked(t *testing.T) {
	cluster := clusterWith(t, irisModel)
	for range 3 {
		want(t, cluster.Ask(t.Context(), churn, irisCheck), status.PredictionGood, "", "")
	}
	if got := cluster.websockets.Load(); got != 1 {
		t.Errorf("a WebSocket was tried %d times", got)
	}
}

func TestCancelEndsTheRequest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	cluster := clusterWith(t, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		hang(w, r)
		close(ended)
	})
	want(t, cluster.Ask(ctx, churn, irisCheck), status.PredictionUnreachable, "", "canceled")
	<-ended
	want(t, cluster.Ask(ctx, churn, irisCheck), status.PredictionUnreachable, "not asked", "canceled")
}

func TestLargestRequest(t *testing.T) {
	check := Check{Request: fmt.Appendf(nil, `{"strData":"%s"}`, strings.Repeat("a", MaxFileSize-14))}
	echo := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}
	want(t, clusterWith(t, echo).Ask(t.Context(), churn, check), status.PredictionGood, "", "")
}

func TestEndlessAnswer(t *testing.T) {
	cluster := clusterWith(t, func(w http.ResponseWriter, _ *http.Request) {
		chunk := []byte(strings.Repeat("[1],", 1<<14))
		for err := error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	})
	want(t, cluster.Ask(t.Context(), churn, irisCheck), status.PredictionFailed, "larger than the limit of 8 MiB", "")
}

func TestRequestsInFlightAreLimited(t *testing.T) {
	var (
		inFlight atomic.Int32
		full     = make(chan struct{})
		fill     = sync.OnceFunc(func() { close(full) })
	)
	cluster := clusterWith(t, func(w http.ResponseWriter, r *http.Request) {
		switch now := inFlight.Add(1); {
		case now > MaxInFlight:
			t.Errorf("%d requests are in flight", now)
		case now == MaxInFlight:
			fill()
		}
		<-full
		inFlight.Add(-1)
		irisModel(w, r)
	})
	askMany(t, cluster, 5*MaxInFlight)
}

func askMany(t testing.TB, cluster *fakeCluster, pods int) {
	var group sync.WaitGroup
	for i := range pods {
		e := churn
		e.Pod = fmt.Sprint("churn-", i)
		group.Go(func() { want(t, cluster.Ask(t.Context(), e, irisCheck), status.PredictionGood, "", "") })
	}
	group.Wait()
}

func TestNaNIsSentAsWrittenUnlessTheExecutorWouldRefuseIt(t *testing.T) {
	const request = `{"data": 1, "inputs": [NaN, "NaN"]}`
	sent := make(chan string, 1)
	cluster := clusterWith(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- string(body)
		w.WriteHeader(http.StatusInternalServerError)
	})
	for _, c := range []struct{ protocol, node, want string }{
		{"seldon", "", request},
		{"v2", "iris", request},
		{"v2", "", `{"data": 1, "inputs": [null, "NaN"]}`},
	} {
		e := churn
		e.Protocol, e.Node = c.protocol, c.node
		cluster.Ask(t.Context(), e, Check{Request: []byte(request)})
		if got := <-sent; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
