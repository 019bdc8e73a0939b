package release

// A Mode says how far an apply goes. Each mode does all that the one before it does.
type Mode int

// The modes.
const (
	// NoWait only writes, as kubectl does.
	NoWait Mode = iota
	// Wait also waits for the rollouts.
	Wait
	// RollBackOnFailure also rolls back each model or workload that has failed, with its ConfigMaps and Secrets.
	RollBackOnFailure
	// Atomic is the whole release or nothing. It waits for all workloads, restarts those whose ConfigMaps or Secrets
	// have changed, and rolls everything back at the first failure, refusal or signal.
	Atomic
)

// Waits reports whether the rollouts are waited for.
func (m Mode) Waits() bool { return m >= Wait }

// RollsBack reports whether a failure is rolled back.
func (m Mode) RollsBack() bool { return m >= RollBackOnFailure }
