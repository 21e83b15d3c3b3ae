package extension_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/pi-loop/pi-loop/tasks"
)

func (r rig) drawn() string {
	r.after(time.Second)
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(strings.Fields(strings.Join(r.widget, " | ")), " ")
}

func TestEachTaskSettingShows(t *testing.T) {
	attached(t, func(r rig) {
		for _, subject := range []string{"a", "b", "c"} {
			r.do("/tasks add " + subject)
		}
		r.do("/tasks start 3")
		for _, step := range [][2]string{
			{"maxVisible 2", "#1 [pending] a | #2 [pending] b | … 1 more: /tasks"},
			{"hiddenAt top", "… 1 more: /tasks | #2 [pending] b | #3 [in_progress] c"},
			{"sortOrder status", "… 1 more: /tasks | #1 [pending] a | #2 [pending] b"},
			{"showAll true", "#3 [in_progress] c | #1 [pending] a | #2 [pending] b"},
		} {
			r.do("/loop-settings " + step[0])
			if got := r.drawn(); !strings.HasSuffix(got, step[1]) {
				t.Errorf("%s: got %s", step[0], got)
			}
		}
	})
}

func TestABacklogIsOfferedOnceAndNeverStarted(t *testing.T) {
	attached(t, func(r rig) {
		r.do("/loop-settings taskThreshold 2")
		for range 4 {
			r.do("/tasks add work")
		}
		fired := r.after(time.Hour)
		if n := strings.Count(strings.Join(r.notices, "\n"), "/tasks backlog"); n != 1 || len(fired) > 0 {
			t.Errorf("%d offers, and fires %q", n, fired)
		}
	})
}

func TestToolsAreOffUntilWanted(t *testing.T) {
	attached(t, func(r rig) {
		for _, step := range []struct {
			line  string
			tools int
		}{{"/loop list", 0}, {"/loop-settings taskTools true", 4}, {"/loop-settings monitorTools true", 7}, {"/loop-settings taskTools false", 3}, {"/tasks add a", 7}} {
			r.do(step.line)
			if r.after(time.Second); len(r.tools) != step.tools {
				t.Errorf("after %s: %d tools, want %d", step.line, len(r.tools), step.tools)
			}
		}
	})
}

func TestAutoTaskSaysWhatBecameOfEachFire(t *testing.T) {
	attached(t, func(r rig) {
		r.do("/loop-settings autoClear never")
		r.do("/loop 1m check --auto-task")
		if fired := r.after(time.Minute); len(fired) != 1 || !strings.Contains(fired[0], "Task #1 tracks") {
			t.Errorf("got %q", fired)
		}
		r.mu.Lock()
		r.refusal = errors.New("down")
		r.mu.Unlock()
		r.after(2 * time.Minute)
		if got := r.do("/tasks list"); got != "#1 [completed] check\n#2 [closed] check\n#3 [pending] check" {
			t.Errorf("got %s", got)
		}
	})
}

func TestABacklogLoopWorksThroughTheTasksAndEnds(t *testing.T) {
	attached(t, func(r rig) {
		r.do("/tasks backlog --read-only") // such a model cannot say that it is done, so its success counts
		if fired := r.after(time.Hour); len(fired) > 0 {
			t.Errorf("without a task: %q", fired)
		}
		outside := tasks.Open(r.dir, "s")
		for _, subject := range []string{"first", "second"} {
			_, _ = outside.Create(tasks.Edit{Subject: subject}, nil)
		}
		fired := r.after(time.Hour)
		if len(fired) != 2 || !strings.Contains(fired[0], "first") || !strings.Contains(fired[1], "second") {
			t.Errorf("got %q", fired)
		}
		if got := r.do("/loop list"); !strings.Contains(got, "completed") {
			t.Errorf("got %s", got)
		}
	})
}

func TestATaskThatIsLeftOpenIsNotTriedWithoutABreak(t *testing.T) {
	attached(t, func(r rig) {
		r.do("/tasks add impossible")
		r.do("/tasks backlog")
		if fired := r.after(150 * time.Second); len(fired) != 3 {
			t.Errorf("got %q", fired)
		}
	})
}

func TestABacklogWhoseGateSkipsRests(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	attached(t, func(r rig) {
		r.do("/tasks add a")
		r.do("/tasks backlog --when false")
		r.after(150 * time.Second)
		if got := r.do("/loop history 1"); strings.Count(got, "skipped") != 3 {
			t.Errorf("got %s", got)
		}
	})
}
