//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/test/standin"
)

// How often each of the things that are compared is run, in turns. Times that lie close together need more.
const (
	rounds     = 21
	manyRounds = 201
)

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// inTurns returns the median of each measure, after a round to warm kubectl's caches.
func inTurns(n int, measures ...func() float64) []float64 {
	samples := make([][]float64, len(measures))
	for round := range n + 1 {
		for i, measure := range measures {
			if sample := measure(); round > 0 {
				samples[i] = append(samples[i], sample)
			}
		}
	}
	var medians []float64
	for _, s := range samples {
		medians = append(medians, median(s))
	}
	return medians
}

func milliseconds(since time.Time) float64 { return time.Since(since).Seconds() * 1000 }

// timed returns the measure of how long some kubectl commands take, one after another.
func (u *user) timed(commands ...[]string) func() float64 {
	return func() float64 {
		start := time.Now()
		for _, args := range commands {
			u.kubectl(args...)
		}
		return milliseconds(start)
	}
}

// sample reads a running process's CPU seconds and peak megabytes.
func (p *process) sample() (cpu, peak float64) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.cmd.Process.Pid))
	for _, thread := range threads {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", p.cmd.Process.Pid, thread.Name()))
		nanoseconds, _, _ := strings.Cut(string(text), " ")
		n, _ := strconv.ParseFloat(nanoseconds, 64)
		cpu += n / 1e9
	}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(text), "VmHWM:")
	_, _ = fmt.Sscan(rest, &peak)
	return cpu, peak / 1024
}

// peak follows a process to its end. Its rusage would not do: that starts from the peak of its parent.
func (p *process) peak(every time.Duration) float64 {
	highest := 0.0
	for ticker := time.NewTicker(every); p.running(); <-ticker.C {
		_, now := p.sample()
		highest = max(highest, now)
	}
	return highest
}

// An audit reads the requests that have been made since it was opened.
type audit struct {
	lines    *bufio.Reader
	partial  string
	requests []auditedRequest
}

type auditedRequest struct {
	Verb, UserAgent string
	ObjectRef       struct{ Resource, Name string }
}

func (u *user) audit() *audit {
	file, err := os.Open(box.AuditLog)
	u.must(err)
	u.t.Cleanup(func() { _ = file.Close() })
	_, err = file.Seek(0, io.SeekEnd)
	u.must(err)
	return &audit{lines: bufio.NewReader(file)}
}

func (a *audit) count(agent string, matches func(auditedRequest) bool) (n float64) {
	for {
		text, err := a.lines.ReadString('\n')
		a.partial += text
		if err != nil {
			break
		}
		var r auditedRequest
		if strings.Contains(a.partial, `"userAgent":"kubectl`) && json.Unmarshal([]byte(a.partial), &r) == nil {
			a.requests = append(a.requests, r)
		}
		a.partial = ""
	}
	for _, r := range a.requests {
		if strings.HasPrefix(r.UserAgent, agent) && matches(r) {
			n++
		}
	}
	return n
}

func watches(r auditedRequest) bool { return r.Verb == "watch" }

// BenchmarkExitLag runs from just before the last change is sent to the exit of the process.
func BenchmarkExitLag(b *testing.B) {
	u := soleUser(b)
	u.deploy(model{})
	u.steer(standin.Paused, "true")
	models := dynamic.NewForConfigOrDie(box.Config()).Resource(sdep.Resource).Namespace(u.namespace)
	setState := func(state string) {
		_, err := models.Patch(b.Context(), "churn", types.MergePatchType, fmt.Appendf(nil, `{"status":{"state":%q}}`, state), metav1.PatchOptions{}, "status")
		u.must(err)
	}
	lag := func(ready string, args ...string) func() float64 {
		return func() float64 {
			setState("Creating")
			log, p := u.audit(), u.spawn(box.Kubectl, args...)
			u.until("it watches", func() bool { return log.count("kubectl", watches) > 0 && strings.Contains(p.output(), ready) })
			u.until("it is idle", idle(p))
			start := time.Now()
			setState("Available")
			p.wait().exits(0)
			return milliseconds(start)
		}
	}
	m := inTurns(rounds, lag("OperatorNotReady", "seldon", "status", "-w", "churn"), lag("", "wait", "sdep/churn", "--for=jsonpath={.status.state}=Available"))
	report(b, map[string]float64{"ms": m[0], "kubectl-ms": m[1], "ratio": m[0] / m[1]})
}

// idle holds once the process has used no CPU for several looks.
func idle(p *process) func() bool {
	last, looks := 0.0, 0
	return func() bool {
		cpu, _ := p.sample()
		looks++
		if cpu-last > 0.001 {
			looks = 0
		}
		last = cpu
		return looks >= 4
	}
}

func report(b *testing.B, metrics map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range metrics {
		b.ReportMetric(value, unit)
	}
}

func BenchmarkUnchangedApply(b *testing.B) {
	u := soleUser(b)
	file := u.manifest(model{replicas: 2})
	u.seldon("apply", "--wait", "-f", file).exits(0)
	m := inTurns(rounds, u.timed([]string{"seldon", "apply", "--wait", "-f", file}),
		u.timed([]string{"apply", "-f", file}, []string{"wait", "sdep/churn", "--for=condition=Ready"}))
	report(b, map[string]float64{"ms": m[0], "kubectl-ms": m[1], "ratio": m[0] / m[1]})
}

func BenchmarkRecovery(b *testing.B) {
	u := soleUser(b)
	p := u.proxy()
	running := p.user.start("apply", "--wait", "-f", u.manifest(model{tag: "sim-unready"})).prints("PodsNotReady")
	outages, longest := 0, 0.0
	m := inTurns(rounds, func() float64 {
		outages++
		p.intercept(func(w http.ResponseWriter, _ *http.Request) bool { return refuse(w, 503, "ServiceUnavailable") })
		p.reset()
		u.until("it notices", func() bool { return strings.Count(running.output(), "the wait is paused") == outages })
		start := time.Now()
		p.heal()
		u.until("it carries on", func() bool { return strings.Count(running.output(), "answers again") == outages })
		longest = max(longest, milliseconds(start))
		return milliseconds(start)
	})
	report(b, map[string]float64{"ms": m[0], "longest-ms": longest})
}

// BenchmarkIdleWait rewrites the Deployment as a looping operator does, at several rates. The
// controller answers each rewrite with changes of its own, and all of them reach the wait.
func BenchmarkIdleWait(b *testing.B) {
	for _, perSecond := range []int{0, 2, 10} {
		b.Run(fmt.Sprint(perSecond, "-rewrites"), func(b *testing.B) {
			u := soleUser(b)
			u.deploy(model{})
			p := u.start("apply", "--wait", "-f", u.manifest(model{tag: "sim-unready"})).prints("0 of 1 new pod")
			u.steer(standin.Paused, "true")
			deployments := client.AppsV1().Deployments(u.namespace)
			deploymentChanges, err := deployments.Watch(b.Context(), metav1.ListOptions{})
			u.must(err)
			replicaSetChanges, err := client.AppsV1().ReplicaSets(u.namespace).Watch(b.Context(), metav1.ListOptions{})
			u.must(err)
			var rewrite <-chan time.Time
			if perSecond > 0 {
				rewrite = time.Tick(time.Second / time.Duration(perSecond))
			}
			run := func(window time.Duration) (changes float64) {
				for end := time.After(window); ; changes++ {
					select {
					case <-end:
						return changes
					case <-deploymentChanges.ResultChan():
					case <-replicaSetChanges.ResultChan():
					case now := <-rewrite:
						patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"rewritten":%q,"deployment.kubernetes.io/revision":null}}}`, now)
						_, err := deployments.Patch(b.Context(), deployment, types.MergePatchType, patch, metav1.PatchOptions{})
						u.must(err)
						changes--
					}
				}
			}
			run(10 * time.Second)
			const window = 20 * time.Second
			log := u.audit()
			before, _ := p.sample()
			changes := run(window)
			after, _ := p.sample()
			report(b, map[string]float64{"%core": 100 * (after - before) / window.Seconds(), "changes/s": changes / window.Seconds(),
				"requests": log.count("kubectl-seldon", func(auditedRequest) bool { return true })})
		})
	}
}

// BenchmarkStatus compares a namespace with one model to another that also has 5,000 pods of no concern, each with an event.
func BenchmarkStatus(b *testing.B) {
	u, crowded := soleUser(b), soleUser(b)
	u.deploy(model{replicas: 2})
	crowded.deploy(model{replicas: 2})
	ours := []string{"seldon", "status", "churn"}
	alone := inTurns(manyRounds, u.timed(ours), u.timed([]string{"get", "sdep,deploy,rs,pods"}))

	var group errgroup.Group
	group.SetLimit(8)
	for i := range 5000 {
		group.Go(func() error {
			pod, err := client.CoreV1().Pods(crowded.namespace).Create(b.Context(), &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("unrelated-", i), Labels: map[string]string{sdep.IDLabel: fmt.Sprint("other-", i%50)}},
				Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "a", Image: "a"}}},
			}, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			_, err = client.CoreV1().Events(crowded.namespace).Create(b.Context(), &corev1.Event{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Type: corev1.EventTypeNormal, Reason: "Pulled", Message: "Successfully pulled image a",
				InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			}, metav1.CreateOptions{})
			return err
		})
	}
	u.must(group.Wait())
	waiting := []string{"seldon", "status", "-w", "churn"}
	memory := func(u *user) func() float64 {
		return func() float64 { return u.spawn(plugin, ours[1:]...).peak(time.Millisecond) }
	}
	m := inTurns(rounds, u.timed(ours), crowded.timed(ours), memory(u), memory(crowded), u.timed(waiting), crowded.timed(waiting))
	report(b, map[string]float64{"ms": alone[0], "kubectl-ms": alone[1], "ratio": alone[0] / alone[1],
		"crowded-time-ratio": m[1] / m[0], "MB": m[2], "crowded-wait-ratio": m[5] / m[4], "crowded-memory-ratio": m[3] / m[2]})
	u.must(client.CoreV1().Pods(crowded.namespace).DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

func (u *user) fleet(models int) string {
	var documents []any
	for i := range models {
		documents = append(documents, model{name: fmt.Sprint("model-", i), replicas: 10})
	}
	return u.manifest(documents...)
}

func BenchmarkFleet(b *testing.B) {
	// With the operator held, only the writes are timed.
	applying := func(args ...string) float64 {
		u := soleUser(b)
		u.steer(standin.Paused, "true")
		u.kubectl("apply", "--dry-run=server", "-f", u.manifest(model{})) // fills kubectl's caches
		file, start := u.fleet(200), time.Now()
		p := u.spawn(box.Kubectl, append(args, "-f", file)...).prints("model-199 created")
		took := milliseconds(start)
		_ = p.cmd.Process.Signal(syscall.SIGINT) // kubectl has exited already
		return took
	}
	var ours, theirs []float64
	for range 3 {
		ours, theirs = append(ours, applying("seldon", "apply", "--wait")), append(theirs, applying("apply"))
	}
	metrics := map[string]float64{"apply-ms": median(ours), "kubectl-apply-ms": median(theirs), "apply-ratio": median(ours) / median(theirs)}

	for _, models := range []int{20, 200} {
		u := soleUser(b)
		log, p := u.audit(), u.spawn(plugin, "apply", "--wait", "-f", u.fleet(models))
		metrics["MB"] = p.peak(100 * time.Millisecond)
		p.wait().exits(0)
		metrics[fmt.Sprintf("cpu-s-at-%d", models)] = (p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()).Seconds()
		metrics["watches"] = log.count("kubectl-seldon", watches)
		metrics["pod-requests"] = log.count("kubectl-seldon", func(r auditedRequest) bool { return r.ObjectRef.Resource == "pods" })
	}
	metrics["cpu-ratio"] = metrics["cpu-s-at-200"] / metrics["cpu-s-at-20"]
	report(b, metrics)
}
