package workflow_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/workflow"
)

// everything nests every kind of step. Each leaf calls visit with a label of its own, and returns that label.
func everything(visit func(label string)) *workflow.Workflow {
	label := func(s *scope, name string) string { return name + ":" + variable(s, "row") + variable(s, "item") }
	// A leaf appends to the state, so a write that was lost or applied twice shows at the end.
	leaf := func(name, key string) step {
		return do(name, func(s *scope) (any, error) {
			before, _ := s.Get(key)
			err := s.Set(key, before.String()+label(s, name))
			visit(label(s, name))
			return label(s, name), err
		})
	}
	effect := func(name string) step {
		return workflow.Effect(name, func(s *scope) string { return label(s, name) }, func(_ context.Context, _ *scope, key string) (any, error) {
			visit(key)
			return key, nil
		})
	}
	flaky := do("flaky", func(s *scope) (any, error) {
		if _, tried := s.Get("tried"); !tried {
			return nil, errors.Join(errBroken, s.Set("tried", true))
		}
		return "second try", nil
	})
	flaky.Retries = 1
	rescued := do("rescued", func(*scope) (any, error) { return nil, errBroken })
	rescued.Fallback = func(ctx context.Context, s *scope, _ error) (any, error) {
		return nil, s.Run(ctx, nil, effect("plan-b"))
	}
	skipped := do("skipped", func(*scope) (any, error) { return "kept", errBroken })
	skipped.SkipOnError = true
	fromState := func(_ context.Context, s *scope) (rows []any, err error) {
		v, _ := s.Get("list")
		return rows, errors.Join(v.Decode(&rows), s.Set("list", nil))
	}
	return flow(
		leaf("first", "order"),
		do("list", func(s *scope) (any, error) {
			return []string{"a", "b"}, errors.Join(s.Set("object", json.RawMessage(`{"z":1.10,"a":"<"}`)), s.Set("bytes", []byte{0, 255}))
		}),
		workflow.Each("rows", workflow.Iteration{Items: fromState, As: "row", Output: "cells"},
			leaf("row", "order"),
			workflow.Each("cells", workflow.Iteration{Items: items(1, 2), Concurrency: 2}, effect("send"), leaf("cell", "order"))),
		workflow.Parallel("both", leaf("left", "left-order"), workflow.Sub("right", flow(flaky, rescued, skipped, waitFor("approval")), nil)),
		step{Name: "built", Run: func(ctx context.Context, s *scope) (any, error) {
			previous, _ := s.Get("order")
			return previous, s.Run(ctx, map[string]any{"item": "!"}, leaf("late", "order"), effect("last"))
		}},
	)
}

// finish runs w to its end, and approves it if it asks.
func finish(t *testing.T, w *workflow.Workflow, opts options) *workflow.Result {
	t.Helper()
	res, err := w.Run(t.Context(), opts)
	succeeds(t, err)
	if res.Status == workflow.Completed {
		return res
	}
	succeeds(t, workflow.Deliver(opts.Journal, "approval", "yes"))
	return run(t, w, opts, workflow.Completed)
}

// cuts gives the journal as a crash could leave it: at every record's boundary, inside it, and short of its newline.
func cuts(journal string) []string {
	random, all, at := rand.New(rand.NewPCG(1, 2)), []string{""}, 0
	for line := range strings.Lines(journal) {
		all = append(all, journal[:at+1+random.IntN(len(line)-2)], journal[:at+len(line)-1], journal[:at+len(line)])
		at += len(line)
	}
	return all
}

type line struct {
	Type, Key string
	Result    struct{ JSON any }
}

func wholeLines(t *testing.T, journal string) (lines []line) {
	for text := range strings.Lines(journal[:strings.LastIndexByte(journal, '\n')+1]) {
		var l line
		succeeds(t, json.Unmarshal([]byte(text), &l))
		lines = append(lines, l)
	}
	return lines
}

// unfinished drops the labels that the journal has as results.
func unfinished(t *testing.T, labels []string, journal string) []string {
	lines := wholeLines(t, journal)
	return slices.DeleteFunc(slices.Clone(labels), func(label string) bool {
		return slices.ContainsFunc(lines, func(l line) bool { return l.Result.JSON == label })
	})
}

func sorted(calls string) []string {
	return append([]string{}, slices.Sorted(strings.FieldsSeq(calls))...)
}

func TestResumeFromEveryCut(t *testing.T) {
	var tr trace
	w, opts := everything(tr.add), journaled(t)
	want := finish(t, w, opts).State
	labels := sorted(tr.take())
	equal(t, len(slices.Compact(slices.Clone(labels))), 15)
	equal(t, len(labels), 15)
	equal(t, want["order"].String(), "first:row:arow:blate:!")
	equal(t, want["rows"].String(), `[["cell:a1","cell:a2"],["cell:b1","cell:b2"]]`)
	equal(t, want["object"].String(), `{"z":1.10,"a":"<"}`)
	equal(t, want["bytes"].Bytes, []byte{0, 255})

	for _, cut := range cuts(read(t, opts.Journal)) {
		succeeds(t, os.WriteFile(opts.Journal, []byte(cut), 0o600))
		if strings.Contains(cut[:strings.LastIndexByte(cut, '\n')+1], `"type":"delivery"`) {
			equal(t, run(t, w, opts, workflow.Completed).State, want) // It was acknowledged, so nobody sends it again.
		} else {
			equal(t, finish(t, w, opts).State, want)
		}
		equal(t, sorted(tr.take()), unfinished(t, labels, cut))
		sum, err := workflow.Inspect(opts.Journal)
		succeeds(t, err)
		equal(t, sum.Status, workflow.Completed)
	}
}

func TestRollbackFromEveryCut(t *testing.T) {
	var tr trace
	mended := false
	w := flow(tr.effect("a"), tr.step("plain", 0),
		step{Name: "built", Run: func(ctx context.Context, s *scope) (any, error) {
			return nil, s.Run(ctx, nil, workflow.Parallel("deep", tr.effect("b")), tr.effect("kept"))
		}},
		do("last", func(*scope) (any, error) { return nil, map[bool]error{false: errBroken}[mended] }))
	undo := func(_ context.Context, _ *scope, key string, result workflow.Value) error {
		tr.add("undo:" + key + ":" + result.String())
		return nil
	}
	opts := journaled(t)
	opts.Compensate = map[string]workflow.Compensation{"a": undo, "b": undo}
	run(t, w, opts, workflow.Failed)
	equal(t, tr.take(), "a-key plain b-key kept-key undo:b-key:b undo:a-key:a")

	all := cuts(read(t, opts.Journal))
	for _, cut := range all[:len(all)-1] {
		succeeds(t, os.WriteFile(opts.Journal, []byte(cut), 0o600))
		want := []string{"a-key", "plain", "b-key", "kept-key", "undo:b-key:b", "undo:a-key:a"}
		for _, l := range wholeLines(t, cut) {
			want = slices.DeleteFunc(want, func(call string) bool {
				return l.Type == "effect-done" && call == l.Key || l.Result.JSON == call || l.Type == "compensated" && strings.HasPrefix(call, "undo:"+l.Key)
			})
		}
		mended = false
		run(t, w, opts, workflow.Failed)
		equal(t, tr.take(), strings.Join(want, " "))
		mended = true
		run(t, w, opts, workflow.Completed)
		equal(t, tr.take(), "a-key b-key")
	}
}

const childJournal, childStop = "WORKFLOW_TEST_JOURNAL", "WORKFLOW_TEST_STOP"

// runAsChild prints each label, and hangs in one of them until its input closes.
func runAsChild(journal string) {
	w := everything(func(label string) {
		if fmt.Println(label); label == os.Getenv(childStop) {
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
	})
	if _, err := w.Run(context.Background(), options{Journal: journal, KeepJournal: true}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestKilledProcess(t *testing.T) {
	var tr trace
	w := everything(tr.add)
	want := finish(t, w, journaled(t)).State
	labels := sorted(tr.take())

	for _, stop := range []string{"first:", "row:b", "send:a2", "cell:b1", "plan-b:"} {
		t.Run(stop, func(t *testing.T) {
			opts := journaled(t)
			child := exec.CommandContext(t.Context(), os.Args[0])
			child.Env, child.Stderr = append(os.Environ(), childJournal+"="+opts.Journal, childStop+"="+stop), os.Stderr
			_, err1 := child.StdinPipe()
			out, err2 := child.StdoutPipe()
			succeeds(t, errors.Join(err1, err2, child.Start()))
			for lines := bufio.NewScanner(out); lines.Text() != stop; {
				equal(t, lines.Scan(), true)
			}
			status := func() workflow.Status {
				sum, err := workflow.Inspect(opts.Journal)
				succeeds(t, err)
				return sum.Status
			}

			equal(t, status(), workflow.Running)
			_, err := w.Run(t.Context(), opts)
			equal(t, errors.Is(err, workflow.ErrBusy), true)
			succeeds(t, workflow.Deliver(opts.Journal, "approval", "yes"))
			succeeds(t, child.Process.Kill())
			equal(t, child.Wait() != nil, true)
			equal(t, status(), workflow.Crashed)

			left := read(t, opts.Journal)
			if stop == "send:a2" {
				equal(t, slices.Contains(wholeLines(t, left), line{Type: "effect", Key: stop}), true)
			}
			equal(t, run(t, w, opts, workflow.Completed).State, want)
			calls := sorted(tr.take())
			equal(t, calls, unfinished(t, labels, left))
			equal(t, slices.Contains(calls, stop), true)
		})
	}
}

func TestJournalsThatAreRefused(t *testing.T) {
	var tr trace
	w, opts := flow(tr.step("one", 0), tr.step("two", 0), waitFor("go")), journaled(t)
	run(t, w, opts, workflow.Suspended)
	tr.take()
	good := read(t, opts.Journal)
	lines := slices.Collect(strings.Lines(good))
	for why, content := range map[string]string{
		":3 is damaged":             strings.Replace(good, `"one"`, `"onE"`, 1),
		":4 is damaged":             strings.Join(slices.Delete(slices.Clone(lines), 3, 4), ""),
		":2 is damaged":             lines[0] + "{\n" + lines[1],
		"upgrade pi-loop":           strings.Replace(good, `"version":1`, `"version":2`, 1),
		"is not a workflow journal": `{"loop":"test","completedSteps":[]}`,
	} {
		succeeds(t, os.WriteFile(opts.Journal, []byte(content), 0o600))
		_, err := w.Run(t.Context(), opts)
		refuses(t, err, why)
		_, err = workflow.Inspect(opts.Journal)
		refuses(t, err, why)
		refuses(t, workflow.Deliver(opts.Journal, "go", nil), why)
		equal(t, read(t, opts.Journal), content)
	}

	succeeds(t, os.WriteFile(opts.Journal, []byte(good), 0o600))
	for other, why := range map[*workflow.Workflow]string{
		{Name: "other", Steps: w.Steps}:                    `belongs to the workflow "test"`,
		{Name: "test", Steps: w.Steps[1:]}:                 "another version",
		{Name: "test", Steps: w.Steps, Identity: "edited"}: "another version",
	} {
		_, err := other.Run(t.Context(), opts)
		refuses(t, err, why)
	}
	equal(t, read(t, opts.Journal), good)
	equal(t, tr.take(), "")
}

func TestJournalFailureStopsTheRun(t *testing.T) {
	var tr trace
	opts := journaled(t)
	spoil := do("spoil", func(*scope) (any, error) { return nil, os.Truncate(opts.Journal, 0) })
	outer := workflow.Sub("outer", flow(spoil, tr.effect("send")), nil)
	outer.SkipOnError = true
	res := run(t, flow(outer, tr.step("after", 0)), opts, workflow.Failed)
	refuses(t, errors.New(res.Error), "cut short")
	equal(t, tr.take(), "")
}

func TestTornLineLongerThanWhatFollowsIsRemoved(t *testing.T) {
	w, opts := flow(waitFor("go")), journaled(t)
	run(t, w, opts, workflow.Suspended)
	succeeds(t, os.WriteFile(opts.Journal, []byte(read(t, opts.Journal)+`{"type":"log","text":"`+strings.Repeat("~", 5000)), 0o600))
	succeeds(t, workflow.Deliver(opts.Journal, "go", 1))
	equal(t, strings.Contains(read(t, opts.Journal), "~"), false)
	run(t, w, opts, workflow.Completed)
}
