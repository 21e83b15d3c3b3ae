package loopfile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pi-loop/pi-loop/internal/jsonfile"
	"github.com/pi-loop/pi-loop/internal/proc"
	"github.com/pi-loop/pi-loop/workflow"
)

// A Worktree is a run's own checkout of a repository. It is also the event of its creation.
type Worktree struct {
	Repo   string `json:"repo"`
	Path   string `json:"path"`
	Branch string `json:"branch"`
	// BaseRef is the branch that it started from, or "HEAD" if there was none, and BaseCommit the commit.
	BaseRef    string `json:"baseRef"`
	BaseCommit string `json:"baseCommit"`
}

// worktrees are kept beside the journal and not in the state, of which concurrent items have only copies.
type worktrees struct {
	Version int        `json:"version"`
	List    []Worktree `json:"worktrees"`
	// Pending is the path of one that git may not have finished.
	Pending string `json:"pending,omitempty"`
}

func worktreesPath(folder string) string { return filepath.Join(folder, "worktrees.json") }

// Worktrees returns those of the run in a [Host.Folder] that still exist.
func Worktrees(folder string) ([]Worktree, error) {
	kept, err := readWorktrees(folder)
	return slices.DeleteFunc(kept.List, func(w Worktree) bool {
		_, err := os.Stat(w.Path)
		return err != nil
	}), err
}

func readWorktrees(folder string) (worktrees, error) {
	kept, path := worktrees{Version: 1}, worktreesPath(folder)
	data, err := jsonfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return kept, nil
	} else if err == nil {
		err = jsonfile.Decode(path, data, &kept)
	}
	return kept, errors.Join(err, jsonfile.CheckVersion(path, kept.Version, 1))
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	return proc.Output(ctx, dir, append([]string{"git"}, args...)...)
}

// lockWorktrees allows one change at a time, because git fails when it meets another's half-made worktree.
func lockWorktrees(ctx context.Context) (unlock func(), err error) {
	path, err := homeFolder("worktrees", ".lock")
	if err != nil {
		return nil, err
	}
	return jsonfile.LockContext(ctx, path)
}

// enterWorktree returns the run's worktree for the repository that dir is in, and dir's path inside it.
func (c call) enterWorktree(ctx context.Context, s *workflow.Scope, dir string) (root, inner string, err error) {
	found, err := git(ctx, dir, "rev-parse", "--show-toplevel", "HEAD", "--abbrev-ref", "HEAD", "--show-prefix")
	facts := append(strings.Split(found, "\n"), "")
	if err != nil || len(facts) < 4 {
		return "", "", fmt.Errorf("a worktree needs a git repository with a commit in %s: %w", dir, err)
	}
	unlock, err := lockWorktrees(ctx)
	if err != nil {
		return "", "", err
	}
	defer unlock()
	kept, err := readWorktrees(c.Folder)
	i := slices.IndexFunc(kept.List, func(w Worktree) bool { return w.Repo == facts[0] || w.Path == facts[0] })
	if i < 0 && err == nil {
		name := worktreeName(c.file.docs[0].name)
		w := Worktree{Repo: facts[0], Branch: "loop/" + name, BaseCommit: facts[1], BaseRef: facts[2]}
		if w.Path, err = homeFolder("worktrees", name); err == nil {
			i, kept.List, kept.Pending = len(kept.List), append(kept.List, w), w.Path
			err = jsonfile.Rewrite(worktreesPath(c.Folder), nil, nil, kept)
		}
	}
	if err != nil {
		return "", "", err
	}
	w := kept.List[i]
	if kept.Pending == w.Path {
		_, _ = git(ctx, w.Repo, "worktree", "remove", "--force", "--force", w.Path) // what a crash may have left, unused
		if _, err := git(ctx, w.Repo, "worktree", "add", "--quiet", "-B", w.Branch, w.Path, w.BaseCommit); err != nil {
			return "", "", err
		}
		kept.Pending = ""
		if err := jsonfile.Rewrite(worktreesPath(c.Folder), nil, nil, kept); err != nil {
			return "", "", err
		}
		s.Emit(w)
	} else if _, err := os.Stat(w.Path); err != nil {
		return "", "", fmt.Errorf("the run's worktree %s is gone; start a new run", w.Path)
	}
	byRepo := map[string]Worktree{}
	for _, w := range kept.List {
		byRepo[w.Repo] = w
	}
	return w.Path, facts[3], s.Set("__worktree", byRepo)
}

func worktreeName(workflow string) string {
	slug := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(workflow), "-"), "-")
	id := strconv.FormatInt(time.Now().UnixMilli(), 36) + strings.ToLower(rand.Text()[:3])
	return strings.TrimPrefix(slug[:min(len(slug), 40)]+"-"+id, "-")
}

// tidy keeps a worktree in any doubt.
func (r *run) tidy(ctx context.Context) {
	list, _ := Worktrees(r.Folder)
	for _, w := range list {
		changes, err1 := git(ctx, w.Path, "status", "--porcelain", "--untracked-files=normal")
		heads, err2 := git(ctx, w.Path, "rev-parse", "HEAD", w.Branch)
		if err1 != nil || err2 != nil || changes != "" || heads != w.BaseCommit+"\n"+w.BaseCommit {
			continue
		}
		if unlock, err := lockWorktrees(ctx); err == nil {
			if _, err := git(ctx, w.Repo, "worktree", "remove", w.Path); err == nil {
				_, _ = git(ctx, w.Repo, "branch", "--delete", "--force", w.Branch)
			}
			unlock()
		}
	}
}
