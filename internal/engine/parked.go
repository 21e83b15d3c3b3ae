package engine

import (
	"fmt"

	"github.com/pi-loop/pi-loop/loop"
)

// maxRestarts keeps a workflow that kills its process from doing so for ever.
const maxRestarts = 2

// Resume is [Engine.Fire] for the rest of one of l's workflow runs.
func (e *Engine) Resume(l loop.Loop, flowRun string) error {
	if l.Parks() && l.Parked.FlowRun != flowRun {
		return fmt.Errorf("loop #%s has the unfinished run %s; let that one end first", l.ID, l.Parked.FlowRun)
	}
	l.Parked.FlowRun = flowRun // so that it counts as no further run
	return e.ask(request{loop: l, flowRun: flowRun})
}

func (e *Engine) resumable(l loop.Loop) bool { return l.Parks() && e.Ready(l.Parked) }

// park returns what is left of a run that has ended, if the loop is to go on with it. left is what its action says.
// A run that was cut short goes on by itself, as a missed slot would, unless the user had asked for it by hand.
func park(l loop.Loop, run loop.Run, left loop.Parked, byHand bool) loop.Parked {
	var before loop.Parked
	if l.Parked.FlowRun == left.FlowRun {
		before = l.Parked
	}
	switch {
	case left.FlowRun == "" || l.Flow.File == "":
		return loop.Parked{}
	case run.Status == loop.Suspended:
	case byHand || l.CancelIter == run.IterID || l.Missed == loop.Skip || before.Restarts >= maxRestarts:
		return loop.Parked{}
	case run.Status == loop.Orphaned:
		left.Restarts = before.Restarts + 1
	case run.Status != loop.Cancelled:
		return loop.Parked{}
	}
	if left.TaskID, left.Tokens, left.CostUSD = run.TaskID, before.Tokens+run.Tokens.Total, before.CostUSD; run.CostUSD != nil {
		left.CostUSD += *run.CostUSD
	}
	return left
}

// orphanNotice says what becomes of a run whose process has died.
func orphanNotice(l loop.Loop) string {
	notice := fmt.Sprintf("Run %d of loop #%s never finished, and is recorded as orphaned.", l.LastRun.IterID, l.ID)
	if l.Parks() {
		return notice + " Its workflow goes on from the last finished step."
	} else if l.LastRun.FlowRun != "" {
		return notice + " `pi-loop flow resume " + l.LastRun.FlowRun + "` goes on with its workflow."
	}
	return notice
}
