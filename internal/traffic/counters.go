// Package traffic is the probe that counts what callers' requests get, from each executor's own metrics.
// Package judge holds those counts against limits.
package traffic

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"example.com/kubectl-seldon/pkg/status"
)

const (
	requestsMetric = "seldon_api_executor_server_requests_seconds"
	startMetric    = "process_start_time_seconds"
)

// Counters are those of one executor.
type Counters struct {
	// Started changes when the executor restarts, which clears the counts.
	Started float64
	status.Requests
}

// since returns the requests that have come after an earlier reading.
func (c Counters) since(earlier Counters) status.Requests {
	if c.Started != earlier.Started || c.Total < earlier.Total {
		return c.Requests
	}
	return c.Minus(earlier.Requests)
}

// parseCounters reads an executor's metrics, in Prometheus' text format.
func parseCounters(text []byte) (Counters, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(neededLines(text)))
	if err != nil {
		return Counters{}, err
	}
	starts := families[startMetric].GetMetric()
	if len(starts) == 0 {
		return Counters{}, errors.New("they have no " + startMetric + ", so they are not an executor's")
	}
	counters := Counters{Started: starts[0].GetGauge().GetValue()}
	for _, series := range families[requestsMetric].GetMetric() {
		if isPrediction(label(series, "service")) {
			counters.Requests = counters.Plus(requestsIn(series))
		}
	}
	sum := counters.Started + counters.Seconds + counters.BucketSeconds + counters.BucketSquares
	if math.IsNaN(sum) || math.IsInf(sum, 0) {
		return Counters{}, errors.New("they have a value that is not a number")
	}
	return counters, nil
}

// neededLines spares the parser nine tenths of the text, which matters when a hundred pods are read again and again.
func neededLines(text []byte) (needed []byte) {
	for line := range bytes.Lines(text) {
		series := bytes.TrimPrefix(line, []byte("# TYPE "))
		isRequests := bytes.HasPrefix(series, []byte(requestsMetric)) && !bytes.HasPrefix(series, []byte(requestsMetric+"_summary"))
		if isRequests || bytes.HasPrefix(series, []byte(startMetric)) {
			needed = append(needed, line...)
		}
	}
	return needed
}

func label(series *dto.Metric, name string) string {
	for _, pair := range series.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

// isPrediction leaves out the calls for status, metadata and feedback.
func isPrediction(service string) bool {
	return service == "predictions" || strings.HasSuffix(service, "/Predict") || strings.HasSuffix(service, "/ModelInfer")
}

// grpcClientErrors are the codes that HTTP would give as 4xx. Canceled is a caller who has given up.
var grpcClientErrors = []string{
	"InvalidArgument", "NotFound", "AlreadyExists", "PermissionDenied", "Unauthenticated",
	"ResourceExhausted", "FailedPrecondition", "Aborted", "OutOfRange", "Canceled",
}

// maxCount keeps a nonsensical counter from overflowing a sum.
const maxCount = 1 << 48

func requestsIn(series *dto.Metric) status.Requests {
	histogram := series.GetHistogram()
	count := int(min(histogram.GetSampleCount(), maxCount)) //nolint:gosec // min bounds it
	switch code := label(series, "code"); {
	case code == "OK", strings.HasPrefix(code, "2"), strings.HasPrefix(code, "3"):
		return goodRequests(count, histogram)
	case strings.HasPrefix(code, "4"), slices.Contains(grpcClientErrors, code):
		return status.Requests{Total: count, ClientErrors: count}
	}
	return status.Requests{Total: count, ServerErrors: count}
}

// goodRequests takes the latencies to be spread evenly within each bucket, and the last bucket to end at thrice its start.
func goodRequests(count int, histogram *dto.Histogram) status.Requests {
	requests := status.Requests{Total: count, Seconds: histogram.GetSampleSum()}
	var from, below float64
	for _, bucket := range histogram.GetBucket() {
		to := bucket.GetUpperBound()
		if math.IsInf(to, 1) {
			to = 3 * from
		}
		within := float64(bucket.GetCumulativeCount()) - below
		requests.BucketSeconds += within * (from + to) / 2
		requests.BucketSquares += within * (from*from + from*to + to*to) / 3
		from, below = to, below+within
	}
	return requests
}
