//go:build agents && linux

package runners

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/e2e/scripted"
	"github.com/pi-loop/pi-loop/subagent"
	"github.com/pi-loop/pi-loop/workflow"
	"github.com/pi-loop/pi-loop/workflow/loopfile"
)

// Each agent, in a strict file, reads a page in real Chromium, and then judges its own answer.
func TestAWorkflowsAgentUsesItsBrowser(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		snapshot := a.calls("browser", "browser_snapshot")
		snapshot.Args = "{}"
		tr := a.trial(t, func(_ context.Context, r scripted.Request) scripted.Reply {
			if results := r.Results(); strings.Contains(r.Prompt(), "Assertion:\nit saw it") {
				return scripted.Reply{Text: "It did.\nRESULT: ok"}
			} else if len(results) == 0 {
				return snapshot
			} else if strings.Contains(results[0], "Seven quinces") {
				return scripted.Reply{Text: "it saw it\nRESULT: ok"}
			}
			return scripted.Reply{Text: "RESULT: failed — " + r.Results()[0]}
		})
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<!doctype html><h1>Seven quinces")
		}))
		defer site.Close()
		path := filepath.Join(tr.job.Dir, "a.loop")
		write(t, path, fmt.Sprintf("---\nname: a\nmode: strict\nworkdir: .\n---\n## open\naction: navigate\nurl: %s\n## read\naction: %s\nprompt: read\n"+
			"## check\naction: verify\nmodel: %s\nassert: '{{read}}'\n", site.URL, strings.Replace(a.name+"Cli", "piCli", "pi", 1), a.name))
		file, err := loopfile.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		var tokens int64
		result, err := file.Run(t.Context(), loopfile.Host{
			Folder: tr.job.Folder, Dir: tr.job.Dir, Env: tr.job.Env, Trusted: true,
			Agent: func(ctx context.Context, _ string, job subagent.Job) subagent.Result { return tr.Run(ctx, job) },
			OnEvent: func(event any) {
				if used, ok := event.(loopfile.Used); ok {
					tokens += used.Tokens.Total
				}
			},
		}, workflow.Options{})
		if err != nil || result.State["check"].String() != "It did." || tokens != 3300 {
			t.Errorf("%v; %d tokens; got %+v", err, tokens, result)
		}
	})
}
