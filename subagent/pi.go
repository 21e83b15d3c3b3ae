package subagent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-loop/pi-loop/internal/jsonfile"
	"github.com/pi-loop/pi-loop/loop"
)

// Pi runs the pi coding agent, with the user's extensions.
type Pi struct {
	// Command starts pi, and may end in options. Empty means "pi".
	Command []string
}

// Program implements [Runner].
func (p Pi) Program() string { return p.command()[0] }

// Abilities implements [Runner].
func (Pi) Abilities() Abilities {
	return Abilities{Tokens: true, Turns: true, Cost: true, Tools: true, ReadOnly: true}
}

func (p Pi) command() []string {
	if len(p.Command) == 0 {
		return []string{"pi"}
	}
	return p.Command
}

// Run implements [Runner].
func (p Pi) Run(ctx context.Context, job Job) Result {
	guard, err := writeGuard()
	if err != nil {
		return Result{Err: fmt.Errorf("cannot write the extension that limits a child: %w", err), ExitCode: -1}
	}
	permit := filepath.Join(job.Folder, ".permit")
	defer os.Remove(permit)
	job.Env = append(slices.Clone(job.Env), "PI_LOOP_PERMIT="+permit, "PI_LOOP_TOOLS=*")
	args := slices.Concat(p.command(), []string{"--mode", "json", "--session", filepath.Join(job.Folder, "session.jsonl"), "-e", guard})
	if tools, all := job.allowed(); !all {
		job.Env = append(job.Env, "PI_LOOP_TOOLS="+strings.Join(tools, ","))
		if len(tools) == 0 {
			args = append(args, "--no-tools")
		} else {
			args = append(args, "--tools", strings.Join(tools, ","))
		}
	}
	args = option(option(args, "--model", job.Model), "--thinking", job.Thinking)

	accepted := 0
	return child{Job: job, args: args, read: readPi, permit: func() error {
		accepted++
		return jsonfile.WriteSpare(permit, []byte(strconv.Itoa(accepted)))
	}}.run(ctx)
}

// option adds a flag that has a value.
func option(args []string, flag, value string) []string {
	if value == "" {
		return args
	}
	return append(args, flag, value)
}

//go:embed guard.ts
var guardSource []byte

// writeGuard keeps the guard under one name, so that pi compiles it once and not for every run.
func writeGuard() (string, error) {
	cache, err := os.UserCacheDir()
	sum := sha256.Sum256(guardSource)
	path := filepath.Join(cache, "pi-loop", fmt.Sprintf("guard-%x.ts", sum[:6]))
	if present, _ := os.ReadFile(path); err != nil || bytes.Equal(present, guardSource) {
		return path, err
	}
	return path, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), jsonfile.Write(path, guardSource))
}

// A part is a piece of a message's content, in the shapes of pi and of Claude Code.
type part struct {
	Type, Text, Name string
	Arguments, Input json.RawMessage
	Content          json.RawMessage
}

// content reads a message's content, which is a string or a list of parts.
func content(raw json.RawMessage) (said string, steps []Step) {
	var parts []part
	if json.Unmarshal(raw, &said) == nil || json.Unmarshal(raw, &parts) != nil {
		return said, nil
	}
	for _, p := range parts {
		switch p.Type {
		case "text":
			said = strings.TrimPrefix(said+"\n"+p.Text, "\n")
		case "toolCall", "tool_use":
			steps = append(steps, Step{"tool", p.Name + " " + string(p.Arguments) + string(p.Input)})
		case "tool_result":
			result, _ := content(p.Content)
			steps = append(steps, Step{"result", result})
		}
	}
	return said, steps
}

func saying(said string, steps []Step) []Step {
	if strings.TrimSpace(said) == "" {
		return steps
	}
	return append([]Step{{"text", said}}, steps...)
}

func readPi(line []byte, whole bool) event {
	if !bytes.HasPrefix(line, []byte(`{"type":"message_end"`)) {
		// pi 0.73 repeats the whole message so far in each update.
		kind, _, _ := bytes.Cut(line, []byte(","))
		return event{noise: bytes.HasSuffix(kind, []byte(`_update"`))}
	}
	if !whole {
		lost := bytes.Contains(line[:min(len(line), 100)], []byte(`"role":"assistant"`))
		return event{concludes: lost, err: fmt.Errorf("a response was longer than %d MB, so its cost is not known", maxLine>>20)}
	}
	var end struct {
		Message struct {
			Role, Provider, Model, StopReason, ErrorMessage string
			Content                                         json.RawMessage
			Usage                                           struct {
				Input, Output, CacheRead, CacheWrite int64
				Cost                                 struct{ Total float64 }
			}
		}
	}
	_ = json.Unmarshal(line, &end)
	m := end.Message
	said, calls := content(m.Content)
	if m.Role == "toolResult" {
		return event{steps: []Step{{"result", said}}}
	} else if m.Role != "assistant" {
		return event{}
	}
	u := m.Usage
	usage := &loop.Usage{
		Model:  m.Provider + "/" + m.Model,
		Tokens: loop.Tokens{In: u.Input, Out: u.Output, Total: u.Input + u.Output + u.CacheRead + u.CacheWrite},
		Final:  m.StopReason != "toolUse" && m.StopReason != "error",
	}
	if u.Cost.Total > 0 || usage.Tokens.Total == 0 { // pi prices a model that it knows nothing about at zero
		usage.CostUSD = &u.Cost.Total
	}
	e := event{steps: saying(said, calls), usage: usage, concludes: true, answer: said}
	switch m.StopReason {
	case "error", "aborted": // pi exits 0 all the same
		e.err = errors.New(cmp.Or(m.ErrorMessage, "the model request failed"))
	case "length":
		e.err = errors.New("the answer was cut off at the model's output limit")
	}
	if e.err != nil {
		e.steps = append(e.steps, Step{"error", e.err.Error()})
	}
	return e
}
