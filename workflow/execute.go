package workflow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// placed is a step with its place in the run.
type placed struct {
	Step
	at       Position
	previous *Step
}

type outcome struct {
	status StepStatus
	result stored
	// cause is the error that the step was skipped for, recovered from or failed with.
	cause error
	scope *Scope
}

// execute runs a step inside s, or replays it if the journal has it.
func (s *Scope) execute(ctx context.Context, p placed) (outcome, error) {
	if s.inEffect {
		return outcome{}, errInEffect
	}
	if done := s.run.journal.finished(p.at.Path); done != nil {
		s.apply(p, done)
		s.announce(p, StepPassedOver{Position: p.at, Reason: SkipCheckpoint})
		return outcome{status: StepSkipped, result: done.Result}, nil
	}
	if ctx.Err() != nil {
		return outcome{}, context.Cause(ctx)
	} else if s.run.pausing.Load() {
		return outcome{}, errPaused
	}

	began := time.Now()
	s.announce(p, StepStarted{Position: p.at})
	inner := *s
	inner.state, inner.previous = &layer{below: s.state}, p.previous
	out := outcome{status: StepOK, scope: &inner}
	var err error
	out.result, err = inner.try(ctx, p)
	if err != nil && !Interrupted(ctx, err) && p.Fallback != nil {
		out.status, out.cause = StepRecovered, err
		out.result, err = inner.fallBack(ctx, p, err)
	}
	switch {
	case Interrupted(ctx, err):
		return outcome{}, err
	case err != nil && !p.SkipOnError:
		out.status, out.cause = StepError, err
		s.state.merge(inner.state.own())
		s.announce(p, StepFailed{Position: p.at, Err: err, Duration: time.Since(began)})
		if !p.hidden {
			err = &failure{p.Name, err}
		}
		return out, err
	case err != nil:
		out.status, out.cause = StepSkipped, err
	}

	if err := s.commit(p, out); err != nil {
		return outcome{}, err
	}
	if out.status == StepSkipped {
		s.announce(p, StepPassedOver{Position: p.at, Reason: SkipError, Err: out.cause})
	} else {
		s.announce(p, StepCompleted{Position: p.at, Status: out.status, Duration: time.Since(began)})
	}
	if path := s.run.opts.Journal; path != "" {
		s.announce(p, Checkpointed{Position: p.at, Journal: path})
	}
	return out, nil
}

// try calls the step until it succeeds, or neither its retries nor a plugin allow another go. Each try has a path of
// its own, so that a resume goes on in the try that was interrupted.
func (s *Scope) try(ctx context.Context, p placed) (stored, error) {
	earlier := s.run.journal.retried(p.at.Path)
	s.state.merge(earlier.writes)
	depth := p.at.Depth
	if !p.hidden {
		depth++
	}
	for number, spent := earlier.number, earlier.spent; ; number, spent = number+1, spent+1 {
		s.frame = &frame{path: p.at.Path, depth: depth}
		if number > 0 {
			s.frame.path += "/#try" + strconv.Itoa(number+1)
		}
		if began := earlier.fallback; began != nil && p.Fallback != nil {
			s.state.merge(began.Writes)
			s.frame.effects = slices.Clone(began.Effects)
			return stored{}, errors.New(began.Text)
		}
		result, err := s.call(p, func() (any, error) { return p.Run(ctx, s) })
		if err == nil || Interrupted(ctx, err) {
			return result, err
		}

		retry, restarts, plugin := spent+1, 0, ""
		if spent >= p.Retries {
			retry, restarts = spent%(p.Retries+1)+1, spent/(p.Retries+1)
		}
		if retry > p.Retries {
			var again bool
			if plugin, again = s.askPlugins(ctx, p, restarts+1, err); !again {
				return stored{}, err
			}
		}
		if err := s.run.record(record{Type: recRetry, Path: p.at.Path, Writes: s.state.own(), Text: err.Error()}); err != nil {
			return stored{}, err
		}
		s.announce(p, StepRetrying{Position: p.at, Err: err, Plugin: plugin})
		if retry <= p.Retries {
			p.Backoff.wait(ctx, p.RetryDelay, retry)
		}
		if ctx.Err() != nil {
			return stored{}, context.Cause(ctx)
		} else if s.run.pausing.Load() {
			return stored{}, errPaused
		}
	}
}

// fallBack records that it began, so that a resume does not try the step itself after half of its stand-in.
func (s *Scope) fallBack(ctx context.Context, p placed, cause error) (stored, error) {
	s.frame = &frame{path: s.frame.path + "/#fallback", depth: s.frame.depth, effects: s.frame.relied()}
	if s.run.journal.retried(p.at.Path).fallback == nil {
		began := record{Type: recFallback, Path: p.at.Path, Writes: s.state.own(), Effects: s.frame.relied(), Text: cause.Error()}
		if err := s.run.record(began); err != nil {
			return stored{}, err
		}
	}
	result, err := s.call(p, func() (any, error) { return p.Fallback(ctx, s, cause) })
	if err != nil && !parked(err) {
		err = fmt.Errorf("%w; its fallback failed too: %w", cause, err)
	}
	return result, err
}

// askPlugins leaves out the error of an inner step, which they have seen. Otherwise tries would multiply with depth.
func (s *Scope) askPlugins(ctx context.Context, p placed, attempt int, cause error) (name string, again bool) {
	if _, inner := errors.AsType[*failure](cause); inner || p.hidden {
		return "", false
	}
	for _, flow := range s.flows {
		for _, plugin := range flow.Plugins {
			if plugin.OnStepError == nil {
				continue
			}
			err := guarded(func() error {
				again = plugin.OnStepError(ctx, s, Failure{Position: p.at, Err: cause, Attempt: attempt})
				return nil
			})
			if err != nil {
				s.Emit(Warning{fmt.Errorf("plugin %q: %w", plugin.Name, err)})
			} else if again {
				return plugin.Name, true
			}
		}
	}
	return "", false
}

func (s *Scope) call(p placed, f func() (any, error)) (result stored, err error) {
	var value any
	err = guarded(func() (err error) { value, err = f(); return err })
	if value == nil {
		return stored{}, err
	}
	result, bad := encode(value)
	if bad != nil {
		return stored{}, errors.Join(err, fmt.Errorf("cannot store the result: %w", bad))
	} else if err != nil {
		if !p.hidden {
			s.state.set(p.Name, result)
		}
		return stored{}, err
	}
	return result, nil
}

// commit makes a step finished. Parallel branches reach the journal and the state in one order, so that a replay
// picks the same winner among those that wrote one key.
func (s *Scope) commit(p placed, out outcome) error {
	done := record{Type: recStep, Path: p.at.Path, Status: string(out.status), Result: out.result, Writes: out.scope.state.own(), Effects: out.scope.frame.relied()}
	if out.cause != nil {
		done.Text = out.cause.Error()
	}
	s.run.committing.Lock()
	defer s.run.committing.Unlock()
	if err := s.run.record(done); err != nil {
		return err
	}
	s.apply(p, &done)
	return nil
}

func (s *Scope) apply(p placed, done *record) {
	s.state.merge(done.Writes)
	if done.Result.present() && !p.hidden {
		s.state.set(p.Name, done.Result)
	}
}

func (s *Scope) announce(p placed, event any) {
	if !p.hidden {
		s.Emit(event)
	}
}
