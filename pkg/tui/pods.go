package tui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// maxPods is how many pods a list shows before it folds.
const maxPods = 6

var (
	// name, state, restarts, age
	podColumns = []layout.Column{{Least: 18, Clip: line.ClipStart}, {Least: 16}, {}, {AlignRight: true}}
	// name, hash, state, restarts, age, image
	staleColumns = []layout.Column{{Least: 9, Clip: line.ClipStart}, {}, {}, {}, {AlignRight: true}, {Least: 8, Clip: line.ClipStart}}
	// podOrder puts the pods that deserve a look before those that may be folded.
	podOrder = []mark{markBad, markBusy, markWarning, markOld, markGood, markQuiet}
)

func (t *tree) podMark(p status.Pod, old bool) mark {
	switch {
	case p.Finished:
		return markQuiet
	case old:
		return markOld
	case p.Terminating:
		return markQuiet
	case p.Ready && p.Restarts > 0:
		return markWarning
	case p.Ready:
		return markGood
	case t.blamed[p.Name] || p.Restarts > 0 || p.Failing:
		return markBad
	default:
		return markBusy
	}
}

// pods lists those of one ReplicaSet. Of a long list, it shows only the pods that stand out.
func (t *tree) pods(b branch, pods []status.Pod, old bool) {
	rank := func(p status.Pod) int { return slices.Index(podOrder, t.podMark(p, old)) }
	pods = slices.SortedFunc(slices.Values(pods), func(x, y status.Pod) int {
		return cmp.Or(rank(x)-rank(y), x.Created.Compare(y.Created), strings.Compare(x.Name, y.Name))
	})
	shown := t.shown(len(pods), maxPods)
	for shown < len(pods) && shown > 0 && rank(pods[shown-1]) >= slices.Index(podOrder, markOld) {
		shown--
	}
	children := min(shown+1, len(pods))
	for i, p := range pods[:shown] {
		m := t.podMark(p, old)
		name := join(faint.Text(b.child(i, children).own), m.prefix(), plain.Text(p.Name))
		t.podRows = append(t.podRows, []line{name, m.tone.Text(p.State), restartsOf(p), faint.Text(t.age(p.Created))})
		t.podLines, t.out = append(t.podLines, len(t.out)), append(t.out, nil)
		if p.Activity != "" && (!t.tight || t.unfolded) {
			t.add(b.child(i, children).under+"  ", faint.Text(p.Activity+words.For(p.Since, t.now)))
		}
	}
	if shown < len(pods) {
		t.add(b.child(shown, children).own, t.folded(tally(pods[shown:])))
	}
}

func restartsOf(p status.Pod) line {
	if p.Restarts == 0 {
		return nil
	}
	return caution.Text(words.Count(p.Restarts, "restart"))
}

// tally counts pods by their state: "180 Ready, 2 Terminating".
func tally(pods []status.Pod) string {
	counts := map[string]int{}
	for _, p := range pods {
		counts[p.State]++
	}
	states := slices.Sorted(maps.Keys(counts))
	for i, state := range states {
		states[i] = fmt.Sprint(counts[state], " ", state)
	}
	return strings.Join(states, ", ")
}

// stalePods has a list for each reason to be stale, with that reason as its heading.
func (f frame) stalePods(all []status.Pod) []line {
	byReason := map[string][]status.Pod{}
	for _, p := range all {
		byReason[p.Stale] = append(byReason[p.Stale], p)
	}
	var lines []line
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		pods := byReason[why]
		lines = append(lines, f.heading(join(strong.Text(words.Count(len(pods), "stale pod")), plain.Text("  why: "+why)))...)
		lines = append(lines, f.staleList(pods)...)
	}
	return lines
}

func (f frame) staleList(pods []status.Pod) []line {
	// Finished pods hold nothing up, so they come last.
	slices.SortFunc(pods, func(x, y status.Pod) int {
		return cmp.Or(describe.TrueFirst(y.Finished, x.Finished), describe.TrueFirst(y.Terminating, x.Terminating),
			strings.Compare(x.Name, y.Name))
	})
	shown := f.shown(len(pods), maxPods)
	var rows [][]line
	for _, p := range pods[:shown] {
		m := markOld
		if p.Finished {
			m = markQuiet
		}
		rows = append(rows, []line{
			join(m.prefix(), plain.Text(p.Name)), faint.Text(p.Hash), m.tone.Text(p.State), restartsOf(p), faint.Text(f.age(p.Created)),
			plain.Text(cmp.Or(p.ModelURI, p.Image)),
		})
	}
	var lines []line
	for i, row := range (layout.Table{Columns: staleColumns, Gutter: gutter}).Fit(rows, f.width) {
		lines = append(lines, row)
		if p := pods[i]; p.Activity != "" && (!f.tight || f.unfolded) {
			lines = append(lines, faint.Text("  "+p.Activity+words.For(p.Since, f.now)))
		}
	}
	if shown < len(pods) {
		lines = append(lines, f.folded(tally(pods[shown:])))
	}
	return lines
}
