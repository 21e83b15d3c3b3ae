// Package settings reads and changes a project's .pi/pi-loop-settings.json.
//
// The file is typed by people, so it may have comments, trailing commas and a byte order mark. A fault in one key
// gives a warning and leaves the others in force.
package settings

import (
	"path/filepath"
	"time"

	"github.com/pi-loop/pi-loop/loop"
)

// Scope says where loops are kept.
type Scope string

// The scopes.
const (
	Project Scope = "project"
	Session Scope = "session"
	Memory  Scope = "memory"
	Shared  Scope = "shared"
)

// Settings are the values in force.
type Settings struct {
	LoopScope Scope
	// MaxLoops is the most loops that may be active in a store.
	MaxLoops int
	// Debug turns on a log of the engine's decisions.
	Debug bool
	// UrgentFlushThresholds is how long a fire of each priority waits before it counts as overdue.
	UrgentFlushThresholds map[loop.Priority]time.Duration
}

// Default returns the settings of a project that has no file.
func Default() Settings {
	return Settings{
		LoopScope: Project,
		MaxLoops:  25,
		UrgentFlushThresholds: map[loop.Priority]time.Duration{
			loop.Defer: 24 * time.Hour, loop.Normal: 5 * time.Minute, loop.Urgent: 30 * time.Second, loop.Critical: 0,
		},
	}
}

// Path returns the settings file of the project in the folder dir.
func Path(dir string) string { return filepath.Join(dir, ".pi", "pi-loop-settings.json") }
