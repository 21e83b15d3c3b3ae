package loomi

// LastTick says when the latest tick ended, and what failed in it. Unlike [Folder.Status], it does not read the queue.
func (f Folder) LastTick() (at, failure string) {
	last, _ := f.object(statusFile) // the next tick replaces what cannot be read
	return last.Text("lastTickAt", "ts"), last.Text("lastError")
}
