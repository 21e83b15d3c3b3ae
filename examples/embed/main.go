// Command embed attaches pi-loop to a host of its own, and registers a launcher. The host's agent is a few lines that
// print each prompt; a real one would call its model there.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"

	"github.com/pi-loop/pi-loop/extension"
	"github.com/pi-loop/pi-loop/loop"
)

// host is an [extension.Host], and an [extension.Recorder].
type host struct {
	out  *log.Logger // its methods are called from several goroutines
	runs chan loop.Run
}

func (h host) Send(_ context.Context, p extension.Prompt) (<-chan extension.Outcome, error) {
	h.out.Print(p.Text)
	done := make(chan extension.Outcome, 1)
	done <- extension.Outcome{Status: loop.Succeeded, Answer: "All is well."}
	return done, nil
}

func (h host) Notify(_ extension.Level, message string) { log.Print(message) }

func (h host) Finished(l loop.Loop) { h.runs <- l.LastRun }

var watchSite = extension.Launcher{
	ID:          "example.watch",
	Description: "Check a site twice",
	InputSchema: json.RawMessage(`{"type": "object", "properties": {"site": {"type": "string"}}, "required": ["site"]}`),
	Define: func(input json.RawMessage) (extension.Launch, error) {
		var in struct{ Site string }
		err := json.Unmarshal(input, &in)
		return extension.Launch{Trigger: "2s", Prompt: "Is " + in.Site + " up?", AtOnce: true, Options: map[string]string{"maxFires": "2"}}, err
	},
}

func run(project string, out io.Writer) error {
	h := host{log.New(out, "", 0), make(chan loop.Run, 2)}
	session, err := extension.Attach(h, extension.Options{Dir: project, SessionID: "example"})
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := session.Register(watchSite); err != nil {
		return err
	}
	session.Command(context.Background(), "loops", `start example.watch {"site": "example.org"}`)
	for range 2 {
		run := <-h.runs
		h.out.Printf("run %d %s: %s", run.IterID, run.Status, run.Preview)
	}
	return nil
}

func main() {
	if err := run(".", os.Stdout); err != nil {
		log.Fatal(err)
	}
}
