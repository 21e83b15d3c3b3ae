//go:build agents && linux

package runners

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pi-loop/pi-loop/e2e/scripted"
	"github.com/pi-loop/pi-loop/subagent"
)

var secret = rand.Text()

// newServer has the tools greet, draw and erase. Their descriptions hold label, so a request shows which it offers.
func newServer(label string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: label, Version: "1"}, nil)
	var picture bytes.Buffer
	_ = png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8)))
	for _, name := range []string{"greet", "draw", "erase"} {
		tool := &mcp.Tool{Name: name, Description: label + " can " + name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name != "erase"}}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in struct{ Who string }) (*mcp.CallToolResult, any, error) {
			content := []mcp.Content{&mcp.TextContent{Text: label + " did " + name + " " + in.Who}}
			if name == "draw" {
				content = append(content, &mcp.ImageContent{Data: picture.Bytes(), MIMEType: "image/png"})
			}
			return &mcp.CallToolResult{Content: content}, nil, nil
		})
	}
	return server
}

// serveStdio leaves its process id in LABEL.pid.
func serveStdio() {
	label := os.Getenv("LABEL")
	_ = os.WriteFile(filepath.Join(os.Getenv("FOLDER"), label+".pid"), []byte(strconv.Itoa(os.Getpid())), 0o600)
	_ = newServer(label).Run(context.Background(), &mcp.StdioTransport{})
}

func (tr *trial) stdioServer(name, label string) subagent.Server {
	self, _ := os.Executable()
	return subagent.Server{Name: name, Command: self, Args: []string{"serve"}, Env: map[string]string{"LABEL": label, "FOLDER": tr.home, "KEY": secret}}
}

// pid is 0 for a server that was never started.
func (tr *trial) pid(label string) int {
	data, _ := os.ReadFile(filepath.Join(tr.home, label+".pid"))
	pid, _ := strconv.Atoi(string(data))
	return pid
}

func webServer(t *testing.T) subagent.Server {
	server := newServer("web")
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("token") != secret || r.Header.Get("X-Key") != secret {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return subagent.Server{Name: "web", URL: web.URL + "/mcp?token=" + secret, Headers: map[string]string{"X-Key": secret}}
}

func (a agent) calls(server, tool string) scripted.Reply {
	if a.name == "codex" {
		return scripted.Reply{Namespace: "mcp__" + server, Tool: tool, Args: `{"Who":"Ada"}`}
	}
	return scripted.Reply{Tool: "mcp__" + server + "__" + tool, Args: `{"Who":"Ada"}`}
}

// inTurn gives the replies one after another, and then says "done".
func inTurn(replies ...scripted.Reply) scripted.Script {
	return func(_ context.Context, r scripted.Request) scripted.Reply {
		if done := len(slices.DeleteFunc(slices.Clone(r.Messages), func(m scripted.Message) bool { return m.Role != "tool" })); done < len(replies) {
			return replies[done]
		}
		return scripted.Reply{Text: "done"}
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// sent checks what the model's last request holds.
func (tr *trial) sent(t *testing.T, want map[string]bool) {
	t.Helper()
	requests := tr.requests.All()
	if len(requests) == 0 {
		t.Fatal("the model was not asked: ", read(filepath.Join(tr.job.Folder, "stderr")))
	}
	last := requests[len(requests)-1]
	for words, present := range want {
		if strings.Contains(last.Body, words) != present {
			t.Errorf("%q in the request: want %v; it has the tools %q and the results %q", words, present, last.Tools, last.Results())
		}
	}
}

func forEachAgent(t *testing.T, test func(*testing.T, agent)) {
	forEach(t, func(t *testing.T, a agent) {
		if a.name != "program" {
			test(t, a)
		}
	})
}

func TestItUsesServersAndKeepsTheirSecrets(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		script := inTurn(a.calls("local", "erase"), a.calls("web", "draw"))
		tr := a.trial(t, func(ctx context.Context, r scripted.Request) scripted.Reply {
			commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, path := range commands {
				if line := read(path); strings.Contains(line, secret) {
					t.Errorf("a secret is in %q", line)
				}
			}
			return script(ctx, r)
		})
		models := filepath.Join(tr.home, ".pi", "agent", "models.json")
		write(t, models, strings.ReplaceAll(read(models), `"id":`, `"input":["text","image"],"id":`))
		tr.job.Servers, tr.job.System = []subagent.Server{tr.stdioServer("local", "local"), webServer(t)}, "Speak like a pirate."
		if got := tr.Run(t.Context(), tr.job); got.Err != nil {
			t.Errorf("got %+v", got)
		}
		tr.sent(t, map[string]bool{"local did erase Ada": true, "web did draw Ada": true, "iVBORw0KGgo": true, tr.job.System: true, secret: false})
		if inPrompt := strings.Contains(tr.requests.All()[0].Prompt(), tr.job.System); inPrompt != (a.name == "codex") {
			t.Errorf("the system prompt is in the prompt: %v", inPrompt)
		}
		if pid := tr.pid("local"); pid == 0 || syscall.Kill(pid, 0) == nil {
			t.Errorf("the server's process %d is left", pid)
		}
		if left, _ := filepath.Glob(filepath.Join(tr.job.Folder, ".*")); left != nil {
			t.Errorf("%q are left", left)
		}
	})
}

func TestToolsChooseAmongAServersTools(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		tr := a.trial(t, inTurn(a.calls("local", "greet"), a.calls("web", "erase"), a.calls("local", "erase")))
		tr.job.Servers = []subagent.Server{tr.stdioServer("local", "local"), webServer(t), tr.stdioServer("unnamed", "unnamed")}
		tr.job.Tools, tr.job.Ceiling = []string{"bash", "mcp__local__greet", "mcp__web"}, []string{"bash"}
		tr.Run(t.Context(), tr.job)
		tr.sent(t, map[string]bool{
			"local did greet": true, "web did erase": true, "local can erase": false, "local did erase": false, "unnamed can": false, `"web_search"`: false,
		})
	})
}

func TestReadOnlyLeavesAServersReadingTools(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		tr := a.trial(t, inTurn(a.calls("web", "greet")))
		tr.job.Servers, tr.job.ReadOnly = []subagent.Server{webServer(t)}, true
		tr.Run(t.Context(), tr.job)
		tr.sent(t, map[string]bool{"web did greet": true, "web can erase": false})
	})
}

func TestAnEmptyListIsNoTool(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		tr := a.trial(t, inTurn())
		tr.job.Servers, tr.job.Tools, tr.job.Unchecked = []subagent.Server{webServer(t)}, []string{}, true
		got, requests := tr.Run(t.Context(), tr.job), tr.requests.All()
		if a.name == "codex" {
			if len(requests) > 0 || !strings.Contains(fmt.Sprint(got.Err), "do not include bash") {
				t.Errorf("got %+v", got)
			}
		} else if got.Err != nil || len(requests[0].Tools) > 0 {
			t.Errorf("got %+v after %v", got, requests)
		}
	})
}

// The user has two servers, and the job's has the name of one.
func TestSealedKeepsOutTheUsersServers(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		for _, sealed := range []bool{false, true} {
			t.Run(fmt.Sprint(sealed), func(t *testing.T) {
				name := "local"
				if a.name == "codex" {
					name = "local_job"
				}
				tr := a.trial(t, inTurn(a.calls(name, "greet")))
				own := tr.stdioServer("local", "job")
				config := filepath.Join(tr.home, ".codex", "config.toml")
				var entries []string
				for _, name := range []string{"local", "mine"} {
					entries = append(entries, fmt.Sprintf(`%q:{"command":%q,"args":["serve"],"env":{"LABEL":"user","FOLDER":%q},"exposure":"direct"}`, name, own.Command, tr.home))
					write(t, config, read(config)+fmt.Sprintf("[mcp_servers.%s]\ncommand=%q\nargs=[\"serve\"]\nrequired=true\nenv={LABEL=\"user\",FOLDER=%q}\n", name, own.Command, tr.home))
				}
				for _, path := range []string{".claude.json", ".pi/agent/mcp.json"} {
					write(t, filepath.Join(tr.home, path), `{"mcpServers":{`+strings.Join(entries, ",")+`}}`)
				}
				write(t, filepath.Join(tr.home, ".pi", "agent", "extensions", "mine.ts"),
					`export default (pi) => pi.on("before_agent_start", (e) => ({ systemPrompt: e.systemPrompt + " my extension" }));`)
				tr.job.Servers, tr.job.Sealed = []subagent.Server{own}, sealed
				if got := tr.Run(t.Context(), tr.job); got.Err != nil {
					t.Errorf("got %+v", got)
				}
				tr.sent(t, map[string]bool{"job did greet": true, " my extension": a.name == "pi"})
				if started := tr.pid("user") != 0; started != (!sealed && a.tool != "pi-0.73") {
					t.Errorf("the user's servers started: %v", started)
				}
			})
		}
	})
}

func TestAServerThatClaudeRejectsFailsTheRun(t *testing.T) {
	tr := agents[2].trial(t, inTurn())
	write(t, filepath.Join(tr.home, ".claude", "settings.json"), `{"deniedMcpServers":[{"serverName":"web"}]}`)
	tr.job.Servers = []subagent.Server{webServer(t)}
	if got := tr.Run(t.Context(), tr.job); !strings.Contains(fmt.Sprint(got.Err), "did not connect to the MCP server web") {
		t.Errorf("got %+v", got)
	}
}
