package engine

import (
	"cmp"
	"time"

	"github.com/pi-loop/pi-loop/internal/jsonfile"
	"github.com/pi-loop/pi-loop/internal/store"
	"github.com/pi-loop/pi-loop/internal/text"
	"github.com/pi-loop/pi-loop/loop"
)

// tellFollowers queues an event on each loop that waits for the end of l's last run. It is stored in the transaction
// that records the run, so it reaches any terminal, once, whatever crashes.
func (e *Engine) tellFollowers(tx *store.Tx, l loop.Loop, now time.Time) error {
	run := l.LastRun
	for _, entry := range tx.Entries() {
		follower := entry.Loop
		id, outcome, _ := follower.Trigger.Listens().After()
		if id != l.ID || follower.Status != loop.Active || Broken(entry) != nil || !endedAs(run.Status, outcome) || follower.PastExpiry(now) {
			continue
		}
		payload := summary(run)
		if !compile(follower.Trigger).Matches(payload) || follower.Missed == loop.Skip && !e.Store.Alive(follower.Owner) {
			continue
		}
		q := follower.Queued
		follower.Queued = loop.Queued{Count: q.Count + 1, First: cmp.Or(q.First, loop.At(now)), Last: loop.At(now), Payload: string(payload)}
		if err := tx.Put(follower); err != nil {
			return err
		}
	}
	return nil
}

// endedAs counts a run that died with its process as failed, since whoever waits for failures would want to know.
func endedAs(status loop.RunStatus, outcome string) bool {
	switch outcome {
	case "succeeded":
		return status == loop.Succeeded || status == loop.SucceededByCriteria
	case "failed":
		return status.Failure() || status == loop.Orphaned
	}
	return status != loop.Skipped
}

func summary(run loop.Run) []byte {
	payload, _ := jsonfile.Marshal(struct { // plain fields always encode
		LoopID     string         `json:"loopId"`
		IterID     int            `json:"iterId"`
		Status     loop.RunStatus `json:"status"`
		ResultPath *string        `json:"resultPath,omitempty"`
		Branch     string         `json:"branch,omitempty"`
		Error      string         `json:"error,omitempty"`
		Summary    string         `json:"summary"`
	}{run.LoopID, run.IterID, run.Status, run.ResultPath, run.Branch, text.Clip(run.ErrorMessage, 600), text.Clip(run.Preview, 1000)})
	return payload
}

// follow makes l the loop that a watches. A follower's waiting events are the store's.
func (a *armed) follow(l loop.Loop, now time.Time) {
	a.loop = l
	if _, _, follows := l.Trigger.Listens().After(); !follows {
		return
	}
	if a.pending = (pending{}); !l.PastExpiry(now) {
		q := l.Queued
		a.pending = pending{events: q.Count, newest: Event{Payload: []byte(q.Payload)}, first: q.First.Time(), last: q.Last.Time()}
	}
}
