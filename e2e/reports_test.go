package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pi-loop/pi-loop/e2e/pitest"
)

func TestAToolErrorIsReportedWithoutWhatWasTyped(t *testing.T) {
	r := withoutPi(t)
	var envelopes pitest.Log[string]
	sentry := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		envelopes.Add(string(body))
	}))
	defer sentry.Close()
	r.Env = append(r.Env, "SENTRY_DSN="+strings.Replace(sentry.URL, "//", "//key@", 1)+"/1", "API_KEY=planted-in-env")
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: r.Command(binary, "mcp")}, nil)
	r.must(err)
	_, err = client.CallTool(t.Context(), &mcp.CallToolParams{Name: "LoopCreate", Arguments: json.RawMessage(`{"trigger":"5m","prompt":"planted-in-prompt","priority":"planted-in-option"}`)})
	r.must(err)
	r.must(client.Close())
	sent := strings.Join(envelopes.All(), "\n")
	if contains(t, sent, "LoopCreate", "session_switch"); strings.Contains(sent, "planted") || strings.Contains(sent, r.Home) || strings.Contains(sent, r.Project) {
		t.Errorf("got %s", sent)
	}
}
