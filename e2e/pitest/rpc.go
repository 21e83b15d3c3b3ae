package pitest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// An Event is a line that pi printed in RPC mode. The fields that do not apply are empty.
type Event struct {
	Type, ID, Method string
	Success          bool
	Data             json.RawMessage
	Title            string
	Options          []string
	NotifyType       string
	WidgetLines      []string
	StatusText       string
	ToolName         string
	IsError          bool
	Line             string `json:"-"`
}

// Notice returns the text of a notification, or "".
func (e Event) Notice() string {
	var notice struct{ Message string }
	if e.Method == "notify" {
		_ = json.Unmarshal([]byte(e.Line), &notice)
	}
	return notice.Message
}

// A Pi is a running pi in RPC mode.
type Pi struct {
	Events Log[Event]
	// Stderr has the lines of pi's standard error.
	Stderr Log[string]

	cmd    *exec.Cmd
	stdin  io.WriteCloser
	nextID atomic.Int64
	exit   func() error
}

// StartRPC starts pi, and returns when it answers.
func (s *Sandbox) StartRPC(args ...string) (*Pi, error) {
	p := &Pi{cmd: s.Command(s.Pi, append([]string{"--mode", "rpc"}, args...)...)}
	stdin, err1 := p.cmd.StdinPipe()
	stdout, err2 := p.cmd.StdoutPipe()
	stderr, err3 := p.cmd.StderrPipe()
	if err := errors.Join(err1, err2, err3, p.cmd.Start()); err != nil {
		return nil, err
	}
	p.stdin = stdin
	var reading sync.WaitGroup
	reading.Go(func() { eachLine(stderr, p.Stderr.Add) })
	reading.Go(func() {
		defer p.Events.Close()
		eachLine(stdout, func(line string) {
			event := Event{Line: line}
			_ = json.Unmarshal([]byte(line), &event)
			p.Events.Add(event)
		})
	})
	p.exit = sync.OnceValue(func() error {
		reading.Wait()
		return p.cmd.Wait()
	})
	if _, err := p.Call("get_state", nil); err != nil {
		p.Kill()
		return nil, fmt.Errorf("pi did not start: %w\n%s", err, strings.Join(p.Stderr.All(), "\n"))
	}
	return p, nil
}

func eachLine(r io.Reader, visit func(string)) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		visit(lines.Text())
	}
}

// Send writes one command, and returns its id.
func (p *Pi) Send(kind string, fields map[string]any) (string, error) {
	command := map[string]any{"type": kind, "id": fmt.Sprint("c", p.nextID.Add(1))}
	for key, value := range fields {
		command[key] = value
	}
	return fmt.Sprint(command["id"]), json.NewEncoder(p.stdin).Encode(command)
}

// Call sends a command and waits for its response.
func (p *Pi) Call(kind string, fields map[string]any) (Event, error) {
	id, err := p.Send(kind, fields)
	if err != nil {
		return Event{}, err
	}
	response, _, err := p.Events.Wait(0, func(e Event) bool { return e.Type == "response" && e.ID == id })
	if err == nil && !response.Success {
		err = errors.New(response.Line)
	}
	return response, err
}

// Type submits a line as the user would, and returns the notices that came before pi accepted it. For a slash
// command, that is its reply.
func (p *Pi) Type(line string) (string, error) {
	from := len(p.Events.All())
	_, err := p.Call("prompt", map[string]any{"message": line})
	var notices []string
	for _, e := range p.Events.All()[from:] {
		if notice := e.Notice(); notice != "" {
			notices = append(notices, notice)
		}
	}
	return strings.Join(notices, "\n"), err
}

// Process returns pi's process.
func (p *Pi) Process() *os.Process { return p.cmd.Process }

// Quit ends pi as closing its input does, and returns how it exited.
func (p *Pi) Quit() error {
	_ = p.stdin.Close()
	defer time.AfterFunc(Patience, func() { _ = p.cmd.Process.Kill() }).Stop()
	return p.exit()
}

// Kill ends pi with no warning.
func (p *Pi) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.exit()
}
