package extension

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/pi-loop/pi-loop/internal/ops"
	"github.com/pi-loop/pi-loop/tasks"
	"github.com/pi-loop/pi-loop/widget"
)

// defaultWidth serves a host that does not say how wide it is.
const defaultWidth = 100

// screen remembers what is on show, so that the host hears only of changes.
type screen struct {
	width  atomic.Int64
	lines  []string
	status string
	work   []string
}

// SetWidth says how many columns the widget has.
func (s *Session) SetWidth(columns int) {
	s.screen.width.Store(int64(columns))
	s.wake()
}

func (s *Session) width() int { return cmp.Or(int(s.screen.width.Load()), defaultWidth) }

// draw is called after each step of the engine, which is often enough for a countdown in seconds.
func (s *Session) draw(views []ops.View, list []tasks.Task) {
	display, ok := s.host.(Display)
	if !ok {
		return
	}
	snapshot := widget.Snapshot{Now: s.loops.Now(), Problem: s.loops.Engine.Problem(), ShowCost: s.settings().SubAgent.ShowCostInStatusLine}
	snapshot.Decisions = int(s.inbox.pending.Load())
	for _, v := range views {
		snapshot.Rows = append(snapshot.Rows, v.Row())
	}
	for _, m := range s.monitors.List() {
		if m.Status.Live() {
			snapshot.Monitors = append(snapshot.Monitors, monitorRow(m))
		}
	}
	config := s.settings().Tasks
	if snapshot.Tasks.FoldTop = config.HiddenAt == "top"; !config.ShowAll {
		snapshot.Tasks.Visible = config.MaxVisible
	}
	for _, t := range list {
		snapshot.Tasks.List = append(snapshot.Tasks.List, widget.Task{ID: t.ID, Status: string(t.Status), Subject: t.Subject})
	}
	lines := widget.Lines(snapshot, s.width())
	if status := widget.Status(snapshot); status != s.screen.status || !slices.Equal(lines, s.screen.lines) {
		s.screen.lines, s.screen.status = lines, status
		display.Show(lines, status)
	}
}
