package durable

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/pi-loop/pi-loop/internal/engine"
	"github.com/pi-loop/pi-loop/loop"
)

const (
	// longestTurn is beyond any run, which the worker ends by the loop's own timeouts.
	longestTurn = 365 * 24 * time.Hour
	// rest is the wait after a turn that came to nothing.
	rest = time.Second
	// busyTick is the least wait for a timer while a turn is out. Such a timer only shows whether workers are there.
	busyTick = time.Minute
)

type keeper struct {
	State
	plan plan
	// changed wakes the main coroutine after an update.
	changed workflow.Channel

	timer     workflow.Future
	stopTimer workflow.CancelFunc
	// wakeAt is when the workflow should next be at work, if a clock decides that.
	wakeAt time.Time

	turn      workflow.Future
	stopTurn  workflow.CancelFunc
	turns     int
	restUntil time.Time
}

// Keep is the [Workflow]. It ends only by continuing as new, or from outside.
func Keep(ctx workflow.Context, s State) error {
	if s.Version > Version { // failing only this task leaves the loop to a newer worker
		panic(fmt.Sprintf("the loop has format %d, and this release knows %d; upgrade pi-loop-temporal", s.Version, Version))
	}
	k := &keeper{State: s, changed: workflow.NewBufferedChannel(ctx, 1), wakeAt: workflow.GetInfo(ctx).WorkflowStartTime}
	if k.Kept.AwakeSince == 0 {
		k.Kept.AwakeSince = loop.At(k.wakeAt)
	}
	k.step(ctx, nil)
	if err := errors.Join(
		workflow.SetQueryHandler(ctx, SummaryQuery, func() (Summary, error) { return k.summary(), nil }),
		workflow.SetQueryHandler(ctx, StateQuery, func() (State, error) { return k.State, nil }),
		workflow.SetUpdateHandler(ctx, OrderUpdate, k.order),
		workflow.SetUpdateHandler(ctx, ClaimUpdate, k.claim),
	); err != nil {
		return err
	}

	events, late := workflow.GetSignalChannel(ctx, EventSignal), workflow.GetSignalChannel(ctx, LateSignal)
	for ctx.Err() == nil {
		k.receive(ctx, events)
		k.correct(ctx, late)
		if k.plan.Renew && !k.Kept.Loop.Running() && workflow.AllHandlersFinished(ctx) {
			return workflow.NewContinueAsNewError(ctx, Workflow, k.State)
		} else if k.plan.Overfull && k.Kept.Loop.Running() {
			k.stopTurn()
		}
		k.setTimer(ctx)
		k.offer(ctx)
		k.await(ctx, events, late)
	}
	return ctx.Err()
}

func (k *keeper) summary() Summary { return Summary{Kept: k.Kept, Taker: k.Taker, Due: k.plan.Due} }

func (k *keeper) await(ctx workflow.Context, events, late workflow.ReceiveChannel) {
	selector := workflow.NewSelector(ctx)
	if k.turn != nil {
		selector.AddFuture(k.turn, func(workflow.Future) { k.endTurn(ctx) })
	}
	if k.timer != nil {
		selector.AddFuture(k.timer, func(workflow.Future) {
			k.timer = nil
			k.step(ctx, nil)
		})
	}
	selector.AddReceive(events, func(workflow.ReceiveChannel, bool) { k.receive(ctx, events) })
	selector.AddReceive(late, func(workflow.ReceiveChannel, bool) { k.correct(ctx, late) })
	selector.AddReceive(k.changed, func(c workflow.ReceiveChannel, _ bool) { c.Receive(ctx, nil) })
	selector.AddReceive(ctx.Done(), func(workflow.ReceiveChannel, bool) {})
	selector.Select(ctx)
}

// receive takes all the events that have come, in one step.
func (k *keeper) receive(ctx workflow.Context, events workflow.ReceiveChannel) {
	var batch []Event
	for event := (Event{}); events.ReceiveAsync(&event); event = (Event{}) {
		batch = append(batch, event)
	}
	if len(batch) == 0 {
		return
	}
	k.step(ctx, func(kept *engine.Kept, now time.Time) error {
		for _, event := range batch {
			kept.Offer([]byte(event.Payload), now.Sub(event.SentAt.Time()) > absentAfter, now)
		}
		return nil
	})
}

func (k *keeper) setTimer(ctx workflow.Context) {
	now, at := workflow.Now(ctx), k.plan.Next.Time()
	switch {
	case k.turn != nil && k.timer != nil:
		return
	case k.turn != nil && !at.IsZero():
		at = max(loop.At(at), loop.At(now.Add(busyTick))).Time()
	case k.turn == nil && k.plan.Due && k.restUntil.After(now):
		at = k.restUntil
	}
	if k.timer != nil {
		if at.Equal(k.wakeAt) {
			return
		}
		k.stopTimer()
	}
	if k.timer, k.wakeAt = nil, at; !at.IsZero() {
		ctx, k.stopTimer = workflow.WithCancel(ctx)
		k.timer = workflow.NewTimer(ctx, max(at.Sub(now), time.Millisecond))
	}
}

func (k *keeper) turnID() string { return fmt.Sprint(TurnActivity, "-", k.turns) }

func (k *keeper) offer(ctx workflow.Context) {
	if k.turn != nil || !k.plan.Due || k.restUntil.After(workflow.Now(ctx)) {
		return
	}
	k.turns++
	ctx, k.stopTurn = workflow.WithCancel(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ActivityID: k.turnID(), StartToCloseTimeout: longestTurn, HeartbeatTimeout: k.HeartbeatTimeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}, WaitForCancellation: true,
	}))
	k.turn = workflow.ExecuteActivity(ctx, TurnActivity)
}

func (k *keeper) claim(ctx workflow.Context, c Claim) (Grant, error) {
	if k.turn == nil || k.turn.IsReady() || c.Turn != k.turnID() || k.Taker != "" || k.Kept.Loop.Running() {
		return Grant{}, nil
	}
	defer k.changed.SendAsync(nil)
	k.step(ctx, func(kept *engine.Kept, now time.Time) error {
		kept.Claim(c.By, now)
		return nil
	})
	return Grant{Kept: k.Kept, Baseline: k.Baseline}, nil
}

func (k *keeper) endTurn(ctx workflow.Context) {
	var outcome engine.Outcome
	lost := k.turn.Get(ctx, &outcome)
	claimed := k.Kept.Loop.Running()
	if k.turn = nil; !claimed || outcome.NotStarted {
		k.restUntil = workflow.Now(ctx).Add(rest)
	} else if outcome.Baseline.Command != "" {
		k.Baseline = outcome.Baseline
	}
	k.step(ctx, func(kept *engine.Kept, now time.Time) error {
		switch {
		case !claimed:
		case lost != nil:
			kept.Orphan(lastProgress(lost), now)
		default:
			if outcome.Status == loop.Cancelled && k.plan.Overfull && kept.Loop.CancelIter == 0 {
				outcome.Error = "so many events came during the run that the server would have ended the loop"
			}
			kept.Finish(outcome, now)
		}
		return nil
	})
}

// correct puts late outcomes in the place of orphans' records. A turn that has ended is recorded first.
func (k *keeper) correct(ctx workflow.Context, late workflow.ReceiveChannel) {
	for o := (engine.Outcome{}); late.ReceiveAsync(&o); o = (engine.Outcome{}) {
		if k.turn != nil && k.turn.IsReady() {
			k.endTurn(ctx)
		}
		i := k.find(o.Run.IterID)
		if i < 0 || k.History[i].Status != loop.Orphaned {
			continue
		}
		if o.Baseline.Command != "" && o.Run.IterID == k.Kept.Loop.IterCount {
			k.Baseline = o.Baseline
		}
		k.step(ctx, func(kept *engine.Kept, _ time.Time) error {
			kept.Correct(k.History[i], o)
			return nil
		})
	}
}

func (k *keeper) find(iter int) int {
	return slices.IndexFunc(k.History, func(run loop.Run) bool { return run.IterID == iter })
}

func lastProgress(lost error) (p engine.Progress) {
	if timeout, ok := errors.AsType[*temporal.TimeoutError](lost); ok && timeout.HasLastHeartbeatDetails() {
		_ = timeout.LastHeartbeatDetails(&p) // without it, the run is orphaned as it was claimed
	}
	return p
}

func (k *keeper) order(ctx workflow.Context, o Order) (Summary, error) {
	defer k.changed.SendAsync(nil)
	k.step(ctx, func(kept *engine.Kept, now time.Time) error { return o.apply(kept, k.Taker, now) })
	switch {
	case k.plan.Refusal != "":
		return Summary{}, temporal.NewApplicationError(k.plan.Refusal, "")
	case o.Verb == Cancel:
		k.stopTurn()
	case o.Verb == Release:
		k.Taker, k.plan.Due, k.plan.Next = o.Taker, false, 0
	}
	return k.summary(), nil
}
