package loomi

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/pi-loop/pi-loop/internal/loomi/signals"
	"github.com/pi-loop/pi-loop/internal/loomi/sources"
)

// people is one tick's dealings with openloomi-memory. After a failure it asks no more, and the tick goes on as it
// would without memory.
type people struct {
	memory sources.Memory
	// refs has an entry for each sender who has been looked up, and strangers those of whom memory knew nothing.
	refs      map[string][]signals.Fields
	strangers []signals.Person
	// events has the titles of this tick's events, and notes the paths of its changed notes.
	events map[string]bool
	notes  []string

	mu  sync.Mutex
	err error
}

// each makes a few calls at a time, since every one starts Node.
func (p *people) each(n int, call func(i int) error) {
	const atOnce = 4
	var work sync.WaitGroup
	for first := range min(n, atOnce) {
		work.Go(func() {
			for i, ok := first, p.note(nil); i < n && ok; i += atOnce {
				ok = p.note(call(i))
			}
		})
	}
	work.Wait()
}

// note keeps the first failure, and reports whether there has been none.
func (p *people) note(err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = cmp.Or(p.err, err)
	return p.err == nil
}

func (p *people) lookUp(ctx context.Context, batch []stored) {
	if p.memory == "" {
		return
	}
	var senders []signals.Person
	for _, s := range batch {
		sender := s.Sender()
		if _, asked := p.refs[sender.Address]; !asked && sender.Address != "" && sender.Address != "unknown" && len(sender.Address) <= 320 {
			senders, p.refs[sender.Address] = append(senders, sender), nil
		}
		if s.Type == signals.Event && s.Subject() != "" {
			p.events[s.Subject()] = true
		} else if s.Type == signals.Note && s.Envelope.Is("_origin", "obsidian") {
			p.notes = append(p.notes, s.Payload.Text("path"))
		}
	}
	found := make([][]signals.Fields, len(senders))
	p.each(len(senders), func(i int) (err error) {
		found[i], err = p.memory.Find(ctx, senders[i].Address)
		return err
	})
	for i, sender := range senders {
		if p.refs[sender.Address] = found[i]; found[i] == nil && strings.Contains(sender.Address, "@") {
			p.strangers = append(p.strangers, sender)
		}
	}
}

// remember notes the new senders, the events that recur, and the start of each changed note.
func (in *intake) remember() {
	p, vault := in.people, in.config.vault()
	var notes [][3]string
	for _, who := range p.strangers {
		notes = append(notes, [3]string{"people", who.Address, fmt.Sprintf("%s first wrote on %s.", who, now()[:10])})
	}
	if len(p.events) > 0 {
		seen := map[string]int{}
		_ = in.Folder.lines(signalsFile, func(line []byte) { // it has just been written
			if s := signals.From(signals.Object(signals.Decode(line))); s.Type == signals.Event && p.events[s.Subject()] {
				if seen[s.Subject()]++; seen[s.Subject()] == 3 {
					notes = append(notes, [3]string{"projects", s.Subject(), "This event recurs in the calendar."})
				}
			}
		})
	}
	for _, path := range p.notes {
		if excerpt, err := vault.Excerpt(path); err == nil { // or it has gone since
			notes = append(notes, [3]string{"notes", path, excerpt})
		}
	}
	p.each(len(notes), func(i int) error { return p.memory.Remember(in.ctx, notes[i][0], notes[i][1], notes[i][2]) })
}
