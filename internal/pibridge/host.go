package pibridge

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/pi-loop/pi-loop/extension"
	"github.com/pi-loop/pi-loop/loop"
)

type params = map[string]any

// host is pi, as package extension sees it.
type host struct {
	conn *jsonrpc2.Conn

	mu    sync.Mutex
	turns map[string]chan extension.Outcome
}

// tell drops a message that cannot be sent: the stream has then closed, and Serve is about to return.
func (h *host) tell(method string, p params) { _ = h.conn.Notify(context.Background(), method, p) }

// Send does not heed ctx. The adapter ends every turn before it stops the session, and what it says then is truer
// than a guess made here.
func (h *host) Send(ctx context.Context, p extension.Prompt) (<-chan extension.Outcome, error) {
	turn, done := rand.Text(), make(chan extension.Outcome, 1)
	h.mu.Lock()
	h.turns[turn] = done
	h.mu.Unlock()

	var accepted bool
	err := h.conn.Call(context.WithoutCancel(ctx), "prompt", params{"turn": turn, "prompt": p}, &accepted)
	refusal, refused := errors.AsType[*jsonrpc2.Error](err)
	switch {
	case accepted:
		return done, nil
	case err != nil && !refused: // pi is gone, and may or may not have had the prompt
		h.endTurn(turn, abandoned)
		return done, nil
	}
	h.endTurn(turn, extension.Outcome{})
	if refused {
		return nil, errors.New(refusal.Message)
	}
	return nil, extension.ErrBusy
}

var abandoned = extension.Outcome{Status: loop.Orphaned, Error: "pi ended before the turn did, so its outcome is unknown"}

func (h *host) endTurn(turn string, outcome extension.Outcome) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if done, open := h.turns[turn]; open {
		delete(h.turns, turn)
		done <- outcome
	}
}

func (h *host) abandonTurns() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for turn, done := range h.turns {
		delete(h.turns, turn)
		done <- abandoned
	}
}

func (h *host) Notify(level extension.Level, message string) {
	h.tell("notify", params{"level": level, "message": message})
}

func (h *host) Emit(name string, payload json.RawMessage) {
	h.tell("emit", params{"name": name, "payload": payload})
}

func (h *host) Watch(names []string) { h.tell("watch", params{"names": names}) }

// screenHost is a pi that has someone in front of it, in a terminal or through RPC.
type screenHost struct{ *host }

func (h screenHost) Show(widget []string, status string) {
	h.tell("show", params{"widget": append([]string{}, widget...), "status": status})
}

// ask opens a dialog, which the adapter closes at ctx's deadline. A null answer is no answer.
func (h screenHost) ask(ctx context.Context, method string, p params) (string, bool) {
	if deadline, ok := ctx.Deadline(); ok {
		p["timeout"] = time.Until(deadline).Milliseconds()
	}
	var answer *string
	if err := h.conn.Call(ctx, method, p, &answer); err != nil || answer == nil {
		return "", false
	}
	return *answer, true
}

func (h screenHost) Select(ctx context.Context, title string, options []string) (string, bool) {
	return h.ask(ctx, "select", params{"title": title, "options": options})
}

func (h screenHost) Input(ctx context.Context, title, initial string) (string, bool) {
	return h.ask(ctx, "input", params{"title": title, "initial": initial})
}

func (h screenHost) Browse(ctx context.Context, items []extension.Item) (string, bool) {
	return h.ask(ctx, "browse", params{"items": items})
}
