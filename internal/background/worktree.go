package background

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/pi-loop/pi-loop/internal/jsonfile"
	"github.com/pi-loop/pi-loop/internal/proc"
	"github.com/pi-loop/pi-loop/internal/store"
	"github.com/pi-loop/pi-loop/loop"
)

// enterWorktree moves the job into a new worktree and branch, at the project's HEAD. cleanup removes both if the run
// has changed nothing; in any doubt they stay, and the record names them.
func (r *run) enterWorktree(ctx context.Context) (cleanup func(), err error) {
	// Ids start again in each store, and branches outlive them all.
	name := fmt.Sprintf("%s-%d-%s", r.Loop.ID, r.Run.IterID, r.Run.StartedAt.Format("20060102-150405"))
	path, branch := filepath.Join(store.Worktrees(r.Dir), name), "pi-loop/"+name
	base, err1 := git(ctx, r.Dir, "rev-parse", "--verify", "HEAD")
	subfolder, err2 := git(ctx, r.Dir, "rev-parse", "--show-prefix")
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	if err := r.changeWorktrees(ctx, []string{"worktree", "add", "--quiet", "-b", branch, path, base}); err != nil {
		return nil, err
	}
	r.job.Dir = filepath.Join(path, subfolder)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		changes, err1 := git(ctx, path, "status", "--porcelain", "--untracked-files=normal")
		heads, err2 := git(ctx, path, "rev-parse", "HEAD", branch)
		if err1 == nil && err2 == nil && changes == "" && heads == base+"\n"+base &&
			r.changeWorktrees(ctx, []string{"worktree", "remove", path}, []string{"branch", "--delete", "--force", branch}) == nil {
			_ = r.Meter.Note(func(run *loop.Run) { run.Worktree, run.Branch = "", "" }) // or it is saved with the result
		}
	}, r.Meter.Note(func(run *loop.Run) { run.Worktree, run.Branch = path, branch })
}

// changeWorktrees runs one change at a time, because git fails when it meets another's half-made worktree.
func (r *run) changeWorktrees(ctx context.Context, commands ...[]string) error {
	unlock, err := jsonfile.LockContext(ctx, filepath.Join(store.Dir(r.Dir), "locks", "worktrees"))
	if err != nil {
		return err
	}
	defer unlock()
	err = jsonfile.Ignore(store.Dir(r.Dir))
	for _, args := range commands {
		if err == nil {
			_, err = git(ctx, r.Dir, args...)
		}
	}
	return err
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	return proc.Output(ctx, dir, append([]string{"git"}, args...)...)
}
