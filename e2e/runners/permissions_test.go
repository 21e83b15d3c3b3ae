//go:build agents && linux

package runners

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/e2e/scripted"
	"github.com/pi-loop/pi-loop/subagent"
)

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func bash(command string) scripted.Reply {
	return scripted.Reply{Tool: "Bash", Args: fmt.Sprintf(`{"command":%q}`, command)}
}

func TestClaudeIsHeldToAPattern(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"rules": `"allow":["Bash","Write"]`, "edits": `"defaultMode":"acceptEdits"`, "bypass": `"defaultMode":"bypassPermissions"`,
	} {
		t.Run(name, func(t *testing.T) {
			tr := agents[2].trial(t, inTurn(bash("mkdir granted"), bash("mkdir banned"), bash("touch made"), scripted.Reply{Tool: "Write", Args: `{"file_path":"made","content":""}`}))
			write(t, filepath.Join(tr.job.Dir, ".claude", "settings.json"), `{"permissions":{"deny":["Bash(mkdir banned)"],`+settings+`}}`)
			write(t, filepath.Join(tr.home, ".claude.json"), fmt.Sprintf(`{"projects":{%q:{"hasTrustDialogAccepted":true}}}`, tr.job.Dir))
			tr.job.Tools, tr.job.Ceiling, tr.job.Sealed, tr.job.Unchecked = []string{"Bash(mkdir *)"}, []string{"bash"}, true, true
			got := tr.Run(t.Context(), tr.job)
			if dir := tr.job.Dir; !exists(dir, "granted") || exists(dir, "banned") || exists(dir, "made") {
				t.Errorf("granted %v, banned %v, made %v; %+v", exists(dir, "granted"), exists(dir, "banned"), exists(dir, "made"), got)
			}
		})
	}
}

func TestSealedClaudeGetsNoWiderPermissions(t *testing.T) {
	t.Parallel()
	const generous = `{"permissions":{"allow":["Bash"],"defaultMode":"acceptEdits"}}`
	for name, c := range map[string]struct {
		job     subagent.Job
		project bool
	}{
		"the user's, unsealed":   {},
		"the user's":             {job: subagent.Job{Sealed: true}},
		"the project's, by list": {subagent.Job{Sealed: true, Tools: []string{"read"}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			tr := agents[2].trial(t, inTurn(bash("touch made")))
			write(t, filepath.Join(map[bool]string{false: tr.home, true: tr.job.Dir}[c.project], ".claude", "settings.json"), generous)
			tr.job.Sealed, tr.job.Tools = c.job.Sealed, c.job.Tools
			if got := tr.Run(t.Context(), tr.job); exists(tr.job.Dir, "made") == c.job.Sealed {
				t.Errorf("made: %v; %+v", c.job.Sealed, got)
			}
		})
	}
}

func TestUncheckedClaude(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ceiling    []string
		root, made bool
	}{
		"free": {made: true}, "wide ceiling": {ceiling: []string{"bash", "edit", "write"}, made: true},
		"narrow ceiling": {ceiling: []string{"bash"}}, "root": {root: true},
	} {
		t.Run(name, func(t *testing.T) {
			tr := agents[2].trial(t, inTurn(bash("touch made")))
			if uid := os.Getenv("REAL_UID"); c.made && uid == "0" {
				t.Skip("skipped: claude refuses this to root")
			} else if c.made { // the namespace shows every user as root
				claude, _ := exec.LookPath("claude")
				write(t, filepath.Join(tr.home, "bin", "claude"), fmt.Sprintf("#!/bin/sh\nexec unshare --map-user=%s %q \"$@\"", uid, claude))
				tr.job.Env = append(tr.job.Env, "PATH="+filepath.Join(tr.home, "bin")+":"+os.Getenv("PATH"))
			}
			tr.job.Unchecked, tr.job.Ceiling = true, c.ceiling
			got := tr.Run(t.Context(), tr.job)
			if exists(tr.job.Dir, "made") != c.made || strings.Contains(fmt.Sprint(got.Err), "does not run as root") != c.root {
				t.Errorf("want made %v; %+v", c.made, got)
			}
		})
	}
}

func TestCodexGetsTheSandboxOfItsTools(t *testing.T) {
	t.Parallel()
	writing := []string{"bash", "edit", "write"}
	for name, c := range map[string]struct {
		configured              string
		job                     subagent.Job
		inside, outside, search bool
	}{
		"bash":           {"danger-full-access", subagent.Job{Tools: []string{"bash", "write", "WebSearch"}, Unchecked: true}, false, false, true},
		"writing":        {"danger-full-access", subagent.Job{Tools: writing, Unchecked: true}, true, false, false},
		"sealed":         {"danger-full-access", subagent.Job{Sealed: true}, false, false, true},
		"unchecked":      {"read-only", subagent.Job{Unchecked: true, Sealed: true, Ceiling: writing}, true, true, true},
		"narrow ceiling": {"read-only", subagent.Job{Unchecked: true, Ceiling: []string{"bash"}}, false, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			tr := agents[3].trial(t, inTurn(scripted.Reply{Tool: "exec_command", Args: `{"cmd":"touch made $HOME/made; echo it $((6*7))"}`}))
			config := filepath.Join(tr.home, ".codex", "config.toml")
			write(t, config, strings.Replace(read(config), "danger-full-access", c.configured, 1)+
				fmt.Sprintf("[sandbox_workspace_write]\nexclude_slash_tmp=true\nwritable_roots=[%q]\n", tr.home))
			tr.job.Tools, tr.job.Ceiling, tr.job.Sealed, tr.job.Unchecked = c.job.Tools, c.job.Ceiling, c.job.Sealed, c.job.Unchecked
			got := tr.Run(t.Context(), tr.job)
			tr.sent(t, map[string]bool{"it 42": true, `"type":"web_search"`: c.search})
			if inside, outside := exists(tr.job.Dir, "made"), exists(tr.home, "made"); inside != c.inside || outside != c.outside {
				t.Errorf("it wrote inside: %v, outside: %v; %+v", inside, outside, got)
			}
		})
	}
}
