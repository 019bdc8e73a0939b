package store

import (
	"cmp"
	"slices"
	"time"
)

// A Connection says how far the objects of a namespace can be believed.
type Connection struct {
	// Reading is set while they are being read afresh, so that nothing is to be judged yet.
	Reading bool `json:"reading,omitempty"`
	// Outage says why they may be out of date.
	Outage string `json:"outage,omitempty"`
	// Note is worth telling the user, and holds nothing up.
	Note string `json:"note,omitempty"`
	// Unreadable and NotInstalled list the kinds that are left out.
	Unreadable   []string `json:"unreadable,omitempty"`
	NotInstalled []string `json:"notInstalled,omitempty"`
	// ClockOffset is how far the API server's clock is ahead.
	ClockOffset time.Duration `json:"clockOffset,omitempty"`
}

// Equal reports whether the two say the same.
func (c Connection) Equal(other Connection) bool {
	return c.Reading == other.Reading && c.Outage == other.Outage && c.Note == other.Note && c.ClockOffset == other.ClockOffset &&
		slices.Equal(c.Unreadable, other.Unreadable) && slices.Equal(c.NotInstalled, other.NotInstalled)
}

// SetConnection sets a namespace's. The namespace "" stands for all.
func (s *Store) SetConnection(namespace string, c Connection) { s.connections[namespace] = c }

// Connections returns all that SetConnection has said.
func (s *Store) Connections() map[string]Connection { return s.connections }

// Connection returns what holds for a namespace.
func (s *Store) Connection(namespace string) Connection {
	own, all := s.connections[namespace], s.connections[""]
	return Connection{Reading: own.Reading || all.Reading, Outage: cmp.Or(own.Outage, all.Outage), Note: cmp.Or(own.Note, all.Note),
		Unreadable: slices.Concat(own.Unreadable, all.Unreadable), NotInstalled: slices.Concat(own.NotInstalled, all.NotInstalled),
		ClockOffset: cmp.Or(own.ClockOffset, all.ClockOffset)}
}
