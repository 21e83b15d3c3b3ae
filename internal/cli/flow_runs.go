package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pi-loop/pi-loop/internal/flows"
	"github.com/pi-loop/pi-loop/internal/text"
	"github.com/pi-loop/pi-loop/workflow"
)

func (a *app) flowRuns() *cobra.Command {
	return &cobra.Command{
		Use: "runs", Short: "List the project's runs, oldest first", Args: takes(0),
		RunE: func(*cobra.Command, []string) error {
			dir, err := a.project()
			if err != nil {
				return err
			}
			return printEach(a, flows.List(dir), runsLine, "no workflow has run in "+dir)
		},
	}
}

func runsLine(r flows.Listed) string {
	parts := []string{r.ID, r.StartedAt.Local().Format(time.DateTime), string(r.Status), text.Brief(r.Workflow, 40), text.Brief(r.Error, 120)}
	for _, wait := range r.Waits {
		parts = append(parts, fmt.Sprintf("%s asks: %s", wait.Key, text.Brief(wait.Message, 120)))
	}
	if r.Status == workflow.Suspended && len(r.Waits) == 0 {
		parts = append(parts, "answered, and ready to resume")
	}
	return text.Line(strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " · "))
}

// onRun makes a command whose first argument is a run's id.
func (a *app) onRun(use, short string, args cobra.PositionalArgs, do func(cmd *cobra.Command, dir string, run flows.Run, rest []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		dir, err := a.project()
		if err != nil {
			return err
		}
		run, err := flows.Open(dir, strings.TrimSpace(args[0]))
		if err != nil {
			return err
		}
		return do(cmd, dir, run, args[1:])
	}}
}

func (a *app) flowDeliver() *cobra.Command {
	twoOrThree := func(cmd *cobra.Command, args []string) error { return takes(min(max(len(args), 2), 3))(cmd, args) }
	return a.onRun("deliver RUN KEY [JSON]", "Answer a run's wait: true, the default, approves and false declines", twoOrThree, func(_ *cobra.Command, _ string, run flows.Run, args []string) error {
		key, payload := args[0], json.RawMessage(append(args, "true")[1])
		if !json.Valid(payload) {
			return fmt.Errorf(`%s is not JSON; write true, false, '"some text"' or an object`, text.Quote(string(payload)))
		}
		sum, err := run.Inspect()
		if err != nil {
			return err
		}
		var waiting []string
		for _, wait := range sum.Waits {
			waiting = append(waiting, wait.Key)
		}
		early := !slices.Contains(waiting, key)
		if file, err := loadFlow(run.File); err == nil && early && !file.Awaits(key) {
			return fmt.Errorf("run %s has no approve step with the key %s; %s", run.ID, text.Quote(key), orListed(key, waiting))
		} else if err := run.Deliver(key, payload); err != nil {
			return err
		}
		line := fmt.Sprintf("Delivered. `pi-loop flow resume %s` goes on with the run.", run.ID)
		if _, v, found := a.ownerOf(run); found && v.Attended() && v.Parked.FlowRun == run.ID {
			line = fmt.Sprintf("Delivered. Loop #%s goes on with the run.", v.ID)
		} else if sum.Status == workflow.Running {
			line = "Delivered. The run takes it when it comes to that step."
		}
		return a.print(object{"run": run.ID, "key": key, "delivered": true}, line)
	})
}

func orListed(key string, waiting []string) string {
	if near := text.Nearest(key, waiting); near != "" {
		return text.DidYouMean(near)
	} else if len(waiting) > 0 {
		return "it waits for " + strings.Join(waiting, ", ")
	}
	return "it waits for nothing"
}
