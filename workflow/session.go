package workflow

import "context"

// A Session is a page that steps act on. Parallel branches share one, so its methods may be called concurrently.
// Whoever makes a session closes it.
type Session interface {
	ID() string
	Navigate(ctx context.Context, url string) error
	Click(ctx context.Context, target Click) error
	// Type enters text where the focus is.
	Type(ctx context.Context, text string) error
	// Key presses a key, such as "Enter".
	Key(ctx context.Context, key string) error
	Scroll(ctx context.Context, by Scroll) error
	// Screenshot returns a JPEG image.
	Screenshot(ctx context.Context) ([]byte, error)
	Close() error
}

// A Cloner is a [Session] that can give each item of a concurrent [Each] its own.
type Cloner interface {
	Clone(ctx context.Context, id string) (Session, error)
}

// A Click aims at Selector, or else at the element that shows Text, or else at the point X, Y.
type Click struct {
	Selector, Text string
	X, Y           float64
	// Button is "left" if empty, "middle" or "right".
	Button string
}

// A Scroll turns the wheel by DeltaX and DeltaY pixels over the point X, Y.
type Scroll struct{ X, Y, DeltaX, DeltaY float64 }

// NullSession returns a session that accepts everything and does nothing.
func NullSession(id string) Session { return nullSession(id) }

type nullSession string

func (n nullSession) ID() string                               { return string(n) }
func (nullSession) Navigate(context.Context, string) error     { return nil }
func (nullSession) Click(context.Context, Click) error         { return nil }
func (nullSession) Type(context.Context, string) error         { return nil }
func (nullSession) Key(context.Context, string) error          { return nil }
func (nullSession) Scroll(context.Context, Scroll) error       { return nil }
func (nullSession) Screenshot(context.Context) ([]byte, error) { return nil, nil }
func (nullSession) Close() error                               { return nil }
