package revision

import (
	"maps"
	"slices"
	"time"
)

// onePass is how far apart two ReplicaSets may be made and still count as one change of the spec.
const onePass = 2 * time.Second

// A state is the ReplicaSets that a predictor had at one time.
type state map[slot]*member

// members returns them with the models first.
func (s state) members() []*member {
	var all []*member
	for _, at := range slices.SortedFunc(maps.Keys(s), compareSlots) {
		all = append(all, s[at])
	}
	return all
}

func (s state) since() time.Time {
	return slices.MaxFunc(s.members(), func(a, b *member) int { return a.since.Compare(b.since) }).since
}

// A revision is a state, and the spec that was recovered from it.
type revision struct {
	predictor, hash string
	state           state
	// wanted is set if the live spec gives these templates.
	wanted bool
	recovery
	// The pods of a ReplicaSet that several revisions share count for the newest.
	pods, ready int32
	past        Past
	// isReturn is set if it was reached by a rollback, at the time returned if that is known.
	// Left is set for the one before such a revision.
	isReturn, left bool
	returned       time.Time
}

func (m *model) findRevisions(predictor string) []*revision {
	sets := m.replicaSets(predictor)
	states := timeline(sets)
	if len(states) == 0 {
		return nil
	}
	newest := states[len(states)-1]
	var base *reader
	if m.upToDate(m.live, predictor, newest) {
		base = m.read(predictor, newest)
	}
	var all []*revision
	for i, s := range states {
		r := &revision{predictor: predictor, state: s, wanted: base != nil && i == len(states)-1}
		if r.wanted {
			r.recovery = recovery{object: m.object, spec: m.live}
		} else {
			r.recovery = m.recoverSpec(predictor, s, base)
			m.regroup(r, sets, base)
		}
		if len(all) > 0 && maps.Equal(all[len(all)-1].state, r.state) {
			all = all[:len(all)-1]
		}
		all = append(all, r)
	}
	nameRevisions(all)
	countPods(all)
	markReturns(all)
	m.markPasts(all)
	return all
}

// timeline returns a predictor's states, oldest first. It works back from the present, since old ReplicaSets get deleted.
func timeline(sets map[slot][]*member) []state {
	left := maps.Clone(sets)
	var all []state
	for len(left) > 0 {
		s := state{}
		for at, members := range left {
			s[at] = members[len(members)-1]
		}
		all = append(all, s)
		complete := true
		for at, r := range s {
			if s.since().Sub(r.since) > onePass {
				continue
			}
			left[at] = left[at][:len(left[at])-1]
			if len(left[at]) == 0 {
				delete(left, at)
				// A Deployment's first ReplicaSet says that it was added then. But every predictor has a first entry.
				complete = complete && r.number <= 1 && at != slot{}
			}
		}
		if !complete {
			break
		}
	}
	slices.Reverse(all)
	return all
}

// regroup corrects a state that the times got wrong: if its ReplicaSets fit no one spec, another of a slot may.
// The executor's ReplicaSet stays, since it has the record that the others must fit.
func (m *model) regroup(r *revision, sets map[slot][]*member, base *reader) {
	lead, executor := r.state.executor()
	if executor == nil {
		return
	}
	for _, at := range r.mismatched {
		for _, other := range slices.Backward(sets[at]) {
			if at == lead || other == r.state[at] || !slices.Contains(r.mismatched, at) {
				continue
			}
			s := maps.Clone(r.state)
			s[at] = other
			again := m.recoverSpec(r.predictor, s, base)
			if len(again.mismatched) < len(r.mismatched) {
				r.state, r.recovery = s, again
			}
		}
	}
}

// nameRevisions gives each revision the hash of a ReplicaSet that was new in it.
func nameRevisions(all []*revision) {
	seen := map[*member]bool{}
	for _, r := range all {
		members := r.state.members()
		r.hash = members[max(slices.IndexFunc(members, func(one *member) bool { return !seen[one] }), 0)].hash
		for _, one := range members {
			seen[one] = true
		}
	}
}

func countPods(all []*revision) {
	seen := map[*member]bool{}
	for _, r := range slices.Backward(all) {
		for _, one := range r.state {
			if !seen[one] {
				r.pods, r.ready = r.pods+one.pods, r.ready+one.ready
			}
			seen[one] = true
		}
	}
}

// markReturns finds the revisions in which only ReplicaSets that had been in use before took over.
func markReturns(all []*revision) {
	for i, r := range all[1:] {
		changed := slices.DeleteFunc(r.state.members(), func(one *member) bool { return slices.Contains(all[i].state.members(), one) })
		r.isReturn = len(changed) > 0 && !slices.ContainsFunc(changed, func(one *member) bool { return !one.isReturn })
		all[i].left = r.isReturn
		if r.isReturn {
			r.returned = changed[0].returned
		}
	}
}
