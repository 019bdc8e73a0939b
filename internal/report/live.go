package report

import (
	"slices"

	"example.com/kubectl-seldon/internal/kube"
)

// A State says which version of an object is live.
type State string

// The states.
const (
	// Unchanged is for an object that the apply left as it was.
	Unchanged State = "unchanged"
	// NotApplied is for one that the apply did not write.
	NotApplied State = "notApplied"
	// Restored is for one that has been rolled back.
	Restored State = "restored"
	// Updated and Created objects have the release's version.
	Updated State = "updated"
	Created State = "created"
	// Superseded ones have been changed or deleted by someone else since.
	Superseded State = "superseded"
	// Unknown is for a write that was sent and never answered.
	Unknown State = "unknown"
)

// Live says which version of each object of a release is in the cluster.
type Live struct {
	Objects []LiveObject
	// Failing has the models and workloads that have failed, and still have the spec that failed.
	Failing []kube.Key
	// NewValues has those whose pods keep the values of a ConfigMap or Secret that has been restored.
	NewValues []kube.Key
	// NotRestored has the ConfigMaps and Secrets that an earlier run changed, whose old values nobody has kept.
	NotRestored []kube.Key
	// Next has the commands that finish the rollback, or take its place.
	Next []string
}

// A LiveObject is one object of a release. Why may say why it was not rolled back, or not whole.
type LiveObject struct {
	kube.Key
	State State
	Why   string
}

// Has reports whether any object is in one of these states.
func (l *Live) Has(states ...State) bool {
	return slices.ContainsFunc(l.Objects, func(o LiveObject) bool { return slices.Contains(states, o.State) })
}

// HasNewVersions reports whether anything that existed before the release is not known to be as it was then.
func (l *Live) HasNewVersions() bool {
	return l.Has(Updated, Superseded, Unknown) || len(l.NewValues)+len(l.NotRestored) > 0
}

// RolledBack reports whether something has been restored, and nothing of the release is left.
func (l *Live) RolledBack() bool {
	return l.Has(Restored) && !l.Has(Created) && !l.HasNewVersions() && len(l.Failing) == 0
}
