package loopfile

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/pi-loop/pi-loop/subagent"
	"github.com/pi-loop/pi-loop/workflow"
)

// A trial is one run of a.loop, which can be resumed. Its agents answer with replies in turn, and then with "done".
type trial struct {
	t *testing.T
	Host
	workflow.Options
	replies []subagent.Result

	mu       sync.Mutex
	jobs     []subagent.Job
	runners  []string
	warnings []string
}

func newTrial(t *testing.T, source string, files ...string) *trial {
	t.Helper()
	write(t, append(files, "a.loop", source)...)
	t.Setenv("HOME", t.TempDir())
	tr := &trial{t: t}
	tr.Host = Host{Folder: t.TempDir(), Agent: tr.agent, OnEvent: func(event any) {
		if w, ok := event.(workflow.Warning); ok {
			tr.warnings = append(tr.warnings, w.Err.Error())
		}
	}}
	return tr
}

func (tr *trial) say(answers ...string) {
	for _, answer := range answers {
		tr.replies = append(tr.replies, subagent.Result{Answer: answer})
	}
}

func (tr *trial) agent(_ context.Context, runner string, job subagent.Job) subagent.Result {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.jobs, tr.runners = append(tr.jobs, job), append(tr.runners, runner)
	if len(tr.replies) == 0 {
		return subagent.Result{Answer: "done"}
	}
	reply := tr.replies[0]
	tr.replies = tr.replies[1:]
	return reply
}

// run wants the status, and the parts in the error.
func (tr *trial) run(want workflow.Status, inError ...string) *workflow.Result {
	tr.t.Helper()
	var names []string
	for name := range tr.Actions {
		names = append(names, name)
	}
	result, err := mustLoad(tr.t, "a.loop", names...).Run(tr.t.Context(), tr.Host, tr.Options)
	if result == nil {
		result = &workflow.Result{}
	}
	if result.Status != want {
		tr.t.Fatalf("the run is %q (%v), want %q", result.Status, err, want)
	}
	contains(tr.t, fmt.Sprint(err), inError...)
	return result
}

func (tr *trial) deliver(key string, payload any) {
	tr.t.Helper()
	if err := workflow.Deliver(Journal(tr.Folder), key, payload); err != nil {
		tr.t.Fatal(err)
	}
}

func statuses(result *workflow.Result) string {
	var steps []string
	for _, s := range result.Steps {
		steps = append(steps, s.Name+":"+string(s.Status))
	}
	return strings.Join(steps, " ")
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
