package loomi

// What a reader that polls can ask without reading the queue again.

import "slices"

// LastTick says when the latest tick ended, and what failed in it.
func (f Folder) LastTick() (at, failure string) {
	last, _ := f.object(statusFile) // the next tick replaces what cannot be read
	return last.Text("lastTickAt", "ts"), last.Text("lastError")
}

// HasDeadRun reports whether q has a run whose process has since died, which [Folder.QueueStamp] cannot show.
func (f Folder) HasDeadRun(q *Queue) bool { return slices.ContainsFunc(q.Pending, f.abandoned) }
