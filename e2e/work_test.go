package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/loop"
)

func TestOurOwnTasks(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		c := r.open()
		c.say("hello")
		if tools := r.request("hello", 1).Tools; slices.Contains(tools, "TaskCreate") || slices.Contains(tools, "MonitorCreate") {
			t.Errorf("got %v", tools)
		}
		c.do("/loop event tasks:completed celebrate")
		contains(t, c.do(`/ask tasks:rpc:create {"subject":"call TaskUpdate {\"id\":\"1\",\"status\":\"completed\"}"}`), `"success":true`, `"id":"1"`)
		c.widget("#1 [pending]")
		contains(t, r.cli("tasks"), "#1 [pending]")
		c.do("/tasks backlog")
		c.notice("is completed: no task is left")
		contains(t, r.request("celebrate", 1).Prompt(), `"taskId":"1"`)
		if runs := r.history("2"); len(runs) != 1 || runs[0].TaskID != "1" {
			t.Errorf("got %+v", runs)
		}
	})
}

func TestAnotherExtensionsTasks(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		keeper, err := filepath.Abs("testdata/keeper.ts")
		r.must(err)
		r.write(".pi/pi-loop-settings.json", `{"taskTools": true}`)
		for mode, want := range map[string]string{"answers": "Task #k7 tracks", "mute": "with your task tool"} {
			r.Env = append(r.Env, "KEEPER="+mode)
			c := r.open("-e", keeper)
			c.do("/loop idle " + mode + " --max-fires 1 --auto-task")
			request := r.request(mode, 1)
			contains(t, request.Prompt(), want)
			contains(t, c.do("/tasks"), "the keeper's list")
			if r.must(c.Quit()); r.exists(".pi/tasks") || slices.Contains(request.Tools, "TaskList") {
				t.Errorf("%s: it has tasks of its own, or the tools %v", mode, request.Tools)
			}
		}
	})
}

func TestMonitors(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		r.write(".pi/pi-loop-settings.json", `{"monitorTools": true}`)
		c := r.open()
		c.do("/loop event monitor:output mend --filter regex:^BROKEN")
		c.do(`/monitor seq 42; until test -f go; do sleep 0.05; done; printf '\033[31mBROKEN\033[0m login\n'; seq 100000; cat`)
		c.widget("42 lines")
		if n := len(r.Requests.All()); n > 0 {
			t.Errorf("%d requests before a line matched", n)
		}
		r.write("go", "")
		contains(t, r.request("mend", 1).Prompt(), `"line":"BROKEN login"`)
		r.finished("1", 1)

		result, _ := c.use("MonitorCreate", `{"command":"touch ran; echo last words; exit 3","onDone":"read the end"}`)
		if contains(t, result, "once the user allows"); r.exists("ran") {
			t.Error("a model's command ran unasked")
		}
		c.answer("touch ran")
		contains(t, r.request(`"exitCode":3`, 1).Prompt(), "last words")
		contains(t, c.do("/monitors stop 1"), "stopped")
	})
}

func TestFilesEmitsAndChains(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		c, other := r.open(), r.open()
		c.do(`/loop file:src/**/*.txt tidy call write {"path":"src/own.txt","content":"x"} --debounce 1s`)
		other.do("/loop after:1:succeeded deploy")
		other.do("/loop event git:commit review")
		r.write("src/new/deep/draft", "one")
		r.must(os.Rename(filepath.Join(r.Project, "src/new/deep/draft"), filepath.Join(r.Project, "src/new/deep/a.txt")))
		contains(t, r.request("Loop #1 fired", 1).Prompt(), `{"paths":["src/new/deep/a.txt"]`)
		contains(t, r.request("deploy", 1).Prompt(), `"loopId":"1"`, `"status":"succeeded"`)

		// The next fire has only what someone else wrote.
		r.write("src/b.txt", "two")
		if run := r.finished("1", 2); run.Status != loop.Succeeded || !r.exists("src/own.txt") || !strings.Contains(r.prompts("Loop #1 fired")[1], `{"paths":["src/b.txt"]`) {
			t.Errorf("got %q", r.prompts("Loop #1 fired"))
		}
		contains(t, r.cli("emit", "git:commit", `{"branch": "main"}`), "1 session")
		contains(t, r.request("review", 1).Prompt(), `{"branch":"main"}`)

		other.menu("/loop-settings", "Shared loops", "Promote", "review", "review", "Adopt")
		if l := r.loop("4"); l.Prompt != "review" || l.FireCount != 0 || r.loop("3").Status != loop.Completed {
			t.Errorf("got %+v", l)
		}
	})
}
