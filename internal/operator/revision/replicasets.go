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

// NumberAnnotation is where the Deployment controller numbers ReplicaSets. One that is used again gets a new number.
const NumberAnnotation = "deployment.kubernetes.io/revision"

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

// A member is one ReplicaSet of a revision.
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
			// One that is used again keeps its creation time, but mostly has new pods.
			if i > 0 && r.since.Before(members[i-1].since) {
				r.since = slices.MaxFunc([]time.Time{members[i-1].since, r.firstPod}, time.Time.Compare)
			}
		}
	}
	return all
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
	for _, rs := range m.snapshot.ReplicaSets {
		if metav1.IsControlledBy(rs, d) && rs.DeletionTimestamp == nil {
			all = append(all, m.newMember(d, rs))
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
	return all
}

func (m *model) newMember(d *appsv1.Deployment, rs *appsv1.ReplicaSet) *member {
	r := &member{
		deployment: drift.DeploymentAt(d, rs),
		hash:       rs.Labels[appsv1.DefaultDeploymentUniqueLabelKey],
		current:    drift.SameTemplate(&rs.Spec.Template, &d.Spec.Template),
		created:    rs.CreationTimestamp.UTC(),
		since:      rs.CreationTimestamp.UTC(),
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
