package sources

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/pi-loop/pi-loop/internal/loomi/signals"
)

// ghNeedsLogin is gh's exit status when nobody has signed in.
const ghNeedsLogin = 4

// GitHub asks the user's gh for the open pull requests that wait for their review, and the issues assigned to them.
func GitHub(ctx context.Context) Pull {
	pull := Pull{ID: "gh", Label: "GitHub (gh)"}
	if _, err := exec.LookPath("gh"); err != nil {
		pull.Off = "gh is not installed"
		return pull
	}
	whole := true
	for _, search := range []struct{ what, whose, kind string }{
		{"prs", "--review-requested=@me", signals.PullRequest}, {"issues", "--assignee=@me", signals.Issue},
	} {
		out, err := run(ctx, 2*time.Minute, "gh", "search", search.what, search.whose, "--state=open", "--archived=false", "--sort=updated",
			"--limit=100", "--json=repository,number,title,state,url,author,assignees")
		var found any
		switch {
		case err != nil:
		case out.status == ghNeedsLogin:
			pull.Off = "not signed in; run `gh auth login`"
			return pull
		case out.status != 0:
			err = errors.New(out.complaint())
		default:
			found, err = decode(out.stdout)
		}
		pull.Err = cmp.Or(pull.Err, err)
		list, isList := found.([]any)
		whole = whole && isList && len(list) < 100
		for _, item := range objects(list) {
			payload := item.Pick("number", "title", "state", "url").With("repo", item.Get("repository.nameWithOwner")).With("author", item.Get("author.login"))
			pull.Signals = append(pull.Signals, work("gh", search.kind, payload, item.Text("assignees.0.login")))
		}
	}
	pull.Whole = whole
	return pull
}

// work is a pull request or issue that GitHub says is the user's to do.
func work(origin, kind string, payload signals.Fields, assignee string) signals.Signal {
	if kind == signals.PullRequest {
		payload["user_is_reviewer"] = true
	} else {
		payload["assignee_login"] = cmp.Or(assignee, "@me")
	}
	return signals.New(origin, "github", kind, payload)
}
