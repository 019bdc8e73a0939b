package tui

import (
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/wait"
)

func TestKeysOpenARolloutAndGoBack(t *testing.T) {
	v := watch(fleet(t, 50)...)
	v.shows(t, "50 SeldonDeployments", "▸ ✗ ranker-07")
	v.keys("down", "j", "k").shows(t, "▸ ✗ sentiment-43")
	v.keys("enter").shows(t, "sentiment-43  Failed (CrashLoop)", "── Rollout", "esc list")
	v.keys("t").hides(t, "── Rollout")
	v.keys("?").shows(t, "── Help")
	v.keys("esc").shows(t, "sentiment-43  Failed", "── Timeline")
	v.keys("esc").shows(t, "── Rollout")
	v.keys("esc", "esc").shows(t, "▸ ✗ sentiment-43")
}

func TestTheListScrollsWithItsSelection(t *testing.T) {
	v := watch(fleet(t, 50)...)
	v.keys("G", "j").shows(t, "▸ ✓ sentiment-48", "↑ 33 more")
	v.keys("k").shows(t, "▸ ✓ sentiment-38", "↑ 33 more")
	v.sized(60, 15).shows(t, "▸ ✓ sentiment-38")
	v.keys("g", "k").shows(t, "▸ ✗ ranker-07")
	v.keys("pgdown").shows(t, "▸ ! fraud-31")
}

func TestTheSelectionFollowsARolloutThatMoves(t *testing.T) {
	all := fleet(t, 10)
	v := watch(all...).keys("j")
	v.shows(t, "▸ ◐ fraud-01")
	done := all[0]
	done.Name = "fraud-01"
	v.send(done).shows(t, "▸ ✓ fraud-01")
}

func TestNamesakesAreToldApartByNamespace(t *testing.T) {
	watch(wait.Update{Namespace: "staging", Name: "churn"}, wait.Update{Namespace: "prod", Name: "churn"}).
		shows(t, "2 SeldonDeployments", "prod/churn", "staging/churn")
}

func TestOneRolloutHasNoListToGoBackTo(t *testing.T) {
	v := watch(until(t, "1.17.1/image", halfway)...).keys("t", "esc", "esc")
	v.shows(t, "── Rollout")
	v.hides(t, "esc list")
}

func TestAnAtomicReleaseSaysThatQuittingRollsBack(t *testing.T) {
	v := watch(until(t, "1.17.1/image", halfway)...)
	v.hides(t, "roll back")
	v.quitRollsBack = true
	v.shows(t, "roll back and quit")
	v.keys("?").shows(t, "roll the release back")
}

func TestKeysBeforeTheFirstUpdateDoNothing(t *testing.T) {
	watch().keys("j", "G", "enter", "t", "f", "esc").shows(t, "reading the cluster")
}

func TestScrollingKeepsTheHeaderAndStopsAtTheEnds(t *testing.T) {
	v := watch(until(t, "1.17.1/image", halfway)...).sized(60, 15)
	top := v.screen()
	v.hides(t, "stale pods")
	v.keys("G", "j", "j").shows(t, "churn  Progressing", "3 stale pods", "↑ 6 more")
	v.keys("k").shows(t, "↑ 5 ↓ 1 more")
	if got := v.keys("pgup", "k").screen(); got != top {
		t.Errorf("not back at the top:\n%s", got)
	}
}

func TestTheTimelineFollowsItsEndUntilScrolledBack(t *testing.T) {
	updates := until(t, "1.17.1/image", finished)
	last := len(updates) - 1
	watch(updates[:last]...).sized(60, 15).keys("t", "k", "j").send(updates[last]).shows(t, "■ Available")
	watch(updates[:last]...).sized(60, 15).keys("t", "k").send(updates[last]).hides(t, "■ Available")
}

func TestHealthyPodsFold(t *testing.T) {
	v := watch(manyPods(t, 300)).sized(120, 40)
	v.shows(t, "578d44db57-p0299  CrashLoopBackOff", "578d44db57-p0150  ContainerCreating", "… 298 Ready (f unfolds)")
	v.hides(t, "578d44db57-p0000")
	v.keys("f").shows(t, "578d44db57-p0000", "f fold")
	v.keys("G").shows(t, "5b6fb859df-p0299")
	v.keys("f").shows(t, "… 298 Ready")
}

func TestACountdownRunsBetweenUpdates(t *testing.T) {
	v := watch(until(t, "1.17.1/slow-recreate", counting)...)
	v.shows(t, "Failed for 25s: fails in 20s unless it clears")
	v.after(4500*time.Millisecond).shows(t, "Failed for 29s: fails in 16s unless it clears")
	v.after(time.Minute).shows(t, "fails in 0s")
}

func TestAResultStopsTheClockAndARollbackRestartsIt(t *testing.T) {
	v := watch(crashLoop(t)...).sized(120, 40).after(time.Hour)
	v.shows(t, "Failed (CrashLoop)", "· 17s")
	rollback := until(t, "1.17.1/image", beginning)[0]
	rollback.Namespace = v.rollouts[0].Namespace
	v.send(rollback).after(2*time.Second).shows(t, "churn  Progressing", "· 2s", "■ Failed: container classifier keeps exiting")
	v.hides(t, "1 problem")
}

func TestAnUpdateThatComesAgainAddsOnlyItsLogs(t *testing.T) {
	updates := until(t, "1.17.1/crash-loop", troubled)
	first := updates[len(updates)-1]
	again := first
	again.Problems = slices.Clone(first.Problems)
	again.Problems[0].Logs = []string{"no such module"}
	later := first
	later.Time, later.Transitions = first.Time.Add(time.Second), nil

	v := watch(first, again, later)
	v.shows(t, "log │ no such module")
	if got := v.rollouts[0].timeline; !slices.Equal(got, first.Transitions) {
		t.Errorf("the timeline is %v, want %v", got, first.Transitions)
	}
	if first.Problems[0].Logs != nil {
		t.Error("the sender's Update was written to")
	}
}

func TestTheTimelineIsBoundedAndHasNoHeartbeats(t *testing.T) {
	r := new(rollout)
	for i := range 3 * maxTimeline {
		r = r.next(wait.Update{Transitions: []wait.Transition{{Kind: tracker.Progressed, Elapsed: time.Duration(i)}, {Kind: tracker.Heartbeat}}})
	}
	if first := r.timeline[0].Elapsed; len(r.timeline) != maxTimeline || first != 2*maxTimeline {
		t.Errorf("kept %d entries from number %d, want the last %d", len(r.timeline), first, maxTimeline)
	}
}

func TestAFlipOutlastsNewerEntries(t *testing.T) {
	v := watch(until(t, "1.2.1/memory", finished)...)
	for _, size := range sizes {
		view := strings.Join(strings.Fields(v.sized(size[0], size[1]).screen()), " ")
		if !strings.Contains(view, "Failed for 1s, then recovered: Operation cannot be fulfilled") {
			t.Errorf("no flip with its length and cause:\n%s", v.screen())
		}
	}
}

func BenchmarkView(b *testing.B) {
	for name, v := range map[string]*viewer{"200 rollouts": watch(fleet(b, 200)...), "2000 pods": watch(manyPods(b, 1000))} {
		b.Run(name, func(b *testing.B) {
			v.sized(120, 40)
			for b.Loop() {
				v.screen()
			}
		})
	}
}

func TestAWorkloadHasARowBesideItsNamesake(t *testing.T) {
	watch(wait.Update{Namespace: "prod", Name: "churn"}, wait.Update{Kind: "Deployment", Namespace: "prod", Name: "churn"}).
		shows(t, "2 rollouts", "✗ churn", "✗ deployment/churn")
}

func TestSlashFiltersTheList(t *testing.T) {
	v := watch(fleet(t, 50)...).keys("/", "F", "r", "a", "q")
	v.shows(t, "50 SeldonDeployments", "/Fraq", "nothing matches")
	v.keys("backspace", "enter").shows(t, "fraud-01")
	v.hides(t, "ranker")
	v.keys("enter").shows(t, "── Rollout")
	v.keys("esc", "esc").shows(t, "ranker-07")
	v.keys("/", "c", "r", "a", "s", "h", "space", "4", "3").shows(t, "▸ ✗ sentiment-43")
	v.hides(t, "ranker")
	if v.quit {
		t.Error("a q in the filter quit")
	}
}

func TestLogsAreReadOnlyWhileTheyAreShown(t *testing.T) {
	v, reads := watch(until(t, "1.17.1/image", halfway)...), 0
	v.logs = func(u wait.Update) []string {
		reads++
		return []string{"loading " + u.Name + "\x1b[2J"}
	}
	v.shows(t, "── Timeline", "l logs")
	if reads > 0 {
		t.Error("logs were read before the key was pressed")
	}
	v.keys("l").shows(t, "── Logs", "loading churn")
	v.hides(t, "\x1b")
	v.keys("l").hides(t, "loading churn")
}
