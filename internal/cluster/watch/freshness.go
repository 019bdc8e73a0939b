package watch

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
)

const (
	// checkLimit is how long a verdict waits for a fresh read.
	checkLimit = 15 * time.Second
	// catchUp is how long a watch may be behind a list. It is more than churnEvery.
	catchUp = 2 * time.Second
	// freshFor is how long one fresh read stands in for another.
	freshFor = time.Second
	// Watches that have never delivered anything are checked after firstSilence, and then less and less often.
	// Others are after longSilence, which is more than the minute between the API server's bookmarks.
	firstSilence = 5 * time.Second
	longSilence  = 90 * time.Second
)

// A check is a list made beside a watch, to find out whether the watch has delivered everything.
type check struct {
	began, answered time.Time
	// holds is set if a verdict waits for it.
	holds, done bool
	list        *list
	err         error
}

type checkResult struct {
	check *check
	list  *list
}

func (c *check) take(all *list, err error, now time.Time) { c.list, c.err, c.answered = all, err, now }

func (c *check) pending() bool { return c != nil && !c.done }

// Refresh checks all the streams of a namespace, and has its verdicts wait for that.
func (f *Follower) Refresh(namespace string) {
	now := time.Now()
	for _, s := range f.streams {
		if s.inUse() && !s.skipped && s.covers(namespace) && (s.check == nil || !s.check.holds || now.Sub(s.check.began) > freshFor) {
			f.startCheck(s, now, true)
		}
	}
	f.settle(now)
}

func (f *Follower) startCheck(s *stream, now time.Time, holds bool) {
	c, r, send := &check{began: now, holds: holds}, f.request(s), f.sender(f.ctx, s)
	s.check = c
	f.group.Go(func() {
		all, err := r.listAll(f.ctx)
		send(message{checked: &checkResult{c, all}, err: err})
	})
}

// concludeChecks returns when the next of those that are pending runs out of time.
func (f *Follower) concludeChecks(now time.Time) (due time.Time) {
	for _, s := range f.streams {
		c := s.check
		if !c.pending() {
			continue
		}
		switch {
		case c.answered.IsZero() && now.Sub(c.began) < checkLimit:
			due = kube.Earlier(due, c.began.Add(checkLimit))
		case c.list == nil:
			f.checkFailed(s)
		case f.polling != "":
			c.done = true
			f.receive(message{stream: s, run: s.run, list: c.list})
		case s.err != nil && s.importance != explanatory:
			f.pollInstead(s.resource.Resource + " cannot be watched: " + cluster.Cause(s.err))
		case !s.behind.IsZero(), !f.missed(s, c.list):
			c.done, c.list = true, nil
		case now.Sub(c.answered) < catchUp:
			due = kube.Earlier(due, c.answered.Add(catchUp))
		default:
			f.pollInstead("a list shows changes that the watches never delivered, " +
				"so a proxy between here and the API server seems to buffer them")
		}
	}
	return due
}

// checkFailed reads the stream anew, and calls that an outage from the start, so that no verdict rests on what it has.
func (f *Follower) checkFailed(s *stream) {
	c, behind := s.check, kube.Earlier(s.behind, s.check.began)
	f.start(s, true)
	s.behind, s.err, c.done, s.check = behind, c.err, true, c
}

// missed reports whether a list has a change that the stream has not delivered.
func (f *Follower) missed(s *stream, all *list) bool {
	listed := sets.New[types.UID]()
	for _, object := range all.objects {
		listed.Insert(object.GetUID())
		if newer(object.GetResourceVersion(), s.version) {
			return true
		}
	}
	return slices.ContainsFunc(s.members.Difference(listed).UnsortedList(), func(uid types.UID) bool {
		return newer(all.version, s.version) && !newer(f.Store.Get(uid).GetResourceVersion(), all.version)
	})
}

// silence is the time for which no watch has delivered anything.
type silence struct {
	since time.Time
	limit time.Duration
}

func newSilence(now time.Time) silence { return silence{now, firstSilence} }

func (s *silence) heard(now time.Time) { *s = silence{now, longSilence} }

// checkSilence finds watches that are buffered or dead before any timeout does. It returns when it will look next.
func (f *Follower) checkSilence(now time.Time) time.Time {
	if f.polling != "" {
		return time.Time{}
	}
	if now.Sub(f.silence.since) >= f.silence.limit {
		f.silence = silence{now, min(2*f.silence.limit, longSilence)}
		for _, s := range f.streams {
			if s.inUse() && s.importance != explanatory && s.behind.IsZero() && !s.check.pending() {
				f.startCheck(s, now, false)
			}
		}
	}
	return f.silence.since.Add(f.silence.limit)
}
