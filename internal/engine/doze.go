package engine

import (
	"os"
	"slices"
	"time"
)

const (
	// longestDoze bounds the delay of whatever neither a file nor a known time announces.
	longestDoze = 30 * time.Second
	// glanceEvery still notices a change within a second. Waking is most of what an idle process costs.
	glanceEvery = 800 * time.Millisecond
	// racyFor is longer than a tick of any file system's clock. Within one tick, a second write leaves the same time.
	racyFor = 2 * time.Second
)

// A doze lasts until a time, for as long as the inputs keep their stamp. A nil stamp allows none.
type doze struct {
	stamp []int64
	until time.Time
}

// stamp is called with the stepping lock held.
func (e *Engine) stamp() (stamp []int64) {
	if e.Inputs == nil {
		return nil
	}
	for _, path := range append(slices.Clip(e.Inputs), e.mailbox.Path()) {
		if info, err := os.Stat(path); err != nil {
			stamp = append(stamp, 0)
		} else if time.Since(info.ModTime()).Abs() < racyFor {
			return nil
		} else {
			stamp = append(stamp, info.ModTime().UnixNano(), info.Size(), int64(info.Mode()))
		}
	}
	return stamp
}

// dozes reports whether a step would find nothing to do, and if so how long to wait for the next look.
func (e *Engine) dozes() (time.Duration, bool) {
	e.stepping.Lock()
	defer e.stepping.Unlock()
	if e.doze.stamp == nil || !slices.Equal(e.doze.stamp, e.stamp()) {
		return 0, false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	if !now.Before(e.doze.until) || now.Before(e.lastStep) || now.Sub(e.lastStep) > asleepAfter {
		return 0, false
	}
	for _, a := range e.armed {
		if e.resumable(a.loop) {
			return 0, false
		}
	}
	e.lastStep = now
	return min(e.doze.until.Sub(e.Now()), glanceEvery), true
}
