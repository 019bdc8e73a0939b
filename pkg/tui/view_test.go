package tui

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/tracetest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var sizes = [][2]int{{60, 15}, {80, 24}, {120, 40}}

func checkGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs (-want +got); -update rewrites it:\n%s", path, diff)
	}
}

// until returns a trace's Updates up to the first that meets a condition.
func until(t testing.TB, trace string, stop func(wait.Update) bool) []wait.Update {
	t.Helper()
	updates := tracetest.Load(t, trace).Run(t, tracker.Options{}).Updates
	i := slices.IndexFunc(updates, stop)
	if i < 0 {
		t.Fatalf("%s has no such Update", trace)
	}
	return updates[:i+1]
}

func finished(u wait.Update) bool  { return u.Result != nil }
func troubled(u wait.Update) bool  { return len(u.Problems) > 0 }
func counting(u wait.Update) bool  { return troubled(u) && !u.Problems[0].Fails.IsZero() }
func halfway(u wait.Update) bool   { return u.Report.Counts.Ready == 1 && u.Report.Counts.Updated == 2 }
func beginning(u wait.Update) bool { return u.Elapsed == 0 }
func lingering(u wait.Update) bool {
	return u.Reason == status.StalePods && u.Report.Operator.State == "Available"
}

// A viewer is a model with a clock that a test moves.
type viewer struct {
	*model
	board *board
	clock time.Time
}

func watch(updates ...wait.Update) *viewer {
	v := &viewer{board: newBoard()}
	v.model = newModel(func() time.Time { return v.clock }, nil)
	return v.send(updates...)
}

func (v *viewer) send(updates ...wait.Update) *viewer {
	for _, u := range updates {
		v.board.record(u)
		v.clock = u.Time
	}
	v.Update(v.board.all())
	return v
}

func (v *viewer) after(d time.Duration) *viewer {
	v.clock = v.clock.Add(d)
	return v
}

func (v *viewer) sized(width, height int) *viewer {
	v.Update(tea.WindowSizeMsg{Width: width, Height: height})
	return v
}

func (v *viewer) keys(names ...string) *viewer {
	for _, name := range names {
		v.press(name)
	}
	return v
}

func (v *viewer) shows(t *testing.T, texts ...string) {
	t.Helper()
	view := v.screen()
	for _, text := range texts {
		if !strings.Contains(view, text) {
			t.Errorf("%q is not shown:\n%s", text, view)
		}
	}
}

func (v *viewer) hides(t *testing.T, texts ...string) {
	t.Helper()
	view := v.screen()
	for _, text := range texts {
		if strings.Contains(view, text) {
			t.Errorf("%q is shown:\n%s", text, view)
		}
	}
}

func (v *viewer) fits(t *testing.T) {
	t.Helper()
	view := v.screen()
	lines := strings.Split(view, "\n")
	if len(lines) > v.height || slices.ContainsFunc(lines, func(l string) bool { return ansi.StringWidth(l) > v.width }) {
		t.Fatalf("the view does not fit %dx%d:\n%s", v.width, v.height, view)
	}
}

func crashLoop(t testing.TB) []wait.Update {
	t.Helper()
	updates := until(t, "1.17.1/crash-loop", finished)
	again := updates[len(updates)-1]
	again.Problems = slices.Clone(again.Problems)
	again.Problems[0].Logs = []string{
		"Traceback (most recent call last):",
		`  File "/microservice/Model.py", line 12, in load`,
		"ModuleNotFoundError: No module named 'xgboost'",
	}
	return append(updates, again)
}

// fleet returns the Updates of many SeldonDeployments, in all states and mostly well.
func fleet(t testing.TB, size int) []wait.Update {
	t.Helper()
	last := func(trace string, stop func(wait.Update) bool) wait.Update {
		updates := until(t, trace, stop)
		return updates[len(updates)-1]
	}
	well := last("1.17.1/image", finished)
	others := []wait.Update{
		last("1.17.1/image", halfway), last("1.17.1/crash-loop", finished), last("1.17.1/old-pods-linger", lingering),
		last("1.17.1/image-missing", counting), last("1.17.1/superseded", finished), last("1.17.1/slow-recreate", finished),
	}
	models := []string{"churn", "fraud", "ranker", "sentiment", "forecast"}
	all := make([]wait.Update, size)
	for i := range all {
		u := well
		if i%6 == 1 {
			u = others[i/6%len(others)]
		}
		u.Problems = slices.Clone(u.Problems)
		for j, p := range u.Problems {
			if !p.Fails.IsZero() {
				u.Problems[j].Fails = well.Time.Add(p.Fails.Sub(u.Time))
			}
		}
		u.Namespace, u.Name, u.Time = "models", fmt.Sprintf("%s-%02d", models[i%len(models)], i), well.Time
		all[i] = u
	}
	return all
}

func scenes(t *testing.T) map[string]*viewer {
	t.Helper()
	outage := until(t, "1.17.1/image-missing", counting)
	down := outage[len(outage)-1]
	down.Outage, down.Reason, down.Transitions = "the API server does not answer: connection refused", status.Unreachable, nil
	down.Problems = []tracker.Pending{{Problem: down.Problems[0].Problem, Lasted: 4 * time.Second}}
	return map[string]*viewer{
		"upgrade-start":    watch(until(t, "1.17.1/image", beginning)...),
		"upgrade-halfway":  watch(until(t, "1.17.1/image", halfway)...),
		"upgrade-done":     watch(until(t, "1.17.1/image", finished)...),
		"conflict-failed":  watch(until(t, "1.2.1/memory", troubled)...).after(time.Second),
		"conflict-cleared": watch(until(t, "1.2.1/memory", lingering)...),
		"recreate-failed":  watch(until(t, "1.17.1/slow-recreate", counting)...).after(3 * time.Second),
		"recreate-cleared": watch(until(t, "1.17.1/slow-recreate", halfway)...),
		"stale-pods":       watch(until(t, "1.17.1/old-pods-linger", lingering)...).after(10 * time.Second),
		"canary-removed":   watch(until(t, "1.19-istio/canary-removed", beginning)...),
		"crash-loop":       watch(crashLoop(t)...),
		"outage":           watch(append(outage, down)...).after(time.Minute),
		"many-pods":        watch(manyPods(t, 300)),
		"fifty":            watch(fleet(t, 50)...),
		"timeline":         watch(until(t, "1.2.1/memory", finished)...).keys("t"),
		"help":             watch().keys("?"),
	}
}

func TestViews(t *testing.T) {
	for name, v := range scenes(t) {
		t.Run(name, func(t *testing.T) {
			var got strings.Builder
			for _, size := range sizes {
				v.sized(size[0], size[1]).fits(t)
				fmt.Fprintf(&got, "=== %dx%d\n%s\n", size[0], size[1], v.screen())
			}
			checkGolden(t, name, got.String())
		})
	}
}

func TestViewsFitAnyScreen(t *testing.T) {
	if testing.Short() {
		t.Skip("a long sweep that starts no goroutine; the full run has it")
	}
	for name, v := range scenes(t) {
		t.Run(name, func(t *testing.T) {
			for _, key := range []string{"", "G", "enter", "f", "G", "t", "?"} {
				v.keys(key)
				for _, width := range []int{1, 2, 11, 13, 30, 59, 61, 99, 250} {
					for _, height := range []int{1, 2, 5, 15, 70} {
						v.sized(width, height).fits(t)
					}
				}
			}
		})
	}
}

func TestEveryTraceKeepsItsVerdictOnTheSmallestScreen(t *testing.T) {
	for _, name := range tracetest.Names(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := watch().sized(60, 15)
			for _, u := range tracetest.Load(t, name).Run(t, tracker.Options{}).Updates {
				v.send(u).fits(t)
				v.shows(t, string(u.Outcome), "q quit")
			}
		})
	}
}

// manyPods returns a rollout with n pods on each side, of which two new ones stand out.
func manyPods(t testing.TB, n int32) wait.Update {
	t.Helper()
	updates := until(t, "1.17.1/image", halfway)
	u := updates[len(updates)-1]
	d := u.Report.Deployments[0]
	d.ReplicaSets = slices.Clone(d.ReplicaSets)
	for i, rs := range d.ReplicaSets {
		pods := make([]status.Pod, n)
		for j := range pods {
			pods[j] = rs.Pods[0]
			pods[j].Name, pods[j].State, pods[j].Ready, pods[j].Terminating = fmt.Sprintf("%s-p%04d", rs.Name, j), "Ready", true, false
		}
		d.ReplicaSets[i].Pods = pods
	}
	current := d.ReplicaSets[0].Pods
	current[n/2].State, current[n/2].Ready = "ContainerCreating", false
	current[n-1].State, current[n-1].Ready, current[n-1].Restarts = "CrashLoopBackOff", false, 2
	d.Counts = status.Counts{Wanted: n, Updated: n, Ready: n - 2, Old: n}
	u.Report.Deployments, u.Report.Counts, u.Report.StalePods = []status.Deployment{d}, d.Counts, d.ReplicaSets[1].Pods
	u.Message = fmt.Sprintf("%d of %d new pods ready in %s", n-2, n, d.Name)
	return u
}
