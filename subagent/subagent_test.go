package subagent_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/subagent"
)

// These stand-ins misbehave in ways that real pi cannot be made to. e2e/runners tests the real programs.
func TestAChildThatFloodsItsOutput(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	const (
		answer = `echo '{"type":"message_end","message":{"role":"assistant","content":"fine","stopReason":"stop"}}'`
		flood  = `head -c 50000000 /dev/zero | tr '\0' x; echo; `
	)
	pi := func(script string) subagent.Runner { return subagent.Pi{Command: []string{"sh", "-c", script}} }
	for name, c := range map[string]struct {
		runner subagent.Runner
		want   string
	}{
		"one long line":        {pi(flood + answer), ""},
		"one long response":    {pi(`printf '{"type":"message_end","message":{"role":"assistant","content":"'; ` + flood + "sleep 600"), "longer than 4 MB"},
		"no end of one line":   {pi("cat /dev/zero"), "printed more than 256 MB"},
		"no end on stderr":     {pi("cat /dev/zero >&2"), "printed more than 256 MB"},
		"no end of plain text": {subagent.Program{"yes"}, "printed more than 256 MB"},
		"no answer":            {pi("echo not JSON; echo why >&2"), "without an answer: why"},
		"no such program":      {subagent.Named("./missing"), "status 127"},
	} {
		folder := t.TempDir()
		got := c.runner.Run(t.Context(), subagent.Job{Dir: t.TempDir(), Folder: folder})
		if c.want == "" && (got.Err != nil || got.Answer != "fine") || c.want != "" && (got.Err == nil || !strings.Contains(got.Err.Error(), c.want)) {
			t.Errorf("%s: got %v", name, got.Err)
		}
		for _, file := range []string{"stdout", "stderr"} {
			if info, err := os.Stat(filepath.Join(folder, file)); err != nil || info.Size() > 9<<20 || len(got.Answer) > 2<<20 {
				t.Errorf("%s: %s is %v, %v; the answer has %d bytes", name, file, info, err, len(got.Answer))
			}
		}
	}
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		answer, success, failure string
		want                     loop.RunStatus
	}{
		{"anything", "", "", loop.Succeeded},
		{"anything", "", "404", loop.Succeeded},
		{"first\nAll Green", "^all green$", "", loop.SucceededByCriteria},
		{"all green, 404", "green", `\b404\b`, loop.FailedByCriteria},
		{"10 vulnerabilities", `(?<!\d)0 vuln`, "critical", loop.Inconclusive},
	} {
		if got, err := subagent.Judge(c.answer, c.success, c.failure); got != c.want || err != nil {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}
