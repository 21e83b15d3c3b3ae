package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pi-loop/pi-loop/internal/text"
	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/triggers"
)

// Values holds options as text, by their Name.
type Values map[string]string

// Kind is the type of an option's value.
type Kind int

// The kinds of value.
const (
	Text Kind = iota
	// Switch needs no value on a command line.
	Switch
	Integer
	// Millis is a duration on a command line, and a number of milliseconds in a tool call.
	Millis
)

// An Option is defined here once, for every front.
type Option struct {
	// Name is the tool parameter. Flag is the name on a command line, and is empty if there is none.
	Name, Flag string
	Kind       Kind
	Choices    []string
	// Help is for people. Hint is for the model, which pays for it in every request: empty where the name is enough.
	Help, Hint string
	// EditOnly marks what a new loop is given without a flag.
	EditOnly bool

	// get returns the loop's value as it would be typed.
	get func(loop.Loop) string
	// set is nil for the options that go into parsing the trigger.
	set func(*loop.Loop, string) error
	// subAgent marks an option that only a sub-agent loop takes.
	subAgent bool
}

// Value returns the option's value in l as it would be typed, or "" if it has none.
func (o Option) Value(l loop.Loop) string {
	if o.get == nil {
		return ""
	}
	return o.get(l)
}

// Options lists every option of a loop.
func Options() []Option { return options }

// Flags lists the options of a command line that creates a loop, or of one that edits it.
func Flags(edit bool) []Option {
	return slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return o.Flag == "" || o.EditOnly && !edit })
}

var options = []Option{
	{
		Name: "trigger", Flag: "trigger", EditOnly: true, Help: "when the loop fires",
		Hint: `5m | 0 9 * * 1-5 | daily at 9am | in 20m | at 15:30 | event NAME | cron:5m event:NAME | idle (self-paced)`,
		get:  func(l loop.Loop) string { return triggers.Format(l.Trigger) },
	},
	{
		Name: "prompt", Flag: "prompt", EditOnly: true, Help: "what the agent is told",
		get: func(l loop.Loop) string { return l.Prompt }, set: setPrompt,
	},
	{Name: "triggerType", Choices: []string{"cron", "event", "hybrid", "idle"}},
	{
		Name: "tz", Flag: "tz", Help: "IANA time zone of the schedule (default: local)",
		get: func(l loop.Loop) string { return l.Trigger.TZ },
	},
	{
		Name: "filter", Flag: "filter", Help: `events that count: '{"key":"value"}' or regex:PATTERN`, Hint: "JSON object or regex:PATTERN",
		get: func(l loop.Loop) string { return l.Trigger.Listens().Filter }, set: setFilter,
	},
	{
		Name: "debounceMs", Flag: "debounce", Kind: Millis, Help: "least time from one fire to the next by an event (hybrid: 30s)",
		get: func(l loop.Loop) string { return formatMillis(l.Trigger.DebounceMs) }, set: setDebounce,
	},
	switchOption("recurring", "recurring", "fire more than once; --recurring=false for once", func(l *loop.Loop) *bool { return &l.Recurring }),
	countOption("maxFires", "max-fires", "complete after this many fires (self-paced: 20)", math.MaxInt32, func(l *loop.Loop) *int { return &l.MaxFires }),
	countOption("maxPerHour", "max-per-hour", "pause an event or self-paced loop past this many runs an hour (default 60)", 3600,
		func(l *loop.Loop) *int { return &l.MaxPerHour }),
	{
		Name: "expires", Flag: "expires", Help: "lifetime, such as 30d, or never (default: 7 days from the first fire)", Hint: "30d or never; default 7d",
		get: func(l loop.Loop) string { return l.Expires }, set: setExpires,
	},
	choiceOption("missed", "missed", "slots missed while closed or asleep (default catch-up: one run)",
		func(l *loop.Loop) *loop.Missed { return &l.Missed }, loop.CatchUp, loop.Skip),
	choiceOption("priority", "priority", "order of waiting fires; critical steers a running turn (default normal)",
		func(l *loop.Loop) *loop.Priority { return &l.Priority }, loop.Defer, loop.Normal, loop.Urgent, loop.Critical),
	switchOption("readOnly", "read-only", "block every tool that could change something", func(l *loop.Loop) *bool { return &l.ReadOnly }),
	switchOption("autoTask", "", "", func(l *loop.Loop) *bool { return &l.AutoTask }),
	switchOption("taskBacklog", "", "", func(l *loop.Loop) *bool { return &l.TaskBacklog }),

	choiceOption("isolation", "", "", func(l *loop.Loop) *loop.Isolation { return &l.Isolation }, loop.InProcess, loop.InSubAgent),
	forSubAgent(textOption("goal", 1000, func(l *loop.Loop) *string { return &l.Goal })),
	forSubAgent(textOption("successCriteria", 2000, func(l *loop.Loop) *string { return &l.SuccessCriteria })),
	forSubAgent(textOption("failureCriteria", 2000, func(l *loop.Loop) *string { return &l.FailureCriteria })),
	forSubAgent(textOption("stateFile", 1000, func(l *loop.Loop) *string { return &l.StateFile })),
	forSubAgent(textOption("subAgentModel", 200, func(l *loop.Loop) *string { return &l.SubAgent.Model })),
	forSubAgent(countOption("subAgentMaxTokens", "", "", math.MaxInt32, func(l *loop.Loop) *int { return &l.SubAgent.MaxTokens })),
	forSubAgent(countOption("subAgentMaxIterations", "", "", math.MaxInt32, func(l *loop.Loop) *int { return &l.SubAgent.MaxIterations })),
	{Name: "subAgentIterationTimeoutMs", Kind: Millis, subAgent: true},
}

func forSubAgent(o Option) Option {
	o.subAgent = true
	return o
}

func switchOption(name, flag, help string, field func(*loop.Loop) *bool) Option {
	return Option{
		Name: name, Flag: flag, Help: help, Kind: Switch,
		get: func(l loop.Loop) string { return strconv.FormatBool(*field(&l)) },
		set: func(l *loop.Loop, s string) (err error) {
			if *field(l), err = strconv.ParseBool(s); err != nil {
				return fmt.Errorf("%s is neither true nor false", text.Quote(s))
			}
			return nil
		},
	}
}

// countOption is a limit, which the word "none" removes.
func countOption(name, flag, help string, most int, field func(*loop.Loop) *int) Option {
	return Option{
		Name: name, Flag: flag, Help: help, Kind: Integer,
		get: func(l loop.Loop) string {
			if *field(&l) == 0 {
				return ""
			}
			return strconv.Itoa(*field(&l))
		},
		set: func(l *loop.Loop, s string) error {
			n, err := strconv.Atoi(s)
			if (err != nil || n < 1 || n > most) && s != "none" {
				return fmt.Errorf("%s is not a whole number from 1 to %d; give one, or none", text.Quote(s), most)
			}
			*field(l) = n
			return nil
		},
	}
}

func choiceOption[T ~string](name, flag, help string, field func(*loop.Loop) *T, choices ...T) Option {
	o := Option{
		Name: name, Flag: flag, Help: help,
		get: func(l loop.Loop) string { return string(*field(&l)) },
		set: func(l *loop.Loop, s string) error {
			*field(l) = T(s)
			return nil
		},
	}
	for _, c := range choices {
		o.Choices = append(o.Choices, string(c))
	}
	return o
}

func textOption(name string, most int, field func(*loop.Loop) *string) Option {
	return Option{
		Name: name,
		get:  func(l loop.Loop) string { return *field(&l) },
		set: func(l *loop.Loop, s string) error {
			*field(l) = s
			return checkLength(s, most)
		},
	}
}

func checkLength(s string, most int) error {
	if n := utf8.RuneCountInString(s); n > most {
		return fmt.Errorf("%d characters are more than the %d allowed; put the details in a file and refer to it", n, most)
	}
	return nil
}

func setPrompt(l *loop.Loop, s string) error {
	if s == "" {
		return errors.New("it is empty; say what the agent should do")
	}
	l.Prompt = s
	return checkLength(s, loop.MaxPrompt)
}

var errNoEvent = errors.New("only an event or hybrid loop takes it; remove it, or put quotes around it if it is part of the prompt")

func setFilter(l *loop.Loop, s string) error {
	switch {
	case l.Trigger.Type == loop.Event:
		l.Trigger.Filter = s
	case l.Trigger.Type == loop.Hybrid:
		l.Trigger.Event.Filter = s
	case s != "":
		return errNoEvent
	}
	return checkLength(s, 2000)
}

func setDebounce(l *loop.Loop, s string) error {
	if s == "0" || s == "none" {
		s = "0s"
	}
	d, err := triggers.ParseDuration(s)
	if err == nil && d > 0 && l.Trigger.Listens().Source == "" {
		return errNoEvent
	}
	l.Trigger.DebounceMs = d.Milliseconds()
	return err
}

func setExpires(l *loop.Loop, s string) error {
	switch l.Expires = strings.ToLower(s); l.Expires {
	case "never":
		return nil
	case "default":
		l.Expires = ""
		return nil
	}
	if _, err := triggers.ParseDuration(s); err != nil {
		return fmt.Errorf("%w, or never", err)
	}
	return nil
}

func formatMillis(ms int64) string {
	if ms == 0 {
		return ""
	}
	return text.Duration(time.Duration(ms) * time.Millisecond)
}
