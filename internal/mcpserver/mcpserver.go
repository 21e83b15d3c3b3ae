// Package mcpserver offers the loop tools to any MCP client. A server cannot wake its client's chat, so the loops that
// it makes are the daemon's.
package mcpserver

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pi-loop/pi-loop/extension"
	"github.com/pi-loop/pi-loop/internal/telemetry"
)

const instructions = "Schedules prompts for this project. Each run is a fresh sub-agent that the pi-loop daemon starts; " +
	"it does not see this conversation, so write a prompt that stands alone. Nothing wakes this chat: read results with LoopInspect."

// host has no chat, and passes on what is wrong with the project's files.
type host func(message string)

func (host) Send(context.Context, extension.Prompt) (<-chan extension.Outcome, error) {
	return nil, errors.New("there is no chat")
}

func (h host) Notify(_ extension.Level, message string) { h(message) }

// Serve answers on standard input and output, for the project at dir, until the client leaves or ctx ends.
func Serve(ctx context.Context, dir, version string, say func(message string)) error {
	session, err := extension.Attach(host(say), extension.Options{Dir: dir, SessionID: "mcp", Passive: true, Unattended: true})
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "pi-loop", Version: version}, &mcp.ServerOptions{Instructions: instructions})
	for _, tool := range extension.Tools() {
		reads := tool.Name == "LoopList" || tool.Name == "LoopInspect"
		described := &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Parameters, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: reads}}
		server.AddTool(described, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			defer telemetry.Recover()
			reply, err := session.CallTool(tool.Name, call.Params.Arguments)
			if err != nil {
				reply = err.Error()
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: reply}}, IsError: err != nil}, nil
		})
	}
	return errors.Join(server.Run(ctx, &mcp.StdioTransport{}), session.Close())
}
