package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pi-loop/pi-loop/e2e/pitest"
)

const burster = `export default (pi) => pi.registerCommand("burst", { handler: async (n) => {
  for (let i = 1; i <= Number(n); i++) pi.events.emit("tick", { i });
} });`

// burst has another extension emit events to three loops, whose debounce holds the fires back until all have come.
func burst(p pair) error {
	box, extension := p.attached, filepath.Join(p.attached.Home, "burster.ts")
	if err := os.WriteFile(extension, []byte(burster), 0o600); err != nil {
		return err
	}
	pi, err := box.StartRPC("-e", extension)
	if err != nil {
		return err
	}
	defer func() { _ = pi.Quit() }()
	for round, n := range []int{10_000, 100_000} {
		for range 3 {
			_, failed := pi.Type("/loop event tick look --debounce 10s --max-fires 2")
			err = errors.Join(err, failed)
		}
		id := func(i int) string { return fmt.Sprint(round*3 + i) }
		ended := func(runs int) func() bool {
			return func() bool {
				return !slices.ContainsFunc([]string{id(1), id(2), id(3)}, func(id string) bool {
					list, _ := history(box, id)
					return len(list) < runs || list[runs-1].FinishedAt.IsZero()
				})
			}
		}
		_, err1 := pi.Call("prompt", map[string]any{"message": "/burst 1"})
		err2 := pitest.Poll(ended(1))
		before := len(box.Requests.All())
		_, err3 := pi.Call("prompt", map[string]any{"message": fmt.Sprint("/burst ", n)})
		err4 := pitest.Poll(ended(2))
		runs, err5 := history(box, id(3))
		if err = errors.Join(err, err1, err2, err3, err4, err5); err != nil {
			return err
		}
		memory, _ := resident(runs[0].Owner.PID)
		report(fmt.Sprintf("a burst of %d events", n), "1 fire for each loop", "%d fires of 3 loops, %d merged, %.1f MB", len(box.Requests.All())-before, runs[1].Merged, memory)
	}
	return nil
}

// flood times a command of ours while a monitor prints, with a filter on every line.
func flood(p pair) error {
	pi, err := p.attached.StartRPC()
	if err != nil {
		return err
	}
	defer func() { _ = pi.Quit() }()
	ask := func() time.Duration {
		time.Sleep(20 * time.Millisecond)
		began := time.Now()
		_, failed := pi.Type("/loop inspect 1")
		err = errors.Join(err, failed)
		return time.Since(began)
	}
	_, err = pi.Type("/loop event monitor:output look --filter regex:FAIL")
	var idle []time.Duration
	for range samples {
		idle = append(idle, ask())
	}
	for i, megabytes := range []int{10, 100} {
		_, err1 := pi.Type(fmt.Sprintf(`/monitor yes "$(printf '\033[32m%%080d\033[0m')" | head -c %d000000; echo; echo FAIL`, megabytes))
		var busy []time.Duration
		for err == nil && len(p.attached.Requests.All()) <= i {
			busy = append(busy, ask())
		}
		runs, err2 := history(p.attached, "1")
		if err = errors.Join(err, err1, err2); err != nil {
			return err
		} else if prompt := p.attached.Requests.All()[i].Prompt(); !strings.Contains(prompt, `"line":"FAIL"`) {
			return errors.New("the wrong line woke the loop: " + prompt)
		}
		memory, _ := resident(runs[0].Owner.PID)
		report(fmt.Sprintf("a monitor prints %d MB", megabytes), "flat memory", "%.1f MB; a command takes %.1f ms (idle: %.1f ms)", memory, median(busy), median(idle))
	}
	return nil
}
