package workflow_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/pi-loop/pi-loop/workflow"
)

type (
	step    = workflow.Step
	scope   = workflow.Scope
	options = workflow.Options
)

var errBroken = errors.New("broken")

func TestMain(m *testing.M) {
	if journal := os.Getenv(childJournal); journal != "" {
		runAsChild(journal)
		return
	}
	goleak.VerifyTestMain(m)
}

// A trace lists the calls that steps got.
type trace struct {
	mu    sync.Mutex
	calls []string
}

func (tr *trace) add(label string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.calls = append(tr.calls, label)
}

func (tr *trace) take() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	calls := strings.Join(tr.calls, " ")
	tr.calls = nil
	return calls
}

// step fails its first few calls, and then returns its name.
func (tr *trace) step(name string, failures int) step {
	return do(name, func(*scope) (any, error) {
		tr.add(name)
		if failures--; failures >= 0 {
			return nil, errBroken
		}
		return name, nil
	})
}

func (tr *trace) effect(name string) step {
	return workflow.Effect(name, workflow.FixedKey(name+"-key"), func(_ context.Context, _ *scope, key string) (any, error) {
		tr.add(key)
		return name, nil
	})
}

func do(name string, f func(*scope) (any, error)) step {
	return step{Name: name, Run: func(_ context.Context, s *scope) (any, error) { return f(s) }}
}

func flow(steps ...step) *workflow.Workflow { return &workflow.Workflow{Name: "test", Steps: steps} }

func waitFor(key string) step {
	return workflow.Suspend(key, workflow.Wait{Key: workflow.FixedKey(key)})
}

func items(list ...any) func(context.Context, *scope) ([]any, error) {
	return func(context.Context, *scope) ([]any, error) { return slices.Clone(list), nil }
}

func variable(s *scope, name string) string {
	v, _ := s.Var(name)
	return v.String()
}

func journaled(t *testing.T) options {
	return options{Journal: filepath.Join(t.TempDir(), "run.jsonl"), KeepJournal: true}
}

func run(t *testing.T, w *workflow.Workflow, opts options, want workflow.Status) *workflow.Result {
	t.Helper()
	res, err := w.Run(t.Context(), opts)
	if res == nil || res.Status != want || (err != nil) != (want == workflow.Failed || want == workflow.Cancelled) {
		t.Fatalf("got %+v, %v; want a run that is %s", res, err, want)
	}
	return res
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refuses(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Fatalf("got %v, want an error with %q", err, why)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	succeeds(t, err)
	return string(data)
}

func asJSON(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	succeeds(t, err)
	return string(data)
}
