package loomi

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/pi-loop/pi-loop/internal/loomi/signals"
	"github.com/pi-loop/pi-loop/internal/loomi/sources"
)

const (
	statusFile     = "status.json"
	connectorsFile = "connectors.json"
)

// Counts are the sizes of the lists.
type Counts struct {
	Signals     int `json:"signals"`
	Pending     int `json:"pending"`
	Done        int `json:"done"`
	Dismissed   int `json:"dismissed"`
	Unsupported int `json:"unsupportedSignals"`
}

// A Status is the folder as it is now, and its last tick.
type Status struct {
	Dir    string `json:"data_dir"`
	Counts Counts `json:"counts"`
	// LastTickAt is empty, and LastTick nil, before the first tick. LastTick has touched, created and skipped.
	LastTickAt string         `json:"lastTickAt"`
	LastTick   signals.Fields `json:"last_tick"`
	LastError  string         `json:"lastError"`
	// Mode is "agentic" if the last tick asked an agent for signals, and otherwise "local".
	Mode       string      `json:"mode"`
	Connectors []Connector `json:"connectors"`
	// Session is the latest watcher's pid, started_at and host, if there has been one.
	Session signals.Fields `json:"session"`
}

// A Connector is how a source answered when it was last asked.
type Connector struct {
	ID           string `json:"id"`
	Label        string `json:"label"`
	Connected    bool   `json:"connected"`
	AccountCount int    `json:"accountCount"`
	LastError    string `json:"lastError,omitempty"`
	// Note says why one that has not failed is not connected.
	Note      string `json:"note,omitempty"`
	FetchedAt string `json:"fetchedAt"`
}

// Status reads the files, and asks no source.
func (f Folder) Status() (Status, error) {
	q, err := f.Queue()
	if err != nil {
		return Status{}, err
	}
	last, _ := f.object(statusFile) // the next tick replaces what cannot be read
	s := Status{
		Dir: f.Dir, LastTickAt: last.Text("lastTickAt", "ts"), LastTick: signals.Object(last["last_tick"]), LastError: last.Text("lastError"),
		Mode: "local", Connectors: f.connectors(), Counts: Counts{Pending: len(q.Pending), Done: len(q.Done), Dismissed: len(q.Dismissed)},
	}
	if last.Is("mode", "agentic") {
		s.Mode = "agentic"
	}
	if s.LastTick == nil && s.LastTickAt != "" {
		s.LastTick = signals.Fields{"touched": last["lastSignalCount"], "created": last["lastDecisionCount"]}
	}
	if session, _ := f.object(sessionFile); len(session) > 0 {
		s.Session = session
	}
	for _, d := range q.Pending {
		if d.Type == signals.Unknown {
			s.Counts.Unsupported++
		}
	}
	err = f.lines(signalsFile, func([]byte) { s.Counts.Signals++ })
	return s, err
}

// saveStatus writes the fields of both generations.
func (f Folder) saveStatus(config Config, r Report, pulls []sources.Pull, agentic bool) error {
	file, err := f.object(statusFile)
	if file == nil { // it is only a snapshot, and the tick has a newer one
		file, err = signals.Fields{}, nil
	}
	var counts Counts
	sizes, _ := f.Sizes() // a folder may have no queue yet
	counts.Pending, counts.Done, counts.Dismissed, counts.Unsupported = sizes[Pending], sizes[Done], sizes[Dismissed], r.Unsupported
	if err = errors.Join(err, f.lines(signalsFile, func([]byte) { counts.Signals++ })); err != nil {
		return err
	}
	connected := []string{}
	for _, pull := range pulls {
		if pull.Connected() {
			connected = append(connected, pull.ID)
		}
	}
	file["version"], file["ts"], file["lastTickAt"], file["pid"], file["cfg"], file["sources"] = version, now(), now(), os.Getpid(), config.Preferences(), connected
	file["mode"], file["counts"] = map[bool]string{true: "agentic", false: "local"}[agentic], counts
	file["last_tick"] = signals.Fields{"touched": r.Scanned, "created": r.Surfaced, "skipped": r.Muted + r.Duplicates}
	file["lastSignalCount"], file["lastDecisionCount"], file["unsupportedSignals"], file["lastError"] = r.Scanned, r.Surfaced, r.Unsupported, nil
	if len(r.Errors) > 0 {
		file["lastError"] = strings.Join(r.Errors[:min(len(r.Errors), 10)], "\n")
	}
	return errors.Join(f.write(statusFile, file), f.saveConnectors(pulls))
}

func (f Folder) connectors() []Connector {
	file := struct{ Connectors []Connector }{[]Connector{}}
	_ = f.read(connectorsFile, &file) // the next tick replaces what cannot be read
	return file.Connectors
}

func (f Folder) saveConnectors(pulls []sources.Pull) error {
	channels, _ := f.Definitions(Channels)
	// A channel that was not due stays as it was.
	list := slices.DeleteFunc(f.connectors(), func(c Connector) bool {
		return !slices.ContainsFunc(channels, having("id", c.ID)) || slices.ContainsFunc(pulls, func(p sources.Pull) bool { return p.ID == c.ID })
	})
	for i, pull := range pulls {
		c := Connector{ID: pull.ID, Label: pull.Label, Connected: pull.Connected(), Note: pull.Off, FetchedAt: now()}
		if pull.Err != nil {
			c.LastError = pull.Err.Error()
		} else if c.Connected {
			c.AccountCount = 1
		}
		list = slices.Insert(list, i, c)
	}
	return f.write(connectorsFile, signals.Fields{"version": version, "fetchedAt": now(), "connectors": list})
}

// Faults lists what is wrong in the folder's files.
func (f Folder) Faults() []error {
	config, configErr := f.Config()
	_, queueErr := f.load()
	_, mutesErr := f.muted()
	_, faults, customErr := f.custom()
	_, channelFaults, channelsErr := readAll(f, Channels, signals.ReadChannel)
	for _, warning := range config.Warnings {
		faults = append(faults, errors.New(warning))
	}
	return slices.Concat(faults, channelFaults, []error{configErr, queueErr, mutesErr, customErr, channelsErr, f.read(seenFile, new([]string)), f.read(postedFile, new([]string))})
}

// Probe asks each source whether it answers, and stores none of its signals.
func (f Folder) Probe(ctx context.Context) ([]Connector, error) {
	config, err := f.Config()
	if err != nil {
		return nil, err
	}
	vault, _ := f.scanVault(config.vault())
	pulls := append(f.pull(ctx, config, TickOptions{}, &Report{}), vault)
	if config.on("enableSources.file") {
		pulls = append(pulls, inboxPull)
	}
	if err := errors.Join(context.Cause(ctx), f.saveConnectors(pulls)); err != nil {
		return nil, err
	}
	return f.connectors(), nil
}
