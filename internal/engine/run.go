package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pi-loop/pi-loop/internal/store"
	"github.com/pi-loop/pi-loop/internal/text"
	"github.com/pi-loop/pi-loop/loop"
)

const (
	previewWidth = 500
	// silentWait is how long a self-paced loop rests after a turn that reported no progress.
	silentWait = time.Minute
)

// A claim is a run from its start until its end is in the store.
type claim struct {
	Fire
	// before, waited and request are what an action that does not start hands back.
	before  loop.Loop
	waited  armed
	request request

	result     *Result
	finishedAt time.Time
}

// start claims a fire of the loop, if one is still due when the store is locked, and hands it to action.
func (e *Engine) start(action Action, id string, now time.Time) error {
	c := &claim{request: e.manual[id]}
	a := e.armed[id]
	if a != nil {
		c.waited = *a
	}
	var claimed bool
	var notice string
	err := e.Store.Update(func(tx *store.Tx) error {
		claimed, notice = false, ""
		entry, ok := tx.Get(id)
		if !ok || Broken(entry) != nil || entry.Running() {
			return nil
		}
		l := entry.Loop
		run, due := e.dueRun(l, c, now)
		if !due {
			return nil
		}
		if limited, over := countFire(l, run.Cause, now); over {
			l = pauseRunaway(l, run, now)
			notice = fmt.Sprintf("Loop #%s is paused: %s. /loop-resume %[1]s restarts it, and --max-per-hour raises the limit.", id, l.StatusReason)
		} else {
			c.before, claimed = l, true
			l = e.begin(limited, run, now)
			c.Loop, c.Run = l, l.ActiveRun
		}
		return tx.Put(l)
	})
	if err != nil {
		return err
	}
	if notice != "" {
		e.notify(notice)
		e.Wake()
	}
	if !claimed {
		return nil
	}
	delete(e.manual, id)
	if a != nil && c.Run.Cause != loop.ByHand {
		c.Event = a.newest
		a.loop, a.pending, a.firedAt = c.Loop, pending{}, now
	}
	e.running[id] = c
	e.Log.Debug("claimed", "loop", id, "iter", c.Run.IterID, "cause", c.Run.Cause, "merged", c.Run.Merged)
	e.launch(action, c.Fire, func(result Result) { c.result, c.finishedAt = &result, e.now() })
	return nil
}

// launch runs a fire in the background, and calls done with the lock held.
func (e *Engine) launch(action Action, f Fire, done func(Result)) {
	run := action.Start(f)
	e.work.Go(func() {
		result := run(e.ctx)
		e.mu.Lock()
		defer e.mu.Unlock()
		done(result)
		if !result.NotStarted { // an action that is busy wakes the engine itself, when it is free
			e.Wake()
		}
	})
}

// dueRun describes the run that l has waiting, with everything that merges into it.
func (e *Engine) dueRun(l loop.Loop, c *claim, now time.Time) (loop.Run, bool) {
	a := c.waited
	a.loop = l
	if _, due := a.dueSince(now); !due || !e.owns(l) || l.Status != loop.Active {
		return loop.Run{Cause: loop.ByHand, ScheduledAt: c.request.at, Merged: 1}, !c.request.at.IsZero()
	}
	if l.Trigger.Type == loop.SelfPaced {
		return loop.Run{Cause: loop.ByWake, ScheduledAt: nextSlot(l), Merged: 1}, true
	}
	last, slots := slotsUntil(l, now)
	if slots == 0 {
		return loop.Run{Cause: loop.ByEvent, ScheduledAt: a.last, Merged: a.events}, true
	}
	run := loop.Run{Cause: loop.BySchedule, ScheduledAt: last, Merged: slots + a.events}
	if a.missed(nextSlot(l)) {
		_, run.Missed = slotsUntil(l, a.awakeSince.Add(-time.Millisecond))
	}
	return run, true
}

// countFire counts a run against the hourly limit, and reports whether it is one too many. Only what can feed on
// itself counts: a schedule sets its own pace.
func countFire(l loop.Loop, cause loop.Cause, now time.Time) (loop.Loop, bool) {
	if cause != loop.ByEvent && cause != loop.ByWake {
		return l, false
	}
	l.RecentFires = append(lastHour(l.RecentFires, now), loop.At(now))
	return l, len(l.RecentFires) > cmp.Or(l.MaxPerHour, loop.DefaultMaxPerHour)
}

func lastHour(fires []loop.Millis, now time.Time) []loop.Millis {
	return slices.DeleteFunc(slices.Clone(fires), func(at loop.Millis) bool { return now.Sub(at.Time()).Abs() >= time.Hour })
}

func pauseRunaway(l loop.Loop, run loop.Run, now time.Time) loop.Loop {
	l.Status, l.PausedBy = loop.Paused, loop.Limit
	l.StatusReason = "it reached " + text.Count(cmp.Or(l.MaxPerHour, loop.DefaultMaxPerHour), "run") + " in an hour"
	run.ScheduledAt = run.ScheduledAt.UTC()
	return skip(l, run, now, l.StatusReason)
}

// begin returns l with run claimed.
func (e *Engine) begin(l loop.Loop, run loop.Run, now time.Time) loop.Loop {
	run = number(&l, run, now)
	run.Status, run.Owner, run.ScheduledAt = loop.Running, e.me, run.ScheduledAt.UTC()
	l.ActiveRun = run
	switch run.Cause {
	case loop.ByHand:
		return l
	case loop.BySchedule:
		l.SlotAt = loop.At(run.ScheduledAt)
	case loop.ByWake:
		l.Dynamic.AwaitingUpdate, l.Dynamic.NextWakeAt = true, 0
	}
	l.FireCount++
	return l
}

// recordFinished stores the results that have come in. One that cannot be stored is kept for the next step.
func (e *Engine) recordFinished() error {
	for id, c := range e.running {
		if c.result == nil {
			continue
		}
		var after loop.Loop
		err := e.Store.Update(func(tx *store.Tx) error {
			entry, ok := tx.Get(id)
			if after = (loop.Loop{}); !ok || entry.Broken != nil || entry.ActiveRun.IterID != c.Run.IterID {
				return nil // deleted in mid-run
			}
			if c.result.NotStarted {
				return tx.Put(c.undo(entry.Loop))
			}
			after = finish(entry.Loop, c.record(), c.finishedAt)
			return tx.Put(after)
		})
		if err != nil {
			return err
		}
		delete(e.running, id)
		e.Log.Debug("finished", "loop", id, "iter", c.Run.IterID, "status", c.result.Status, "notStarted", c.result.NotStarted)
		if c.result.NotStarted {
			e.requeue(c)
		} else if after.Unhealthy() && !c.before.Unhealthy() {
			e.notify(fmt.Sprintf("Loop #%s has failed %d times in a row: %s. See /loop history %[1]s.",
				id, after.ConsecutiveFailures, text.Brief(after.LastRun.ErrorMessage, 200)))
		}
	}
	return nil
}

func (c *claim) record() loop.Run {
	run, r := c.Run, c.result
	run.Status, run.FinishedAt = r.Status, c.finishedAt.UTC()
	run.DurationMs = max(run.FinishedAt.Sub(run.StartedAt).Milliseconds(), 0)
	run.Preview, run.ErrorMessage = text.Brief(r.Answer, previewWidth), text.Brief(r.Error, previewWidth)
	run.Model, run.Tokens, run.CostUSD = r.Model, r.Tokens, r.CostUSD
	return run
}

// finish returns l with its active run ended as run says.
func finish(l loop.Loop, run loop.Run, now time.Time) loop.Loop {
	l.ActiveRun, l.LastRun, l.UpdatedAt = loop.Run{}, run, loop.At(now)
	switch run.Status {
	case loop.Succeeded:
		l.ConsecutiveFailures = 0
	case loop.Failed:
		l.ConsecutiveFailures++
	}
	if l.Dynamic.AwaitingUpdate {
		l.Dynamic.AwaitingUpdate, l.Dynamic.NextWakeAt = false, loop.At(now.Add(silentWait))
	}
	return l
}

// undo takes the claim out of l, and leaves what anyone else has changed since.
func (c *claim) undo(l loop.Loop) loop.Loop {
	l.ActiveRun, l.IterCount = loop.Run{}, c.before.IterCount
	l.FireCount, l.RecentFires = c.before.FireCount, c.before.RecentFires
	if l.SlotAt == c.Loop.SlotAt && l.Trigger == c.Loop.Trigger {
		l.SlotAt = c.before.SlotAt
	}
	if l.Dynamic == c.Loop.Dynamic {
		l.Dynamic = c.before.Dynamic
	}
	return l
}

// requeue puts back the events and the request that an undone claim had taken.
func (e *Engine) requeue(c *claim) {
	if !c.request.at.IsZero() {
		e.manual[c.Loop.ID] = c.request
	}
	a := e.armed[c.Loop.ID]
	if a == nil || c.Run.Cause == loop.ByHand {
		return
	}
	a.firedAt, a.seenDue = c.waited.firedAt, c.waited.seenDue
	if a.events == 0 {
		a.pending = c.waited.pending
	} else if c.waited.events > 0 {
		a.events, a.first = a.events+c.waited.events, c.waited.first
	}
}
