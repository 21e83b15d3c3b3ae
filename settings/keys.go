package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pi-loop/pi-loop/loop"
)

// A Key is one setting.
type Key struct {
	// Name has a dot between the names of nested objects.
	Name string
	Help string
	// Choices lists every allowed value, where they are few.
	Choices []string

	// parse checks a value's text, and returns it with the type that it has in the file.
	parse func(string) (any, error)
	// set and get are nil for a key that the TypeScript extension defined and that nothing here reads. Such a key is
	// checked, and kept in the file.
	set func(*Settings, any)
	get func(Settings) any
}

// Value returns the key's value in s, as a person would type it.
func (k Key) Value(s Settings) string { return fmt.Sprint(k.get(s)) }

// Keys lists the settings that have an effect.
func Keys() []Key {
	return slices.DeleteFunc(slices.Clone(keys), func(k Key) bool { return k.set == nil })
}

var scopes = []string{"project", "session", "memory", "shared"}

var keys = []Key{
	bound(choice("loopScope", scopes...), "where loops are kept; applies after /reload",
		func(s *Settings) *string { return (*string)(&s.LoopScope) }),
	bound(integer("maxLoops", 1, 250), "the most active loops", func(s *Settings) *int { return &s.MaxLoops }),
	bound(boolean("debug"), "log to .pi/loops/debug.log; applies after /reload", func(s *Settings) *bool { return &s.Debug }),
	threshold(loop.Defer), threshold(loop.Normal), threshold(loop.Urgent), threshold(loop.Critical),

	choice("taskScope", scopes...),
	choice("autoClear", "never", "on_list_complete", "on_task_complete"),
	choice("sortOrder", "id", "status", "recent", "oldest"),
	choice("hiddenAt", "top", "bottom"),
	positive("maxVisible"),
	boolean("showAll"),
	positive("taskThreshold"),
	choice("subAgent.defaultIsolation", "in-process", "sub-agent"),
	positive("subAgent.activeIterationsMax"),
	positive("subAgent.defaultIterationTimeoutMs"),
	positive("subAgent.defaultIterationTokenBudget.in"),
	positive("subAgent.defaultIterationTokenBudget.out"),
	anything("subAgent.piBinary"),
	anything("subAgent.envOverrides"),
	boolean("subAgent.registerBackgroundWorkProvider"),
	boolean("subAgent.honorCapabilityCeiling"),
	boolean("subAgent.criticalInterruptsAll"),
	boolean("subAgent.showCostInStatusLine"),
	boolean("subAgent.useLlmEvaluator"),
}

// bound ties a key to a field of Settings. T must be the type that the key's parse returns.
func bound[T any](k Key, help string, field func(*Settings) *T) Key {
	k.Help = help
	k.set = func(s *Settings, v any) { *field(s), _ = v.(T) }
	k.get = func(s Settings) any { return *field(&s) }
	return k
}

func threshold(p loop.Priority) Key {
	k := integer("urgentFlushThresholds."+string(p), 0, math.MaxInt32)
	k.Help = "milliseconds until a waiting " + string(p) + " fire is overdue"
	k.set = func(s *Settings, v any) {
		ms, _ := v.(int)
		s.UrgentFlushThresholds[p] = time.Duration(ms) * time.Millisecond
	}
	k.get = func(s Settings) any { return s.UrgentFlushThresholds[p].Milliseconds() }
	return k
}

func choice(name string, choices ...string) Key {
	return Key{Name: name, Choices: choices, parse: func(s string) (any, error) {
		if s = strings.ToLower(s); slices.Contains(choices, s) {
			return s, nil
		}
		return nil, errors.New("use one of " + strings.Join(choices, ", "))
	}}
}

func boolean(name string) Key {
	k := choice(name, "false", "true")
	word := k.parse
	k.parse = func(s string) (any, error) {
		v, err := word(s)
		return v == "true", err
	}
	return k
}

func positive(name string) Key { return integer(name, 1, math.MaxInt32) }

func integer(name string, least, most int) Key {
	return Key{Name: name, parse: func(s string) (any, error) {
		n, err := strconv.ParseFloat(s, 64)
		if err != nil || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
			return nil, fmt.Errorf("use a whole number from %d to %d", least, most)
		}
		return int(n), nil
	}}
}

func anything(name string) Key {
	return Key{Name: name, parse: func(s string) (any, error) { return s, nil }}
}
