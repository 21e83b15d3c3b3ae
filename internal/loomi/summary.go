package loomi

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Summary counts what the user was notified of.
type Summary struct {
	Scope    string         `json:"scope"`
	Notified int            `json:"notified"`
	Types    map[string]int `json:"types"`
	Batches  []Batch        `json:"batches"`
}

// A Batch is one notification. PID is "?" if the log does not say.
type Batch struct {
	At    string `json:"at"`
	PID   string `json:"pid"`
	Count int    `json:"count"`
}

var (
	batchLine = regexp.MustCompile(`^\[([^\]]+)\] +(?:\[pid=(\d+)[^\]]*\] +)?(\d+) new decision`)
	rowLine   = regexp.MustCompile(`^\s+\[\d+\] +\S+ +\[?([\w-]+)|\bdec_\w+\W+([a-z]\w*)`)
)

// Summary reads the log of notifications from since on. A zero since means the latest watcher's start.
func (f Folder) Summary(since time.Time) (Summary, error) {
	s := Summary{Scope: "since " + since.Format(time.RFC3339), Types: map[string]int{}, Batches: []Batch{}}
	if session, _ := f.object(sessionFile); since.IsZero() {
		if s.Scope, since = "everything", session.Time("started_at"); !since.IsZero() {
			s.Scope = fmt.Sprintf("current session (pid=%s started=%s)", session.Text("pid"), session.Text("started_at"))
		}
	}
	counted := false
	err := f.lines(notifications, func(line []byte) {
		if m := batchLine.FindStringSubmatch(string(line)); m != nil {
			at, _ := time.Parse(time.RFC3339, m[1])
			n, _ := strconv.Atoi(m[3])
			if counted = !at.Before(since); counted {
				s.Batches, s.Notified = append(s.Batches, Batch{m[1], cmp.Or(m[2], "?"), n}), s.Notified+n
			}
		} else if m := rowLine.FindStringSubmatch(string(line)); m != nil && counted {
			s.Types[m[1]+m[2]]++
		}
	})
	return s, err
}

func (s Summary) String() string {
	lines := []string{"scope: " + s.Scope, fmt.Sprint("batches: ", len(s.Batches)), fmt.Sprint("notified: ", s.Notified), "types:"}
	for _, name := range slices.Sorted(maps.Keys(s.Types)) {
		lines = append(lines, fmt.Sprintf("  %-22s %d", name, s.Types[name]))
	}
	for _, b := range s.Batches {
		lines = append(lines, fmt.Sprintf("%s  [pid=%s]  %d new", b.At, b.PID, b.Count))
	}
	return strings.Join(lines, "\n")
}
