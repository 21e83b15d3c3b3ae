package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

// Every key that goes down comes up, in reverse, and no modifier stays held.
func FuzzKeyEvents(f *testing.F) {
	for _, seed := range []string{"Enter", "Control+Shift+a", "+", "Shift++", "++", "я", "ControlOrMeta+Space"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, chord string) {
		events, err := keyEvents(chord[:min(len(chord), 60)])
		if err != nil {
			return
		}
		if len(events) == 0 || len(events)%2 != 0 || events[len(events)-1].Modifiers != 0 {
			t.Fatalf("%q gave %+v", chord, events)
		}
		for i, down := range events[:len(events)/2] {
			if up := events[len(events)-1-i]; down.Type == kb.KeyUp || up.Type != kb.KeyUp || down.Key == "" || up.Key != down.Key || up.Text != "" {
				t.Errorf("%q presses %+v, and releases %+v", chord, down, up)
			}
		}
	})
}
