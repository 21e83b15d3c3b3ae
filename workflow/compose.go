package workflow

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// Parallel returns a step that runs branches at once. Each one's writes and result reach the shared state when it
// ends. The first failure cancels the others, which are awaited. A branch that suspends lets the others go on.
func Parallel(name string, branches ...Step) Step {
	return Step{Name: name, Run: func(ctx context.Context, s *Scope) (any, error) {
		if err := check(branches); err != nil {
			return nil, err
		}
		var finished, open []placed
		for i, branch := range branches {
			if p := s.place(branch, i, len(branches)); s.run.journal.finished(p.at.Path) != nil {
				finished = append(finished, p)
			} else {
				open = append(open, p)
			}
		}
		slices.SortFunc(finished, func(a, b placed) int {
			return cmp.Compare(s.run.journal.finished(a.at.Path).order, s.run.journal.finished(b.at.Path).order)
		})
		for _, p := range finished {
			if _, err := s.execute(ctx, p); err != nil {
				return nil, err
			}
		}

		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var group team
		for _, p := range open {
			group.Go(func() {
				if _, err := s.execute(ctx, p); group.note(err) {
					cancel()
				}
			})
		}
		return nil, group.wait()
	}}
}

// Sub returns a step that runs child's steps on the same state. They see vars over the caller's variables, over the
// child's defaults. The child's plugins and listeners apply to them as well as the caller's.
func Sub(name string, child *Workflow, vars map[string]any) Step {
	return Step{Name: name, Run: func(ctx context.Context, s *Scope) (any, error) {
		defaults, err := encodeVars(child.Vars)
		if err != nil {
			return nil, err
		}
		inner := *s
		inner.vars = overlaid(defaults, s.vars)
		inner.flows = append(slices.DeleteFunc(slices.Clone(s.flows), func(w *Workflow) bool { return w == child }), child)
		return nil, inner.Run(ctx, vars, child.Steps...)
	}}
}

// A team is goroutines with one outcome: the first failure, or else the reason why one of them is parked.
type team struct {
	sync.WaitGroup

	mu             sync.Mutex
	failed, parked error
}

// note reports whether the team has failed.
func (t *team) note(err error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if parked(err) {
		t.parked = err
	} else if t.failed == nil {
		t.failed = err
	}
	return t.failed != nil
}

func (t *team) wait() error {
	t.Wait()
	if t.failed != nil {
		return t.failed
	}
	return t.parked
}
