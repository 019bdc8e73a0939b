package traffic

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

const (
	scrapeTimeout = 5 * time.Second
	// maxMetricsSize is some fifty times what an executor has after all kinds of request.
	maxMetricsSize = 8 << 20
	// opensAtOnce spares the API server a burst of port-forwards.
	opensAtOnce = 32
)

// A Source reads the counters of executors. It is safe for concurrent use, but for one pod only one call at a time.
type Source interface {
	Read(context.Context, sdep.MetricsEndpoint) (Counters, error)
	// Forget says that a pod will not be read again.
	Forget(sdep.MetricsEndpoint)
}

// A scraper keeps one port-forward, with one connection, open to each pod.
type scraper struct {
	forwarder *cluster.PortForwarder
	opening   *semaphore.Weighted
	// pods has a *podClient for each sdep.MetricsEndpoint.
	pods sync.Map
}

type podClient struct {
	forward   *cluster.PortForward
	transport *http.Transport
}

// NewScraper returns the Source that goes through port-forwards. It makes no request yet.
func NewScraper(config *rest.Config) Source {
	return &scraper{forwarder: cluster.NewPortForwarder(config), opening: semaphore.NewWeighted(opensAtOnce)}
}

func (s *scraper) Read(ctx context.Context, e sdep.MetricsEndpoint) (Counters, error) {
	pod, err := s.clientFor(ctx, e)
	if err != nil {
		return Counters{}, err
	}
	text, err := pod.get(ctx, e)
	if err != nil {
		s.Forget(e) // the port-forward may have stalled
		return Counters{}, err
	}
	return parseCounters(text)
}

func (s *scraper) Forget(e sdep.MetricsEndpoint) {
	if pod, known := s.pods.LoadAndDelete(e); known {
		pod.(*podClient).transport.CloseIdleConnections()
		pod.(*podClient).forward.Close()
	}
}

func (s *scraper) clientFor(ctx context.Context, e sdep.MetricsEndpoint) (*podClient, error) {
	if pod, known := s.pods.Load(e); known {
		return pod.(*podClient), nil
	}
	if err := s.opening.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.opening.Release(1)
	forward, err := s.forwarder.Open(ctx, e.Namespace, e.Pod)
	if err != nil {
		return nil, err
	}
	pod := &podClient{forward: forward, transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return forward.Dial(ctx, e.Port) },
		// Compressing would cost the executor more than it saves.
		DisableCompression: true,
		TLSClientConfig:    &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // the API server vouches for the pod, whose certificate names some other host
	}}
	s.pods.Store(e, pod)
	return pod, nil
}

func (p *podClient) get(ctx context.Context, e sdep.MetricsEndpoint) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	address := url.URL{Scheme: "http", Host: fmt.Sprint("localhost:", e.Port), Path: e.Path}
	if e.TLS {
		address.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "kubectl-seldon")
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxMetricsSize+1))
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d", e.Path, response.StatusCode)
	case len(text) > maxMetricsSize:
		return nil, fmt.Errorf("they are larger than %d MiB", maxMetricsSize>>20)
	}
	return text, err
}
