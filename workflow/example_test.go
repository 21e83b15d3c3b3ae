package workflow_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-loop/pi-loop/workflow"
)

// A run waits for approval, and then sends its message once, however often it is resumed.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	release := &workflow.Workflow{Name: "release", Steps: []workflow.Step{
		{Name: "draft", Run: func(context.Context, *workflow.Scope) (any, error) { return "1.2 is out", nil }},
		workflow.Suspend("approve", workflow.Wait{Key: workflow.FixedKey("approval")}),
		workflow.Effect("send", workflow.FixedKey("announce-1.2"), func(_ context.Context, s *workflow.Scope, key string) (any, error) {
			draft, _ := s.Get("draft")
			by, _ := s.Get("approve")
			fmt.Printf("sending %q for %s as %s\n", draft, by, key)
			return nil, nil
		}),
	}}
	opts := workflow.Options{Journal: filepath.Join(dir, "release.jsonl"), KeepJournal: true}
	for range 3 {
		result, err := release.Run(context.Background(), opts)
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(result.Status)
		for _, wait := range result.Waits { // Another process could do this, days later.
			if err := workflow.Deliver(opts.Journal, wait.Key, "Ada"); err != nil {
				log.Panic(err)
			}
		}
	}
	// Output:
	// suspended
	// sending "1.2 is out" for Ada as announce-1.2
	// completed
	// completed
}

func ExampleEach() {
	words := func(context.Context, *workflow.Scope) ([]any, error) { return []any{"one", "two", "three"}, nil }
	shout := workflow.Step{Name: "shout", Run: func(_ context.Context, s *workflow.Scope) (any, error) {
		word, _ := s.Var("item")
		return strings.ToUpper(word.String()), nil
	}}
	w := &workflow.Workflow{Name: "words", Steps: []workflow.Step{
		workflow.Each("loud", workflow.Iteration{Items: words, Concurrency: 3}, shout),
	}}
	result, err := w.Run(context.Background(), workflow.Options{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.State["loud"])
	// Output: ["ONE","TWO","THREE"]
}

// A check that is not satisfied has the step before it try again, with a critique.
func ExampleScope_Previous() {
	w := &workflow.Workflow{Name: "reflexion", Steps: []workflow.Step{
		{Name: "draft", Run: func(_ context.Context, s *workflow.Scope) (any, error) {
			if _, criticised := s.Var("critique"); criticised {
				return "Short.", nil
			}
			return "A draft that goes on and on.", nil
		}},
		{Name: "verify", Run: func(ctx context.Context, s *workflow.Scope) (any, error) {
			draft, _ := s.Get("draft")
			if previous, ok := s.Previous(); ok && len(draft.String()) > 10 {
				return nil, s.Run(ctx, map[string]any{"critique": "too long"}, previous)
			}
			return nil, nil
		}},
	}}
	workflow.On(w, func(e workflow.StepCompleted) { fmt.Println(e.Path, e.Status) })
	result, err := w.Run(context.Background(), workflow.Options{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.State["draft"])
	// Output:
	// /draft ok
	// /verify/draft ok
	// /verify ok
	// Short.
}

// A custom action is a function that returns a step, and a custom event is any type.
func ExampleOn() {
	type spent struct{ USD float64 }
	buy := func(name string, price float64) workflow.Step {
		return workflow.Step{Name: name, Run: func(_ context.Context, s *workflow.Scope) (any, error) {
			s.Emit(spent{price})
			return nil, nil
		}}
	}
	w := &workflow.Workflow{Name: "shop", Steps: []workflow.Step{workflow.Parallel("both", buy("tea", 2), buy("cake", 3.5))}}
	var total float64
	workflow.On(w, func(e spent) { total += e.USD })
	_, err := w.Run(context.Background(), workflow.Options{})
	fmt.Println(total, err)
	// Output: 5.5 <nil>
}

func ExampleCompensation() {
	w := &workflow.Workflow{Name: "trip", Steps: []workflow.Step{
		workflow.Effect("book", workflow.FixedKey("hotel"), func(context.Context, *workflow.Scope, string) (any, error) { return "room 12", nil }),
		{Name: "pay", Run: func(context.Context, *workflow.Scope) (any, error) { return nil, fmt.Errorf("card declined") }},
	}}
	_, err := w.Run(context.Background(), workflow.Options{Compensate: map[string]workflow.Compensation{
		"book": func(_ context.Context, _ *workflow.Scope, _ string, room workflow.Value) error {
			fmt.Println("giving up", room)
			return nil
		},
	}})
	fmt.Println(err)
	// Output:
	// giving up room 12
	// step "pay": card declined
}
