package preflight

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// earlyWarnings are those that only an apply gives, before it writes. No wait repeats them.
var earlyWarnings = []status.Reason{
	status.StaleExport, status.ConfigChanged, status.NotWaitedFor, status.ServiceRemoved, status.NeverCalled,
	status.Downtime, status.CapacityDrop, status.EvictionBlocked,
}

// Warnings lists the warnings that can be given before a write, beyond those of a wait.
func Warnings() []status.Reason { return slices.Concat(earlyWarnings, preview.Warnings()) }

// A Warning is about one object or, with the zero Key, about the whole release.
type Warning struct {
	Key kube.Key
	status.Warning
	// Refuses is set if it stops the release even without --fail-on.
	Refuses bool
}

// IsRepeatedByWait reports whether the wait gives the warning itself, if it comes true.
func (w Warning) IsRepeatedByWait() bool {
	return w.Key.IsModel() && !slices.Contains(earlyWarnings, w.Reason)
}

// Warnings returns all that were found.
func (f *Findings) Warnings() []Warning {
	var all []Warning
	for _, forecast := range f.Forecasts {
		for _, warning := range forecast.Warnings {
			refuses := f.Request.Apply.Mode.RollsBack() && slices.Contains(forecast.Irreversible, warning)
			all = append(all, Warning{Key: forecast.Key, Warning: warning, Refuses: refuses})
		}
	}
	return append(all, f.objectWarnings...)
}

// Refusals returns a failure for each object with a warning that stops the release.
func (f *Findings) Refusals(out *report.Reporter) (refusals report.Results) {
	for _, w := range f.Warnings() {
		if !w.Refuses && !slices.Contains(f.Request.Rules.FailOn, w.Reason) || refusals.Find(w.Key) != nil {
			continue
		}
		refusal := report.Ended(w.Key, tracker.Failed, w.Reason, out.Mask(w.Message))
		if i := slices.IndexFunc(f.Forecasts, func(forecast Forecast) bool { return forecast.Key == w.Key }); i >= 0 {
			refusal.Changes = f.Forecasts[i].Changes
		}
		refusals = refusals.With(refusal)
	}
	return refusals
}

// PreviewChange says what a spec would do to the running model. It adds the warnings in FailOn that hold already,
// and that the change would leave as they are: the wait would fail on them, but only after the write.
func PreviewChange(
	next *unstructured.Unstructured, now status.Snapshot, rules tracker.Options, services ...status.Service,
) (preview.Preview, error) {
	would, err := preview.Of(next, now, rules.Options, services...)
	if err != nil || len(rules.FailOn) == 0 {
		return would, err
	}
	now.SeldonDeployment = next
	for _, w := range tracker.StandingWarnings(now, time.Now(), rules.Options) {
		isKnown := slices.ContainsFunc(would.Warnings, func(known status.Warning) bool { return known.Reason == w.Reason })
		if slices.Contains(rules.FailOn, w.Reason) && !isKnown {
			would.Warnings = append(would.Warnings, w)
		}
	}
	return would, nil
}

// Refusal returns the failure of a restart or an undo whose preview has a warning in failOn, or none.
func Refusal(out *report.Reporter, key kube.Key, would preview.Preview, failOn []status.Reason) report.Results {
	for _, w := range would.Warnings {
		if slices.Contains(failOn, w.Reason) {
			return report.Results{report.Ended(key, tracker.Failed, w.Reason, out.Mask(w.Message))}
		}
	}
	return nil
}

// ChangedSince returns a result for the first model, workload, ConfigMap or Secret of the release that someone else
// has changed since an earlier inspection, or none. The release would overwrite that change.
func (f *Findings) ChangedSince(earlier *Findings) report.Results {
	superseded := func(key kube.Key, what string) report.Results {
		message := "someone else changed " + what + " while the release was being tried"
		return report.Results{report.Ended(key, tracker.Superseded, status.SpecChanged, message)}
	}
	for _, object := range slices.Concat(Contents(earlier.Awaited), earlier.bystandersToRestart()) {
		key := kube.KeyOf(object)
		if key.Kind != kube.Job && !isSameVersion(earlier.Stored(key), f.Stored(key)) {
			return superseded(key, "its spec")
		}
	}
	for _, change := range f.Config.changes {
		key := kube.KeyOf(change.manifest)
		before, wasRead := earlier.Config.stored[key]
		theirs := sets.New(podconfig.ChangedKeys(before, change.stored)...)
		if overwritten := sets.List(theirs.Intersection(sets.New(change.keys...))); wasRead && len(overwritten) > 0 {
			return superseded(f.firstReaderOf(change), release.DescribeConfig([]release.StaleConfig{{Key: key, Keys: overwritten}}))
		}
	}
	return nil
}

// isSameVersion compares a model or workload with a later reading of it. Either is nil if there was none.
func isSameVersion(before, now *unstructured.Unstructured) bool {
	switch {
	case before == nil || now == nil:
		return before == now
	case sdep.Is(before):
		return release.SameEffect(before, now)
	}
	return release.SameSpec(before, now)
}

// firstReaderOf returns the key of a model or workload that reads the changed keys, or else the zero Key.
func (f *Findings) firstReaderOf(change configChange) kube.Key {
	for _, forecast := range f.Forecasts {
		if len(podconfig.KeysRead(forecast.Next, change.manifest, change.keys)) > 0 {
			return forecast.Key
		}
	}
	return kube.Key{}
}
