package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/pkg/status"
)

const barWidth = 12

// A branch is what is drawn to the left of a node, and to the left of all that is under it.
type branch struct{ own, under string }

func (b branch) child(i, of int) branch {
	if i == of-1 {
		return branch{b.under + "└─ ", b.under + "   "}
	}
	return branch{b.under + "├─ ", b.under + "│  "}
}

// A tree collects lines. Those of pods are laid out last, so that their columns align across ReplicaSets.
type tree struct {
	frame
	// blamed has the pods that a problem names.
	blamed map[string]bool
	out    []line
	// podRows go to the places in out that podLines gives.
	podRows  [][]line
	podLines []int
}

// tree shows who owns what: predictor, Deployment, ReplicaSet, pod.
func (f frame) tree(r *rollout) []line {
	if len(r.Report.Deployments) == 0 {
		return nil
	}
	t := tree{frame: f, blamed: map[string]bool{}, out: f.heading(strong.Text("Rollout"))}
	for _, p := range r.Problems {
		t.blamed[p.Pod] = true
	}
	if r.Report.Deployments[0].Kind == "" {
		t.predictors(r)
	} else {
		t.deployment(branch{}, r.Report.Deployments[0])
	}
	table := layout.Table{Columns: podColumns, Gutter: gutter}
	for i, l := range table.Fit(t.podRows, f.width) {
		t.out[t.podLines[i]] = l
	}
	return t.out
}

func (t *tree) predictors(r *rollout) {
	weighted := slices.ContainsFunc(r.Report.Predictors, func(p status.Predictor) bool { return p.Traffic > 0 })
	for _, p := range r.Report.Predictors {
		title := join(faint.Text("predictor "), strong.Text(p.Name))
		if p.Shadow {
			title = join(title, plain.Text("  shadow"))
		} else if weighted {
			title = join(title, plain.Text(fmt.Sprintf("  %d%% of traffic", p.Traffic)))
		}
		t.predictor(title, p.Name, r.Report.Deployments)
	}
	t.predictor(caution.Text("no longer in the spec"), "", r.Report.Deployments)
}

func (t *tree) add(left string, text line) { t.out = append(t.out, join(faint.Text(left), text)) }

func (t *tree) predictor(title line, name string, all []status.Deployment) {
	own := slices.DeleteFunc(slices.Clone(all), func(d status.Deployment) bool { return d.Predictor != name })
	if name != "" || len(own) > 0 {
		t.add("", title)
	}
	for i, d := range own {
		t.deployment(branch{}.child(i, len(own)), d)
	}
}

func (t *tree) deployment(b branch, d status.Deployment) {
	title, state := join(faint.Text(cmp.Or(d.Kind, "Deployment")+" "), plain.Text(d.Name)), progress(d)
	if whole := join(title, spaces(gutter), state); lipgloss.Width(b.own)+whole.Width() <= t.width {
		t.add(b.own, whole)
	} else {
		t.add(b.own, title.ClipStart(t.width-lipgloss.Width(b.own)))
		t.add(b.under, state)
	}
	for i, rs := range d.ReplicaSets {
		t.replicaSet(b.child(i, len(d.ReplicaSets)), d, rs)
	}
}

func progress(d status.Deployment) line {
	c := d.Counts
	var text line
	switch {
	case d.Missing:
		return caution.Text("not created yet")
	case d.Deleting:
		text = caution.Text("being deleted")
	case d.Predictor == "":
		text = caution.Text("to be deleted")
	default:
		text = join(bar(c, barWidth), plain.Text(fmt.Sprintf(" %d/%d ready", c.Ready, c.Wanted)))
		if c.Updated != c.Ready {
			text = join(text, plain.Text(", "), busy.Text(fmt.Sprintf("%d updated", c.Updated)))
		}
	}
	if c.Old > 0 {
		text = join(text, plain.Text(", "), caution.Text(fmt.Sprintf("%d old", c.Old)))
	}
	return text
}

// bar shows the share of the wanted pods that are ready, updated and still to come.
func bar(c status.Counts, width int) line {
	// It is never empty while there is one pod, nor full while one is missing.
	cells := func(pods int32) int {
		if pods <= 0 {
			return 0
		}
		if pods >= c.Wanted {
			return width
		}
		return max(int(pods)*width/int(c.Wanted), 1)
	}
	ready := cells(c.Ready)
	updated := max(cells(c.Updated), ready)
	return join(good.Text(strings.Repeat("■", ready)), busy.Text(strings.Repeat("□", updated-ready)),
		faint.Text(strings.Repeat("·", width-updated)))
}

func (t *tree) replicaSet(b branch, d status.Deployment, rs status.ReplicaSet) {
	what := "ReplicaSet "
	if d.Kind != "" && d.Kind != "Deployment" {
		what = "revision "
	}
	title := join(faint.Text(what), plain.Text(rs.Hash+"  "))
	stale := !rs.Current || d.Deleting || d.Predictor == ""
	switch {
	case stale:
		title = join(title, caution.Text("old"))
	case !d.CarriesSpec:
		title = join(title, caution.Text("old"), faint.Text("  not updated to this spec yet"))
	default:
		title = join(title, good.Text("current"))
	}
	// Stale pods have a list of their own.
	if listed := slices.DeleteFunc(slices.Clone(rs.Pods), func(p status.Pod) bool { return p.Stale == "" }); len(listed) > 0 {
		title = join(title, faint.Text("  "+tally(listed)))
	}
	t.add(b.own, title)
	t.pods(b, slices.DeleteFunc(slices.Clone(rs.Pods), func(p status.Pod) bool { return p.Stale != "" }), stale || !d.CarriesSpec)
}
