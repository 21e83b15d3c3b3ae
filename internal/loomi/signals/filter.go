package signals

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A Filter holds the hard rules, which come before any classification.
type Filter struct {
	NoReply, Promotions bool
	// Muted has the keys that [Signal.MuteKey] gives.
	Muted map[string]bool
	Now   time.Time
}

var (
	automated = []string{"noreply", "no-reply", "donotreply", "notification@", "notifications@", "mailer-daemon@", "postmaster@"}
	bulk      = []string{"promotions", "social", "forums", "updates", "spam"}
)

// Skip says why a signal needs no decision, or is empty.
func (f Filter) Skip(s Signal) string {
	p := s.Payload
	from := person(p.First("from", "sender", "organizer")).Address
	if f.NoReply && slices.ContainsFunc(automated, func(prefix string) bool { return strings.HasPrefix(from, prefix) }) {
		return "noReplySkip: it is from " + from
	}
	for _, label := range s.labels() {
		if f.Promotions && slices.Contains(bulk, label) {
			return "promotionSkip: it has the label " + label
		}
	}
	end := p.Time("end", "end.dateTime")
	if day, err := time.Parse(time.DateOnly, p.Text("end", "end.date")); err == nil {
		end = day.Add(36 * time.Hour) // by then that day is over in every zone
	}
	switch key, _ := s.MuteKey(); {
	case s.Type == Event && p.Is("my_response", "accepted", "declined", "tentative"):
		return "the event is already answered: " + p.Text("my_response")
	case s.Type == Email && p.True("replied"):
		return "the mail is already replied to"
	case s.Type == Event && p.Is("status", "cancelled"):
		return "the event is cancelled"
	case s.Type == Event && !end.IsZero() && end.Before(f.Now):
		return "the event has ended"
	case s.Type == Event && s.ownEvent() && len(p.List("attendees")) == 0:
		return "the event is the user's own, with no attendees"
	case s.Type == NoteOverflow:
		return p.Text("dropped") + " more changed notes come in later ticks"
	case f.Muted[key]:
		return "muted: " + key
	}
	return ""
}

func (s Signal) ownEvent() bool {
	return s.Payload.True("organizerIsSelf") || s.Payload.True("organizer.self")
}

// MuteKey returns the sender, organizer, repository or note by which signals like s can be muted, and the scope
// that openloomi stores beside it. The key is empty if there is no such thing.
func (s Signal) MuteKey() (key string, scope Fields) {
	var field, prefix string
	switch p := s.Payload; s.Type {
	case Email:
		field, key = "from", s.Sender().Address
	case Event:
		field, key = "organizer", cmp.Or(s.Sender().Address, p.Text("eventId", "id"))
	case PullRequest, Issue:
		field, key = "repo", p.Text("repo")
	case Note:
		field, key = "path", p.Text("path")
	case Linear:
		field, key = "team", p.Text("team", "team.key", "project", "project.id")
	default:
		if field, prefix, key = "user", "user:", s.Sender().Address; key == "" || key == "unknown" {
			field, prefix, key = "channel", "channel:", p.Text("channel")
		}
	}
	if key = strings.ToLower(key); key == "" {
		return "", nil
	}
	return prefix + key, Fields{"kind": s.Type, field: key}
}

// StoredMuteKey returns a key from a file as [Signal.MuteKey] gives it. openloomi stored a sender with its name.
func StoredMuteKey(key string) string { return person(key).Address }
