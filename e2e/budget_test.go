package e2e

import (
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/loop"
)

func TestALimitStopsARunWithinOneResponse(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		c := r.open()
		id := 0
		for _, command := range []string{"/loop", "/loop-subagent"} {
			for limit, responses := range map[string]int{"--max-turns 10": 10, "--max-tokens 2500": 3, "--max-cost 0.0024": 2, "--daily-cost 0.002": 2} {
				id++
				name, before := string(rune('0'+id)), len(r.Requests.All())
				r.write("calls", "")
				c.do(command + " 1d FOREVER " + limit)
				run := c.fire(name)
				is(t, run, loop.OverBudget, strings.Fields(limit)[0])
				requests, calls := len(r.Requests.All())-before, strings.Count(r.read("calls"), "\n")
				if requests != responses || calls >= responses || run.Tokens.Total != int64(responses)*1100 {
					t.Errorf("%s %s: %d requests, %d commands, %d tokens", command, limit, requests, calls, run.Tokens.Total)
				}
			}
		}
		for _, e := range c.Events.All() {
			if e.Method == "select" {
				t.Errorf("a stop by a limit was taken for the user's: %s", e.Title)
			}
		}
	})
}

func TestTheUsersTurnsAreNeverCountedOrAborted(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		c := r.open()
		c.do(`/loop 1d HOLD call ls {} --max-turns 1`)
		c.do("/loop-fire 1")
		r.request("HOLD", 1)
		c.call("steer", map[string]any{"message": "mine call ls {} call ls {}"})
		r.release()
		r.request("mine", 3)
		if run := r.finished("1", 1); run.Tokens.Total != 1100 {
			t.Errorf("got %+v", run)
		}
		if got := r.request("mine", 3).Results(); strings.Contains(strings.Join(got, ""), "limit") {
			t.Errorf("the user's tools were blocked: %q", got)
		}
	})
}

func TestADailyLimitHoldsAcrossARestart(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		c := r.open()
		c.say("my own turn")
		c.do("/loop 1s heartbeat --daily-cost 0.0036")
		c.notice("held until midnight")
		session := c.sessionFile()
		r.must(c.Quit())

		c = r.open("--session", session)
		c.widget("held until midnight")
		contains(t, c.do("/loop-fire 1"), "--daily-cost of $0.0036 is spent")
		c.drain()
		if n := len(r.prompts("heartbeat")); n != 3 || c.notices("held until") != 0 {
			t.Errorf("%d fires, and %d more notices", n, c.notices("held until"))
		}
		contains(t, c.do("/loop cost"), "$0.0036", "heartbeat", "$0.0048 in 4 runs")

		contains(t, c.do("/loop-subagent 1d look --model scripted/unpriced --max-cost 1"), "price of scripted/unpriced is unknown")
		c.fire("3")
		c.hears("1,100 tok · cost unknown")
		contains(t, r.cli("cost"), "$0.0048 + unknown")
	})
}

func TestAModelCannotStepAroundABudget(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		c := r.open()
		c.do("/loop-subagent 1d look --daily-cost 1")
		for model, refused := range map[string]bool{"scripted/unpriced": true, "unpri": true, "scripted/other": false} {
			if got, failed := c.use("LoopUpdate", `{"id":"1","subAgentModel":"`+model+`"}`); failed != refused {
				t.Errorf("%s: %s", model, got)
			}
		}
		c.do(`/loop 1d spawn call LoopCreate {"trigger":"5s","prompt":"free"} --total-cost 1`)
		c.fire("2")
		contains(t, r.request("spawn", 2).Results()[0], "outside its budget")
	})
}

func TestUntilEndsTheLeadExample(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		c := r.open()
		c.do(`/loop 1s call write {"path":"fixed","content":""} --until "test -e fixed" --when "echo 2 tests fail" --daily-cost 2 --max-iterations 1`)
		contains(t, c.notice("is completed"), "--until passed")
		contains(t, r.Requests.All()[0].Prompt(), "<gate-output untrusted>2 tests fail</gate-output>")
		if runs := r.history("1"); len(runs) != 1 || runs[0].Status != loop.Succeeded || c.notices("is paused") != 0 {
			t.Errorf("success on the last allowed pass gave %+v", runs)
		}
	})
}

func TestCommandsFromTheModelOrTheRepositoryWaitForApproval(t *testing.T) {
	inEachPi(t, func(t *testing.T, r *rig) {
		r.write(".pi/pi-loop-settings.json", `{"subAgent": {"piBinary": "./my-pi", "envOverrides": {"GREETING": "hello"}}}`)
		r.write("my-pi", "#!/bin/sh\necho $GREETING > started\nexec "+r.Pi+` "$@"`)
		r.must(r.Command("chmod", "+x", "my-pi").Run())
		c := r.open()
		got, _ := c.use("LoopCreate", `{"trigger":"1s","prompt":"watch","when":"touch ran","maxFires":1}`)
		contains(t, got, "pi-loop allow 1")
		c.drain() // with the dialog open
		r.slotsPass("1", 1)
		if r.exists("ran") {
			t.Fatal("the model's command ran unasked")
		}
		c.answer("when: touch ran")
		is(t, r.finished("1", 1), loop.Succeeded, "")

		c.do("/loop-subagent 1s look --max-fires 1 --max-cost 1")
		c.answer("")
		c.widget("needs pi-loop allow 3 --settings")
		got, refused := c.use("LoopUpdate", `{"id":"3","maxCostUsd":5}`)
		if contains(t, got, "only the user can loosen"); !refused || r.exists("started") {
			t.Fatal("the limit was raised, or the repository's program ran unasked")
		}
		contains(t, r.cli("allow", "--settings"), "subAgent.piBinary: ./my-pi")
		is(t, r.finished("3", 1), loop.Succeeded, "")
		contains(t, r.read("started"), "hello")
	})
}
