package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/e2e/pitest"
	"github.com/pi-loop/pi-loop/loop"
)

func TestTools(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		c := r.open()
		for _, step := range []struct {
			tool, args, want string
			fails            bool
		}{
			{"LoopCreate", `{"trigger":"0 7 * * *","tz":"America/Chicago","prompt":"report","maxFires":30,"priority":"urgent"}`, "at 07:00 every day, America/Chicago", false},
			{"LoopCreate", `{"trigger":"5m","triggerType":"hybrid","prompt":"watch","debounceMs":4000,"maxFires":null,"recurring":null}`, "at least 4 seconds after", false},
			{"LoopCreate", `{"trigger":"0 0 30 2 *","prompt":"x"}`, "never fires", true},
			{"LoopCreate", `{"trigger":"5m","prompt":"x","max_fires":2}`, "use maxFires", true},
			{"LoopPause", `{"id":"1"}`, "Loop #1 paused", false},
			{"LoopList", `{}`, "- #1 [paused] report", false},
			{"LoopResume", `{"id":1}`, "Loop #1 resumed", false},
			{"LoopResume", `{"id":"9"}`, "not found", true},
			{"LoopUpdate", `{"id":"1","status":"continue","nextInterval":"5m"}`, "not self-paced", true},
			{"LoopInspect", `{"loopId":"1"}`, `"iteration":null`, false},
		} {
			if got, failed := c.use(step.tool, step.args); failed != step.fails || !strings.Contains(got, step.want) {
				t.Errorf("%s %s gave %q (error: %v)", step.tool, step.args, got, failed)
			}
		}
		c.do("/loop-fire 1")
		r.finished("1", 1)
		got, _ := c.use("LoopInspect", `{"loopId":"1","iterId":1}`)
		contains(t, got, `"status":"succeeded"`, `"total":1100`)

		requests := r.Requests.All()
		for _, req := range requests {
			if !slices.Equal(req.Tools, requests[0].Tools) {
				t.Fatalf("the tools changed from %q to %q", requests[0].Tools, req.Tools)
			}
		}
	})
}

func TestMenusInRPCMode(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		c := r.open()
		c.menu("/loop", "Create", "0m", "1h", "check the deploy")
		c.widget("* #1 [active] check the deploy (every 1h) · next in 1h")
		c.await(0, func(e pitest.Event) bool { return e.StatusText == "1 loop | next: #1 in 1h" })

		c.menu("/loop", "Edit", "#1", "trigger", "61 * * * *", "2h", "priority", "urgent", "read-only", "")
		if l := r.loop("1"); l.Trigger.Schedule != "2h" || l.Priority != loop.Urgent || !l.ReadOnly {
			t.Errorf("got %+v", l)
		}
		c.menu("/loop", "View", "#1", "Pause")
		c.widget("[paused]")
		c.menu("/loop", "Resume", "#1")
		c.menu("/loop-activate", "[x]", "Done")
		c.widget("not bound here")
		c.menu("/loop-resume", "[ ]", "")
		c.widget("next in 2h")
		c.menu("/loop-fire", "#1")
		r.finished("1", 1)
		c.menu("/loop", "History", "#1")
		c.notice("succeeded · manual")
		contains(t, c.do("/loop list"), "* #1 [active] check the deploy")

		c.menu("/loop-settings", "maxLoops", "1", "")
		contains(t, c.do("/loop 1h one too many"), "limit of 1 active loop")
		c.menu("/loop", "Delete", "#1", "Keep")
		c.menu("/loop", "Delete", "#1", "Delete")
		c.widget("")
	})
}

func TestPiStartsWhateverIsWrong(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		r.cli("create", "1h", "kept")
		const damaged = "{\n  \"loops\": [oops"
		r.write(".pi/loops/loops.json", damaged)
		r.write(".pi/pi-loop-settings.json", "\ufeff{ // mine\r\n\"maxLoop\": 3, \"debug\": true,\r\n}")
		c := r.open()
		contains(t, c.notice("is damaged"), "loops.json:2:13", "doctor --repair")
		c.notice(`unknown key "maxLoop"; did you mean maxLoops?`)
		c.widget("stopped")
		contains(t, c.do("/loop 5m more"), "is damaged")
		if got, _ := os.ReadFile(filepath.Join(r.Project, ".pi/loops/loops.json")); string(got) != damaged || !r.exists(".pi/loops/debug.log") {
			t.Errorf("the damaged file became %q, or the debug setting did not apply", got)
		}
		r.cli("doctor", "--repair")
		c.widget("kept")

		moved := filepath.Join(t.TempDir(), "pi-loop")
		r.must(os.Symlink(binary, moved))
		r.must(r.Command(moved, "install").Run())
		r.must(os.Remove(moved))
		c.do("/again")
		contains(t, c.notice("pi-loop is off"), moved, "pi-loop install")
		c.say("pi still works")
		if n := c.notices("pi-loop is off"); n != 1 {
			t.Errorf("%d notices", n)
		}

		r.cli("install")
		manifest := filepath.Join(r.AgentDir(), "extensions/pi-loop/manifest.json")
		data, err := os.ReadFile(manifest)
		r.must(err)
		r.must(os.WriteFile(manifest, []byte(strings.Replace(string(data), `"protocol":1`, `"protocol":99`, 1)), 0o600))
		c.await(0, func(e pitest.Event) bool { return e.Type == "agent_end" })
		c.do("/again")
		c.notice("speaks protocol 99")
	})
}

func TestDoctorFindsNothingWrongWithAGoodInstall(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		bin := t.TempDir()
		r.must(os.Symlink(r.Pi, filepath.Join(bin, "pi")))
		r.Env = append(r.Env, "PATH="+bin)
		contains(t, r.cli("doctor"), "ok   pi       "+strings.TrimPrefix(filepath.Base(r.Pi), "pi-"), "ok   adapter", "ok   store")
	})
}

func TestTwoCopiesOfTheAdapterDoNotClash(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		other := t.TempDir()
		r.cli("install", "--agent-dir", other)
		c := r.open("-e", filepath.Join(other, "extensions/pi-loop/index.ts"))
		c.do("/again")
		contains(t, c.do("/loop 1h check"), "Loop #1 created")
	})
}

func TestDataOfTheTypeScriptExtensionRuns(t *testing.T) {
	inEachPi(t, func(_ *testing.T, r *rig) {
		r.must(os.CopyFS(filepath.Join(r.Project, ".pi"), os.DirFS("../testdata/typescript-extension/.pi")))
		r.cli("edit", "1", "--expires", "never") // the sample's own expiry is a date
		r.cli("resume", "1")
		c := r.open()
		c.notice("8 stored loops")
		c.do("/loop-resume 1")
		c.do(`/emit my:deploy {"env":"prod"}`)
		r.request("EVB deploy happened", 1)
	})
}
