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
	// held has, by predictor, what one side got while the other could not be read. It counts once both are read again,
	// since errors that both sides have would look like one side's own.
	held map[string]status.Overlap
}

func newTally(since time.Time) *tally {
	return &tally{
		since: since, predictors: map[string]*status.PredictorTraffic{},
		errors: map[string]int{}, held: map[string]status.Overlap{},
	}
}

// startWith takes over what the old pods got in an earlier wait, which may be nil. A rollout alone often sees them
// too briefly to learn how many errors are usual.
func (t *tally) startWith(earlier *status.Traffic) {
	if earlier == nil {
		return
	}
	for _, p := range earlier.Predictors {
		t.predictors[p.Predictor] = &status.PredictorTraffic{Predictor: p.Predictor, Old: p.Old, OldPredictor: p.OldPredictor}
	}
}

// holdsBackNewPods reports whether requests to new pods cannot be judged for want of the old pods' counts.
func (t *tally) holdsBackNewPods() bool {
	for _, held := range t.held {
		if held.New.Total > 0 {
			return true
		}
	}
	return false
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
		t.noteWorstPod(counts, newPods, r)
		got := t.held[p.Name]
		got.New, got.Old = got.New.Plus(newRequests), got.Old.Plus(oldRequests)
		if len(oldPods) > 0 && oldRead == 0 || len(newPods) > 0 && newRead == 0 {
			t.held[p.Name] = got
			continue
		}
		delete(t.held, p.Name)
		counts.New, counts.Old = counts.New.Plus(got.New), counts.Old.Plus(got.Old)
		hasHandedOver := got.Old.Total == 0 && s.hasNoWeight(counts.OldPredictor) && p.Traffic > 0
		if newRead > 0 && oldRead > 0 && !hasHandedOver {
			got.Tenths = 10 * newRead / (newRead + oldRead)
			addOverlap(counts, got)
		}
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
			counts.Pod, counts.Container = cmp.Or(pod.ModelPod, pod.Pod), pod.Container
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
