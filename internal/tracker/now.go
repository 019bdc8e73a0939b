package tracker

import (
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// Now gives the verdict on a single Snapshot, in an Update that has a Result: Available, Failed,
// Progressing, or an Error if the SeldonDeployment does not exist. With no time of its own to
// debounce in, it goes by the cluster's timestamps, so now should be by the cluster's clock.
func Now(target Target, now time.Time, s status.Snapshot, o Options) Update {
	t := New(target, nil, now, Options{Options: o.Options, Debounce: o.Debounce, Traffic: o.Traffic})
	t.oneShot, s.ClockOffset = true, 0
	u := t.Observe(now, s)
	if u.Result != nil {
		return u
	}
	if object := s.SeldonDeployment; u.Report.Operator.Silence != "" {
		neverSeen := u.Report.Operator.State == "" && now.Sub(object.GetCreationTimestamp().Time) >= t.options.Debounce
		if neverSeen || object.GetLabels()[sdep.ControllerIDLabel] != "" {
			u.Warnings = append(u.Warnings, status.Warning{Reason: status.OperatorSilent, Message: u.Report.Operator.Silence})
		}
	}
	u.Problems = paused(u.Problems)
	for _, p := range u.Problems {
		if t.failsNow(p.Problem, now) {
			t.end(&u, Failed, p.Reason, p.Message, &p.Problem)
			return u
		}
	}
	t.end(&u, Progressing, u.Reason, u.Message, likeliest(u.Problems))
	return u
}

// failedInOneLook returns, for a dashboard, the pods' problems for which Now would say Failed.
// A wait leaves those from before it to the next try, but a dashboard shows the present.
func (t *Tracker) failedInOneLook(u *Update, s status.Snapshot) []status.Problem {
	ofPod := func(p status.Problem) bool { return p.Pod != "" }
	if !t.options.Endless || !slices.ContainsFunc(u.Report.Problems, ofPod) {
		return nil
	}
	var failed []status.Problem
	for _, p := range status.Evaluate(s, t.options.Options).Problems {
		if !ofPod(p) || !t.failsNow(p, u.Time.Add(t.clockOffset)) {
			continue
		}
		failed = append(failed, p)
		if p.Tries.UnderWay { // a run that outlasts the earlier ones may be the recovery
			u.wakeBy(p.Tries.Next.Add(-t.clockOffset))
		}
	}
	return failed
}

// failsNow judges a problem by its timestamps. A single look has no later try to wait for, so a past one counts.
func (t *Tracker) failsNow(p status.Problem, now time.Time) bool {
	patience, tries := t.patience(p), p.Tries
	switch {
	case p.Patience == status.Never:
		return false
	case tries.UnderWay && !now.Before(tries.Next): // until then, it is just the next round of a crash loop
		return false
	case !tries.Needed:
		return p.Patience == status.AtOnce || now.Sub(p.Since) >= patience
	case !tries.Last.IsZero() && tries.Last.Sub(tries.First) >= patience:
		return true
	}
	return tries.LongestGap > 0 && now.Sub(p.Since) >= patience+nextTryWithin(tries, p.Since.Add(patience))
}
