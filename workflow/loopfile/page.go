package loopfile

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/pi-loop/pi-loop/workflow"
)

var (
	pageActions  = []string{"navigate", "click", "type", "key", "scroll", "screenshot"}
	errExtension = errors.New("browserMode extension cannot run, because it needs loop-sdk's own browser extension and daemon; use chrome or isolated")
)

func (r *run) openSession(context.Context, map[string]any) (workflow.Session, error) {
	d := r.file.Describe()
	if !d.NeedsBrowser {
		return workflow.NullSession("cli"), nil
	}
	return nil, errors.New("the file needs a browser; give the run a Session")
}

// homeFolder names something in the folder that loop-sdk's users already have.
func homeFolder(names ...string) (string, error) {
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".loopdeloop", filepath.Join(names...)), err
}

func actOnPage(ctx context.Context, s *workflow.Scope, args any) (any, error) {
	page := s.Session()
	switch a := args.(type) {
	case navigateArgs:
		url := a.url.fill(s)
		return url, page.Navigate(ctx, url)
	case clickArgs:
		return nil, page.Click(ctx, workflow.Click{Selector: a.selector.fill(s), Text: a.text.fill(s), X: a.x, Y: a.y})
	case typeArgs:
		return nil, page.Type(ctx, a.text.fill(s))
	case keyArgs:
		return nil, page.Key(ctx, a.key)
	case scrollArgs:
		return nil, page.Scroll(ctx, workflow.Scroll{DeltaY: a.deltaY})
	}
	return page.Screenshot(ctx)
}
