package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/pi-loop/pi-loop/loop"
)

// guests are turns that other extensions, and urgent results, ask for. They wait and merge like any other, and share one hourly limit,
// since there is no loop to pause if one answers its own echo.
type guests struct {
	waiting []guest
	recent  []loop.Millis
	warned  bool
}

type guest struct {
	// payer is the loop whose budget the turn uses.
	loop, payer loop.Loop
	since       time.Time
	merged      int
}

// Host queues one fire of a loop that is not in the store.
func (e *Engine) Host(l loop.Loop) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queueGuest(guest{l, loop.Loop{ID: "loop:fire", Prompt: "fires from other extensions"}, e.now(), 1})
	e.Wake()
}

// Relay queues a turn in the chat for the result of a loop's run, at that loop's cost. It reports false if the loop
// cannot pay, or has such a turn waiting already.
func (e *Engine) Relay(from loop.Loop, line string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.Wake()
	turn := loop.Loop{ID: from.ID, Prompt: line, Priority: from.Priority, ReadOnly: from.ReadOnly}
	return totalReached(from)+e.today.holds(from) == "" && e.guests.index(from.ID) < 0 && e.queueGuest(guest{turn, from, e.now(), 1})
}

func (e *Engine) queueGuest(g guest) bool {
	gs := &e.guests
	if i := gs.index(g.loop.ID); i >= 0 {
		g.since, g.merged = gs.waiting[i].since, gs.waiting[i].merged+g.merged
		gs.waiting[i] = g
		return true
	}
	gs.recent = lastHour(gs.recent, e.now())
	if len(gs.recent) == 0 {
		gs.warned = false
	}
	if len(gs.recent)+len(gs.waiting) < loop.DefaultMaxPerHour {
		gs.waiting = append(gs.waiting, g)
		return true
	}
	if !gs.warned {
		gs.warned = true
		e.notify(fmt.Sprintf("loop:fire events and sub-agents' results asked for more than %d turns in an hour. The excess starts none.", loop.DefaultMaxPerHour))
	}
	return false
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
	carry := action.Start(Fire{Loop: g.loop, Run: run, Guest: true, Relay: g.payer.CreatedAt != 0, Meter: &Meter{books: e, loop: g.payer}})
	e.spawn(func() Result { return carry(e.ctx) }, func(result Result) {
		if result.NotStarted {
			gs.recent = gs.recent[:max(len(gs.recent)-1, 0)]
			e.queueGuest(g)
		}
	})
}
