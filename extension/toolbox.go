package extension

import (
	"slices"
	"sync"
	"sync/atomic"
)

// toolbox is the tools that are off until something turns them on, because each costs tokens in every request.
type toolbox struct {
	launchers atomic.Bool

	mu sync.Mutex
	// offered is what the host was last told.
	offered []tool
}

func (s *Session) extraTools() (on []tool) {
	if s.toolbox.launchers.Load() {
		on = append(on, launcherTools...)
	}
	return on
}

// offerTools tells the host if the tools that are on have changed.
func (s *Session) offerTools() {
	s.toolbox.mu.Lock()
	defer s.toolbox.mu.Unlock()
	on := s.extraTools()
	if host, ok := s.host.(Toolbox); ok && !slices.EqualFunc(on, s.toolbox.offered, func(a, b tool) bool { return a.name == b.name }) {
		s.toolbox.offered = on
		host.SetTools(describeTools(on))
	}
}
