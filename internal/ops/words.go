package ops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pi-loop/pi-loop/internal/engine"
	"github.com/pi-loop/pi-loop/internal/text"
	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/triggers"
	"github.com/pi-loop/pi-loop/widget"
)

// Row returns the loop as the widget shows it.
func (v View) Row() widget.Row {
	row := widget.Row{
		ID: v.ID, Status: v.Status, Prompt: v.Prompt, Armed: v.Armed, Next: v.Next,
		Trigger: join(" · ", append([]string{triggers.Label(v.Trigger)}, v.badges()...)...),
		State:   v.state("next in " + text.Wait(v.Next.Sub(v.At))),
	}
	if v.LastRun.IterID != 0 {
		row.Last = "last " + string(v.LastRun.Status)
	}
	if v.Unhealthy() {
		row.Last = fmt.Sprintf("unhealthy: %d failed", v.ConsecutiveFailures)
	}
	if run := cmp.Or(v.ActiveRun, v.LastRun); v.me.Token != "" && run.Owner == v.me {
		row.FiredAt = run.StartedAt
	}
	return row
}

// Line returns the loop as one line of a list.
func (v View) Line() string {
	row := v.Row()
	row.State, row.FiredAt = v.state("next: "+v.when(v.Next)), time.Time{}
	return row.Line(v.At, 400)
}

// Card returns the loop as two lines, for a list that stays open: what it is, and where it stands.
func (v View) Card() []string {
	row := v.Row()
	return []string{
		widget.Row{ID: v.ID, Status: v.Status, Prompt: v.Prompt}.Line(v.At, 400),
		"  " + text.Line(join(" · ", row.Trigger, v.state("next: "+text.Instant(v.Next, time.Local)), row.Last)),
	}
}

func (v View) badges() []string {
	var badges []string
	for _, b := range []struct {
		shown bool
		text  string
	}{
		{v.MaxFires > 0, fmt.Sprintf("%d/%d", v.FireCount, v.MaxFires)},
		{v.Priority != "" && v.Priority != loop.Normal, string(v.Priority)},
		{v.ReadOnly, "read-only"},
		{v.Isolation == loop.InSubAgent, "sub-agent"},
		{v.AutoTask, "auto-task"},
		{v.TaskBacklog, "backlog"},
	} {
		if b.shown {
			badges = append(badges, b.text)
		}
	}
	return badges
}

// state says what the loop does next. next is the caller's wording of v.Next.
func (v View) state(next string) string {
	if v.Next.IsZero() || v.Waiting && !v.Next.After(v.At) {
		next = ""
	}
	owned := v.Owner.Token != ""
	switch {
	case v.Status != loop.Active && v.Running():
		return "running"
	case v.Status != loop.Active:
		return v.StatusReason
	case v.Isolation == loop.InSubAgent:
		return "not run: this version has no sub-agents"
	case v.inSession && owned && !v.Bound:
		return "not bound here; another terminal runs it"
	case v.inSession && owned && !v.Armed:
		return "owned by another terminal"
	case v.inSession && !v.Bound:
		return "not bound here"
	case !owned:
		return join(" · ", next, "no open session runs it")
	case v.Running():
		return "running"
	case v.Waiting:
		return "waiting"
	case next == "" && v.Trigger.Listens().Source != "":
		return "listening"
	case next == "" && v.ExpiresAt != 0:
		return "no fire before it expires"
	}
	return next
}

// when gives a time in the user's zone, in the loop's if that differs, and as a wait.
func (v View) when(t time.Time) string {
	local := text.Instant(t, time.Local)
	var notes []string
	if zone := triggers.Zone(v.Trigger); text.Instant(t, zone) != local {
		notes = append(notes, t.In(zone).Format("15:04 MST"))
	}
	if t.After(v.At) {
		notes = append(notes, "in "+text.Wait(t.Sub(v.At)))
	}
	if len(notes) == 0 {
		return local
	}
	return local + " (" + strings.Join(notes, ", ") + ")"
}

// Reply confirms a change, named by verb, with what the loop will now do.
func (v View) Reply(verb string) string {
	lines := []string{fmt.Sprintf("Loop #%s %s: %s", v.ID, verb, text.Brief(v.Prompt, 60))}
	return text.Block(join("\n", slices.Concat(lines, v.plan(), v.Notes(), []string{"ID: " + v.ID})...))
}

// Details describes the loop in full.
func (v View) Details() string {
	lines := append([]string{fmt.Sprintf("Loop #%s [%s]", v.ID, v.Status), "Prompt: " + v.Prompt}, v.plan()...)
	lines = append(lines, field("Goal", v.Goal), field("State", v.Dynamic.State), field("Metrics", v.Dynamic.Metrics),
		field("Done criteria", v.Dynamic.DoneCriteria), fmt.Sprintf("Fires: %d", v.FireCount))
	if v.Owner.Token != "" {
		lines = append(lines, fmt.Sprintf("Owner: session %s, process %d", v.Owner.Session, v.Owner.PID))
	}
	if v.Unhealthy() {
		lines = append(lines, fmt.Sprintf("Unhealthy: the last %d runs failed", v.ConsecutiveFailures))
	}
	if run := cmp.Or(v.ActiveRun, v.LastRun); run.IterID != 0 {
		lines = append(lines, "Last run: "+RunLine(run))
	}
	return text.Block(join("\n", append(lines, v.Notes()...)...))
}

func (v View) plan() []string {
	lines := []string{"Trigger: " + triggers.Describe(v.Trigger)}
	switch {
	case v.Status != loop.Active:
		lines = append(lines, "Status: "+join(": ", string(v.Status), v.StatusReason))
	case v.Next.After(v.At):
		lines = append(lines, "Next fire: "+v.when(v.Next))
	case v.Trigger.Listens().Source != "":
		lines = append(lines, "Next fire: at the next such event")
	case v.Running():
		lines = append(lines, "Next fire: it is running now")
	case v.Waiting:
		lines = append(lines, "Next fire: as soon as the agent is idle")
	}
	recurring, expires := "no", "never"
	if v.Recurring {
		recurring = "yes"
		if t := v.Trigger.Type; t == loop.Event || t == loop.Hybrid || t == loop.SelfPaced {
			recurring += fmt.Sprintf(", pausing past %d runs an hour", cmp.Or(v.MaxPerHour, loop.DefaultMaxPerHour))
		}
	}
	switch {
	case v.ExpiresAt != 0:
		expires = v.when(v.ExpiresAt.Time())
		if v.MaxFires > 0 {
			expires += ", or after " + text.Count(v.MaxFires, "fire")
		}
	case !v.Recurring:
		expires = "after its one fire"
	case v.MaxFires > 0:
		expires = "after " + text.Count(v.MaxFires, "fire")
	}
	modes := slices.DeleteFunc(v.badges(), func(b string) bool { return strings.Contains(b, "/") })
	if v.Missed == loop.Skip {
		modes = append(modes, "skips missed slots")
	}
	return append(lines, "Recurring: "+recurring, "Expires: "+expires, field("Mode", strings.Join(modes, ", ")))
}

// Notes point out what the loop's author may not expect.
func (v View) Notes() []string {
	if v.Status != loop.Active {
		return nil
	}
	notes := []string{eventNote(v.Trigger.Listens().Source)}
	if scheduled := v.Trigger.Type == loop.Cron || v.Trigger.Type == loop.Interval; scheduled && v.Recurring && v.ExpiresAt != 0 {
		wanted := 2
		if v.MaxFires > 0 {
			wanted = v.MaxFires - v.FireCount
		}
		if left := v.firesLeft(wanted); left < wanted {
			notes = append(notes, fmt.Sprintf("It expires after %s; --expires never keeps it going.", text.Count(left, "more fire")))
		}
	}
	if v.AutoTask || v.TaskBacklog {
		notes = append(notes, "This version keeps no tasks; the loop fires without them.")
	}
	switch owned := v.Owner.Token != ""; {
	case v.Isolation == loop.InSubAgent:
		notes = append(notes, "This version runs no sub-agents, so the loop does not fire.")
	case owned && v.inSession && !v.Armed:
		notes = append(notes, fmt.Sprintf("Another terminal runs it; /loop-resume %s takes it over.", v.ID))
	case !owned && !v.Bound:
		notes = append(notes, fmt.Sprintf("No open session runs it. To bind it, type /loop-resume %s in pi, in this project.", v.ID))
	case !owned:
		notes = append(notes, "It fires once this session is open in an interactive pi.")
	}
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

// firesLeft counts the slots before the expiry, up to wanted.
func (v View) firesLeft(wanted int) int {
	const enough = 100_000
	n := 0
	for at := v.Next; !at.IsZero(); at = engine.NextFire(v.Loop, at) {
		if n++; n >= min(wanted, enough) {
			return wanted
		}
	}
	return n
}

// RunLine returns a run as one line of a history.
func RunLine(run loop.Run) string {
	var merged, missed, took, tokens, cost string
	if run.Merged > 1 {
		merged = fmt.Sprintf("%d merged", run.Merged)
	}
	if run.Missed > 0 {
		missed = fmt.Sprintf("%d missed", run.Missed)
	}
	if run.DurationMs > 0 {
		took = (time.Duration(run.DurationMs) * time.Millisecond).String()
	}
	if run.Tokens.Total > 0 {
		tokens, cost = fmt.Sprintf("%d tok", run.Tokens.Total), "cost unknown"
		if run.CostUSD != nil {
			cost = fmt.Sprintf("$%.4f", *run.CostUSD)
		}
	}
	head := fmt.Sprintf("%d %s %s", run.IterID, run.StartedAt.Local().Format(time.DateTime), run.Status)
	return text.Line(join(" · ", head, string(run.Cause), merged, missed, took, tokens, cost, text.Brief(cmp.Or(run.ErrorMessage, run.Preview), 120)))
}

func field(name, value string) string {
	if value == "" {
		return ""
	}
	return name + ": " + value
}

// join leaves out empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}
