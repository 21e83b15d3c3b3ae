// Package signals says what a signal is, and what should be done about one: how it is read, when two are the same,
// which are skipped, and which decision the others suggest. It does no I/O and calls no model.
package signals

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// The types of signal that mean something to the classifier.
const (
	Email        = "email"
	Event        = "calendar_event"
	PullRequest  = "github_pr"
	Issue        = "github_issue"
	Slack        = "slack_message"
	Linear       = "linear_issue"
	Note         = "obsidian_note_changed"
	NoteOverflow = "obsidian_scan_overflow"
)

// A Signal is one thing that happened outside. The other fields are views of Envelope, which is what is stored.
type Signal struct {
	Envelope     Fields
	Source, Type string
	Payload      Fields
}

// New makes a signal from a source's record.
func New(origin, source, kind string, payload Fields) Signal {
	return Signal{Fields{"source": source, "type": kind, "payload": payload, "_origin": origin}, source, kind, payload}
}

// From fills in the defaults of an envelope as a person may have written it, and takes it over.
func From(envelope Fields) Signal {
	if envelope == nil {
		envelope = Fields{}
	}
	s := Signal{envelope, cmp.Or(envelope.Text("source"), "manual"), strings.ToLower(cmp.Or(envelope.Text("type"), Email)), Object(envelope.Get("payload"))}
	if s.Payload == nil {
		s.Payload, s.Envelope = maps.Clone(envelope), envelope.Pick("_origin", "_insightId")
	}
	maps.DeleteFunc(s.Envelope, func(key string, _ any) bool {
		return slices.ContainsFunc([]string{"source", "type", "payload"}, func(name string) bool { return strings.EqualFold(key, name) })
	})
	s.Envelope["source"], s.Envelope["type"], s.Envelope["payload"] = s.Source, s.Type, s.Payload
	return s
}

// ID is empty until the signal is stored.
func (s Signal) ID() string { return s.Envelope.Text("id") }

// Keys returns what the signal is known by. Two signals that share a key are the same.
func (s Signal) Keys() (keys []string) {
	p, insight := s.Payload, cmp.Or(s.Envelope.Text("_insightId"), s.Payload.Text("_insightId"))
	add := func(parts ...string) {
		keys = append(keys, strings.ToLower(s.Source)+"\x00"+strings.Join(parts, "\x00"))
	}
	message, event := cmp.Or(s.Envelope.Text("messageId"), p.Text("messageId")), cmp.Or(s.Envelope.Text("eventId"), p.Text("eventId"))
	switch {
	case message != "" && s.Type == Email:
		add(Email, message)
	case message != "": // chat services number the messages of each chat
		add(s.Type, p.Text("chatId", "channel"), message)
	case event != "", s.Type == Event && p.Text("id") != "":
		add(s.Type, cmp.Or(event, p.Text("id")))
	case insight != "":
	case s.Type == Slack && p.Text("ts") != "":
		add(Slack, p.Text("channel"), p.Text("ts"))
	case s.wantsWork() && p.Text("number") != "": // one that did not concern the user may come to
		add(s.Type, strings.ToLower(p.Text("repo")), p.Text("number"), p.Text("round"))
	case s.Type == Linear && p.Text("identifier") != "":
		add(Linear, p.Text("identifier"))
	default:
		add(s.Type, string(p.JSON()))
	}
	if insight != "" {
		add("insight", insight)
	}
	return keys
}

// wantsWork reports whether the signal is an open pull request or issue that waits for the user.
func (s Signal) wantsWork() bool {
	p := s.Payload
	switch s.Type {
	case PullRequest:
		reviewers, listed := p.Get("requested_reviewers").([]any)
		return p.Is("state", "open", "") && (p.True("user_is_reviewer") || listed && len(reviewers) == 0)
	case Issue:
		return p.Is("state", "open", "") && p.Text("assignee_login") != ""
	}
	return false
}

// A Person is a sender or organizer. Address is in lower case, and may be a chat's user name.
type Person struct{ Name, Address string }

// Sender returns whom the signal is from.
func (s Signal) Sender() Person {
	return person(s.Payload.First("from", "sender", "organizer", "user"))
}

// person reads `Name <address>`, a bare address, or an object.
func person(value any) Person {
	if o := Object(value); o != nil {
		p := person(o.Text("email", "emailAddress", "emailAddress.address", "address"))
		p.Name = cmp.Or(o.Text("displayName", "name", "emailAddress.name"), p.Name)
		return p
	}
	whole, _ := scalar(value)
	var name string
	if open := strings.LastIndexByte(whole, '<'); open >= 0 {
		name = strings.Trim(whole[:open], "\"' \t")
		whole, _, _ = strings.Cut(whole[open+1:], ">")
	}
	return Person{name, strings.ToLower(strings.TrimSpace(whole))}
}

func (p Person) String() string {
	if p.Name == "" || p.Address == "" {
		return p.Name + p.Address
	}
	return p.Name + " <" + p.Address + ">"
}

// Subject is what the signal is about, in its own words.
func (s Signal) Subject() string {
	return s.Payload.Text("subject", "title", "summary", "path", "text", "name")
}

// Start is when an event begins, as the signal gives it.
func (s Signal) Start() string { return s.Payload.Text("start", "start.dateTime", "start.date") }

// labels are in lower case, without Gmail's prefix for its categories.
func (s Signal) labels() (labels []string) {
	for _, item := range append(s.Payload.List("labels"), s.Payload.List("labelIds")...) {
		label, _ := scalar(item)
		label = strings.ToLower(strings.TrimSpace(cmp.Or(label, Object(item).Text("name"))))
		labels = append(labels, strings.TrimPrefix(label, "category_"))
	}
	return labels
}
