package subagent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-loop/pi-loop/loop"
)

// claude runs Claude Code. It reports its cost only at the end, so it is given the limits to enforce itself, and
// it has none for tokens.
type claude struct{}

func (claude) Program() string { return "claude" }

func (claude) Abilities() Abilities {
	return Abilities{Turns: true, Cost: true, Tools: true, ReadOnly: true}
}

var claudeTools = map[string]string{
	"read": "Read", "grep": "Grep", "find": "Glob", "ls": "Glob", "bash": "Bash", "edit": "Edit", "write": "Write",
}

func (claude) Run(ctx context.Context, job Job) Result {
	args := option([]string{
		"claude", "-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence",
		"--disallowedTools", "CronCreate,ScheduleWakeup", // its own ways to make a loop
	}, "--model", job.Model)
	if tools, all := job.allowed(); !all {
		var names []string
		for _, tool := range tools {
			if name := claudeTools[tool]; name != "" || job.Tools != nil {
				names = append(names, cmp.Or(name, tool))
			}
		}
		args = append(args, "--strict-mcp-config", "--tools", strings.Join(names, ","))
		if job.Tools != nil && names != nil { // naming a tool is the user's permission for it; nothing else is
			args = append(args, "--allowedTools", strings.Join(names, ","))
		}
	}
	if job.MaxTurns > 0 {
		args = append(args, "--max-turns", strconv.Itoa(job.MaxTurns))
	}
	if job.MaxCostUSD > 0 {
		args = append(args, "--max-budget-usd", strconv.FormatFloat(job.MaxCostUSD, 'f', -1, 64))
	}
	return child{Job: job, args: args, read: readClaude}.runReportingLast(ctx)
}

// runReportingLast is for an agent that reports its use at the end. If it never does, the use is unknown, not zero.
func (c child) runReportingLast(ctx context.Context) Result {
	reported, report := false, c.OnUsage
	c.OnUsage = func(u loop.Usage) bool {
		reported = true
		return report == nil || report(u)
	}
	result := c.run(ctx)
	if neverStarted := result.ExitCode < 0 || result.ExitCode == 127; !reported && !neverStarted {
		c.OnUsage(loop.Usage{Final: true})
	}
	return result
}

func readClaude(line []byte, _ bool) event {
	var m struct {
		Type, Subtype, Result string
		Message               struct{ Content json.RawMessage }
		IsError               bool `json:"is_error"`
		Errors                []string
		Cost                  float64                   `json:"total_cost_usd"`
		Models                map[string]claudeModelUse `json:"modelUsage"`
		Denials               []map[string]any          `json:"permission_denials"`
	}
	_ = json.Unmarshal(line, &m) // a line of another shape means nothing here
	if m.Type != "result" {
		said, steps := content(m.Message.Content)
		if m.Type != "assistant" {
			said = ""
		}
		return event{steps: saying(said, steps)}
	}

	usage := &loop.Usage{CostUSD: &m.Cost, Final: true}
	for name, u := range m.Models {
		usage.Model = max(usage.Model, name)
		usage.Tokens = usage.Tokens.Plus(loop.Tokens{
			In: u.InputTokens, Out: u.OutputTokens, Total: u.InputTokens + u.OutputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens,
		})
	}
	e := event{usage: usage, concludes: true, answer: m.Result}
	var denied []string
	for _, denial := range m.Denials {
		denied = append(denied, fmt.Sprint(denial["tool_name"]))
	}
	switch slices.Sort(denied); {
	case m.Subtype == "error_max_turns" || m.Subtype == "error_max_budget_usd":
		e.err = fmt.Errorf("%w: %s", ErrLimit, strings.Join(m.Errors, "; "))
	case m.IsError: // its subtype may still be "success"
		e.answer, e.err = "", errors.New(cmp.Or(m.Result, strings.Join(m.Errors, "; "), m.Subtype))
	case len(denied) > 0:
		e.err = fmt.Errorf("claude was denied %s; allow it with --tools or in claude's settings", strings.Join(slices.Compact(denied), ", "))
	}
	if e.err != nil {
		e.steps = []Step{{"error", e.err.Error()}}
	}
	return e
}

type claudeModelUse struct {
	InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens int64
}
