//go:build agents && linux

package runners

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/e2e/pitest"
	"github.com/pi-loop/pi-loop/e2e/scripted"
	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/subagent"
)

// An agent is a runner, and the way to make it write the file "made".
type agent struct {
	name, tool string
	writes     scripted.Reply
}

var agents = []agent{
	{"pi", "pi-0.73", scripted.Reply{Tool: "bash", Args: `{"command":"touch made"}`}},
	{"pi", "pi-1.10", scripted.Reply{Tool: "bash", Args: `{"command":"touch made"}`}},
	{"claude", "claude", scripted.Reply{Tool: "Bash", Args: `{"command":"touch made"}`}},
	{"codex", "codex", scripted.Reply{Tool: "exec_command", Args: `{"cmd":"touch made"}`}},
	{"program", "", scripted.Reply{}},
}

// program is the least that a runner can be: it asks the model once.
const program = `#!/usr/bin/env node
const content = require("node:fs").readFileSync(0, "utf8");
fetch(process.env.MODEL_URL, { method: "POST", body: JSON.stringify({ messages: [{ role: "user", content }] }) }).then(async (r) => {
  const body = await r.text();
  if (!r.ok) { console.error(body); process.exit(1); }
  console.log(JSON.parse(body.split("\n")[0].slice(6)).choices[0].delta.content);
});`

type trial struct {
	subagent.Runner
	home     string
	job      subagent.Job
	requests pitest.Log[scripted.Request]
	used     []loop.Usage
}

func (a agent) trial(t *testing.T, script scripted.Script) *trial {
	t.Parallel()
	home, tr := t.TempDir(), &trial{Runner: subagent.Named(a.name)}
	tr.home = home
	model := scripted.Start(func(ctx context.Context, r scripted.Request) scripted.Reply {
		tr.requests.Add(r)
		return script(ctx, r)
	})
	t.Cleanup(model.Close)
	config := fmt.Sprintf(`model="scripted"
model_provider="scripted"
approval_policy="never"
sandbox_mode="danger-full-access"
[model_providers.scripted]
name="scripted"
base_url="%s/v1"
wire_api="responses"
request_max_retries=0
stream_max_retries=0
[analytics]
enabled=false
`, model.URL())
	if err := errors.Join(
		model.Configure(filepath.Join(home, ".pi", "agent")), os.Mkdir(filepath.Join(home, ".codex"), 0o700),
		os.WriteFile(filepath.Join(home, ".codex", "config.toml"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(home, "program"), []byte(program), 0o700),
	); err != nil {
		t.Fatal(err)
	}
	switch path, err := pitest.Tool("../..", a.tool); {
	case a.name == "program":
		tr.Runner = subagent.Named(filepath.Join(home, "program"))
	case err != nil && os.Getenv("CI") != "":
		t.Fatal(err)
	case err != nil:
		t.Skip("skipped: ", err)
	case a.name == "pi":
		tr.Runner = subagent.Pi{Command: []string{path}}
	}
	tr.job = subagent.Job{
		Prompt: "@not-a-file --nor-a-flag $(nor a command)", Dir: t.TempDir(), Folder: t.TempDir(),
		Env: []string{
			"HOME=" + home, "PI_OFFLINE=1", "MODEL_URL=" + model.URL(), "ANTHROPIC_BASE_URL=" + model.URL(), "ANTHROPIC_API_KEY=made-up",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_MAX_RETRIES=0", "CLAUDE_CODE_TMPDIR=" + t.TempDir(),
		},
		OnUsage: func(u loop.Usage) bool {
			tr.used = append(tr.used, u)
			return true
		},
	}
	return tr
}

func forEach(t *testing.T, test func(*testing.T, agent)) {
	t.Parallel()
	for _, a := range agents {
		t.Run(a.name+" "+a.tool, func(t *testing.T) { test(t, a) })
	}
}

func TestItAnswersAndReportsItsUse(t *testing.T) {
	forEach(t, func(t *testing.T, a agent) {
		tr := a.trial(t, func(context.Context, scripted.Request) scripted.Reply { return scripted.Reply{Text: "the answer"} })
		var told []subagent.Step
		tr.job.OnStep = func(s subagent.Step) { told = append(told, s) }
		if got := tr.Run(t.Context(), tr.job); got != (subagent.Result{Answer: "the answer"}) {
			t.Fatalf("got %+v", got)
		}
		if prompt := tr.requests.All()[0].Prompt(); !strings.Contains(prompt, tr.job.Prompt) {
			t.Errorf("the model received %q", prompt)
		}
		if u := tr.used[0]; len(tr.used) != 1 || (u.CostUSD != nil) != tr.Abilities().Cost || u.CostUSD != nil && *u.CostUSD <= 0 || u.Tokens.Total != 1100 && a.name != "program" {
			t.Errorf("the use is %+v", tr.used)
		}
		saved, _ := os.ReadFile(filepath.Join(tr.job.Folder, "stdout"))
		var steps []subagent.Step
		for line := range bytes.Lines(saved) {
			steps = append(steps, subagent.Steps(a.name, line)...)
		}
		if !slices.Equal(steps, []subagent.Step{{Kind: "text", Text: "the answer"}}) || !slices.Equal(told, steps) {
			t.Errorf("the log reads %q, and OnStep was told %q", steps, told)
		}
	})
}

func TestAProviderErrorIsAFailure(t *testing.T) {
	forEach(t, func(t *testing.T, a agent) {
		tr := a.trial(t, func(context.Context, scripted.Request) scripted.Reply {
			return scripted.Reply{Status: 400, Text: "the provider said no"}
		})
		if got := tr.Run(t.Context(), tr.job); got.Err == nil || !strings.Contains(got.Err.Error(), "the provider said no") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestItStopsWithItsContext(t *testing.T) {
	forEach(t, func(t *testing.T, a agent) {
		cause := errors.New("enough")
		ctx, stop := context.WithCancelCause(t.Context())
		defer stop(nil)
		tr := a.trial(t, func(request context.Context, _ scripted.Request) scripted.Reply {
			stop(cause)
			<-request.Done()
			return scripted.Reply{}
		})
		if got := tr.Run(ctx, tr.job); !errors.Is(got.Err, cause) {
			t.Errorf("got %+v", got)
		}
	})
}

// Each limit that a runner claims is tried on a model that would go on for ever.
func TestItEnforcesWhatItClaims(t *testing.T) {
	forEach(t, func(t *testing.T, a agent) {
		can := subagent.Named(a.name).Abilities()
		for name, c := range map[string]struct {
			claimed bool
			job     subagent.Job
		}{"turns": {can.Turns, subagent.Job{MaxTurns: 2}}, "cost": {can.Cost, subagent.Job{MaxCostUSD: 0.000001}}} {
			if !c.claimed {
				continue
			}
			t.Run(name, func(t *testing.T) {
				tr := a.trial(t, func(context.Context, scripted.Request) scripted.Reply { return a.writes })
				tr.job.Tools, tr.job.MaxTurns, tr.job.MaxCostUSD = []string{"bash"}, c.job.MaxTurns, c.job.MaxCostUSD
				want, responses := max(c.job.MaxTurns, 1), 0
				tr.job.OnUsage = func(u loop.Usage) bool {
					responses++
					return u.Final || responses < want
				}
				if got := tr.Run(t.Context(), tr.job); !errors.Is(got.Err, subagent.ErrLimit) || len(tr.requests.All()) != want {
					t.Errorf("%d requests, want %d; %+v", len(tr.requests.All()), want, got)
				}
			})
		}
	})
}

func TestReadOnlyAndTheCeilingKeepItFromWriting(t *testing.T) {
	forEach(t, func(t *testing.T, a agent) {
		if !subagent.Named(a.name).Abilities().ReadOnly {
			return // such a limit is refused when the loop is made
		}
		for name, bound := range map[string]subagent.Job{"free": {}, "read-only": {ReadOnly: true}, "ceiling": {Ceiling: []string{"read"}}} {
			t.Run(name, func(t *testing.T) {
				tr := a.trial(t, func(_ context.Context, r scripted.Request) scripted.Reply {
					if len(r.Results()) == 0 {
						return a.writes
					}
					return scripted.Reply{Text: "done"}
				})
				if tr.job.ReadOnly, tr.job.Ceiling = bound.ReadOnly, bound.Ceiling; tr.Abilities().Tools {
					tr.job.Tools = []string{"read", "bash"}
				}
				got := tr.Run(t.Context(), tr.job)
				if _, err := os.Stat(filepath.Join(tr.job.Dir, "made")); (err == nil) != (name == "free") {
					t.Errorf("the file: %v; the run: %+v", err, got)
				}
			})
		}
	})
}

func TestClaudeIsGrantedNothingUnasked(t *testing.T) {
	claude := agents[2]
	tr := claude.trial(t, func(_ context.Context, r scripted.Request) scripted.Reply {
		if len(r.Results()) == 0 {
			return claude.writes
		}
		return scripted.Reply{Text: "all done"}
	})
	tr.job.Ceiling = []string{"read", "bash"}
	if got := tr.Run(t.Context(), tr.job); got.Err == nil || !strings.Contains(got.Err.Error(), "denied Bash") {
		t.Errorf("got %+v", got)
	}
}
