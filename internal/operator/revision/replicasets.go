package revision

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The Deployment controller numbers ReplicaSets. One that is used again gets a new number, and keeps its earlier ones in a list.
const (
	NumberAnnotation  = "deployment.kubernetes.io/revision"
	historyAnnotation = NumberAnnotation + "-history"
)

// A slot is a Deployment's place in its predictor. Unlike its name, that stays when a container is added or renamed.
type slot struct {
	role sdep.Role
	// index is that in componentSpecs.
	index int
}

var (
	executorSlot  = slot{role: sdep.RunsExecutor}
	explainerSlot = slot{role: sdep.RunsExplainer}
)

func compareSlots(a, b slot) int {
	return cmp.Or(cmp.Compare(a.role, b.role), cmp.Compare(a.index, b.index))
}

func slotOf(w *sdep.Workload) slot {
	for i := range w.Predictor.Components {
		if w.Component == &w.Predictor.Components[i] {
			return slot{w.Role, i}
		}
	}
	return slot{role: w.Role}
}

// A member is one use of a ReplicaSet, in a revision.
type member struct {
	// deployment is the Deployment as it was while this was its ReplicaSet.
	deployment *appsv1.Deployment
	hash       string
	// number is 0 where it is not known.
	number int
	// current is set if the Deployment has this template now.
	current bool
	created time.Time
	// since is when it last became the Deployment's template, as far as that shows.
	since time.Time

	pods, ready int32
	firstPod    time.Time
	// scaled is the last write to the ReplicaSet's spec, if this is its last use.
	scaled time.Time
	// availableSince is when the Deployment last became available, or zero.
	availableSince time.Time
	// isReturn is set if it was in use before, and returned is when it came back, or zero.
	isReturn bool
	returned time.Time
}

func (r *member) template() *corev1.PodTemplateSpec { return &r.deployment.Spec.Template }

// replicaSets returns those of a predictor by slot, oldest first.
func (m *model) replicaSets(predictor string) map[slot][]*member {
	all, workloads := map[slot][]*member{}, m.live.Workloads()
	for _, d := range m.deployments {
		w := sdep.Find(workloads, d.Name)
		if w != nil && w.Predictor.Name == predictor {
			all[slotOf(w)] = append(all[slotOf(w)], m.membersOf(d)...)
		}
		// A Deployment that has left the spec serves until its successor is ready.
		if at, ok := m.formerSlot(d, predictor); w == nil && ok {
			all[at] = append(m.membersOf(d), all[at]...)
		}
	}
	maps.DeleteFunc(all, func(_ slot, members []*member) bool { return len(members) == 0 })
	for _, members := range all {
		for i, r := range members {
			if i > 0 && (r.isReturn || r.since.Before(members[i-1].since)) {
				r.dateReturn(members[i-1])
			}
		}
	}
	return all
}

// dateReturn is for a ReplicaSet that is used again, which keeps its creation time. The return shows in its
// new pods or, if it has kept its old ones, in the scaling down of the ReplicaSet that was left.
func (r *member) dateReturn(left *member) {
	for _, sign := range []time.Time{r.firstPod, left.scaled} {
		if sign.After(left.since) {
			r.returned = kube.Earlier(r.returned, sign)
		}
	}
	r.since = cmp.Or(r.returned, left.since)
}

// formerSlot places a Deployment that ran the predictor's models under an earlier spec.
func (m *model) formerSlot(d *appsv1.Deployment, predictor string) (slot, bool) {
	ofPredictor := slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return variable(&c, sdep.PredictorIDVariable) == predictor
	})
	number, _, _ := strings.Cut(strings.TrimPrefix(d.Name, m.live.Name+"-"+predictor+"-"), "-")
	index, err := strconv.Atoi(number)
	if err != nil { // a long name is a hash, but only the first entry has the executor
		return slot{}, ofPredictor && executorIn(&d.Spec.Template) != nil
	}
	return slot{sdep.RunsModels, index}, ofPredictor
}

func (m *model) membersOf(d *appsv1.Deployment) []*member {
	var all []*member
	earlier := map[*member][]int{}
	for _, rs := range m.snapshot.ReplicaSets {
		if metav1.IsControlledBy(rs, d) && rs.DeletionTimestamp == nil {
			r := m.newMember(d, rs)
			all, earlier[r] = append(all, r), earlierNumbers(rs)
		}
	}
	numbered := !slices.ContainsFunc(all, func(r *member) bool { return r.number == 0 })
	slices.SortFunc(all, func(a, b *member) int {
		switch {
		case a.current && !b.current: // its number may lag
			return 1
		case b.current && !a.current:
			return -1
		case numbered && a.number != b.number:
			return cmp.Compare(a.number, b.number)
		}
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.hash, b.hash))
	})
	if !numbered || len(all) == 0 {
		return all
	}
	if last := all[len(all)-1]; len(all) > 1 && last.number < all[len(all)-2].number { // the controller has yet to note this return
		earlier[last], last.number = append(earlier[last], last.number), all[len(all)-2].number+1
	}
	return withEarlierUses(all, earlier)
}

func earlierNumbers(rs *appsv1.ReplicaSet) (numbers []int) {
	for text := range strings.SplitSeq(rs.Annotations[historyAnnotation], ",") {
		if number, err := strconv.Atoi(text); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// withEarlierUses adds each whose successor is still known. With another one, the history would show a step that never happened.
func withEarlierUses(last []*member, earlier map[*member][]int) (all []*member) {
	uses := map[int]*member{}
	for _, r := range last {
		r.isReturn = len(earlier[r]) > 0
		for i, number := range earlier[r] {
			uses[number] = &member{deployment: r.deployment, hash: r.hash, number: number, created: r.created, since: r.created, isReturn: i > 0,
				availableSince: r.availableSince}
		}
	}
	for _, r := range slices.Backward(last) {
		all = append(all, r)
		for number := r.number - 1; uses[number] != nil; number-- {
			all = append(all, uses[number])
			delete(uses, number)
		}
	}
	slices.Reverse(all)
	return all
}

func (m *model) newMember(d *appsv1.Deployment, rs *appsv1.ReplicaSet) *member {
	r := &member{
		deployment: drift.DeploymentAt(d, rs),
		hash:       rs.Labels[appsv1.DefaultDeploymentUniqueLabelKey],
		current:    drift.SameTemplate(&rs.Spec.Template, &d.Spec.Template),
		created:    rs.CreationTimestamp.UTC(),
		since:      rs.CreationTimestamp.UTC(),
		scaled:     drift.SpecWrite(rs).Time.UTC(),

		availableSince: availableSince(d),
	}
	r.number, _ = strconv.Atoi(rs.Annotations[NumberAnnotation]) // without one, the creation time decides
	if r.current {
		r.deployment = d
	}
	for _, pod := range m.snapshot.Pods {
		if !metav1.IsControlledBy(pod, rs) || !kube.IsActive(pod) {
			continue
		}
		if r.pods == 0 || pod.CreationTimestamp.Time.Before(r.firstPod) {
			r.firstPod = pod.CreationTimestamp.UTC()
		}
		r.pods++
		if kube.IsReady(pod) {
			r.ready++
		}
	}
	return r
}
