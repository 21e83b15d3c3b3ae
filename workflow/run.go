package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/robustio"
)

// A run is one go at a journal, from taking its lock to giving it back.
type run struct {
	flow    *Workflow
	opts    Options
	journal *journal
	release func()
	root    *Scope
	result  *Result
	log     *runLog
	abort   context.CancelCauseFunc

	pausing              atomic.Bool
	clones               atomic.Int64
	committing, emitting sync.Mutex
	effectTurns          sync.Map // by key, a channel that is full while that effect runs

	// The journal's mutex guards these.
	awaited []string // the keys that have suspended the current top-level step
	fault   error    // why the journal cannot be kept
}

// open makes every check that can refuse a run, and records that it began.
func (w *Workflow) open(opts Options) (_ *run, err error) {
	if w.Name == "" {
		return nil, errors.New("the workflow has no name; give it one")
	} else if err := check(w.Steps); err != nil {
		return nil, err
	} else if n := len(w.Steps); opts.StartAt < 0 || opts.StopAt < 0 || opts.StartAt > min(n, cmp.Or(opts.StopAt, n)) {
		return nil, fmt.Errorf("the range %d to %d holds no step; choose from 1 to %d", opts.StartAt, opts.StopAt, n)
	}
	defaults, err1 := encodeVars(w.Vars)
	vars, err2 := encodeVars(opts.Vars)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	if opts.Session == nil {
		opts.Session = NullSession("null")
	}

	r := &run{flow: w, opts: opts, journal: &journal{progress: newProgress()}, release: func() {}}
	r.result = &Result{Workflow: w.Name, Session: opts.Session.ID(), StartedAt: time.Now().UTC(), Status: Running, Steps: []StepResult{}, Logs: []string{}}
	if opts.Journal != "" {
		if r.release, err = claim(opts.Journal); err != nil {
			return nil, err
		}
		if r.journal, err = openJournal(opts.Journal, os.O_RDWR); err != nil {
			r.release()
			return nil, err
		}
	}
	defer func() {
		if err != nil {
			r.journal.close()
			r.release()
		}
	}()
	if err := r.journal.transact(r.admit); err != nil {
		return nil, err
	}
	if r.log, err = newRunLog(opts.LogDir, r.result); err != nil {
		return nil, fmt.Errorf("cannot write the run log: %w; choose another folder", err)
	}
	if earlier := r.journal.begin; earlier != nil {
		vars = overlaid(earlier.Vars, vars)
	}
	r.root = &Scope{run: r, flows: []*Workflow{w}, state: &layer{}, vars: overlaid(defaults, vars), session: opts.Session, frame: &frame{}}
	return r, r.journal.transact(func() (*record, error) { return &record{Type: recBegin, Vars: vars}, nil })
}

// admit heads a new journal, or checks that an old one is this workflow's.
func (r *run) admit() (*record, error) {
	j, name, identity := r.journal, r.flow.Name, r.flow.identity()
	switch {
	case j.head == nil:
		return &record{Type: recWorkflow, Version: version, Name: name, Identity: identity}, nil
	case j.head.Name != name:
		return nil, fmt.Errorf("%s belongs to the workflow %q, not %q; choose another journal", j.path, j.head.Name, name)
	case j.head.Identity != identity:
		return nil, fmt.Errorf("%s belongs to another version of %q; resume it with that version, or delete it to start again", j.path, name)
	case j.rollback != nil && len(r.opts.Compensate) == 0:
		return nil, fmt.Errorf("%s was interrupted while undoing its effects; resume it with Options.Compensate", j.path)
	}
	r.result.ResumedFrom = j.path
	return nil, nil
}

// transact stops the whole run if the journal fails, since no retry or fallback may act without a record.
func (r *run) transact(decide func() *record) error {
	err := r.journal.transact(func() (*record, error) { return decide(), nil })
	if err != nil {
		r.journal.view(func() { r.fault = cmp.Or(r.fault, err) })
		r.abort(err)
	}
	return err
}

func (r *run) record(rec record) error { return r.transact(func() *record { return &rec }) }

func (r *run) perform(ctx context.Context) (*Result, error) {
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	res := r.result
	r.root.Emit(RunStarted{Workflow: res.Workflow, Session: res.Session, ResumedFrom: res.ResumedFrom, Steps: len(r.flow.Steps)})

	status, err := r.steps(ctx)
	if status != Suspended && r.fault == nil { // a suspension has written its own end
		end := record{Type: recEnd, Status: string(status)}
		if err != nil {
			end.Text = err.Error()
		}
		_ = r.record(end) // sets fault
	}
	if r.fault != nil {
		status, err = Failed, r.fault
	}
	r.journal.close()
	if status == Completed && r.opts.Journal != "" && !r.opts.KeepJournal {
		r.warn(robustio.RemoveAll(r.opts.Journal))
	}
	r.release()

	res.Status, res.FinishedAt, res.State = status, time.Now().UTC(), r.root.Snapshot()
	res.Logs, res.Waits = append(res.Logs, r.journal.logs...), r.journal.pendingWaits()
	if err != nil {
		res.Error = err.Error()
	}
	r.warn(r.log.write())
	r.root.Emit(RunEnded{res})
	return res, err
}

func (r *run) steps(ctx context.Context) (Status, error) {
	for i := range r.flow.Steps {
		p, began := r.root.placeInSequence(r.flow.Steps, i), time.Now()
		finished := r.journal.finished(p.at.Path) != nil
		out, err := outcome{status: StepSkipped}, error(nil)
		switch {
		case !finished && r.journal.rollback != nil:
			continue // Nothing moves forward until the rollback is over.
		case !finished && (i+1 < r.opts.StartAt || r.opts.StopAt > 0 && i+1 > r.opts.StopAt):
			r.root.Emit(StepPassedOver{Position: p.at, Reason: SkipRange})
		default:
			out, err = r.topLevel(ctx, p)
		}
		if out.status != "" {
			ended := StepResult{Name: p.Name, Status: out.status}
			if out.cause != nil {
				ended.Error = out.cause.Error()
			}
			r.result.Steps = append(r.result.Steps, ended)
			r.warn(r.log.add(ended, began, Value(out.result)))
		}
		switch {
		case out.status == StepError:
			return r.fail(ctx, p.Name, err)
		case err == nil:
		case r.journal.end != nil:
			return Suspended, nil
		case ctx.Err() != nil:
			return Cancelled, context.Cause(ctx)
		default:
			return Paused, nil
		}
	}
	if rollback := r.journal.rollback; rollback != nil {
		r.result.Steps = append(r.result.Steps, StepResult{Name: rollback.Name, Status: StepError, Error: rollback.Text})
		return r.fail(ctx, rollback.Name, errors.New(rollback.Text))
	}
	return Completed, nil
}

// topLevel ends the run as suspended only if nothing that the step waits for has come meanwhile. The look and the
// record are one transaction, so whoever delivers finds either a run that will see it or one that has ended.
func (r *run) topLevel(ctx context.Context, p placed) (outcome, error) {
	for {
		r.awaited = nil
		out, err := r.root.execute(ctx, p)
		if !errors.Is(err, errSuspended) || ctx.Err() != nil {
			return out, err
		}
		var delivered bool
		fault := r.transact(func() *record {
			delivered = slices.ContainsFunc(r.awaited, func(key string) bool { return r.journal.deliveries[key] != nil })
			if delivered {
				return nil
			}
			return &record{Type: recEnd, Status: string(Suspended)}
		})
		if fault != nil || !delivered {
			return out, err
		}
	}
}

func (r *run) fail(ctx context.Context, step string, cause error) (Status, error) {
	if len(r.opts.Compensate) > 0 {
		err := r.record(record{Type: recRollback, Name: step, Text: cause.Error()})
		if err == nil {
			err = r.compensate(ctx)
		}
		if err != nil {
			return Cancelled, fmt.Errorf("%w; undoing its effects was interrupted (%w), so resume the run to finish that", cause, err)
		}
	}
	if r.opts.OnError != nil {
		r.warn(guarded(func() error { r.opts.OnError(ctx, r.root, step, cause); return nil }))
	}
	return Failed, cause
}

func (r *run) warn(err error) {
	if err != nil {
		r.root.Emit(Warning{err})
	}
}
