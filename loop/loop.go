// Package loop defines the records that pi-loop stores: a [Loop], which is a trigger, a prompt and limits, and a
// [Run], which says what happened when it fired.
//
// The JSON names are the stored format and stay compatible between releases. A Loop is a value: copying one is safe,
// provided that slices and pointers in it are replaced, never written through.
package loop

import "time"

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

	// Isolation says where the prompt runs. Empty means [InProcess].
	Isolation       Isolation `json:"isolation,omitempty"`
	Goal            string    `json:"goal,omitempty"`
	SuccessCriteria string    `json:"successCriteria,omitempty"`
	FailureCriteria string    `json:"failureCriteria,omitempty"`
	StateFile       string    `json:"stateFile,omitempty"`
	SubAgent        SubAgent  `json:"subAgent,omitzero"`

	// SlotAt is the schedule's cursor: every slot up to and including it has been run or skipped.
	SlotAt Millis `json:"slotAt,omitempty"`
	// FireCount counts the runs that the trigger started. Skips and manual runs are left out.
	FireCount int `json:"fireCount"`
	// IterCount is the number of the newest run record, of any kind.
	IterCount           int `json:"iterCount,omitempty"`
	ConsecutiveFailures int `json:"consecutiveFailures,omitempty"`
	// RecentFires holds the start times that count against MaxPerHour.
	RecentFires []Millis `json:"recentFires,omitempty"`
	// Owner is the process that fires the loop, for as long as that process lives.
	Owner Owner `json:"owner,omitzero"`
	// ActiveRun is claimed and not finished.
	ActiveRun Run `json:"activeRun,omitzero"`
	// LastRun is the newest finished record.
	LastRun Run `json:"lastRun,omitzero"`
}

// DefaultMaxPerHour applies to a loop without a MaxPerHour of its own.
const DefaultMaxPerHour = 60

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
	Model              string `json:"model,omitempty"`
	MaxTokens          int    `json:"maxTokens,omitempty"`
	MaxIterations      int    `json:"maxIterations,omitempty"`
	IterationTimeoutMs int64  `json:"iterationTimeoutMs,omitempty"`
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
