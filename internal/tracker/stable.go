package tracker

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// stability knows since when Available has held. It goes by the pods' own records,
// which also cover the time between two Snapshots, and so an outage.
type stability struct {
	// since is zero while Available does not hold.
	since time.Time
	// ready has the records of the Ready pods in the last Snapshot, by name.
	ready    map[string]podRecord
	restarts int32
}

// A podRecord stays the same for as long as a pod stays Ready.
type podRecord struct {
	uid        types.UID
	readySince int64
	restarts   int32
}

func (s *stability) holds() bool { return !s.since.IsZero() }

func (s *stability) observe(now time.Time, report status.Report, all []*corev1.Pod) {
	if !report.Available {
		*s = stability{}
		return
	}
	byName := map[string]*corev1.Pod{}
	for _, pod := range all {
		byName[pod.Name] = pod
	}
	next := stability{since: s.since, ready: map[string]podRecord{}}
	lapsed := !s.holds()
	for _, d := range report.Deployments {
		var stayedReady int32
		for _, rs := range d.ReplicaSets {
			for _, pod := range rs.Pods {
				next.restarts += pod.Restarts
				if !pod.Ready {
					continue
				}
				record := recordOf(byName[pod.Name], pod.Restarts)
				next.ready[pod.Name] = record
				if was, known := s.ready[pod.Name]; known && was == record {
					stayedReady++
				}
			}
		}
		lapsed = lapsed || stayedReady < d.Counts.Wanted
	}
	if lapsed || next.restarts > s.restarts {
		next.since = now
	}
	*s = next
}

func recordOf(pod *corev1.Pod, restarts int32) podRecord {
	record := podRecord{restarts: restarts}
	if pod == nil {
		return record
	}
	record.uid, record.readySince = pod.UID, kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.Unix()
	return record
}

// isStable reports whether Available has held for as long as was asked.
func (t *Tracker) isStable(u *Update, s status.Snapshot) bool {
	if t.target.Kind == kube.Job { // complete is for ever
		return u.Report.Available
	}
	t.stable.observe(u.Time, u.Report, s.Pods)
	if !t.stable.holds() {
		return false
	}
	due := t.stable.since.Add(t.options.StableFor)
	if !u.Time.Before(due) {
		return true
	}
	t.decideAt(u, due)
	u.Reason, u.Message = status.NotStable, fmt.Sprintf("%s; that must hold for %s", u.Message, words.Duration(t.options.StableFor))
	return false
}
