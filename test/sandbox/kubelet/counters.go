package kubelet

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const metricsPath = "/prometheus"

// latencyBuckets are the executor's.
var latencyBuckets = []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10}

// withCounters counts a model's answers as an executor does, and serves those counts.
func withCounters(model http.Handler) http.Handler {
	started := prometheus.NewGauge(prometheus.GaugeOpts{Name: "process_start_time_seconds"})
	started.SetToCurrentTime()
	requests := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "seldon_api_executor_server_requests_seconds", Buckets: latencyBuckets, ConstLabels: prometheus.Labels{"service": "predictions"},
	}, []string{"code"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(started, requests)

	metrics, counted := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), promhttp.InstrumentHandlerDuration(requests, model)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == metricsPath {
			metrics.ServeHTTP(w, r)
			return
		}
		counted.ServeHTTP(w, r)
	})
}
