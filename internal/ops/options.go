package ops

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/triggers"
)

// Values holds options as text, by their Name.
type Values map[string]string

// NeedsNoPrompt reports whether the values give a loop something other than a prompt to run.
func (v Values) NeedsNoPrompt() bool { return v["exec"]+v["flow"] != "" }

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
	Dollars
	// Object is JSON.
	Object
	// Pairs is NAME=VALUE, and may be given several times on a command line. See [JoinPairs].
	Pairs
)

// An Option is defined here once, for every front.
type Option struct {
	// Name is the tool parameter. Flag is the name on a command line, and is empty if there is none.
	Name, Flag string
	Kind       Kind
	Choices    []string
	// Help is for people. Hint is for the model, which pays for it in every request: empty where the name is enough.
	Help, Hint string
	// EditOnly marks what a new loop is given without a flag, and CreateOnly what cannot be changed.
	EditOnly, CreateOnly bool
	// FlagOnly options are not offered to the model. Updatable ones are, for a loop that exists too.
	FlagOnly, Updatable bool

	// get returns the loop's value as it would be typed.
	get func(loop.Loop) string
	// set is nil for the options that go into parsing the trigger.
	set func(*loop.Loop, string) error
	// fits says which loops take the option, and needs names them. A nil fits means all.
	fits  func(loop.Loop) bool
	needs string
	// guarded marks a limit, which a model may not loosen once the user has set it.
	guarded bool
	// shell marks a value that is a command.
	shell bool
}

// Value returns the option's value in l as it would be typed, or "" if it has none.
func (o Option) Value(l loop.Loop) string {
	if o.get == nil {
		return ""
	}
	return o.get(l)
}

// Fits reports whether the option has any meaning for l.
func (o Option) Fits(l loop.Loop) bool { return o.fits == nil || o.fits(l) }

// Params lists the options of a tool call that creates a loop, or of one that updates it.
func Params(update bool) []Option {
	return slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return o.FlagOnly || update && !o.Updatable })
}

// Flags lists the options of a command line that creates a loop, or of one that edits it.
func Flags(edit bool) []Option {
	return slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return o.Flag == "" || o.EditOnly && !edit || o.CreateOnly && edit })
}

var options = []Option{
	{
		Name: "trigger", Flag: "trigger", EditOnly: true, Help: "when the loop fires",
		Hint: `5m | 0 9 * * 1-5 | daily at 9am | in 20m | at 15:30 | event NAME | file:GLOB | after:ID | cron:5m event:NAME | idle (self-paced)`,
		get:  func(l loop.Loop) string { return triggers.Format(l.Trigger) },
	},
	{
		Name: "prompt", Flag: "prompt", EditOnly: true, Updatable: true, Help: "what the agent is told",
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
	limit(forPrompts(switchOption("readOnly", "read-only", "block every tool that could change something", func(l *loop.Loop) *bool { return &l.ReadOnly }))),
	onFiles(flagOnly(switchOption("duringRun", "during-run", "files that change during a run fire it again, for a loop that writes none", func(l *loop.Loop) *bool { return &l.DuringRun }))),
	switchOption("autoTask", "auto-task", "keep a task for each fire", func(l *loop.Loop) *bool { return &l.AutoTask }),
	switchOption("taskBacklog", "task-backlog", "on the event tasks:created: work through the pending tasks, then complete", func(l *loop.Loop) *bool { return &l.TaskBacklog }),

	forRuns(costOption("maxCostUsd", "max-cost", "stop a run at this many dollars", func(l *loop.Loop) *float64 { return &l.MaxCostUSD })),
	costOption("dailyCostUsd", "daily-cost", "hold the loop until midnight at this many dollars", func(l *loop.Loop) *float64 { return &l.DailyCostUSD }),
	costOption("totalCostUsd", "total-cost", "pause the loop at this many dollars", func(l *loop.Loop) *float64 { return &l.TotalCostUSD }),
	limit(forRuns(countOption("subAgentMaxTokens", "max-tokens", "stop a run at this many tokens, cached ones too", math.MaxInt32,
		func(l *loop.Loop) *int { return &l.SubAgent.MaxTokens }))),
	limit(forPrompts(countOption("maxTurns", "max-turns", "stop a run after this many model responses", math.MaxInt32,
		func(l *loop.Loop) *int { return &l.MaxTurns }))),
	limit(countOption("subAgentMaxIterations", "max-iterations", "pause the loop after this many runs", math.MaxInt32,
		func(l *loop.Loop) *int { return &l.SubAgent.MaxIterations })),
	flagOnly(forModels(countOption("totalTokens", "total-tokens", "pause the loop at this many tokens", math.MaxInt32,
		func(l *loop.Loop) *int { return &l.TotalTokens }))),

	commandOption("when", "when", "run only if this command exits 0; its output is attached", "shell: run only if it exits 0",
		func(l *loop.Loop) *string { return &l.When }),
	commandOption("onChange", "on-change", "run only if this command's output has changed", "shell: run only if its output changed",
		func(l *loop.Loop) *string { return &l.OnChange }),
	commandOption("until", "until", "complete the loop when this command exits 0", "shell: end the loop when it exits 0",
		func(l *loop.Loop) *string { return &l.Until }),
	commandOption("check", "check", "a run has succeeded only if this command then exits 0", "shell: decides if a run succeeded",
		func(l *loop.Loop) *string { return &l.Check }),
	timeOption("gateTimeoutMs", "gate-timeout", "time limit for each --when, --on-change, --until or --check command (default 30s)", "",
		func(l *loop.Loop) *int64 { return &l.GateTimeoutMs }),
	commandOption("exec", "exec", "run this command, and no model", "shell: run in place of a model", func(l *loop.Loop) *string { return &l.Exec }),
	{Name: "flow", Flag: "flow", Help: "run this .loop workflow file", Hint: ".loop file to run", get: func(l loop.Loop) string { return l.Flow.File }, set: setFlow},
	{
		Name: "vars", Flag: "var", Kind: Pairs, FlagOnly: true, Help: "NAME=VALUE for the workflow; may be repeated",
		get: getVars, set: setVars, fits: loop.Loop.Flows, needs: "a loop with --flow",
	},

	limit(choiceOption("isolation", "", "", func(l *loop.Loop) *loop.Isolation { return &l.Isolation }, loop.InProcess, loop.InSubAgent)),
	{
		Name: "subagent", Flag: "subagent", Kind: Switch, FlagOnly: true, Help: "run the prompt in a fresh child agent, not in the chat",
		get: func(l loop.Loop) string { return strconv.FormatBool(l.InSubAgent()) },
	},
	limit(outsideChat(timeOption("subAgentIterationTimeoutMs", "iteration-timeout", "stop a sub-agent, --exec or --flow after this long (default 10m)", "ms",
		func(l *loop.Loop) *int64 { return &l.SubAgent.IterationTimeoutMs }))),
	forSubAgent(textOption("goal", "goal", "what the sub-agent's runs are for", 1000, func(l *loop.Loop) *string { return &l.Goal })),
	hinted("regex", forSubAgent(textOption("successCriteria", "success-criteria", "pattern in an answer that has succeeded", 2000,
		func(l *loop.Loop) *string { return &l.SuccessCriteria }))),
	forSubAgent(textOption("failureCriteria", "failure-criteria", "pattern in an answer that has failed; it wins", 2000,
		func(l *loop.Loop) *string { return &l.FailureCriteria })),
	forSubAgent(textOption("stateFile", "state-file", "file in the project that the sub-agent keeps between runs", 1000,
		func(l *loop.Loop) *string { return &l.StateFile })),
	forSubAgent(textOption("subAgentModel", "model", "the sub-agent's model (default: this session's)", 200,
		func(l *loop.Loop) *string { return &l.SubAgent.Model })),
	limit(forSubAgent(Option{
		Name: "tools", Flag: "tools", Help: "the sub-agent's only tools, such as read,bash", Hint: "e.g. read,bash",
		get: func(l loop.Loop) string { return strings.Join(l.SubAgent.Tools, ",") }, set: setTools,
	})),
	limit(forSubAgent(switchOption("worktree", "worktree", "give each run a git worktree and branch, removed if unchanged",
		func(l *loop.Loop) *bool { return &l.SubAgent.Worktree }))),
	flagOnly(forSubAgent(textOption("runner", "runner", "pi (default), claude, codex, or a program's path", 1000,
		func(l *loop.Loop) *string { return &l.SubAgent.Runner }))),

	{
		Name: "launcher", Flag: "launcher", FlagOnly: true, CreateOnly: true, Help: "let this launcher define the loop; pi-loop launchers lists them",
		get: func(l loop.Loop) string { return l.Launcher },
	},
	{Name: "input", Flag: "input", Kind: Object, FlagOnly: true, CreateOnly: true, Help: "the launcher's input, a JSON object"},
}
