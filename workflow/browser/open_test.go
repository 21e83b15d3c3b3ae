//go:build unix

package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/workflow"
)

// running reports whether any process has mark on its command line.
func running(t *testing.T, mark string) bool {
	lines, err := exec.Command("ps", "-Aww", "-o", "args").Output()
	check(t, err)
	return strings.Contains(string(lines), mark)
}

func TestOpenSaysWhatToFix(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	broken := script(t, "echo no libnss3 >&2; exit 3")
	t.Setenv("PATH", t.TempDir())
	for o, parts := range map[Options][]string{
		{}:                                 {"no Chromium", "flow.browser"},
		{Program: "chromum"}:               {"chromum", "not found", "flow.browser"},
		{Program: broken}:                  {"status 3", "no libnss3", "flow.browser"},
		{Program: broken, Profile: broken}: {"profile", "another folder"},
		{CDPURL: "localhost:9222"}:         {"not a CDP address"},
		{CDPURL: gone.URL}:                 {"refused", "--remote-debugging-port"},
		{CDPURL: other.URL}:                {"something else answers"},
	} {
		_, err := Open(t.Context(), o)
		wantError(t, err, parts...)
	}
}

func TestProfileKeepsCookies(t *testing.T) {
	t.Parallel()
	o, url := Options{Program: chromium(t), Profile: filepath.Join(t.TempDir(), "a profile")}, site(t)
	s := open(t, o)
	check(t, s.Navigate(t.Context(), url))
	wantValue(t, s, `void (document.cookie = "kept=1; max-age=600")`, "null")
	_, err := Open(t.Context(), o)
	wantError(t, err, o.Profile, "in use")
	check(t, s.Close())
	if running(t, o.Profile) {
		t.Error("Chromium outlived Close")
	}
	s = open(t, o)
	check(t, s.Navigate(t.Context(), url))
	wantValue(t, s, "document.cookie", `"kept=1"`)
}

func TestNothingOutlivesTheContext(t *testing.T) {
	program, temp := chromium(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s, err := Open(ctx, Options{Program: program})
	check(t, err)
	cancel()
	eventually(t, "the profile is removed", func() bool {
		left, _ := filepath.Glob(filepath.Join(temp, "pi-loop-*"))
		return len(left) == 0
	})
	if running(t, temp) {
		t.Error("Chromium outlived the context")
	}
	wantError(t, s.Key(t.Context(), "a"), "session is closed")
}

func holdBrowser(program string) {
	_, err := Open(context.Background(), Options{Program: program})
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func TestNothingOutlivesAKill(t *testing.T) {
	t.Parallel()
	program, temp := chromium(t), t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0])
	holder.Env = append(os.Environ(), "HOLD_BROWSER="+program, "TMPDIR="+temp)
	_, err := holder.StdinPipe()
	check(t, err)
	stdout, err := holder.StdoutPipe()
	check(t, err)
	check(t, holder.Start())
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" || !running(t, temp) {
		t.Error("no browser started: ", line)
	}
	check(t, holder.Process.Kill())
	_ = holder.Wait()
	eventually(t, "Chromium has ended", func() bool { return !running(t, temp) })
}

func TestAttachClosesOnlyItsOwnTabs(t *testing.T) {
	t.Parallel()
	profile, url := t.TempDir(), site(t)
	user := open(t, Options{Program: chromium(t, "--remote-debugging-port=0"), Profile: profile})
	var announced []string
	eventually(t, "the port is known", func() bool {
		data, _ := os.ReadFile(filepath.Join(profile, "DevToolsActivePort"))
		announced = strings.Fields(string(data))
		return len(announced) == 2
	})
	host := "127.0.0.1:" + announced[0]
	tabs := func() (n int) {
		response, err := http.Get("http://" + host + "/json/list")
		check(t, err)
		defer response.Body.Close()
		var targets []struct{ Type string }
		check(t, json.NewDecoder(response.Body).Decode(&targets))
		for _, target := range targets {
			if target.Type == "page" {
				n++
			}
		}
		return n
	}

	s := open(t, Options{CDPURL: "http://" + host})
	clone(t, s)
	check(t, s.Navigate(t.Context(), url))
	check(t, s.Click(t.Context(), workflow.Click{Text: "Apart"}))
	eventually(t, "there are the user's tab, ours, a clone and a popup", func() bool { return tabs() == 4 })
	check(t, s.Close())
	eventually(t, "only the user's tab is left", func() bool { return tabs() == 1 })
	wantValue(t, user, "location.href", `"about:blank"`)

	s = open(t, Options{CDPURL: "ws://" + host + announced[1]})
	check(t, user.Close())
	wantError(t, s.Navigate(t.Context(), url), "cannot open")
}
