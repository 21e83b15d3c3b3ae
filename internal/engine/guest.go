package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/pi-loop/pi-loop/loop"
)

// guests are fires that other extensions ask for. They wait and merge like any other, and share one hourly limit,
// since there is no loop to pause if one answers its own echo.
type guests struct {
	waiting []guest
	recent  []loop.Millis
	warned  bool
}

type guest struct {
	loop   loop.Loop
	since  time.Time
	merged int
}

// Host queues one fire of a loop that is not in the store.
func (e *Engine) Host(l loop.Loop) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queueGuest(guest{l, e.now(), 1})
	e.Wake()
}

func (e *Engine) queueGuest(g guest) {
	gs := &e.guests
	if i := gs.index(g.loop.ID); i >= 0 {
		gs.waiting[i].loop = g.loop
		gs.waiting[i].merged += g.merged
		return
	}
	gs.recent = lastHour(gs.recent, e.now())
	if len(gs.recent) == 0 {
		gs.warned = false
	}
	if len(gs.recent)+len(gs.waiting) < loop.DefaultMaxPerHour {
		gs.waiting = append(gs.waiting, g)
	} else if !gs.warned {
		gs.warned = true
		e.notify(fmt.Sprintf("Other extensions sent loop:fire more than %d times in an hour. The excess is dropped.", loop.DefaultMaxPerHour))
	}
}

func (gs *guests) index(id string) int {
	return slices.IndexFunc(gs.waiting, func(g guest) bool { return g.loop.ID == id })
}

func (e *Engine) startGuest(action Action, id string, now time.Time) {
	gs := &e.guests
	i := gs.index(id)
	g := gs.waiting[i]
	gs.waiting, gs.recent = slices.Delete(gs.waiting, i, i+1), append(gs.recent, loop.At(now))
	run := loop.Run{LoopID: id, Cause: loop.ByEvent, ScheduledAt: g.since, StartedAt: now, Merged: g.merged}
	e.launch(action, Fire{Loop: g.loop, Run: run, Guest: true}, func(result Result) {
		if result.NotStarted {
			gs.recent = gs.recent[:max(len(gs.recent)-1, 0)]
			e.queueGuest(g)
		}
	})
}
