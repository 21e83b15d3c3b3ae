package loopfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/subagent"
	"github.com/pi-loop/pi-loop/workflow"
)

func file(front, steps string) string { return "---\nname: t\n" + front + "\n---\n" + steps }

func TestModels(t *testing.T) {
	for given, want := range map[[2]string]string{ // the front matter's model, and the step
		{"opus", "claudeCli"}:                             "claude opus",
		{"opus", "claudeCli\nmodel: claude-code:haiku"}:   "claude haiku",
		{"openai:gpt-5", "claudeCli"}:                     "claude ",
		{"opus", "codexCli"}:                              "codex ",
		{"", "codexCli\nmodel: gpt-oss:20b"}:              "codex gpt-oss:20b",
		{"opus", "agent"}:                                 "claude opus",
		{"claude:opus", "agent"}:                          "claude opus",
		{"codex:gpt-5", "agent"}:                          "codex gpt-5",
		{"anthropic:claude-x", "agent"}:                   "pi anthropic/claude-x",
		{"opus", "agent\nmodel: OpenAI:gpt-5"}:            "pi openai/gpt-5",
		{"", "agent\nmodel: ollama:qwen:7b"}:              "pi ollama/qwen:7b",
		{"sonnet:high", "pi"}:                             "pi sonnet:high",
		{"anthropic:claude-x", "pi"}:                      "pi anthropic/claude-x",
		{"claude-code:opus", "pi"}:                        "pi ",
		{"", "verify"}:                                    "claude ",
		{"", "verify\nmodel: pi"}:                         "pi ",
		{"a/b", "verify\n## b\naction: pi"}:               "pi a/b",
		{"", "verify\nmodel: claude\n## b\naction: pi"}:   "claude ",
		{"", "verify\nmodel: pi:a/b\n## b\naction: wait"}: "pi a/b",
	} {
		steps := "## a\nprompt: p\naction: " + given[1] + "\nprompt: p"
		write(t, "a.loop", file("model: "+given[0], strings.Replace(steps, "prompt: p\n", "", 1-strings.Count(given[1], "##"))))
		doc := mustLoad(t, "a.loop").docs[0]
		runner, model := doc.runnerOf(doc.steps[0])
		equal(t, []any{given, runner + " " + model}, []any{given, want})
	}
}

func TestTheLastResultLineDecides(t *testing.T) {
	for reply, want := range map[string]string{
		"text":                                 "text",
		"text\n\nresult: OK":                   "text",
		"a\nRESULT: failed\nb\n**RESULT: ok**": "a\nRESULT: failed\nb",
		"the RESULT: failed is prose":          "the RESULT: failed is prose",
	} {
		tr := newTrial(t, head+"## a\naction: claudeCli\nprompt: p")
		tr.say(reply)
		equal(t, tr.run(workflow.Completed).State["a"].String(), want)
	}
	tr := newTrial(t, head+"## a\naction: pi\nprompt: /p")
	tr.say("RESULT: ok\nRESULT: failed — no disk")
	tr.run(workflow.Failed, "reports a failure: no disk")
	contains(t, tr.jobs[0].Prompt, "[pi-loop] Step a", "\n/p\n", "RESULT: failed")
}

const draftAndCheck = "## draft\naction: claudeCli\nprompt: write\n## check\naction: verify\nassert: '{{draft}} is good'\n## show\naction: log\nmessage: '{{draft}}, {{check}}'"

func TestReflexion(t *testing.T) {
	tr := newTrial(t, head+draftAndCheck)
	tr.say("first", "too short\nRESULT: failed", "second", "fine\nRESULT: ok")
	equal(t, tr.run(workflow.Completed).Logs, []string{"second, fine"})
	contains(t, tr.jobs[1].Prompt, "first is good")
	contains(t, tr.jobs[2].Prompt, "write", "too short")
	contains(t, tr.jobs[3].Prompt, "second is good")
	equal(t, tr.jobs[1].MaxTurns, 10)

	tr = newTrial(t, head+draftAndCheck)
	tr.say("first", "RESULT: failed — no", "second", "it looks all right to me", "RESULT: ok")
	tr.run(workflow.Failed, "gave no verdict")
	equal(t, tr.run(workflow.Completed).Logs, []string{"second, ok"})
	equal(t, len(tr.jobs), 5) // the resume paid for the last judgement only
}

func TestWhereThereIsNoReflexion(t *testing.T) {
	for _, source := range []string{
		file("reflexion: false", draftAndCheck),
		head + "## all\naction: parallel\nsteps: [{name: a, action: pi, prompt: p}, {name: b, action: verify, assert: x}]",
		head + "## a\naction: pi\nprompt: p\n## b\naction: wait\nms: 0\n## c\naction: verify\nassert: x",
	} {
		tr := newTrial(t, source)
		tr.run(workflow.Failed, "does not hold")
		if len(tr.jobs) > 2 {
			t.Errorf("%d agents ran for\n%s", len(tr.jobs), source)
		}
	}
}

func TestPassingFaultsAreTriedThreeTimes(t *testing.T) {
	tr := newTrial(t, head+"## a\naction: codexCli\nprompt: p")
	synctest.Test(t, func(t *testing.T) {
		var starts []time.Duration
		began := time.Now()
		tr.t, tr.Agent = t, func(ctx context.Context, _ string, _ subagent.Job) subagent.Result {
			if starts = append(starts, time.Since(began)); len(starts) == 1 {
				return subagent.Result{Err: errors.New("stream disconnected before completion")}
			}
			<-ctx.Done()
			return subagent.Result{Err: context.Cause(ctx)}
		}
		tr.run(workflow.Failed, "timeout of 4m")
		equal(t, starts, []time.Duration{0, 3 * time.Second, 249 * time.Second})
	})
	tr = newTrial(t, head+"## a\naction: claudeCli\nprompt: p")
	tr.replies = []subagent.Result{{Err: errors.New("bad key")}}
	tr.run(workflow.Failed, "bad key")
}

func TestMaxSteps(t *testing.T) {
	for _, c := range [][3]int{{3, 0, 3}, {3, 2, 2}, {0, 4, 4}, {2, 9, 2}} { // the step's, the host's, and the responses
		tr, responses := newTrial(t, fmt.Sprint(head, "## a\naction: pi\nprompt: p\nmaxSteps: ", c[0])), 1
		tr.MaxTurns, tr.Agent = c[1], func(_ context.Context, _ string, job subagent.Job) subagent.Result {
			for job.OnUsage(loop.Usage{}) {
				responses++
			}
			return subagent.Result{Err: subagent.ErrLimit}
		}
		tr.run(workflow.Failed, fmt.Sprint("maxSteps is ", c[2]))
		equal(t, responses, c[2])
	}
}

func TestRights(t *testing.T) {
	const strict = "[bash edit find ls grep read WebFetch WebSearch write]"
	for _, c := range []struct{ parent, child, step, want string }{
		{"", "", "claudeCli", "unchecked"},
		{"", "tools: []", "claudeCli", "[]"},
		{"", "tools: [read]", "claudeCli\ntools: [Write]", "[write]"},
		{"", "mode: strict", "claudeCli", strict},
		{"", "mode: strict", "pi", "[bash edit find ls grep read write]"},
		{"mode: strict", "mode: explore", "codexCli", strict},
		{"mode: strict", "mcp: {s: {url: u}}", "pi\ntools: [mcp__s__ping, other]", "[mcp__s__ping] s"},
		{"tools: [Read, Grep]", "", "claudeCli", "[grep read]"},
		{"tools: [Read, Grep]", "tools: [Bash]", "agent\nmodel: m\ntools: [Read, Bash]", "[read]"},
		{"tools: ['Bash(git *)']", "mode: strict", "claudeCli", "[Bash(git *)]"},
		{"tools: [Bash]", "tools: ['bash(git *)']", "claudeCli", "[Bash(git *)]"},
		{"tools: [Read]", "mcp: {s: {url: u}}", "claudeCli", "[read]"},
		{"", "mcp: {s: {url: u}}", "agent\nmodel: openai:m", "[mcp__s] s"},
	} {
		tr := newTrial(t, file(c.parent, "## a\naction: sub\nloop: b.loop"), "b.loop", file("", "## b\naction: sub\nloop: c.loop"),
			"c.loop", file(c.child, "## c\nprompt: p\naction: "+c.step))
		tr.Trusted = true
		tr.run(workflow.Completed)
		job, got := tr.jobs[0], "unchecked"
		if !job.Unchecked {
			got = fmt.Sprint(job.Tools)
		}
		for _, s := range job.Servers {
			got += " " + s.Name
		}
		equal(t, []any{c, got, job.Tools == nil}, []any{c, c.want, job.Unchecked})
	}
	tr := newTrial(t, head+"## a\naction: claudeCli\nprompt: p")
	tr.run(workflow.Completed)
	equal(t, tr.jobs[0].Unchecked, false)
}

func TestWhatCannotBeHeldIsRefused(t *testing.T) {
	write(t, "a.loop", file("tools: [Read, 'Bash(git *)']", "## a\naction: sub\nloop: b.loop\n## own\naction: shell\nrun: x"),
		"b.loop", head+"## a\naction: shell\nrun: x\n## b\naction: pi\nprompt: p\n## c\naction: sub\nloop: c.loop",
		"c.loop", file("tools: [Read]", "## a\naction: codexCli\nprompt: p"))
	match(t, problems(t, "a.loop"), "b.loop:4: a shell step needs Bash", `b.loop:7: pi cannot be held to "Bash(git *)"`, "c.loop:5: codex always has a shell")
	write(t, "a.loop", file("tools: [mcp__s]", "## a\naction: sub\nloop: b.loop"), "b.loop", head+"## a\naction: pi\nprompt: p\nmcp: {s: {command: x}}")
	match(t, problems(t, "a.loop"), "b.loop:4: to start an MCP server's command needs Bash")
}

func TestAChildGetsNoBrowserThatItsParentLacks(t *testing.T) {
	const call = "## a\naction: sub\nloop: b.loop"
	write(t, "a.loop", file("tools: [Read]", call), "open.loop", file("tools: [Read]\nsession: browser", call), "b.loop", head+"## a\naction: screenshot")
	match(t, problems(t, "a.loop"), "b.loop:1: it needs a browser")
	mustLoad(t, "open.loop")
}

func TestTheRegistry(t *testing.T) {
	const entry = `{"github": {"command": "gh-mcp", "args": ["x"], "env": {"K": "v"}}}`
	for content, failure := range map[string]string{
		entry: "", "\ufeff{\"mcpServers\":\r\n" + entry + "}": "", `{"githib": {}}`: "did you mean githib?", `{"github": {}}`: "a command or a url", "{": "mcp.json",
		"{\"github\": {\"command\": \"caf\xe9\"}}": "save it as UTF-8",
	} {
		tr := newTrial(t, file("mcp: [github]", "## a\naction: claudeCli\nprompt: p"))
		path, _ := homeFolder("mcp.json")
		equal(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)), nil)
		if failure != "" {
			tr.run(workflow.Failed, failure)
			continue
		}
		tr.run(workflow.Completed)
		equal(t, tr.jobs[0].Servers, []subagent.Server{{Name: "github", Command: "gh-mcp", Args: []string{"x"}, Env: map[string]string{"K": "v"}}})
	}
}

func TestWhereAgentsWork(t *testing.T) {
	tr := newTrial(t, head+"## a\naction: pi\nprompt: p\n## b\naction: claudeCli\nprompt: p\n## c\naction: codexCli\nprompt: p\nworkdir: '~'\n## d\naction: agent\nmodel: m\nprompt: p\nworkdir: lib", "lib/x", "")
	tr.run(workflow.Completed)
	here, _ := os.Getwd()
	equal(t, []string{tr.jobs[0].Dir, filepath.Dir(tr.jobs[1].Dir), tr.jobs[2].Dir, tr.jobs[3].Dir}, []string{here, filepath.Clean(os.TempDir()), os.Getenv("HOME"), filepath.Join(here, "lib")})
	if _, err := os.Stat(tr.jobs[1].Dir); err == nil {
		t.Error("the empty temporary folder was left")
	}
}
