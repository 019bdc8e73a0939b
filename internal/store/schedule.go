package store

import (
	"slices"
	"time"

	"example.com/kubectl-seldon/pkg/status"
)

// Interest is an Observer's answer: when it wants to be called again without a change, if ever.
type Interest struct {
	// Wake and Decides are as in wait.Update.
	Wake, Decides time.Time
	// Done means never, and not even after a change.
	Done bool
}

// An Observer is shown the Snapshots of SeldonDeployments.
type Observer func(key Key, now time.Time, s status.Snapshot) Interest

// A Schedule shows an Observer each SeldonDeployment whenever it has changed or its
// time has come. The live watch and the replay of a trace both drive one.
type Schedule struct {
	store    *Store
	observer Observer
	// open has the keys that are not done.
	open map[Key]Interest
	// endless takes in SeldonDeployments as they appear.
	endless bool
	// begun is set after the first round, and outage is the one of the last.
	begun  bool
	outage string
}

// NewSchedule follows the given keys or, with none, all that there are and will be.
func NewSchedule(s *Store, keys []Key, observer Observer) *Schedule {
	schedule := &Schedule{store: s, observer: observer, open: map[Key]Interest{}, endless: len(keys) == 0}
	for _, key := range keys {
		schedule.open[key] = Interest{}
	}
	return schedule
}

// Run makes one round.
func (s *Schedule) Run(now time.Time) {
	dirty := s.store.TakeChanged()
	if s.endless {
		for key := range dirty {
			if _, known := s.open[key]; !known && key.Kind == "" && s.store.Has(key) {
				s.open[key] = Interest{}
			}
		}
	}
	all := !s.begun || s.outage != s.store.Connection("").Outage
	s.begun, s.outage = true, s.store.Connection("").Outage
	var due []Key
	for key, interest := range s.open {
		if all || dirty.Has(key) && s.outage == "" || !interest.Wake.IsZero() && !interest.Wake.After(now) {
			due = append(due, key)
		}
	}
	slices.SortFunc(due, Key.Compare)
	for _, key := range due {
		if s.open[key] = s.observer(key, now, s.store.Snapshot(key)); s.open[key].Done {
			delete(s.open, key)
		}
	}
}

// Next sums up the Observer's interests: the earliest of each time, and whether all are done.
func (s *Schedule) Next() Interest {
	next := Interest{Done: len(s.open) == 0 && !s.endless}
	for _, interest := range s.open {
		next.Wake, next.Decides = Earlier(next.Wake, interest.Wake), Earlier(next.Decides, interest.Decides)
	}
	return next
}

// Earlier returns the earlier of two times, of which zero stands for never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
