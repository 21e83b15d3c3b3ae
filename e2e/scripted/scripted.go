// Package scripted is a stand-in for a model provider: a loopback server that speaks enough of the chat-completions
// protocol for real pi, and answers from a script.
package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// What every response reports, and so what it costs at the prices that [Server.Configure] declares.
const (
	InputTokens  = 1000
	OutputTokens = 100
	CostUSD      = 0.0012
)

// A Request is one call of the model.
type Request struct {
	At time.Time
	// Size is the length of the body in bytes.
	Size     int
	Model    string
	Tools    []string
	Messages []Message
}

// A Message is one entry of the conversation.
type Message struct{ Role, Text string }

// Prompt returns the newest message from the user or a loop.
func (r Request) Prompt() string {
	for _, m := range slices.Backward(r.Messages) {
		if m.Role == "user" {
			return m.Text
		}
	}
	return ""
}

// Results returns the tool results that have come since the newest prompt.
func (r Request) Results() (results []string) {
	for _, m := range r.Messages {
		switch m.Role {
		case "user":
			results = nil
		case "tool":
			results = append(results, m.Text)
		}
	}
	return results
}

// A Reply is text, a tool call, or with a Status, an HTTP error.
type Reply struct {
	Text string
	// Tool is called with Args, which is JSON.
	Tool, Args string
	Status     int
}

// A Script answers a request. It may block until ctx ends, which it does when pi hangs up.
type Script func(ctx context.Context, r Request) Reply

// A Server runs a script.
type Server struct {
	http  *httptest.Server
	calls atomic.Int64
}

// Start listens on a loopback port.
func Start(script Script) *Server {
	s := &Server{}
	s.http = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r, err := parse(req.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.write(w, script(req.Context(), r))
	}))
	return s
}

// Close ends the server, and the scripts that are blocked.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

type object = map[string]any

// Configure makes the server the default model of the pi whose folder is agentDir. It also offers scripted/unpriced.
func (s *Server) Configure(agentDir string) error {
	price := object{"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}
	files := map[string]object{
		"models.json": {"providers": object{"scripted": object{
			"baseUrl": s.http.URL + "/v1", "api": "openai-completions", "apiKey": "none",
			"models": []object{{"id": "offline", "cost": price}, {"id": "other", "cost": price}, {"id": "unpriced"}},
		}}},
		"settings.json": {
			"defaultProvider": "scripted", "defaultModel": "offline", "quietStartup": true,
			"retry": object{"maxRetries": 1, "baseDelayMs": 300, "provider": object{"maxRetries": 0}},
		},
	}
	if err := os.MkdirAll(agentDir, 0o700); err != nil {
		return err
	}
	for name, content := range files {
		data, _ := json.Marshal(content)
		if err := os.WriteFile(filepath.Join(agentDir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func parse(body io.Reader) (Request, error) {
	r := Request{At: time.Now()}
	data, err := io.ReadAll(body)
	if err != nil {
		return r, err
	}
	var wire struct {
		Model    string
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return r, err
	}
	r.Size, r.Model = len(data), wire.Model
	for _, tool := range wire.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
	}
	for _, m := range wire.Messages {
		var text string
		var parts []struct{ Text string }
		if json.Unmarshal(m.Content, &text) != nil && json.Unmarshal(m.Content, &parts) == nil {
			for _, part := range parts {
				text += part.Text
			}
		}
		r.Messages = append(r.Messages, Message{m.Role, text})
	}
	return r, nil
}

func (s *Server) write(w http.ResponseWriter, reply Reply) {
	if reply.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Status)
		_ = json.NewEncoder(w).Encode(object{"error": object{"message": reply.Text}})
		return
	}
	delta, finish := object{"role": "assistant", "content": reply.Text}, "stop"
	if reply.Tool != "" {
		finish = "tool_calls"
		delta["tool_calls"] = []object{{
			"index": 0, "id": fmt.Sprint("call", s.calls.Add(1)), "type": "function",
			"function": object{"name": reply.Tool, "arguments": reply.Args},
		}}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, chunk := range []object{
		{"choices": []object{{"index": 0, "delta": delta}}},
		{
			"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}},
			"usage":   object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens},
		},
	} {
		data, _ := json.Marshal(chunk)
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// Obey follows orders in the prompt, so that a test or a person can play the model. Each `call TOOL {JSON}` is made
// in turn; then the prompt is acknowledged.
func Obey(_ context.Context, r Request) Reply {
	orders := strings.Split(r.Prompt(), "call ")[1:]
	if done := len(r.Results()); done < len(orders) {
		tool, rest, _ := strings.Cut(orders[done], " ")
		var args json.RawMessage
		if json.NewDecoder(strings.NewReader(rest)).Decode(&args) == nil {
			return Reply{Tool: tool, Args: string(args)}
		}
	}
	lines := strings.Split(r.Prompt(), "\n")
	return Reply{Text: "The scripted model received: " + lines[min(1, len(lines)-1)]}
}
