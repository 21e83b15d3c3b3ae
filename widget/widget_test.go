package widget_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/widget"
)

var now = time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)

func sample() widget.Snapshot {
	return widget.Snapshot{Now: now, Rows: []widget.Row{
		{
			ID: "1", Status: loop.Active, Prompt: "check the deploy", Trigger: "every 5m", State: "next in 5m", Last: "last succeeded",
			Armed: true, Next: now.Add(298 * time.Second), FiredAt: now.Add(-2 * time.Second),
		},
		{ID: "2", Status: loop.Paused, Prompt: "tail\nthe logs", Trigger: "event: agent_end", FiredAt: now.Add(-5 * time.Second)},
		{ID: "3", Status: loop.Expired, Prompt: "old"},
		{ID: "4", Status: loop.Active, Prompt: "write the weekly report", Trigger: "cron: 0 9 * * 1", State: "not bound here"},
	}}
}

func ExampleLines() {
	for _, width := range []int{120, 50} {
		fmt.Println(strings.Join(widget.Lines(sample(), width), "\n"))
	}
	fmt.Println(widget.Status(sample()))
	// Output:
	// pi-loop · 3 loops
	// ├─ * #1 [active] check the deploy (every 5m) · next in 5m · last succeeded → firing (2s ago)
	// ├─ - #2 [paused] tail the logs (event: agent_end)
	// └─ * #4 [active] write the weekly report (cron: 0 9 * * 1) · not bound here
	// pi-loop · 3 loops
	// ├─ * #1 check the deploy → firing (2s ago)
	// ├─ - #2 [paused] tail the logs (event: agent_end)
	// └─ * #4 write the weekly report · not bound here
	// 1 loop | next: #1 in 5m
}

func TestNothingIsShownForEndedLoops(t *testing.T) {
	s := widget.Snapshot{Now: now, Rows: sample().Rows[2:3]}
	if lines := widget.Lines(s, 80); lines != nil || widget.Status(s) != "" {
		t.Errorf("got %q and %q", lines, widget.Status(s))
	}
}

func TestANarrowRowKeepsAFailure(t *testing.T) {
	row := sample().Rows[0]
	row.Last, row.Failed = "unhealthy: 3 failed", true
	for width, want := range map[int]string{
		47: "* #1 check the deploy · unhealthy: 3 failed",
		60: "* #1 check the deploy · next in 5m · unhealthy: 3 failed",
	} {
		if got := row.Line(now, width); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyAnActiveLoopIsFiring(t *testing.T) {
	s := widget.Snapshot{Now: now, Rows: []widget.Row{
		{ID: "1", Status: loop.Paused, Prompt: "p", FiredAt: now}, {ID: "2", Status: loop.Completed, Prompt: "q", FiredAt: now},
	}}
	if got := strings.Join(widget.Lines(s, 80), "\n"); got != "pi-loop · 1 loop\n└─ - #1 [paused] p" {
		t.Error(got)
	}
}

func TestCollapsingKeepsTheLoopsThatFireHere(t *testing.T) {
	s := widget.Snapshot{Now: now}
	for i := range 25 {
		s.Rows = append(s.Rows, widget.Row{ID: fmt.Sprint(i + 1), Status: loop.Active, Prompt: "p", Armed: i == 20})
	}
	if lines := widget.Lines(s, 80); len(lines) != 10 || !strings.Contains(lines[8], "#21") || !strings.Contains(lines[9], "17 more") {
		t.Errorf("got %q", lines)
	}
}

func TestAnyTextFitsAnyWidth(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"word ", "漢字", "👩‍👩‍👧‍👦", "🇩🇪", "e\u0301", "\r\n", "\t", "\x1b[31m", "\x1b]0;x\x07", "\u009b", "\u202e", "\xff"}
	noise := func() (s string) {
		for range rng.IntN(30) {
			s += pieces[rng.IntN(len(pieces))]
		}
		return s
	}
	for range 500 {
		s, width := widget.Snapshot{Now: now}, rng.IntN(130)
		for range rng.IntN(14) {
			s.Rows = append(s.Rows, widget.Row{ID: "1", Status: loop.Active, Prompt: noise(), Trigger: noise(), State: noise(), Last: noise(), FiredAt: now})
		}
		lines := widget.Lines(s, width)
		for _, line := range lines {
			if len(lines) > 10 || uniseg.StringWidth(line) > width || strings.ContainsFunc(line, unicode.IsControl) || strings.Contains(line, "\u202e") {
				t.Fatalf("at width %d, one of %d lines is %q", width, len(lines), line)
			}
		}
	}
}

func TestTheStatusLineNamesTheTaskInHand(t *testing.T) {
	for status, want := range map[string]string{"in_progress": "2 tasks | active: b", "pending": "2 tasks | next: a", "completed": "1 task | next: a"} {
		list := []widget.Task{{ID: "1", Status: "pending", Subject: "a"}, {ID: "2", Status: status, Subject: "b"}}
		if got := widget.Status(widget.Snapshot{Tasks: widget.Tasks{List: list}}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
