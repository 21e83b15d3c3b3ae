package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pi-loop/pi-loop/internal/cluster/durable"
	"github.com/pi-loop/pi-loop/internal/ops"
	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/triggers"
)

// Pull moves a loop from the cluster into a store, or finishes a pull or undoes a push that was interrupted, and
// returns its id in the store. It tells say of a wait, and of a change in the loop's times.
//
// The workflow gives the loop up to one taker, and then starts no run, but keeps the state until the store has it.
func (c *Client) Pull(ctx context.Context, s *ops.Service, id string, say func(string)) (localID string, err error) {
	l, stored := s.Away(id)
	if !stored {
		l, err = c.expect(ctx, s, id)
	} else if l.Status != loop.Remote {
		return l.ID, c.resumePull(ctx, s, l)
	} else if err = c.locate(ctx, l); errors.Is(err, errEnded) {
		err = fmt.Errorf("%w; `pi-loop cluster delete %s` removes the record here, and `pull %[2]s --force` restores the loop as it was pushed", err, l.ID)
	}
	if err != nil {
		return "", err
	}

	taker := rand.Text()
	if l, err = s.ChangeAway(id, func(l *loop.Loop) { l.Away.Taker = cmp.Or(l.Away.Taker, taker) }); err != nil {
		return "", err
	}
	state, err := c.release(ctx, s, l, say)
	if err != nil && strings.HasSuffix(err.Error(), durable.TakenByAnother) {
		_, undone := s.ChangeAway(id, func(l *loop.Loop) { l.Away.Taker = "" })
		return "", errors.Join(err, undone)
	}
	if zone := state.Kept.Loop.Trigger.TZ; zone != "" && l.Trigger.TZ == "" && !keepsLocalTime(triggers.Zone(state.Kept.Loop.Trigger)) {
		say(fmt.Sprintf("warning: the cluster read its times in %s, and here they are local; `pi-loop edit %s --tz %[1]s` keeps them", zone, l.ID))
	}
	if err == nil {
		err = s.Return(id, state.Kept, state.Baseline, state.History)
	}
	if err == nil {
		err = c.finishPull(ctx, s, id)
	}
	if err != nil && !errors.Is(err, ops.ErrMoved) {
		err = fmt.Errorf("%w; the pull is not finished, and the loop may fire nowhere until `pi-loop cluster pull %s` has finished it", err, l.ID)
	}
	return l.ID, err
}

// locate fails unless this is the place to ask for a remote loop, and errEnded says if it has had it.
func (c *Client) locate(ctx context.Context, l loop.Loop) error {
	_, err := c.describe(ctx, l.Away.ID)
	if !errors.Is(err, errGone) || errors.Is(err, errEnded) {
		return err
	} else if elsewhere := c.checkPlace(l); elsewhere != nil || !l.Away.Arrived {
		return elsewhere
	}
	return fmt.Errorf("%w: %w", c.gone(l.Away.ID), errEnded)
}

// expect stores a remote loop for one that this checkout has never had.
func (c *Client) expect(ctx context.Context, s *ops.Service, id string) (loop.Loop, error) {
	theirs, _, err := c.Inspect(ctx, id)
	if err != nil {
		return loop.Loop{}, err
	} else if theirs.Taker != "" {
		return loop.Loop{}, fmt.Errorf("another checkout is pulling %s; finish that there, or delete the loop", id)
	}
	l := theirs.Kept.Loop
	return s.Expect(l, loop.Away{ID: id, Address: c.address, Namespace: c.namespace, Queue: theirs.Queue, Status: l.Status, Arrived: true})
}

// forestall takes the id of a loop that may not have arrived, with a workflow that is given up already. A start
// request that comes later is then refused.
func (c *Client) forestall(ctx context.Context, s *ops.Service, l loop.Loop) error {
	if l.Away.Arrived {
		return nil
	}
	zone, _ := localZone(l.Trigger.TZ) // nothing will run by it
	state, err := cargo(s, l, zone)
	if state.Taker = cmp.Or(l.Away.Taker, rand.Text()); err != nil {
		return err
	}
	return c.start(ctx, l.Away, state)
}

// release returns a loop's last state on the cluster.
func (c *Client) release(ctx context.Context, s *ops.Service, l loop.Loop, say func(string)) (durable.State, error) {
	if err := c.forestall(ctx, s, l); err != nil {
		return durable.State{}, err
	}
	theirs, err := c.Order(ctx, l.Away.ID, durable.Order{Verb: durable.Release, Taker: l.Away.Taker})
	if theirs.Kept.Loop.Running() {
		say(fmt.Sprintf("waiting for the run in progress to end; `pi-loop cluster cancel %s` stops it", l.Away.ID))
	}
	for err == nil && theirs.Kept.Loop.Running() {
		select {
		case <-ctx.Done():
			return durable.State{}, context.Cause(ctx)
		case <-time.After(500 * time.Millisecond):
			theirs.Summary, err = c.watch(ctx, theirs)
		}
	}
	if err != nil {
		return durable.State{}, err
	}
	return query[durable.State](ctx, c, l.Away.ID, durable.StateQuery, answerTimeout)
}

// watch returns a running loop's summary, even if the worker that has the run was the last, and has died.
func (c *Client) watch(ctx context.Context, l Loop) (durable.Summary, error) {
	if c.served[l.Queue] {
		delete(c.served, l.Queue)
	}
	if err := c.attend(ctx, l.Queue, l.ID); err != nil {
		return durable.Summary{}, err
	}
	return query[durable.Summary](ctx, c, l.ID, durable.SummaryQuery, answerTimeout)
}

// resumePull is finishPull for a later command, which may have been given another server.
func (c *Client) resumePull(ctx context.Context, s *ops.Service, l loop.Loop) error {
	if err := c.locate(ctx, l); err != nil && !errors.Is(err, errEnded) {
		return err
	}
	return c.finishPull(ctx, s, l.Away.ID)
}

// finishPull ends the workflow of a loop that the store has back.
func (c *Client) finishPull(ctx context.Context, s *ops.Service, id string) error {
	if err := c.end(ctx, id, "pulled"); err != nil {
		return err
	}
	_, err := s.ChangeAway(id, func(l *loop.Loop) { l.Away = loop.Away{} })
	return err
}

// Delete removes a loop from the cluster, and stops its run. If s is not nil and has the loop as remote, that goes too.
func (c *Client) Delete(ctx context.Context, s *ops.Service, id string) (err error) {
	l, stored := loop.Loop{}, false
	if s != nil {
		l, stored = s.Away(id)
	}
	if !stored {
		_, err = c.describe(ctx, id)
	} else if err = c.locate(ctx, l); errors.Is(err, errEnded) {
		return s.Forget(id)
	} else if err == nil {
		err = c.forestall(ctx, s, l)
	}
	if err == nil {
		err = c.end(ctx, id, "deleted")
	}
	if err == nil && stored {
		err = s.Forget(id)
	}
	return err
}
