package engine

import (
	"cmp"
	"time"

	"github.com/pi-loop/pi-loop/internal/store"
	"github.com/pi-loop/pi-loop/internal/text"
	"github.com/pi-loop/pi-loop/loop"
)

// Enqueue stores an event on each active loop that wants it, and whose filter it passes, and returns how many those
// are. delivery identifies it, or is empty. The event reaches whichever process runs the loop, then or later.
func Enqueue(tx *store.Tx, now time.Time, delivery string, payload func() []byte, wants func(loop.EventSource) bool) (n int, err error) {
	for _, entry := range tx.Entries() {
		l := entry.Loop
		if !wants(l.Trigger.Listens()) || l.Status != loop.Active || Broken(entry) != nil || l.PastExpiry(now) {
			continue
		}
		whole := payload()
		if !compile(l.Trigger).Matches(whole) || l.Missed == loop.Skip && !tx.Alive(l.Owner) {
			continue
		}
		l.Delivery = cmp.Or(delivery, l.Delivery)
		l.Queued = loop.Queued{Count: l.Queued.Count + 1, First: cmp.Or(l.Queued.First, loop.At(now)), Last: loop.At(now), Payload: text.Clip(string(whole), maxEventVariable)}
		if err := tx.Put(l); err != nil {
			return 0, err
		}
		n++
	}
	return n, nil
}

// follow makes l the loop that a watches.
func (a *armed) follow(l loop.Loop, now time.Time) {
	if a.loop, a.queued = l, l.Queued; l.PastExpiry(now) {
		a.queued = loop.Queued{}
	}
}

// waiting returns the events in memory and those in the store as one.
func (a *armed) waiting() pending {
	p, q := a.pending, a.queued
	if q.Count == 0 {
		return p
	}
	if p.events == 0 || q.First.Time().Before(p.first) {
		p.first = q.First.Time()
	}
	if p.events == 0 || q.Last.Time().After(p.last) {
		p.last, p.newest = q.Last.Time(), Event{Payload: []byte(q.Payload)}
	}
	p.events += q.Count
	return p
}
