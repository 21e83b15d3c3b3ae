//go:build unix

package subagent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestJobsThatAreRefused(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	missing := httptest.NewServer(http.NotFoundHandler())
	defer missing.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	with := func(servers ...Server) Job { return Job{Servers: servers} }
	pi := Pi{Command: []string{"false"}}
	for want, c := range map[string]struct {
		runner Runner
		job    Job
	}{
		"server a: it exited with status 127":      {pi, with(Server{Name: "a", Command: "./missing"})},
		"server a: it exited with status 3: no db": {pi, with(Server{Name: "a", Command: "sh", Args: []string{"-c", "echo no db >&2; exit 3"}})},
		"connection refused":                       {pi, with(Server{Name: "a", URL: gone.URL + "/secret?token=secret"})},
		"server b: ":                               {pi, with(Server{Name: "a", Command: "sleep", Args: []string{"600"}}, Server{Name: "b", URL: missing.URL + "/secret"})},
		"URL is not valid":                         {pi, with(Server{Name: "a", URL: "secret"})},
		"either a command or a URL":                {pi, with(Server{Name: "a"})},
		"cannot name":                              {pi, with(Server{Name: "a__b", Command: "true"})},
		"two MCP servers":                          {pi, with(Server{Name: "a", Command: "true"}, Server{Name: "a", Command: "true"})},
		"a program cannot":                         {Program{"true"}, with(Server{Name: "a", Command: "true"})},
		"pi cannot be held":                        {pi, Job{Tools: []string{"Bash(git *)"}}},
	} {
		c.job.Dir, c.job.Folder = t.TempDir(), t.TempDir()
		got := c.runner.Run(t.Context(), c.job)
		if said := fmt.Sprint(got.Err); got.ExitCode != -1 || !strings.Contains(said, want) || strings.Contains(said, "secret") {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
}

func TestAProgramGetsTheSystemPromptFirst(t *testing.T) {
	if got := (Program{"cat"}).Run(t.Context(), Job{System: "one", Prompt: "two", Folder: t.TempDir()}); got.Answer != "one\n\ntwo" {
		t.Errorf("got %+v", got)
	}
}

func TestTheRelayAnswersOnlyItsAgent(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "a"}, nil)
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer web.Close()
	r, err := openRelay(t.Context(), Job{Servers: []Server{{Name: "a", URL: web.URL}}})
	if err != nil {
		t.Fatal(err)
	}
	defer r.close()
	for _, c := range []struct {
		token, host, origin string
		forbidden           bool
	}{{r.token, "", "", false}, {"", "", "", true}, {r.token, "other.test", "", true}, {r.token, "", "http://other.test", true}} {
		req, _ := http.NewRequest(http.MethodPost, r.url(r.servers[0]), nil)
		req.Host, req.Header = c.host, http.Header{"Authorization": {"Bearer " + c.token}, "Origin": {c.origin}}
		response, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); (response.StatusCode == http.StatusForbidden) != c.forbidden {
			t.Errorf("%+v: %s", c, response.Status)
		}
	}
}

// The server neither reads nor answers. It holds a pipe open, whose end shows that it has gone.
func TestAServerEndsWithItsJob(t *testing.T) {
	deaf := func(pipe string) Job {
		return Job{Servers: []Server{{Name: "deaf", Command: "sh", Args: []string{"-c", `exec sleep 600 3>"$0"`, pipe}}}}
	}
	if pipe := os.Getenv("SERVER_PIPE"); pipe != "" {
		_, _ = openRelay(t.Context(), deaf(pipe))
		return
	}
	for name, start := range map[string]func(pipe string) (end func()){
		"cancelled": func(pipe string) func() {
			ctx, cancel := context.WithCancel(t.Context())
			outcome := make(chan error)
			go func() { _, err := openRelay(ctx, deaf(pipe)); outcome <- err }()
			return func() {
				if cancel(); !errors.Is(<-outcome, context.Canceled) {
					t.Error("the error is not the context's")
				}
			}
		},
		"killed": func(pipe string) func() {
			parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			parent.Env = append(os.Environ(), "SERVER_PIPE="+pipe)
			if err := parent.Start(); err != nil {
				t.Fatal(err)
			}
			return func() { _, _ = parent.Process.Kill(), parent.Wait() }
		},
	} {
		pipe := filepath.Join(t.TempDir(), "pipe")
		if err := exec.Command("mkfifo", pipe).Run(); err != nil {
			t.Fatal(err)
		}
		end := start(pipe)
		held, err := os.Open(pipe)
		if err != nil {
			t.Fatal(err)
		}
		end()
		_ = held.SetReadDeadline(time.Now().Add(20 * time.Second))
		if _, err := held.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: the server is left", name)
		}
		held.Close()
	}
}
