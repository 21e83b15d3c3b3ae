package workflow_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-loop/pi-loop/workflow"
)

// depths puts a step at the top and inside each kind of container.
var depths = map[string]func(step) step{
	"top":      func(s step) step { return s },
	"parallel": func(s step) step { return workflow.Parallel("outer", s) },
	"sub":      func(s step) step { return workflow.Sub("outer", flow(s), nil) },
	"each": func(s step) step {
		return workflow.Each("outer", workflow.Iteration{Items: items(1), Concurrency: 2, ContinueOnError: true}, s)
	},
}

func TestFailureHandlingInOrderAtEveryDepth(t *testing.T) {
	for name, nest := range depths {
		t.Run(name, func(t *testing.T) {
			var tr trace
			s := tr.step("try", 99)
			s.Retries, s.SkipOnError = 1, true
			s.Fallback = func(context.Context, *scope, error) (any, error) { tr.add("fallback"); panic("no luck") }
			w := flow(nest(s), tr.step("after", 0))
			w.Plugins = []workflow.Plugin{workflow.Retry(workflow.RetryOptions{Attempts: 2, Delay: -1})}
			workflow.On(w, func(e workflow.StepRetrying) { tr.add("again:" + e.Plugin) })
			workflow.On(w, func(e workflow.StepPassedOver) { tr.add(fmt.Sprint(e.Reason, ":", errors.Is(e.Err, errBroken))) })
			run(t, w, options{}, workflow.Completed)
			equal(t, tr.take(), "try again: try again:retry try again: try fallback error:true after")
		})
	}
}

func TestBackoff(t *testing.T) {
	for backoff, want := range map[workflow.Backoff]string{workflow.Flat: "0s 1s 2s 3s", workflow.Linear: "0s 1s 3s 6s", workflow.Exponential: "0s 1s 3s 7s"} {
		synctest.Test(t, func(t *testing.T) {
			var tr trace
			began := time.Now()
			s := do("s", func(*scope) (any, error) { tr.add(time.Since(began).String()); return nil, errBroken })
			w := flow(workflow.Sub("outer", flow(s), nil))
			w.Plugins = []workflow.Plugin{workflow.Retry(workflow.RetryOptions{Attempts: 4, Backoff: backoff})}
			run(t, w, options{}, workflow.Failed)
			equal(t, tr.take(), want)

			began, s.Retries, s.RetryDelay, s.Backoff = time.Now(), 3, time.Second, backoff
			run(t, flow(s), options{}, workflow.Failed)
			equal(t, tr.take(), want)

			ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
			defer cancel()
			began = time.Now()
			res, _ := flow(s).Run(ctx, options{})
			equal(t, fmt.Sprint(res.Status, " ", time.Since(began), " ", tr.take()), "cancelled 500ms 0s")
		})
	}
}

func TestRetryIf(t *testing.T) {
	var tr trace
	w := flow(tr.step("s", 1))
	w.Plugins = []workflow.Plugin{workflow.Retry(workflow.RetryOptions{If: func(err error) bool { return !errors.Is(err, errBroken) }})}
	run(t, w, options{}, workflow.Failed)
	equal(t, tr.take(), "s")
}

func TestRetryRepeatsInnerStepsButNotEffects(t *testing.T) {
	var tr trace
	outer := workflow.Sub("outer", flow(tr.step("draft", 0), tr.effect("send"), tr.step("check", 1)), nil)
	outer.Retries = 1
	run(t, flow(outer), options{}, workflow.Completed)
	equal(t, tr.take(), "draft send-key check draft check")
}

func TestResumeKeepsRetriesAndFallback(t *testing.T) {
	var tr trace
	s := tr.step("try", 2)
	s.Retries = 1
	s.Fallback = func(ctx context.Context, s *scope, cause error) (any, error) {
		return cause.Error(), s.Run(ctx, nil, waitFor("go"))
	}
	w, opts := flow(s), journaled(t)
	run(t, w, opts, workflow.Suspended)
	succeeds(t, workflow.Deliver(opts.Journal, "go", nil))
	equal(t, run(t, w, opts, workflow.Completed).Steps, []workflow.StepResult{{Name: "try", Status: workflow.StepRecovered, Error: "broken"}})
	equal(t, tr.take(), "try try")
}

func TestFailedRunResumesWithFreshRetries(t *testing.T) {
	var tr trace
	s := tr.step("flaky", 3)
	s.Retries = 1
	w, opts := flow(do("log", func(s *scope) (any, error) { s.Log("one"); return nil, nil }), s,
		do("end", func(s *scope) (any, error) { s.Log(variable(s, "who")); return nil, nil })), journaled(t)
	opts.KeepJournal, opts.Vars = false, map[string]any{"who": "two"}
	opts.OnError = func(_ context.Context, _ *scope, step string, _ error) { tr.add("onError:" + step) }
	run(t, w, opts, workflow.Failed)
	opts.Vars = nil
	res := run(t, w, opts, workflow.Completed)
	equal(t, tr.take(), "flaky flaky onError:flaky flaky flaky")
	equal(t, res.Logs, []string{"one", "two"})
	equal(t, res.ResumedFrom, opts.Journal)
	_, err := workflow.Inspect(opts.Journal)
	equal(t, errors.Is(err, fs.ErrNotExist), true)
}

func TestParallelStopsAndAwaitsSiblings(t *testing.T) {
	var tr trace
	started := make(chan struct{})
	slow := step{Name: "slow", Run: func(ctx context.Context, s *scope) (any, error) {
		err := s.Set("half", true)
		close(started)
		<-ctx.Done()
		tr.add("stopped")
		return nil, errors.Join(err, ctx.Err())
	}}
	res := run(t, flow(workflow.Parallel("p", slow, do("bad", func(*scope) (any, error) { <-started; return nil, errBroken }))), options{}, workflow.Failed)
	equal(t, res.Error+" "+tr.take(), `step "p": step "bad": broken stopped`)
	equal(t, len(res.State), 0)
}

func TestParallelReplaysInTheOrderOfFinishing(t *testing.T) {
	second := make(chan struct{})
	w, opts := flow(workflow.Parallel("p", waitFor("go"),
		do("first", func(s *scope) (any, error) { <-second; return nil, s.Set("winner", "first") }),
		do("second", func(s *scope) (any, error) { return nil, s.Set("winner", "second") }))), journaled(t)
	off := workflow.On(w, func(e workflow.Checkpointed) {
		if e.Step == "second" {
			close(second)
		}
	})
	run(t, w, opts, workflow.Suspended)
	off()
	succeeds(t, workflow.Deliver(opts.Journal, "go", 1))
	equal(t, run(t, w, opts, workflow.Completed).State["winner"].String(), "first")
}

type tabs struct {
	workflow.Session
	open *atomic.Int32
}

func (b tabs) Clone(_ context.Context, id string) (workflow.Session, error) {
	b.open.Add(1)
	return tabs{workflow.NullSession(id), b.open}, nil
}

func (b tabs) Close() error { b.open.Add(-1); return nil }

func TestConcurrentEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		browser := tabs{workflow.NullSession("main"), new(atomic.Int32)}
		var tr trace
		body := do("body", func(s *scope) (any, error) {
			var n int
			v, _ := s.Var("item")
			err := errors.Join(v.Decode(&n), s.Set("leak", true))
			if time.Sleep(time.Duration(n) * time.Second); n == 1 {
				tr.add(fmt.Sprint(browser.open.Load(), s.Session().ID() != "main"))
				return nil, errBroken
			}
			return variable(s, "_index") + "/" + variable(s, "_total"), err
		})
		over := workflow.Iteration{Items: items(9, 8, 7, 6, 5, 4, 3, 1, 2), Concurrency: 99, ContinueOnError: true}
		res := run(t, flow(workflow.Each("all", over, body)), options{Session: browser}, workflow.Completed)
		equal(t, asJSON(t, res.State), `{"all":["0/9","1/9","2/9","3/9","4/9","5/9","6/9",null,"8/9"]}`)
		equal(t, tr.take(), "8 true")
		equal(t, browser.open.Load(), 0)

		began := time.Now()
		over = workflow.Iteration{Items: items(1, 5, 60), Concurrency: 2}
		run(t, flow(workflow.Each("all", over, body)), options{}, workflow.Failed)
		equal(t, time.Since(began), 5*time.Second)
	})
}

func TestEachGroupsAndOutputs(t *testing.T) {
	body := do("body", func(s *scope) (any, error) {
		if variable(s, "item") == "quiet" {
			return nil, nil
		}
		return variable(s, "item") + variable(s, "subtype"), nil
	})
	res := run(t, flow(
		workflow.Each("some", workflow.Iteration{Items: items(workflow.Group{Type: "a", Subtypes: []string{"1", "2"}}, "quiet", workflow.Group{Type: "b"})}, body),
		workflow.Each("none", workflow.Iteration{Items: items()}, body)), options{}, workflow.Completed)
	equal(t, asJSON(t, res.State), `{"body":"b","none":[],"some":["a1","a2",null,"b"]}`)
}

func TestVariablesOfASubWorkflow(t *testing.T) {
	show := func(name string) step {
		return do(name, func(s *scope) (any, error) {
			return variable(s, "a") + variable(s, "b") + variable(s, "c") + variable(s, "d"), nil
		})
	}
	child := flow(show("inside"))
	child.Vars = map[string]any{"a": "child ", "b": "x", "c": "x", "d": "x"}
	w := flow(workflow.Sub("sub", child, map[string]any{"d": "extra"}), show("outside"))
	w.Vars = map[string]any{"b": "default ", "c": "x", "d": "own"}
	res := run(t, w, options{Vars: map[string]any{"c": "run "}}, workflow.Completed)
	equal(t, asJSON(t, res.State), `{"inside":"child default run extra","outside":"default run own"}`)
}

func TestSuspendPassesThroughFailureHandling(t *testing.T) {
	for name, nest := range depths {
		t.Run(name, func(t *testing.T) {
			var tr trace
			ask := workflow.Suspend("ask", workflow.Wait{Key: workflow.FixedKey("k"), Dispatch: func(_ context.Context, _ *scope, key string) (any, error) {
				tr.add("dispatch:" + key)
				return "ticket", nil
			}})
			ask.Retries, ask.SkipOnError = 2, true
			w, opts := flow(nest(ask), tr.step("after", 0)), journaled(t)
			run(t, w, opts, workflow.Suspended)
			waits := run(t, w, opts, workflow.Suspended).Waits
			sum, err := workflow.Inspect(opts.Journal)
			succeeds(t, err)
			equal(t, fmt.Sprintln(sum.Status, len(sum.Waits), sum.Waits[0].Step, sum.Waits[0].Key), "suspended 1 ask k\n")
			equal(t, waits, sum.Waits)

			succeeds(t, errors.Join(workflow.Deliver(opts.Journal, "k", "yes"), workflow.Deliver(opts.Journal, "k", "yes")))
			refuses(t, workflow.Deliver(opts.Journal, "k", "no"), "another delivery")
			equal(t, strings.Contains(asJSON(t, run(t, w, opts, workflow.Completed).State), `"yes"`), true)
			equal(t, tr.take(), "dispatch:k after")
			refuses(t, workflow.Deliver(opts.Journal, "late", 1), "has completed")
		})
	}
}

func TestDeliveryWhileASiblingStillRuns(t *testing.T) {
	opts := journaled(t)
	sibling := do("sibling", func(*scope) (any, error) {
		for {
			if sum, err := workflow.Inspect(opts.Journal); err != nil || len(sum.Waits) > 0 {
				return nil, errors.Join(err, workflow.Deliver(opts.Journal, "go", 7))
			}
			time.Sleep(time.Millisecond)
		}
	})
	equal(t, run(t, flow(workflow.Parallel("p", waitFor("go"), sibling)), opts, workflow.Completed).State["go"].String(), "7")
}

func TestTimeoutCountsFromTheFirstWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, opts := flow(workflow.Suspend("ask", workflow.Wait{Key: workflow.FixedKey("k"), Timeout: time.Hour})), journaled(t)
		for range 2 {
			run(t, w, opts, workflow.Suspended)
			time.Sleep(30 * time.Minute)
		}
		res, err := w.Run(t.Context(), opts)
		equal(t, fmt.Sprintln(res.Status, len(res.Waits), errors.Is(err, workflow.ErrTimeout)), "failed 0 true\n")
	})
}

func TestOneKeyRunsOnceAcrossBranches(t *testing.T) {
	var tr trace
	again := tr.effect("send")
	again.Name = "again"
	res := run(t, flow(workflow.Parallel("p", tr.effect("send"), again)), options{}, workflow.Completed)
	equal(t, tr.take()+" "+asJSON(t, res.State), `send-key {"again":"send","send":"send"}`)
}

func TestFailedCompensationWarnsAndGoesOn(t *testing.T) {
	var tr trace
	undo := func(context.Context, *scope, string, workflow.Value) error { return errBroken }
	w, opts := flow(tr.effect("a"), tr.effect("b"), tr.step("last", 1)), journaled(t)
	opts.Compensate = map[string]workflow.Compensation{"a": undo, "b": undo}
	workflow.On(w, func(e workflow.Warning) { tr.add(strings.Fields(e.Err.Error())[2]) })
	run(t, w, opts, workflow.Failed)
	run(t, w, opts, workflow.Completed)
	equal(t, tr.take(), `a-key b-key last "b" "a" a-key b-key last`)
}

func TestHandle(t *testing.T) {
	t.Chdir(t.TempDir())
	var tr trace
	entered, proceed := make(chan struct{}), make(chan struct{})
	gate := func(name string) step {
		return step{Name: name, Run: func(ctx context.Context, _ *scope) (any, error) {
			tr.add(name)
			entered <- struct{}{}
			select {
			case <-proceed:
				return nil, nil
			case <-ctx.Done():
				return nil, errBroken
			}
		}}
	}
	h, err := flow(workflow.Sub("sub", flow(gate("one"), gate("two")), nil)).Start(t.Context(), options{})
	succeeds(t, err)
	<-entered
	equal(t, h.Status(), workflow.Running)
	h.Pause()
	proceed <- struct{}{}
	second, err := h.Resume(t.Context())
	succeeds(t, err)
	<-entered
	second.Cancel()
	third, err := second.Resume(t.Context())
	succeeds(t, err)
	<-entered
	proceed <- struct{}{}
	_, err = third.Wait()
	succeeds(t, err)
	equal(t, fmt.Sprintln(h.Status(), second.Status(), third.Status(), h.ID() == second.ID(), tr.take()), "paused cancelled completed false one two two\n")
	_, err = h.Resume(t.Context())
	refuses(t, err, "may have completed")
}

func TestRunAll(t *testing.T) {
	var tr trace
	results, err := workflow.RunAll(t.Context(), workflow.Job{Workflow: flow(tr.step("a", 1))}, workflow.Job{Workflow: flow(tr.step("b", 0))})
	equal(t, fmt.Sprintln(results[0].Status, results[1].Status, errors.Is(err, errBroken)), "failed completed true\n")
}

func TestRangeAndRunLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tr trace
		opts := options{StartAt: 2, StopAt: 2, LogDir: t.TempDir()}
		w := flow(tr.step("a", 0), tr.step("b", 0), tr.step("c", 0))
		run(t, w, opts, workflow.Completed)
		run(t, w, opts, workflow.Completed)
		equal(t, tr.take(), "b b")
		files, err := os.ReadDir(opts.LogDir)
		succeeds(t, err)
		equal(t, len(files), 2)
		var log struct {
			Loop, Status string
			Steps        []struct{ Name, Status, Result string }
		}
		succeeds(t, json.Unmarshal([]byte(read(t, filepath.Join(opts.LogDir, "2000-01-01_00-00-00_test.json"))), &log))
		equal(t, fmt.Sprint(log), "{test completed [{a skipped } {b ok b} {c skipped }]}")
	})
}

func TestNotify(t *testing.T) {
	var tr trace
	show := func(title, message string, sound bool) error {
		tr.add(fmt.Sprintf("[%s|%s|%t]", title, message, sound))
		return errBroken
	}
	for want, o := range map[string]workflow.NotifyOptions{
		`[test|failed: step "sub": step "s": broken|false] ! [test|completed|false] !`: {},
		`[T|started|true] ! [T|step "s" failed: broken|true] ! [T|started|true] !`:     {Title: "T", Sound: true, OnStart: true, OnStepError: true, NotOnError: true, NotOnComplete: true},
	} {
		o.Show = show
		w := flow(workflow.Sub("sub", flow(new(trace).step("s", 1)), nil))
		w.Plugins = []workflow.Plugin{workflow.Notify(o)}
		workflow.On(w, func(workflow.Warning) { tr.add("!") })
		run(t, w, options{}, workflow.Failed)
		run(t, w, options{}, workflow.Completed)
		equal(t, tr.take(), want)
	}
}

func TestMistakes(t *testing.T) {
	var tr trace
	ok := tr.step("ok", 0)
	for why, job := range map[string]workflow.Job{
		"two steps are named": {Workflow: flow(ok, ok)},
		"has no name":         {Workflow: flow(ok, step{})},
		"holds no step":       {Workflow: flow(ok), Options: options{StartAt: 2}},
		"cannot store":        {Workflow: flow(do("s", func(*scope) (any, error) { return func() {}, nil }))},
		"without a journal":   {Workflow: flow(waitFor("k"))},
		"cannot run steps": {Workflow: flow(workflow.Effect("e", workflow.FixedKey("k"), func(ctx context.Context, s *scope, _ string) (any, error) {
			return nil, s.Run(ctx, nil, ok)
		}))},
		"the key is empty": {Workflow: flow(workflow.Effect("e", workflow.FixedKey(""), nil))},
	} {
		_, err := job.Workflow.Run(t.Context(), job.Options)
		refuses(t, err, why)
	}
	equal(t, tr.take(), "")
}
