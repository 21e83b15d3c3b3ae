package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pi-loop/pi-loop/settings"
)

func TestMCPWritesLoopFilesInEveryScope(t *testing.T) {
	for _, scope := range []string{"project", "session", "memory"} {
		t.Run(scope, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			project := t.TempDir()
			must(os.MkdirAll(filepath.Dir(settings.Path(project)), 0o700))
			must(os.WriteFile(settings.Path(project), []byte(`{"loopScope": "`+scope+`"}`), 0o600))
			server := exec.Command("pi-loop", "mcp", "-C", project) // TestMain has put it first on PATH
			server.Env = []string{"HOME=" + t.TempDir(), "LOOP_DIR=flows", "GORACE=atexit_sleep_ms=0"}
			client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
			must(err)
			defer client.Close()

			file := map[string]string{"filename": "a", "content": "---\nname: a\n---\n## pause\naction: wait\n"}
			_, err = client.CallTool(t.Context(), &mcp.CallToolParams{Name: "write_loop", Arguments: file})
			must(err)
			if written, err := os.ReadFile(filepath.Join(project, "flows", "a.loop")); string(written) != file["content"] {
				t.Errorf("got %q, %v", written, err)
			}
			listed, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "LoopList", Arguments: map[string]any{}})
			must(err)
			reply, refused := listed.Content[0].(*mcp.TextContent).Text, scope != "project"
			if listed.IsError != refused || strings.Contains(reply, "loopScope is "+scope) != refused {
				t.Errorf("LoopList gave isError %v: %s", listed.IsError, reply)
			}
		})
	}
}
