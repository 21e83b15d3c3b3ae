package ops

import (
	"testing"
	"time"

	"github.com/pi-loop/pi-loop/loop"
)

func TestANarrowRowSaysWhatMattersMost(t *testing.T) {
	now, me := time.Now(), loop.Owner{Token: "t"}
	for status, want := range map[loop.RunStatus]string{
		loop.Succeeded: "* #5 check the deploy → firing (0s ago)",
		loop.Skipped:   "* #5 check the deploy (every 5m) · next in 5m",
		loop.Failed:    "* #5 check the depl… · next in 5m · last failed",
		loop.Suspended: "* #5 check the de… · suspended: /loop approve 5",
	} {
		l := loop.Loop{ID: "5", Status: loop.Active, Prompt: "check the deploy", Trigger: loop.Trigger{Type: loop.Interval, Schedule: "5m"}}
		l.Owner, l.LastRun = me, loop.Run{IterID: 1, Status: status, StartedAt: now, Owner: me}
		v := View{Loop: l, At: now, Next: now.Add(5 * time.Minute), Asking: status == loop.Suspended, Bound: true, Armed: true, inSession: true, me: me}
		if got := v.Row().Line(now, 47); got != want {
			t.Errorf("%s:\n got %q\nwant %q", status, got, want)
		}
	}
}
