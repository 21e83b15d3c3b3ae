package extension

import (
	"slices"
	"sync"
	"sync/atomic"
)

// toolbox is the tools that are off until something turns them on, because each costs tokens in every request.
type toolbox struct {
	// tasks says that the tasks are our own, and so their tools' names too.
	launchers, tasks atomic.Bool

	mu sync.Mutex
	// offered is what the host was last told.
	offered []tool
}

func (s *Session) extraTools() (on []tool) {
	if s.toolbox.launchers.Load() {
		on = append(on, launcherTools...)
	}
	if s.toolbox.tasks.Load() && (s.settings().Tasks.Tools || s.desk.used.Load()) {
		on = append(on, taskTools()...)
	}
	if s.settings().MonitorTools {
		on = append(on, monitorTools...)
	}
	return on
}

// offerTools tells the host if the tools that are on have changed.
func (s *Session) offerTools() {
	s.toolbox.mu.Lock()
	defer s.toolbox.mu.Unlock()
	on := s.extraTools()
	if host, ok := s.host.(Toolbox); ok && s.ctx.Err() == nil && !slices.EqualFunc(on, s.toolbox.offered, func(a, b tool) bool { return a.name == b.name }) {
		s.toolbox.offered = on
		host.SetTools(describeTools(on))
	}
}
