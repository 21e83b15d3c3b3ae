package loomi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/pi-loop/pi-loop/internal/jsonfile"
	"github.com/pi-loop/pi-loop/internal/text"
)

const (
	queueFile      = "decisions.json"
	decisionsAttic = "archive/decisions.jsonl"
)

// A Queue is the decisions, newest first in each list.
type Queue struct {
	Pending   []Decision `json:"pending"`
	Done      []Decision `json:"done"`
	Dismissed []Decision `json:"dismissed"`
	unknown   map[string]json.RawMessage
}

// List returns one of the lists by its name, and nil for any other name.
func (q *Queue) List(name string) *[]Decision {
	return map[string]*[]Decision{Pending: &q.Pending, Done: &q.Done, Dismissed: &q.Dismissed}[name]
}

// Lists names the lists.
func Lists() []string { return []string{Pending, Done, Dismissed} }

func (q *Queue) find(id string) (list string, index int) {
	for _, list := range Lists() {
		if i := slices.IndexFunc(*q.List(list), func(d Decision) bool { return d.ID == id }); i >= 0 && id != "" {
			return list, i
		}
	}
	return "", -1
}

// Queue reads the decisions. A run whose process has died is made pending again first.
func (f Folder) Queue() (*Queue, error) {
	q, err := f.load()
	if err != nil || !slices.ContainsFunc(q.Pending, f.abandoned) {
		return q, err
	}
	return f.update(func(*Queue) error { return nil })
}

// load has no limit on the file's size, since pending decisions are never dropped to keep within one.
func (f Folder) load() (*Queue, error) {
	q := &Queue{Pending: []Decision{}, Done: []Decision{}, Dismissed: []Decision{}}
	path := f.path(queueFile)
	data, err := robustio.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return q, nil
	} else if err == nil {
		data, err = jsonfile.Text(data)
	}
	if err == nil {
		err = jsonfile.Decode(path, data, &q.unknown)
	}
	var stored int
	_ = json.Unmarshal(q.unknown["version"], &stored)
	if err := jsonfile.CheckVersion(path, stored, version); err != nil {
		return nil, err
	}
	for _, name := range Lists() {
		if list := q.unknown[name]; err == nil && list != nil && string(list) != "null" && json.Unmarshal(list, q.List(name)) != nil {
			err = fmt.Errorf("%s is damaged (%q is not an array)", path, name)
		}
		delete(q.unknown, name)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; it was left as it is: mend it, or move it away to start an empty queue", err)
	}
	delete(q.unknown, "version")
	return q, nil
}

// update changes the queue under its lock, and returns it as it is saved.
func (f Folder) update(change func(*Queue) error) (*Queue, error) {
	config, err := f.Config()
	if err != nil {
		return nil, err
	}
	unlock, err := f.lock("decisions")
	if err != nil {
		return nil, err
	}
	defer unlock()
	q, err := f.load()
	if err != nil {
		return nil, err
	}
	for i, d := range q.Pending {
		if f.abandoned(d) {
			q.Pending[i] = interrupted(d)
		}
	}
	if err := change(q); err != nil {
		return nil, err
	}
	if err := f.archive(q, config.number("maxDecisions")); err != nil {
		return nil, err
	}
	return q, jsonfile.Write(f.path(queueFile), q.encode())
}

// encode puts each decision on a line of its own.
func (q *Queue) encode() []byte {
	size := 100
	for _, name := range Lists() {
		for _, d := range *q.List(name) {
			size += len(d.raw) + len(",\n    ")
		}
	}
	out := fmt.Appendf(make([]byte, 0, size), "{\n  \"version\": %d", version)
	for _, name := range Lists() {
		out = fmt.Appendf(out, ",\n  %q: [\n", name)
		for _, d := range *q.List(name) {
			out = append(append(append(out, "    "...), d.raw...), ",\n"...)
		}
		out = append(bytes.TrimRight(out, ",\n"), "\n  ]"...)
	}
	for _, name := range slices.Sorted(maps.Keys(q.unknown)) {
		quoted, _ := json.Marshal(name) // a string always encodes
		out = fmt.Appendf(out, ",\n  %s: %s", quoted, q.unknown[name])
	}
	return append(out, "\n}\n"...)
}

// archive moves the oldest finished decisions out of the queue, and keeps the keys of their signals.
func (f Folder) archive(q *Queue, most int) error {
	var records, keys []json.RawMessage
	for _, list := range []*[]Decision{&q.Done, &q.Dismissed} {
		kept := min(len(*list), most)
		for _, d := range slices.Backward((*list)[kept:]) {
			records = append(records, d.raw)
			if s, ok := d.Signal(); ok {
				keys = append(keys, outcome{SignalID: d.SignalID, Decision: d.ID, Marks: marksOf(s)}.line())
			}
		}
		*list = (*list)[:kept]
	}
	return errors.Join(appendLines(f.path(archivedKeys), keys), appendLines(f.path(decisionsAttic), records))
}

// Decision returns one decision, and the name of its list. That is "archived" for one that a cap has moved out.
func (f Folder) Decision(id string) (d Decision, list string, err error) {
	q, err := f.Queue()
	if err != nil {
		return d, "", err
	}
	if list, i := q.find(id); i >= 0 {
		return (*q.List(list))[i], list, nil
	}
	d, err = f.archived(id)
	return d, "archived", err
}

func (f Folder) archived(id string) (found Decision, err error) {
	err = jsonfile.ReadLines(f.path(decisionsAttic), func(d Decision) {
		if d.ID == id {
			found = d
		}
	})
	if err == nil && found.ID == "" {
		err = refuse(ErrNotFound, "decision %s not found; `pi-loop loomi decisions` lists the ids", text.Quote(id))
	}
	return found, err
}

// Sizes counts each list without holding the queue in memory, and changes nothing.
func (f Folder) Sizes() (map[string]int, error) {
	sizes := map[string]int{}
	file, err := os.Open(f.path(queueFile))
	if err != nil {
		return sizes, err
	}
	defer file.Close()
	dec := json.NewDecoder(jsonfile.TextReader(file))
	var skipped json.RawMessage
	for _, err = dec.Token(); err == nil && dec.More(); {
		token, _ := dec.Token() // a fault shows again in what follows
		name := fmt.Sprint(token)
		if !slices.Contains(Lists(), name) {
			err = dec.Decode(&skipped)
		} else if token, err = dec.Token(); token == json.Delim('[') {
			for ; err == nil && dec.More(); sizes[name]++ {
				err = dec.Decode(&skipped)
			}
			_, closeErr := dec.Token()
			err = errors.Join(err, closeErr)
		}
	}
	return sizes, err
}

// QueueStamp changes whenever the queue does.
func (f Folder) QueueStamp() string {
	info, err := os.Stat(f.path(queueFile))
	if err != nil {
		return ""
	}
	return fmt.Sprint(f.Dir, info.Size(), info.ModTime().UnixNano())
}
