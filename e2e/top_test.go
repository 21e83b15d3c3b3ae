package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/loop"
)

func TestTheDashboardInARealTerminal(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.cli("create", "1h", "デプロイ [red]check")
	for _, args := range [][]string{nil, {"top"}} {
		if got := r.cli(args...); !strings.HasPrefix(got, "* #1 [active] デプロイ [red]check") {
			t.Errorf("%q without a terminal printed %q", args, got)
		}
	}

	term := r.terminalWith(100, `"`+binary+`"; echo "first: $?"; read -r _; NO_COLOR=1 "`+binary+`" top`)
	coloured := func() bool {
		return regexp.MustCompile(`\x1b\[(\d+;)*(3[0-8]|4[0-8]|9\d)[;m]`).MatchString(term.run("capture-pane", "-p", "-e"))
	}
	term.see(`^›#1 +デプロイ \[red\]check .* nobody +in 59m\d+s`)
	r.cli("create", "2h", "made meanwhile")
	term.see(`^ #2 +made meanwhile`)
	term.keys("Down", "p")
	term.see(`^›#2 .* paused`)
	r.cli("pause", "1")
	term.see(`^ #1 .* paused`)
	if l := r.loop("2"); l.Status != loop.Paused || !coloured() {
		t.Errorf("loop #2 is %s, and coloured is %v", l.Status, coloured())
	}

	term.run("resize-window", "-x", "20", "-y", "5")
	term.see(`^›#2 made.* paused`)
	term.run("resize-window", "-x", "120", "-y", "30")
	term.see(`Spend per day ─+$`)
	term.keys("C-c")
	term.see(`\Afirst: 0\s*\z`)

	term.keys("Enter")
	term.see(`^ #2 .* paused`)
	if coloured() {
		t.Error("there is colour under NO_COLOR")
	}
}
