package workflows

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/workflow"
	"github.com/pi-loop/pi-loop/workflow/loopfile"
)

func TestEachLoadsWithoutWarnings(t *testing.T) {
	paths, _ := filepath.Glob("*.loop")
	if len(paths) < 3 {
		t.Fatalf("found only %q", paths)
	}
	for _, path := range paths {
		if file, err := loopfile.Load(path); err != nil {
			t.Error(err)
		} else if err := file.Check(map[string]any{"topic": "t"}); err != nil || len(file.Warnings()) > 0 {
			t.Error(path, err, file.Warnings())
		}
	}
}

// A repo is a git repository with one commit on trunk, and the folder for one run of prune-branches.loop.
type repo struct {
	*testing.T
	host loopfile.Host
}

func newRepo(t *testing.T, branches ...string) repo {
	for _, entry := range os.Environ() { // in a git hook, these name the real repository
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GIT_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	r := repo{t, loopfile.Host{Dir: t.TempDir(), Folder: t.TempDir()}}
	r.git("init", "--initial-branch=trunk")
	r.git("commit", "--allow-empty", "--message=first")
	for _, branch := range branches {
		r.git("branch", branch)
	}
	return r
}

func (r repo) git(args ...string) string {
	r.Helper()
	out, err := exec.Command("git", append([]string{"-C", r.host.Dir, "-c", "user.name=t", "-c", "user.email=t@example.org"}, args...)...).CombinedOutput()
	if err != nil {
		r.Fatalf("git %s: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r repo) advance(branch string) {
	r.git("branch", "--force", branch, r.git("commit-tree", "-p", branch, "-m", "more", branch+"^{tree}"))
}

// prune starts or resumes the run, and checks how it ends and which branches are left.
func (r repo) prune(base string, status workflow.Status, left string) *workflow.Result {
	r.Helper()
	file, err := loopfile.Load("prune-branches.loop")
	if err != nil {
		r.Fatal(err)
	}
	result, err := file.Run(r.Context(), r.host, workflow.Options{Vars: map[string]any{"base": base}})
	if result == nil || result.Status != status {
		r.Fatalf("got %+v, %v; want it %s", result, err, status)
	}
	if got := strings.Join(strings.Fields(r.git("branch", "--format=%(refname:short)")), " "); got != left {
		r.Errorf("the branches are %q, want %q", got, left)
	}
	return result
}

func (r repo) answer(asked *workflow.Result, payload string) {
	if err := workflow.Deliver(loopfile.Journal(r.host.Folder), asked.Waits[0].Key, json.RawMessage(payload)); err != nil {
		r.Fatal(err)
	}
}

func TestPruneDeletesWhatWasApprovedAndIsStillMerged(t *testing.T) {
	r := newRepo(t, "$(false);x", "current", "develop", "fix/done", "gone", "reopened", "unmerged")
	r.advance("unmerged")
	r.git("switch", "current")
	asked := r.prune("trunk", workflow.Suspended, "$(false);x current develop fix/done gone reopened trunk unmerged")
	if got := asked.Waits[0].Message; !strings.HasSuffix(got, "trunk?\n$(false);x\nfix/done\ngone\nreopened\n") {
		t.Errorf("it asks %q", got)
	}
	r.advance("reopened")
	r.git("branch", "--delete", "gone")
	r.git("branch", "later")
	r.answer(asked, "true")
	logs := strings.Join(r.prune("trunk", workflow.Completed, "current develop later reopened trunk unmerged").Logs, "\n")
	if !strings.Contains(logs, "fix/done") || !strings.Contains(logs, "Left reopened alone") {
		t.Errorf("it reports %q", logs)
	}
}

func TestPruneDeletesNothingIfDeclined(t *testing.T) {
	r := newRepo(t, "done")
	r.answer(r.prune("trunk", workflow.Suspended, "done trunk"), "false")
	r.prune("trunk", workflow.Failed, "done trunk")
}

func TestPruneAsksNothingIfNothingIsMerged(t *testing.T) {
	newRepo(t).prune("trunk", workflow.Completed, "trunk")
}

func TestPruneFailsForAnUnknownBase(t *testing.T) {
	if got := newRepo(t, "done").prune("trnuk", workflow.Failed, "done trunk").Error; !strings.Contains(got, "trnuk") {
		t.Errorf("it fails with %q", got)
	}
}
