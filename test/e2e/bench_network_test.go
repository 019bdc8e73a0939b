//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// farAway returns the user behind a link that adds a round trip's latency, and the count of its connections.
func (u *user) farAway(roundTrip time.Duration) (*user, *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	u.t.Cleanup(func() { _ = listener.Close() })
	connections := &atomic.Int32{}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			connections.Add(1)
			far, err := net.Dial("tcp", strings.TrimPrefix(box.Config().Host, "https://"))
			if err != nil {
				_ = near.Close()
				continue
			}
			go copyLate(far, near, roundTrip/2)
			go copyLate(near, far, roundTrip/2)
		}
	}()
	return u.withConfig(func(k *kubeconfig) { k.Server = "https://" + listener.Addr().String() }), connections
}

func copyLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer to.Close()
		for p := range packets {
			<-time.After(time.Until(p.due))
			_, _ = to.Write(p.data) // the reader notices a broken connection
		}
	}()
	defer close(packets)
	for {
		data := make([]byte, 32<<10)
		n, err := from.Read(data)
		packets <- packet{data[:n], time.Now().Add(delay)}
		if err != nil {
			return
		}
	}
}

func BenchmarkUnchangedApplyFarAway(b *testing.B) {
	u := soleUser(b)
	file := u.manifest(model{replicas: 2})
	u.seldon("apply", "--wait", "-f", file).exits(0)
	far, _ := u.farAway(300 * time.Millisecond)
	m := inTurns(5, far.timed([]string{"seldon", "apply", "--wait", "-f", file}), far.timed([]string{"apply", "-f", file}))
	report(b, map[string]float64{"ms": m[0], "kubectl-ms": m[1], "ratio": m[0] / m[1]})
}

func BenchmarkSixtyNamespaces(b *testing.B) {
	u := soleUser(b)
	var documents []any
	for range 60 {
		documents = append(documents, model{metadata: "namespace: " + soleUser(b).namespace})
	}
	ours := []string{"seldon", "apply", "--wait", "-f", u.manifest(documents...)}
	u.kubectl(ours...)
	m := inTurns(rounds, u.timed(ours), u.timed([]string{"apply", "-f", ours[4]}))
	far, connections := u.farAway(200 * time.Millisecond)
	log := u.audit()
	far.kubectl(ours...)
	report(b, map[string]float64{"ms": m[0], "kubectl-ms": m[1], "ratio": m[0] / m[1], "connections": float64(connections.Load()),
		"watches": log.count("kubectl-seldon", watches), "lists": log.count("kubectl-seldon", func(r auditedRequest) bool { return r.Verb == "list" })})
}

// BenchmarkStatusOfAll has models of one pod each.
func BenchmarkStatusOfAll(b *testing.B) {
	models := dynamic.NewForConfigOrDie(box.Config()).Resource(sdep.Resource)
	metrics := map[string]float64{}
	for _, step := range []struct{ add, total int }{{200, 200}, {1800, 2000}} {
		var u *user
		for range step.add / 100 {
			u = soleUser(b)
			var group errgroup.Group
			group.SetLimit(8)
			for i := range 100 {
				object := &unstructured.Unstructured{}
				u.must(yaml.Unmarshal([]byte(model{name: fmt.Sprint("model-", i)}.String()), object))
				group.Go(func() error {
					_, err := models.Namespace(u.namespace).Create(b.Context(), object, metav1.CreateOptions{})
					return err
				})
			}
			u.must(group.Wait())
			u.seldon("status", "-w").exits(0)
		}
		m := inTurns(5, u.timed([]string{"seldon", "status", "-A"}), func() float64 { return u.spawn(plugin, "status", "-A").peak(5 * time.Millisecond) })
		metrics[fmt.Sprintf("ms-at-%d", step.total)], metrics["MB"] = m[0], m[1]
	}
	metrics["ratio"] = metrics["ms-at-2000"] / metrics["ms-at-200"]
	report(b, metrics)
}

// BenchmarkPredictions times a rollout from its last change in the cluster to the exit, with and without the check.
// It also times asking all the pods of a settled model at once.
func BenchmarkPredictions(b *testing.B) {
	for _, replicas := range []int{2, 100} {
		b.Run(fmt.Sprint(replicas, "-pods"), func(b *testing.B) {
			u := soleUser(b)
			check := []string{"--predict", u.file("request.json", seldonRequest)}
			u.deploy(model{replicas: replicas})
			version := 1
			lag := func(flags ...string) func() float64 {
				return func() float64 {
					version++
					file := u.manifest(model{replicas: replicas, tag: fmt.Sprint(version)})
					p := u.start(append([]string{"apply", "--wait", "-f", file}, flags...)...)
					u.seldon("status", "-w", "-f", file).exits(0)
					converged := time.Now()
					p.wait().exits(0)
					return milliseconds(converged)
				}
			}
			rolling := inTurns(3, lag(check...), lag())
			settled := inTurns(5, u.timed(append([]string{"seldon", "status", "-w", "churn"}, check...)), u.timed([]string{"seldon", "status", "-w", "churn"}))
			report(b, map[string]float64{"rollout-later-ms": rolling[0] - rolling[1], "settled-later-ms": settled[0] - settled[1]})
		})
	}
}
