//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// BenchmarkCanary times a release with a canary against one that is only tried first.
func BenchmarkCanary(b *testing.B) {
	const long = 5 * time.Second
	u, n := soleUser(b), 0
	u.deploy(model{})
	u.call()
	release := func(flag string) func() float64 {
		return func() float64 {
			n++
			return u.timed([]string{"seldon", "apply", flag, "-f", u.manifest(model{tag: fmt.Sprint("v", n)})})()
		}
	}
	m := inTurns(5, release("--canary="+long.String()), release("--try-first"))
	report(b, map[string]float64{"ms": m[0], "try-first-ms": m[1], "more-ms": m[0] - m[1] - float64(long.Milliseconds())})
}

// BenchmarkCanaryIsTakenOut runs from the moment that the canary has failed enough requests to the removal of its label.
func BenchmarkCanaryIsTakenOut(b *testing.B) {
	u := soleUser(b)
	u.deploy(model{})
	canaries := func() []corev1.Pod {
		pods, err := client.CoreV1().Pods(u.namespace).List(b.Context(), metav1.ListOptions{LabelSelector: sdep.CanaryLabel + ",seldon-app=churn-main"})
		u.must(err)
		return pods.Items
	}
	post := func(address string, times int) {
		for range times {
			response, err := http.Post("http://"+address+"/api/v1.0/predictions", "application/json", strings.NewReader(`{"data": {"ndarray": [[null]]}}`))
			u.must(err)
			u.must(response.Body.Close())
		}
	}
	addressOf := func(pod string) string {
		return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(u.spawn(box.Kubectl, "port-forward", pod, ":8000").prints("->").output())
	}
	live, longest := addressOf(u.firstPod()), 0.0
	m := inTurns(7, func() float64 {
		p := u.start("apply", "--canary=5m", "-f", u.manifest(model{tag: "sim-picky"})).prints("CanaryServing")
		canary := addressOf(canaries()[0].Name)
		post(live, 100)
		post(canary, 20)
		start := time.Now()
		u.until("it is taken out", func() bool { return len(canaries()) == 0 })
		took := milliseconds(start)
		longest = max(longest, took)
		p.wait().exits(3)
		return took
	})
	report(b, map[string]float64{"ms": m[0], "longest-ms": longest})
}

func BenchmarkJudging100Pods(b *testing.B) {
	u := soleUser(b)
	u.deploy(model{replicas: 100})
	u.call()
	log, p := u.audit(), u.spawn(plugin, "status", "-w", "churn", "--max-error-rate=1%", "--stable-for=1h")
	isForward := func(r auditedRequest) bool { return r.ObjectRef.Resource == "pods" && r.ObjectRef.Name != "" }
	u.until("it reads every pod", func() bool { return log.count("kubectl-seldon", isForward) >= 100 })
	const window = 30 * time.Second
	<-time.After(window / 6)
	before, _ := p.sample()
	<-time.After(window)
	after, _ := p.sample()
	report(b, map[string]float64{"%core": 100 * (after - before) / window.Seconds(), "port-forwards": log.count("kubectl-seldon", isForward)})
}

func BenchmarkStatusTraffic(b *testing.B) {
	var measures []func() float64
	milliseconds := map[int]float64{}
	for _, count := range []int{20, 200} {
		u := soleUser(b)
		var models []any
		for i := range count {
			models = append(models, model{name: fmt.Sprint("model-", i)})
		}
		u.deploy(models...)
		measures = append(measures, func() float64 {
			start, p := time.Now(), u.spawn(plugin, "status", "--traffic")
			p.wait().exits(0).says("REQ/S").omits("could not be counted")
			milliseconds[count] = time.Since(start).Seconds() * 1000
			return (p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()).Seconds()
		})
	}
	m := inTurns(3, measures...)
	report(b, map[string]float64{"cpu-s-at-20": m[0], "cpu-s-at-200": m[1], "cpu-ratio": m[1] / m[0], "ms-at-20": milliseconds[20], "ms-at-200": milliseconds[200]})
}
