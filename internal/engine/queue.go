package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pi-loop/pi-loop/internal/store"
	"github.com/pi-loop/pi-loop/loop"
)

// armed is what the engine remembers about a loop that it owns.
type armed struct {
	loop loop.Loop
	// awakeSince is when the engine began to watch the loop without a break.
	awakeSince time.Time
	// seenDue is the first waiting slot, if the engine was watching when it fell due.
	seenDue time.Time
	// firedAt starts the debounce window.
	firedAt time.Time
	// overtaken means that the last fire passed its gates, and found its action busy for too long.
	overtaken bool
	// resumable means that the loop's parked workflow can go on.
	resumable bool
	edits     *Edits
	// pending is the events in memory, and queued those in the store.
	pending
	queued loop.Queued
}

// newArmed counts a loop that has only just been made as watched from its start, so that a first slot at that very
// moment is not a missed one.
func newArmed(l loop.Loop, now time.Time) *armed {
	if created := l.CreatedAt.Time(); created.Before(now) && now.Sub(created) < time.Second {
		now = created
	}
	return &armed{awakeSince: now, edits: &Edits{}}
}

func (a *armed) missed(slot time.Time) bool {
	return slot.Before(a.awakeSince) && !slot.Equal(a.seenDue)
}

// see notes a slot that has fallen due while the loop was watched.
func (a *armed) see(now time.Time) {
	if first := a.nextSlot(); Due(a.loop, now) && !a.missed(first) {
		a.seenDue = first
	}
}

// nextChange returns the first time after now at which the clock alone changes anything, or the zero time.
func (a *armed) nextChange(now time.Time) (next time.Time) {
	for _, at := range []time.Time{a.nextSlot(), a.eventReady(now), a.loop.Hold.Until.Time(), a.loop.ExpiresAt.Time().Add(time.Millisecond)} {
		next = sooner(next, at, now)
	}
	return next
}

// sooner returns at if that is after now and before next, and otherwise next. A zero next is the latest of all.
func sooner(next, at, now time.Time) time.Time {
	if at.After(now) && (next.IsZero() || at.Before(next)) {
		return at
	}
	return next
}

func (a *armed) nextSlot() time.Time { return nextSlot(a.loop) }

// eventReady returns when the waiting events may fire, or the zero time if there are none.
func (a *armed) eventReady(now time.Time) time.Time {
	p := a.waiting()
	if p.events == 0 {
		return time.Time{}
	}
	pause := time.Duration(a.loop.Trigger.DebounceMs) * time.Millisecond
	if a.loop.LastRun.Status == loop.Skipped && p.events > 1 { // the hourly limit does not count what a gate skips
		pause = max(pause, time.Second)
	}
	ready := a.firedAt.Add(pause)
	switch {
	case a.firedAt.After(now) || p.first.After(now): // the clock went back
		return now
	case ready.After(p.first):
		return ready
	}
	return p.first
}

// dueSince returns when the loop's fire began to wait, if it has one.
func (a *armed) dueSince(now time.Time) (time.Time, bool) {
	if a.loop.Parks() {
		return now, a.resumable && a.loop.Hold.Until == 0
	} else if Due(a.loop, now) {
		return a.nextSlot(), true
	}
	ready := a.eventReady(now)
	return ready, !ready.IsZero() && !ready.After(now) && !a.loop.UsedUp() && a.loop.Hold.Until == 0
}

// A request is a fire that the user asked for.
type request struct {
	loop  loop.Loop
	at    time.Time
	gated bool
	// flowRun, unless it is empty, is the workflow run to go on with.
	flowRun string
}

// Fire asks for one run of l outside its trigger, whatever its status and owner. Unless it is gated, it bypasses the
// commands that decide whether a run is needed.
func (e *Engine) Fire(l loop.Loop, gated bool) error {
	if l.Parks() && !e.resumable(l) {
		return fmt.Errorf("loop #%s cannot fire while its workflow waits for an answer; approve or decline that first", l.ID)
	}
	return e.ask(request{loop: l, gated: gated})
}

func (e *Engine) ask(r request) error {
	l := r.loop
	b, err := e.spent(l)
	if err != nil {
		return err
	}
	if reason := b.refuses(l); reason != "" {
		return fmt.Errorf("loop #%s cannot fire: %s; raise the limit first", l.ID, reason)
	}
	e.mu.Lock()
	r.at = e.now()
	e.manual[l.ID] = r
	e.mu.Unlock()
	e.Step()
	if problem := e.Problem(); problem != "" {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.manual, l.ID)
		return errors.New(problem)
	}
	return nil
}

// Waiting reports whether an event or a request has a fire of this loop waiting. For slots, see [Due].
func (e *Engine) Waiting(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, requested := e.manual[id]
	return requested || e.armed[id] != nil && e.armed[id].waiting().events > 0
}

// Requested reports whether a fire of this loop that was asked for has yet to end.
func (e *Engine) Requested(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, requested := e.manual[id]
	return requested || e.running[id] != nil && !e.running[id].request.at.IsZero()
}

// SkipWaiting drops what is waiting for a loop, and records its slots as skipped.
func (e *Engine) SkipWaiting(id, reason string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.recordFinished(); err != nil || e.armed[id] == nil {
		return err
	}
	e.armed[id].pending, e.armed[id].queued = pending{}, loop.Queued{}
	now := e.now()
	return e.Store.Update(func(tx *store.Tx) error {
		entry, ok := tx.Get(id)
		if l := entry.Loop; ok && e.owns(l) && !l.Running() && Due(l, now) && l.Trigger.Type != loop.SelfPaced {
			l.Queued = loop.Queued{}
			return tx.Put(skipSlots(l, now, now, reason))
		} else if ok && e.owns(l) && l.Queued.Count > 0 {
			l.Queued = loop.Queued{}
			return tx.Put(l)
		}
		return nil
	})
}

// A waiter is a fire that has no place in its action yet.
type waiter struct {
	loop    loop.Loop
	since   time.Time
	overdue bool
	guest   bool
	// passed is set for a fire that is claimed, and through its gates.
	passed *claim
}

// dispatch starts the waiting fires that their actions admit, most pressing first.
func (e *Engine) dispatch(now time.Time) error {
	for _, w := range e.waiters(now) {
		action := e.Action(w.loop)
		switch {
		case w.passed == nil && w.loop.Priority != loop.Critical && e.keptFor(action):
		case !e.Approved(w.loop) || !action.Admits(w.loop, w.overdue):
		case w.passed != nil:
			w.passed.grant(action)
		case w.guest:
			e.startGuest(action, w.loop.ID, now)
		default:
			// Each claim waits for the disk, so the last of many starts later than the step did.
			if err := e.start(action, w.loop.ID, e.now()); err != nil {
				return err
			}
		}
	}
	return nil
}

// waiters puts overdue fires first, so that a busy urgent loop cannot starve a normal one, and then goes by priority
// and age.
func (e *Engine) waiters(now time.Time) []waiter {
	var list []waiter
	thresholds := e.Settings().UrgentFlushThresholds
	add := func(w waiter) {
		if w.overdue = now.Sub(w.since) >= thresholds[cmp.Or(w.loop.Priority, loop.Normal)]; w.passed != nil || !w.loop.Running() {
			list = append(list, w)
		}
	}
	for _, c := range e.running {
		if c.ready && c.ctx.Err() == nil {
			add(waiter{loop: c.Loop, since: c.Run.ScheduledAt, passed: c})
		}
	}
	for id, a := range e.armed {
		if _, requested := e.manual[id]; !requested {
			if since, due := a.dueSince(now); due {
				add(waiter{loop: a.loop, since: since})
			}
		}
	}
	for _, r := range e.manual {
		add(waiter{loop: r.loop, since: r.at})
	}
	for _, g := range e.guests.waiting {
		if e.today.holds(g.payer) == "" {
			add(waiter{loop: g.loop, since: g.since, guest: true})
		}
	}
	rank := func(w waiter) int {
		r := slices.Index([]loop.Priority{loop.Critical, loop.Urgent, loop.Normal, loop.Defer}, cmp.Or(w.loop.Priority, loop.Normal))
		if !w.overdue && w.loop.Priority != loop.Critical {
			r += 4
		}
		return r
	}
	slices.SortFunc(list, func(a, b waiter) int {
		return cmp.Or(rank(a)-rank(b), a.since.Compare(b.since), len(a.loop.ID)-len(b.loop.ID), cmp.Compare(a.loop.ID, b.loop.ID))
	})
	return list
}
