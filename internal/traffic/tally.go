package traffic

import (
	"cmp"
	"slices"
	"time"

	"example.com/kubectl-seldon/pkg/status"
)

// A tally adds up the rounds in which a model's pods were read.
type tally struct {
	since      time.Time
	predictors map[string]*status.PredictorTraffic
	// errors are by new pod, and has every pod that has counted as new.
	errors map[string]int
}

func newTally(since time.Time) *tally {
	return &tally{since: since, predictors: map[string]*status.PredictorTraffic{}, errors: map[string]int{}}
}

// A round has what each pod has got since the round before. It lacks the pods that were not read in both.
type round map[string]status.Requests

// sum returns what some pods have got, and how many of them were read.
func (r round) sum(pods []Pod) (total status.Requests, read int) {
	for _, pod := range pods {
		if requests, ok := r[pod.Pod]; ok {
			total = total.Plus(requests)
			read++
		}
	}
	return total, read
}

// isOutdated reports whether a pod that counted as new is old now, as after another change of the spec.
func (t *tally) isOutdated(s sides) bool {
	return slices.ContainsFunc(s.pods, func(pod Pod) bool {
		_, wasNew := t.errors[pod.Pod]
		return wasNew && !pod.isNew
	})
}

func (t *tally) add(s sides, r round, compares bool) {
	for _, p := range s.predictors {
		counts := cmp.Or(t.predictors[p.Name], &status.PredictorTraffic{Predictor: p.Name})
		t.predictors[p.Name], counts.Changed = counts, s.changed.Has(p.Name)
		var oldPods []Pod
		if compares {
			oldPods = chooseOld(counts, s, p)
		}
		newPods := s.where(func(pod Pod) bool { return pod.isNew && pod.Predictor == p.Name })
		newRequests, newRead := r.sum(newPods)
		oldRequests, oldRead := r.sum(oldPods)
		if len(oldPods) > 0 && oldRead == 0 {
			continue // errors that both sides have would look like the new pods' own
		}
		counts.New, counts.Old = counts.New.Plus(newRequests), counts.Old.Plus(oldRequests)
		if newRead > 0 && oldRead > 0 {
			addOverlap(counts, status.Overlap{Tenths: 10 * newRead / (newRead + oldRead), New: newRequests, Old: oldRequests})
		}
		t.noteWorstPod(counts, newPods, r)
	}
}

// chooseOld returns the pods to compare a predictor's new ones with. Once it has had old pods, it keeps to those.
func chooseOld(counts *status.PredictorTraffic, s sides, p status.Predictor) []Pod {
	if own := s.ownOld(p.Name); len(own) > 0 || counts.OldPredictor == p.Name {
		counts.OldPredictor = p.Name
		return own
	}
	busiest := s.busiestOther(p)
	others := s.where(func(pod Pod) bool { return busiest != "" && pod.Predictor == busiest })
	if len(others) > 0 {
		counts.OldPredictor = busiest
	}
	return others
}

func addOverlap(counts *status.PredictorTraffic, more status.Overlap) {
	for i, known := range counts.Together {
		if known.Tenths == more.Tenths {
			counts.Together[i].New, counts.Together[i].Old = known.New.Plus(more.New), known.Old.Plus(more.Old)
			return
		}
	}
	counts.Together = append(counts.Together, more)
}

func (t *tally) noteWorstPod(counts *status.PredictorTraffic, newPods []Pod, r round) {
	for _, pod := range newPods {
		t.errors[pod.Pod] += r[pod.Pod].ServerErrors + r[pod.Pod].ClientErrors
		if counts.Pod == "" || t.errors[pod.Pod] > t.errors[counts.Pod] {
			counts.Pod, counts.Container = pod.Pod, pod.Container
		}
	}
}

// sample returns the counts so far, which later rounds leave alone.
func (t *tally) sample(s sides, now time.Time) *status.Traffic {
	sample := &status.Traffic{Duration: now.Sub(t.since)}
	for _, p := range s.predictors {
		if known := t.predictors[p.Name]; known != nil {
			counts := *known
			counts.Together = slices.Clone(counts.Together)
			sample.Predictors = append(sample.Predictors, counts)
		}
	}
	return sample
}
