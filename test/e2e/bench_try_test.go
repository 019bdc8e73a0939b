package e2e

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

func BenchmarkTry(b *testing.B) {
	u, n := soleUser(b), 0
	first := func(verb ...string) func() float64 {
		return func() float64 {
			n++
			return u.timed(append([]string{"seldon"}, append(verb, "-f", u.manifest(model{name: fmt.Sprint("model-", n)}))...))()
		}
	}
	m := inTurns(9, first("try"), first("apply", "--wait"))
	report(b, map[string]float64{"ms": m[0], "apply-ms": m[1], "more-ms": m[0] - m[1]})
}

// BenchmarkManyRequests times a try from its first request to its result. The other client has its port-forward open already.
func BenchmarkManyRequests(b *testing.B) {
	u := soleUser(b)
	u.deploy(model{})
	var peak float64
	try := func(count int) func() float64 {
		requests := u.requests(count)
		return func() float64 {
			p := u.start("try", "-ojson", "-f", u.manifest(model{}), "--predict", requests)
			peak = max(peak, p.peak(20*time.Millisecond))
			var began, ended float64
			for text := range strings.Lines(p.wait().exits(0).stdout) {
				var line struct {
					Reason         string
					ElapsedSeconds float64
					Durations      struct{ TotalSeconds float64 }
				}
				u.parse(text, &line)
				if line.Reason == "NotPredicted" && began == 0 {
					began = line.ElapsedSeconds
				}
				ended = line.Durations.TotalSeconds
			}
			return 1000 * (ended - began)
		}
	}
	forward := u.spawn(box.Kubectl, "port-forward", u.firstPod(), ":8000").prints("->")
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(forward.output())
	keepAlive := func() float64 {
		start := time.Now()
		for range 1000 {
			response, err := http.Post("http://"+address+"/api/v1.0/predictions", "application/json", strings.NewReader(seldonRequest))
			u.must(err)
			_, err = io.Copy(io.Discard, response.Body)
			u.must(errors.Join(err, response.Body.Close()))
		}
		return milliseconds(start)
	}
	m := inTurns(5, try(1000), keepAlive, try(10_000))
	report(b, map[string]float64{"ms": m[0], "kubectl-ms": m[1], "ratio": m[0] / m[1], "ten-times-ratio": m[2] / m[0], "peak-MB": peak})
}

// BenchmarkLargeRequestFile times a whole dry run, which checks every request in 50 MB, against jq's check of the syntax.
func BenchmarkLargeRequestFile(b *testing.B) {
	jq, err := exec.LookPath("jq")
	if err != nil {
		b.Skip("jq is not installed")
	}
	u := soleUser(b)
	var text strings.Builder
	for random := rand.New(rand.NewPCG(1, 2)); text.Len() < 50e6; {
		features := make([]string, 600)
		for i := range features {
			features[i] = fmt.Sprintf("%.6f", random.Float64())
		}
		fmt.Fprintf(&text, "{\"data\": {\"ndarray\": [[%s]]}}\n", strings.Join(features, ", "))
	}
	requests := u.file("requests.jsonl", text.String())
	withJQ := func() float64 {
		start := time.Now()
		u.spawn(jq, "empty", requests).wait().exits(0)
		return milliseconds(start)
	}
	m := inTurns(5, u.timed([]string{"seldon", "try", "--dry-run", "-f", u.manifest(model{}), "--predict", requests}), withJQ)
	report(b, map[string]float64{"ms": m[0], "jq-ms": m[1], "ratio": m[0] / m[1]})
}
