package extension

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pi-loop/pi-loop/internal/ops"
	"github.com/pi-loop/pi-loop/internal/text"
	"github.com/pi-loop/pi-loop/internal/trust"
	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/triggers"
)

const dialogRoom = 600 // bytes

// approvals asks the user about programs that they did not type themselves.
type approvals struct {
	// exchanges counts what may have a dialog open. pi shows one at a time, and a second would replace the first.
	exchanges atomic.Int32
	// asked is every item that has been put to the user in this session. Only the engine's reports use it.
	asked []trust.Item
}

// askApproval asks about the first armed loop that waits for it. Nothing else waits for the answer.
func (s *Session) askApproval(views []ops.View) {
	a := &s.approvals
	for _, v := range views {
		fresh := slices.ContainsFunc(v.Unapproved, func(item trust.Item) bool { return !slices.Contains(a.asked, item) })
		if !v.Armed || !fresh || !a.exchanges.CompareAndSwap(0, 1) {
			continue
		}
		a.asked = append(a.asked, v.Unapproved...)
		s.dialogs.Go(func() {
			defer a.exchanges.Add(-1)
			if err := s.ask(s.ctx).approve(v); err != nil && s.ctx.Err() == nil {
				s.notify(Warning, err.Error())
			}
		})
	}
}

// approve shows what a loop would run, and fails unless the user agrees.
func (u user) approve(v ops.View) error {
	if len(v.Unapproved) == 0 {
		return nil
	}
	lines := []string{fmt.Sprintf("%s (%s)", text.Brief(v.Prompt, 80), text.Line(triggers.Label(v.Trigger)))}
	for _, item := range v.Unapproved {
		lines = append(lines, item.String())
	}
	dialogs, ok := u.host.(Dialogs)
	shown := strings.TrimSpace(strings.Join(lines, "\n"))
	if ok && len(shown) > dialogRoom { // a dialog does not scroll, and the transcript does
		u.notify(Warning, fmt.Sprintf("Loop #%s asks to run:\n%s", v.ID, shown))
		shown = fmt.Sprintf("It is %d characters long, and is shown in full above.", len(shown))
	}
	if ok && dialogs.Confirm(u.ctx, fmt.Sprintf("Allow loop #%s to run this on your machine?", v.ID), shown) {
		return u.reply(fmt.Sprintf("Loop #%s may run its commands.", v.ID), u.loops.Allow(v.Unapproved))
	}
	return fmt.Errorf("loop #%s waits until you allow what it runs, with `%s`", v.ID, v.AllowCommand())
}

func (u user) allow(id string) error {
	v, err := u.loops.Get(id)
	if err != nil || len(v.Unapproved) == 0 {
		return u.reply(fmt.Sprintf("Loop #%s waits for no approval.", v.ID), err)
	}
	return u.approve(v)
}

func (s *Session) approved(l loop.Loop) bool { return len(s.loops.Unapproved(l, s.settings())) == 0 }
