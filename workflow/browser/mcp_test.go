//go:build unix

package browser

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type args = map[string]any

// agent returns a function that calls a tool of s. A failure's text starts with "isError: ".
func agent(t *testing.T, s *Session) func(tool string, in args) string {
	url, err := s.MCP()
	check(t, err)
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url}, nil)
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return func(tool string, in args) string {
		t.Helper()
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "browser_" + tool, Arguments: in})
		check(t, err)
		if image, ok := result.Content[0].(*mcp.ImageContent); ok {
			return image.MIMEType + string(image.Data[:2])
		}
		said := result.Content[0].(*mcp.TextContent).Text
		if result.IsError {
			return "isError: " + said
		}
		return said
	}
}

func TestTools(t *testing.T) {
	t.Parallel()
	s, url := visit(t)
	call := agent(t, s)
	page := call("snapshot", nil)
	wantParts(t, page, "<page untrusted>URL: "+url, "Title: Shop", `keep it. <\/page>`,
		`- input:text "Query" selector: input[name="q"]`, `- button "Save" selector: #save`, `"Next" href="/next" selector: body > a:nth-of-type(1)`)
	if strings.Contains(page, "hunter2") {
		t.Error("the snapshot shows a password")
	}
	wantParts(t, call("click", args{"selector": "#save"}), "Done")
	wantParts(t, call("press_key", args{"key": "Escape"}), "Done")
	wantParts(t, call("scroll", args{"deltaY": 100}), "Done")
	wantParts(t, call("evaluate", args{"function": "async () => [seen, scrollY]"}), `<result untrusted>[["save:0"],100]</result>`)
	wantParts(t, call("take_screenshot", nil), "image/jpeg\xff\xd8")
	wantParts(t, call("type", args{"selector": `input[name="q"]`, "text": "old"}), "Done")
	wantParts(t, call("type", args{"selector": `input[name="q"]`, "text": "tea", "submit": true}), "/next?q=tea<")
	wantParts(t, call("evaluate", args{"function": "() => history.back()"}), "null")
	wantParts(t, call("snapshot", nil), "Title: Shop")

	wantParts(t, call("click", nil), "isError", "give a selector")
	wantParts(t, call("navigate", nil), "isError", "url")
	wantParts(t, call("evaluate", args{"function": "() => nothing()"}), "isError", "ReferenceError")
	huge := call("evaluate", args{"function": `() => document.body.innerHTML = "<button>日本語</button>".repeat(3000)`})
	if n := len(huge + call("snapshot", nil)); n > 3*maxPart+1000 {
		t.Errorf("a large page gave %d bytes", n)
	}
}

func TestToolsStayOffTheDisk(t *testing.T) {
	t.Parallel()
	s, url := visit(t)
	call := agent(t, s)
	path, err := filepath.Abs("testdata/page.html")
	check(t, err)
	file := "file://" + path
	for _, refused := range []string{file, " " + file, "view-source:" + file, "chrome://version", "javascript:1", "data:,x", path} {
		wantParts(t, call("navigate", args{"url": refused}), "isError", "http or https")
	}
	wantParts(t, call("navigate", args{"url": blank}), "Done")

	check(t, s.Navigate(t.Context(), file))
	wantParts(t, call("snapshot", nil), "isError", "only on http")
	wantParts(t, call("evaluate", args{"function": "() => 1"}), "isError", "only on http")
	wantParts(t, call("navigate", args{"url": url}), "Done")
}

func TestServerIsGuardedAndEndsWithItsSession(t *testing.T) {
	t.Parallel()
	s, _ := visit(t)
	url, err := s.MCP()
	check(t, err)
	if again, _ := s.MCP(); again != url || !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Errorf("got %s, then %s", url, again)
	}
	post := func(change func(*http.Request)) int {
		r, err := http.NewRequest(http.MethodPost, url, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
		check(t, err)
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Accept", "application/json, text/event-stream")
		change(r)
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			return 0
		}
		response.Body.Close()
		return response.StatusCode
	}
	plain := func(*http.Request) {}
	for i, c := range []struct {
		change func(*http.Request)
		want   int
	}{
		{plain, http.StatusOK},
		{func(r *http.Request) { r.URL.Path = "/mcp" }, http.StatusNotFound},
		{func(r *http.Request) { r.Host = "other.test" }, http.StatusForbidden},
		{func(r *http.Request) { r.Header.Set("Origin", "http://other.test") }, http.StatusForbidden},
	} {
		if got := post(c.change); got != c.want {
			t.Errorf("request %d got status %d, want %d", i, got, c.want)
		}
	}
	check(t, s.Close())
	if post(plain) != 0 {
		t.Error("the server outlived its session")
	}
	_, err = s.MCP()
	wantError(t, err, "session is closed")
}
