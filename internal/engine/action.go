package engine

import (
	"context"

	"github.com/pi-loop/pi-loop/loop"
)

// An Action carries out fires. The engine calls its methods with a lock held, so they must not block or call the
// engine. An action that becomes able to admit more calls [Engine.Wake].
type Action interface {
	// Admits reports whether a fire of l can start now. overdue says that it has waited past its priority's threshold.
	Admits(l loop.Loop, overdue bool) bool
	// Start takes whatever place Admits saw free. The engine calls run once, on a goroutine of its own; run must
	// return soon after ctx ends.
	Start(f Fire) (run func(ctx context.Context) Result)
}

// A Fire is one claimed run of a loop.
type Fire struct {
	Loop loop.Loop
	Run  loop.Run
	// Event is the newest of the events that the fire stands for, if there are any.
	Event Event
	// Guest marks a fire that another extension asked for. Its loop is not in the store, and it leaves no record.
	Guest bool
}

// An Event is a name and its payload, which is JSON.
type Event struct {
	Name    string
	Payload []byte
}

// A Result is what an action reports.
type Result struct {
	// NotStarted means that the action turned out to be busy and did nothing. The claim is undone, and the fire waits.
	NotStarted bool
	Status     loop.RunStatus
	Answer     string
	Error      string
	Model      string
	Tokens     loop.Tokens
	CostUSD    *float64
}
