// Package loop defines the records that pi-loop stores: a [Loop], which is a trigger, a prompt and limits, and a
// [Run], which says what happened when it fired.
//
// The JSON names are the stored format and stay compatible between releases. A Loop is a value: copying one is safe,
// provided that slices and pointers in it are replaced, never written through.
package loop

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// MaxPrompt is the longest prompt, in characters.
const MaxPrompt = 32768

// A Loop is a definition together with the state of its runs.
type Loop struct {
	ID      string  `json:"id"`
	Prompt  string  `json:"prompt"`
	Trigger Trigger `json:"trigger"`
	Status  Status  `json:"status"`
	// StatusReason says in words why the loop is not active.
	StatusReason string `json:"statusReason,omitempty"`
	// PausedBy is set while the loop is paused.
	PausedBy  Actor  `json:"pausedBy,omitempty"`
	Recurring bool   `json:"recurring"`
	CreatedAt Millis `json:"createdAt"`
	UpdatedAt Millis `json:"updatedAt"`
	// ExpiresAt is the last moment at which a slot may fall. Zero means never.
	ExpiresAt Millis `json:"expiresAt,omitempty"`
	// Expires is the lifetime that was asked for, such as "30d" or "never". Empty means the default.
	Expires string `json:"expires,omitempty"`

	// MaxFires completes the loop after that many fires. Zero means no limit.
	MaxFires int `json:"maxFires,omitempty"`
	// MaxPerHour limits the runs that events or the loop itself cause. Zero means [DefaultMaxPerHour].
	MaxPerHour int `json:"maxPerHour,omitempty"`
	// Priority orders waiting fires. Empty means [Normal].
	Priority Priority `json:"priority,omitempty"`
	// Missed says what becomes of slots that pass while nothing runs the loop. Empty means [CatchUp].
	Missed      Missed  `json:"missed,omitempty"`
	ReadOnly    bool    `json:"readOnly,omitempty"`
	AutoTask    bool    `json:"autoTask,omitempty"`
	TaskBacklog bool    `json:"taskBacklog,omitempty"`
	Dynamic     Dynamic `json:"dynamic,omitzero"`
	// DuringRun has files that change during the loop's own run trigger it too.
	DuringRun bool `json:"duringRun,omitempty"`

	// Isolation says where the prompt runs. Empty means [InProcess].
	Isolation       Isolation `json:"isolation,omitempty"`
	Goal            string    `json:"goal,omitempty"`
	SuccessCriteria string    `json:"successCriteria,omitempty"`
	FailureCriteria string    `json:"failureCriteria,omitempty"`
	StateFile       string    `json:"stateFile,omitempty"`
	SubAgent        SubAgent  `json:"subAgent,omitzero"`

	// Exec is a shell command that runs in place of a model.
	Exec string `json:"exec,omitempty"`
	// Flow is a workflow that runs in place of the prompt.
	Flow Flow `json:"flow,omitzero"`
	// Tick is work on the decision queue, which runs in place of the prompt.
	Tick Tick `json:"tick,omitzero"`
	// When, OnChange and Until are shell commands that decide whether a run is needed, and Check one that decides
	// whether it succeeded. GateTimeoutMs limits each; zero means 30 seconds.
	When          string `json:"when,omitempty"`
	OnChange      string `json:"onChange,omitempty"`
	Until         string `json:"until,omitempty"`
	Check         string `json:"check,omitempty"`
	GateTimeoutMs int64  `json:"gateTimeoutMs,omitempty"`

	// MaxTurns and MaxCostUSD limit one run, as SubAgent.MaxTokens does. Zero means no limit, in all five.
	MaxTurns     int     `json:"maxTurns,omitempty"`
	MaxCostUSD   float64 `json:"maxCostUsd,omitempty"`
	DailyCostUSD float64 `json:"dailyCostUsd,omitempty"`
	TotalCostUSD float64 `json:"totalCostUsd,omitempty"`
	TotalTokens  int     `json:"totalTokens,omitempty"`
	// ModelLimits names the limits that the model set, and so may raise. All others are the user's.
	ModelLimits []string `json:"modelLimits,omitempty"`

	// Launcher is the id of the launcher that defined the loop, and InstanceID what it knows an [Loop.Instance] by.
	Launcher   string `json:"launcher,omitempty"`
	InstanceID string `json:"instanceId,omitempty"`
	// Imported says which entry of a file the loop came from.
	Imported Imported `json:"imported,omitzero"`

	// Away is set from the start of a push to a cluster until the end of the pull that brings the loop back.
	Away Away `json:"cluster,omitzero"`

	// SlotAt is the schedule's cursor: every slot up to and including it has been run or skipped.
	SlotAt Millis `json:"slotAt,omitempty"`
	// Queued is the ends of another loop's runs, and the webhooks, that this one has yet to fire for.
	Queued Queued `json:"queued,omitzero"`
	// Delivery identifies the last webhook that was queued.
	Delivery string `json:"delivery,omitempty"`
	// FireCount counts the runs that the trigger started. Skips and manual runs are left out.
	FireCount int `json:"fireCount"`
	// IterCount is the number of the newest run record, of any kind.
	IterCount           int `json:"iterCount,omitempty"`
	ConsecutiveFailures int `json:"consecutiveFailures,omitempty"`
	// RunCount counts the runs in which the action started, manual ones too.
	RunCount         int   `json:"runCount,omitempty"`
	CumulativeTokens int64 `json:"cumulativeTokens,omitempty"`
	// CumulativeCostUSD is the known cost. Unpriced says that some use had no known price, and is not in it.
	CumulativeCostUSD float64 `json:"cumulativeCostUsd,omitempty"`
	Unpriced          bool    `json:"unpriced,omitempty"`
	// Hold is set while a daily limit keeps an active loop from firing.
	Hold Hold `json:"hold,omitzero"`
	// Parked is a run of the workflow that has yet to end. Until it has, the loop starts no other.
	Parked Parked `json:"parked,omitzero"`
	// Summary is what a sub-agent is told of the run before.
	Summary string `json:"summary,omitempty"`
	// CancelIter asks the owner to stop the run with that number.
	CancelIter int `json:"cancelIter,omitempty"`
	// FireAsked asks the owner for one run outside the trigger. A new owner drops it.
	FireAsked bool `json:"fireAsked,omitempty"`
	// RecentFires holds the start times that count against MaxPerHour.
	RecentFires []Millis `json:"recentFires,omitempty"`
	// Owner is the process that fires the loop, for as long as that process lives.
	Owner Owner `json:"owner,omitzero"`
	// NextTurn is a process that waits to run the loop by hand. While it lives, no other starts a run.
	NextTurn Owner `json:"nextTurn,omitzero"`
	// ActiveRun is claimed and not finished.
	ActiveRun Run `json:"activeRun,omitzero"`
	// LastRun is the newest finished record.
	LastRun Run `json:"lastRun,omitzero"`
}

// DefaultMaxPerHour applies to a loop without a MaxPerHour of its own.
const DefaultMaxPerHour = 60

// Key identifies the loop among those of all stores, and those that have been deleted.
func (l Loop) Key() string { return l.ID + "@" + strconv.FormatInt(int64(l.CreatedAt), 10) }

// Title is the prompt, or the command or workflow of a loop that has none.
func (l Loop) Title() string { return cmp.Or(l.Prompt, l.Exec, l.Flow.File) }

// InChat reports whether the loop's prompt runs as a turn in the chat.
func (l Loop) InChat() bool { return l.Prompts() && l.Isolation != InSubAgent }

// InSubAgent reports whether the loop's prompt runs in a child agent.
func (l Loop) InSubAgent() bool { return l.Prompts() && l.Isolation == InSubAgent }

// Prompts reports whether the loop's action is to give its prompt to an agent.
func (l Loop) Prompts() bool { return l.Exec == "" && !l.Ticks() && !l.Flows() }

// Flows reports whether the loop runs a workflow.
func (l Loop) Flows() bool { return l.Flow.File != "" }

// Parks reports whether the loop has a workflow run to go on with.
func (l Loop) Parks() bool { return l.Parked.FlowRun != "" }

// Ticks reports whether the loop works on the decision queue.
func (l Loop) Ticks() bool { return l.Tick.Job != "" }

// UsesModel reports whether a run can cost money.
func (l Loop) UsesModel() bool { return l.Prompts() || l.Tick.Agent || l.Flow.Agents }

// InstancePrefix begins the id of each [Loop.Instance].
const InstancePrefix = "i"

// Instance reports whether the loop is in no file, and ends with its session.
func (l Loop) Instance() bool { return strings.HasPrefix(l.ID, InstancePrefix) }

// Gated reports whether the loop has a command that runs before or after its action.
func (l Loop) Gated() bool { return l.When+l.OnChange+l.Until+l.Check != "" }

// DollarLimited reports whether the loop has a limit that depends on knowing prices.
func (l Loop) DollarLimited() bool { return max(l.MaxCostUSD, l.DailyCostUSD, l.TotalCostUSD) > 0 }

// Running reports whether a run is claimed and not finished.
func (l Loop) Running() bool { return l.ActiveRun.IterID != 0 }

// Unhealthy reports whether the last three runs all failed.
func (l Loop) Unhealthy() bool { return l.ConsecutiveFailures >= 3 }

// UsedUp reports whether the loop has had every fire that it was allowed.
func (l Loop) UsedUp() bool {
	return !l.Recurring && l.FireCount > 0 || l.MaxFires > 0 && l.FireCount >= l.MaxFires
}

// PastExpiry reports whether now is later than the loop's expiry.
func (l Loop) PastExpiry(now time.Time) bool { return l.ExpiresAt != 0 && At(now) > l.ExpiresAt }

// Status is a loop's place in its life.
type Status string

// The statuses of a loop. Only an active loop fires.
const (
	Active    Status = "active"
	Paused    Status = "paused"
	Completed Status = "completed"
	Expired   Status = "expired"
	// Remote means that a cluster has the loop. Nothing here fires or changes it, not even by hand.
	Remote Status = "remote"
)

// Ended reports whether the status is one that pruning removes.
func (s Status) Ended() bool { return s == Completed || s == Expired }

// Actor is who or what changed a loop.
type Actor string

// The actors.
const (
	User  Actor = "user"
	Model Actor = "model"
	Limit Actor = "limit"
)

// Priority orders the fires that wait for a busy agent.
type Priority string

// The priorities, lowest first.
const (
	Defer    Priority = "defer"
	Normal   Priority = "normal"
	Urgent   Priority = "urgent"
	Critical Priority = "critical"
)

// Missed is a policy for slots that pass while pi is closed or the machine sleeps.
type Missed string

// The policies for missed slots.
const (
	CatchUp Missed = "catch-up"
	Skip    Missed = "skip"
)

// Isolation says where a loop's prompt runs.
type Isolation string

// The places where a prompt can run.
const (
	InProcess  Isolation = "in-process"
	InSubAgent Isolation = "sub-agent"
)

// Dynamic is what a self-paced loop carries from one wake to the next.
type Dynamic struct {
	Goal         string `json:"goal"`
	State        string `json:"state,omitempty"`
	Metrics      string `json:"metrics,omitempty"`
	DoneCriteria string `json:"doneCriteria,omitempty"`
	Iteration    int    `json:"iteration"`
	NextWakeAt   Millis `json:"nextWakeAt,omitempty"`
	// AwaitingUpdate is true from a wake until the model reports its progress.
	AwaitingUpdate bool   `json:"awaitingUpdate,omitempty"`
	LastUpdatedAt  Millis `json:"lastUpdatedAt,omitempty"`
}

// SubAgent holds the settings of a loop that runs in a child agent.
type SubAgent struct {
	// Runner is "claude", "codex" or a program. Empty means pi.
	Runner string `json:"runner,omitempty"`
	// Model and Thinking default to the parent's.
	Model    string `json:"model,omitempty"`
	Thinking string `json:"thinking,omitempty"`
	// Tools, unless it is nil, are the only tools that the child has.
	Tools    []string `json:"tools,omitempty"`
	Worktree bool     `json:"worktree,omitempty"`
	// Cwd is a folder in the project for the child to start in.
	Cwd string `json:"cwd,omitempty"`
	// MaxTokens limits one run, and MaxIterations the loop's RunCount. Both hold for a loop in the chat too.
	MaxTokens     int `json:"maxTokens,omitempty"`
	MaxIterations int `json:"maxIterations,omitempty"`
	// IterationTimeoutMs defaults to the setting subAgent.defaultIterationTimeoutMs.
	IterationTimeoutMs int64 `json:"iterationTimeoutMs,omitempty"`
}

// UsesPi reports whether the child is pi, as it is by default.
func (s SubAgent) UsesPi() bool { return s.Runner == "" || s.Runner == "pi" }

// A Flow is a .loop file, with values for its variables.
type Flow struct {
	// File is absolute, or relative to the project.
	File string            `json:"file"`
	Vars map[string]string `json:"vars,omitempty"`
	// Agents says that the file had agent steps when the loop was last edited, or that one has run since.
	Agents bool `json:"agents,omitempty"`
}

// Parked is a workflow run that waits for an answer, or was cut short.
type Parked struct {
	FlowRun string `json:"flowRun"`
	// Key names the first of its waits, and Question is the start of what that asks. One that was cut short has neither.
	Key      string `json:"key,omitempty"`
	Question string `json:"question,omitempty"`
	Deadline Millis `json:"deadline,omitempty"`
	// JournalSize is the length of its journal while no answer has come.
	JournalSize int64 `json:"journalSize,omitempty"`
	// Tokens and CostUSD are what it has used so far, which count against the limits on one run.
	Tokens  int64   `json:"tokens,omitempty"`
	CostUSD float64 `json:"costUsd,omitempty"`
	TaskID  string  `json:"taskId,omitempty"`
	// Restarts counts the times in a row that its process has died.
	Restarts int `json:"restarts,omitempty"`
}

// A Tick says what a loop does with the decision queue.
type Tick struct {
	// Job is [TickJob], "brief" or "wrap".
	Job string `json:"job"`
	// DataDir is the queue's folder. Empty means the user's own.
	DataDir string `json:"dataDir,omitempty"`
	// Agent has an agent pull signals too.
	Agent bool `json:"agent,omitempty"`
}

// TickJob turns new signals into decisions.
const TickJob = "tick"

// Queued is events that wait in the store, merged into one.
type Queued struct {
	Count int    `json:"count"`
	First Millis `json:"first"`
	Last  Millis `json:"last"`
	// Payload is the JSON of the newest.
	Payload string `json:"payload"`
}

// Imported lets a later import recognise a loop: by its name if the entry has one, and as unchanged by its digest.
type Imported struct {
	Name   string `json:"name,omitempty"`
	Digest string `json:"digest"`
}

// Away says where a loop was pushed to, and how far the move has come.
type Away struct {
	// ID names the loop on the cluster. No id is used twice.
	ID        string `json:"id"`
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	Queue     string `json:"queue"`
	// Status is the one that the loop had when it left.
	Status Status `json:"status"`
	// Arrived means that the cluster has confirmed the push.
	Arrived bool `json:"arrived,omitempty"`
	// Taker is set once a pull has begun. The cluster gives a loop up to one taker only.
	Taker string `json:"taker,omitempty"`
}

// A Hold keeps a loop from firing until the local day ends, or its limit is raised.
type Hold struct {
	Until  Millis `json:"until"`
	Reason string `json:"reason"`
}

// An Owner identifies one running engine.
type Owner struct {
	// Token names the lock that the process holds while it lives. No token is used twice.
	Token   string `json:"token"`
	Session string `json:"session"`
	PID     int    `json:"pid"`
}

// Millis is an instant in Unix milliseconds. Zero means none.
type Millis int64

// At converts t, and maps the zero time to zero.
func At(t time.Time) Millis {
	if t.IsZero() {
		return 0
	}
	return Millis(t.UnixMilli())
}

// Time converts m, and maps zero to the zero time.
func (m Millis) Time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m))
}
