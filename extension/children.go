package extension

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pi-loop/pi-loop/internal/background"
	"github.com/pi-loop/pi-loop/internal/engine"
	"github.com/pi-loop/pi-loop/internal/ops"
	"github.com/pi-loop/pi-loop/internal/text"
	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/settings"
)

func (s *Session) newPool() *background.Pool {
	parent, isParent := s.host.(Parent)
	return &background.Pool{Config: background.Config{
		Dir: s.loops.Dir, Store: s.loops.Store, Settings: s.settings,
		Parent: func(ctx context.Context) (background.Parent, error) {
			if !isParent {
				return background.Parent{}, nil
			}
			a, err := parent.Describe(ctx, "")
			return background.Parent{Model: a.Model, Thinking: a.Thinking, Command: a.Command, Args: a.Args, Tools: a.Tools, NoExtensions: a.NoExtensions}, err
		},
		Used: func(l loop.Loop, u loop.Usage) {
			if isParent {
				parent.AddUsage(l.ID, u)
			}
		},
		WarnOnce: func(key, notice string) { s.loops.Engine.WarnOnce(key, notice) },
	}}
}

// reportRun passes on a run that has ended. A sub-agent's becomes one line for the model. Any other is left to the
// widget, unless it is the first to fail.
func (s *Session) reportRun(l loop.Loop) {
	run := l.LastRun
	if !l.InSubAgent() {
		if run.Status.Failure() && l.ConsecutiveFailures == 1 {
			s.notify(Warning, fmt.Sprintf("Run %d of loop #%s: %s: %s", run.IterID, l.ID, run.Status, text.Brief(run.ErrorMessage, 200)))
		}
		return
	}
	quiet := run.Status.Good() && strings.Trim(run.Preview, "`*.") == background.Quiet && run.Branch == ""
	if quiet || run.Status == loop.Skipped {
		return
	}
	line := ops.ResultLine(run)
	if pressing := l.Priority == loop.Urgent || l.Priority == loop.Critical; pressing && run.Status != loop.Cancelled && s.loops.Engine.Relay(l, line) {
		return
	}
	if parent, ok := s.host.(Parent); ok {
		parent.Append(line)
	} else {
		s.notify(Info, line)
	}
}

// showWork tells the host which children are running.
func (s *Session) showWork(views []ops.View) {
	var work []string
	if s.settings().SubAgent.RegisterBackgroundWorkProvider {
		work = []string{}
		for _, v := range views {
			if v.InSubAgent() && v.Running() && v.ActiveRun.Owner == s.loops.Engine.Me() {
				work = append(work, fmt.Sprintf("%s-iter-%d", v.ID, v.ActiveRun.IterID))
			}
		}
	}
	if parent, ok := s.host.(Parent); ok && fmt.Sprintf("%#v", work) != s.screen.work {
		s.screen.work = fmt.Sprintf("%#v", work)
		parent.SetWork(work)
	}
}

// confirmation is a loop's reply, with a warning if it has a dollar limit that its model will not be able to meet.
func (s *Session) confirmation(v ops.View, verb string) string {
	reply := v.Reply(verb)
	parent, ok := s.host.(Parent)
	config, _ := settings.Load(s.loops.Dir)
	if !ok || v.ID == "" || v.Exec != "" || !v.DollarLimited() && config.DailyCostUSD == 0 {
		return reply
	}
	var model, runner string
	if v.InSubAgent() {
		model, runner = v.SubAgent.Model, cmp.Or(v.SubAgent.Runner, "pi")
	}
	if runner != "" && runner != "pi" {
		if model = runner; background.Runner(s.loops.Dir, runner).Abilities().Cost {
			return reply
		}
	} else if a, err := parent.Describe(s.ctx, model); err != nil || !a.Unpriced {
		return reply
	} else {
		model = a.Model
	}
	last := strings.LastIndexByte(reply, '\n') // the id stays the last line
	return reply[:last] + "\n" + text.Line(engine.UnpricedNote(model)) + reply[last:]
}
