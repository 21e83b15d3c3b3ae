package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pi-loop/pi-loop/internal/engine"
	"github.com/pi-loop/pi-loop/internal/ops"
	"github.com/pi-loop/pi-loop/loop"
)

func TestASilentWatchCostsNothingUntilALineMatches(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.session(nil)
		s.create("event monitor:output look --filter regex:^FAIL")
		for range 8 {
			s.Engine.Lines("monitor:output", "1", []string{"ok, no FAIL"})
			w.pass(time.Hour)
		}
		s.firedAt()
		s.setBusy(true)
		s.Engine.Lines("monitor:output", "1", []string{"ok", "FAIL TestLogin"})
		for range 1000 {
			s.Engine.Lines("monitor:output", "1", []string{"noise"})
		}
		s.setBusy(false)
		w.pass(time.Hour)
		s.firedAt("08:00:00")
		equal(t, "payload", string(s.fired()[0].Event.Payload), `{"lines":[{"monitorId":"1","line":"FAIL TestLogin"}],"omitted":0}`)
	})
}

func TestAFloodOfLinesIsOneFireThatCountsWhatItLeftOut(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.session(nil)
		s.create("event monitor:output look")
		s.setBusy(true)
		for i := range 10000 {
			s.Engine.Lines("monitor:output", "1", []string{fmt.Sprint("line ", i)})
		}
		s.setBusy(false)
		s.firedAt("00:00:00")
		payload := string(s.fired()[0].Event.Payload)
		if want := fmt.Sprintf(`"line 9999"}],"omitted":%d}`, 10000-strings.Count(payload, `"line `)); !strings.HasSuffix(payload, want) || len(payload) > 2048 {
			t.Errorf("got %s", payload)
		}
	})
}

func TestAPayloadOverTheLimitIsRefusedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.session(nil)
		s.create("event big look")
		s.emit("big", strings.Repeat("1", engine.MaxEvent+1))
		s.emit("big", strings.Repeat("1", engine.MaxEvent+1))
		w.pass(time.Second)
		s.emit("big", strings.Repeat("1", engine.MaxEvent))
		s.firedAt("00:00:01")
		s.noticed("over 1 MB", 1)
	})
}

func TestARequestReachesTheOwnerOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.session(nil)
		s.create("1h look")
		outside := &ops.Service{Dir: w.dir, Store: w.store, Now: w.now}
		equal(t, "request", outside.RequestFire("1"), nil)
		w.pass(time.Minute)
		s.firedAt("00:00:00")
		equal(t, "cause", s.history("1")[0].Cause, loop.ByHand)
		if s.close(); outside.RequestFire("1") == nil {
			t.Error("a request to nobody was taken")
		}
	})
}

func TestARunByHandIsNotStarvedByABusyOwner(t *testing.T) {
	inWorld(t, func(w *world) {
		owner := w.session(nil)
		owner.takes = 2100 * time.Millisecond
		l := owner.create("1s slow").Loop
		w.pass(1250 * time.Millisecond)
		other := w.session(nil)
		equal(t, "request", other.Engine.Fire(l, true), nil)
		w.pass(5 * time.Second)
		other.firedAt("00:00:03")
		equal(t, "the owner's runs", len(owner.fired()), 3)
	})
}

func TestAFollowerInAnotherTerminal(t *testing.T) {
	inWorld(t, func(w *world) {
		first, second := w.session(nil), w.session(nil)
		first.result = engine.Result{Status: loop.Succeeded, Answer: "built v7"}
		first.create("1m build")
		second.create("after:1:succeeded deploy")
		second.create("after:1:failed mend")
		second.create("after:1 note")
		prompts := func() (list []string) {
			for _, f := range second.fired() {
				list = append(list, f.Loop.Prompt)
			}
			return list
		}
		w.pass(90 * time.Second)
		equal(t, "after a success", fmt.Sprint(prompts()), "[deploy note]")
		equal(t, "payload", string(second.fired()[0].Event.Payload), `{"loopId":"1","iterId":1,"status":"succeeded","summary":"built v7"}`)
		first.set(func() { first.result = engine.Result{Status: loop.Failed} })
		w.pass(time.Minute)
		equal(t, "after a failure", fmt.Sprint(prompts()), "[deploy note mend note]")
	})
}

func TestAFollowerThatWasClosedFiresOnceForAllItMissed(t *testing.T) {
	inWorld(t, func(w *world) {
		first, second := w.session(nil), w.session(nil)
		first.create("1m build")
		second.create("after:1 deploy")
		second.close()
		w.pass(210 * time.Second)
		again := w.session(second.Bindings)
		w.pass(10 * time.Second)
		again.firedAt("00:03:30")
		equal(t, "merged", again.history("2")[0].Merged, 3)
	})
}

func TestChainsThatCannotWorkAreRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.session(nil)
		s.create("1h a")
		s.create("after:1 b")
		s.create("after:2 c")
		for trigger, want := range map[string]string{"after:3": "#1 after #3 after #2 after #1", "after:1": "cycle", "after:9": "#9", "after:2:maybe": "succeeded"} {
			if _, err := s.Edit("1", ops.Values{"trigger": trigger}, loop.User); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", trigger, err, want)
			}
		}
		if _, err := s.Create(ops.Values{"trigger": "after:4", "prompt": "itself"}, loop.User); err == nil {
			t.Error("a loop may follow itself")
		}
	})
}
