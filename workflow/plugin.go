package workflow

import (
	"cmp"
	"context"
	"time"
)

// A Plugin adds behaviour to all the steps of a workflow. Either function may be nil.
type Plugin struct {
	Name string
	// OnStepError is asked once a step's own retries are spent, and true restarts the step with all of them. It is not
	// asked again as the error passes through the steps around that one. It may be called concurrently.
	OnStepError func(ctx context.Context, s *Scope, f Failure) bool
	// OnEvent is a listener, as for [On]. Its error becomes a [Warning].
	OnEvent func(event any) error
}

// A Failure is a step's error, as a plugin sees it.
type Failure struct {
	Position
	Err error
	// Attempt is 1 the first time, and one more after each restart by a plugin.
	Attempt int
}

// RetryOptions configure [Retry].
type RetryOptions struct {
	// Attempts counts the first one too; 3 if zero.
	Attempts int
	// Delay is one second if zero, and none if negative.
	Delay   time.Duration
	Backoff Backoff
	// If chooses the errors that are worth another attempt; all of them if nil.
	If func(error) bool
}

// Retry returns the plugin that restarts any step that fails.
func Retry(o RetryOptions) Plugin {
	return Plugin{Name: "retry", OnStepError: func(ctx context.Context, _ *Scope, f Failure) bool {
		if f.Attempt >= cmp.Or(o.Attempts, 3) || o.If != nil && !o.If(f.Err) {
			return false
		}
		o.Backoff.wait(ctx, cmp.Or(o.Delay, time.Second), f.Attempt)
		return true
	}}
}
