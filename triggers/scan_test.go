package triggers_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pi-loop/pi-loop/triggers"
)

// A field is one of cron's five, with the values that its text stands for.
type field struct {
	text   string
	values map[int]bool
}

func (f field) starred() bool { return f.text[0] == '*' }

// randomField makes a star, or a list of values, ranges and steps. Each item begins or ends at a likely value.
func randomField(rng *rand.Rand, least, most int, names string, likely ...int) field {
	f := field{values: map[int]bool{}}
	spell := func(n int) string {
		if words := strings.Fields(names); n-least < len(words) && rng.IntN(2) == 0 {
			return words[n-least]
		}
		return strconv.Itoa(n)
	}
	var items []string
	for range 1 + rng.IntN(2) {
		a, b, step := likely[rng.IntN(len(likely))], least+rng.IntN(most-least+1), 1+rng.IntN(most/2)
		from, to, item := min(a, b), max(a, b), ""
		switch rng.IntN(7) {
		case 0:
			from, to, step, item = least, most, 1, "*"
		case 1:
			from, to, item = least, most, fmt.Sprint("*/", step)
		case 2:
			step, item = 1, spell(from)+"-"+spell(to)
		case 3:
			item = fmt.Sprint(spell(from), "-", spell(to), "/", step)
		case 4:
			from, to, item = a, most, fmt.Sprint(spell(a), "/", step)
		default:
			from, to, item = a, a, spell(a)
		}
		for n := from; n <= to; n += step {
			f.values[n] = true
		}
		items = append(items, item)
	}
	f.text = strings.Join(items, ",")
	return f
}

type cron struct{ minute, hour, day, month, weekday field }

// randomCron favours the clock's readings around a change of the zone's offset.
func randomCron(rng *rand.Rand, before, after time.Time) cron {
	c := cron{
		randomField(rng, 0, 59, "", 0, 10, 15, 30),
		randomField(rng, 0, 23, "", 0, 1, 2, 3, 23),
		randomField(rng, 1, 31, "", before.Day(), before.AddDate(0, 0, 1).Day(), after.Day()),
		randomField(rng, 1, 12, "jan Feb MAR apr may jun jul aug sep OCT Nov dec", int(before.Month()), int(after.Month())),
		randomField(rng, 0, 6, "SUN mon Tue wed thu FRI sat", int(before.Weekday()), int(before.Weekday()+1)%7, int(after.Weekday())),
	}
	if !c.weekday.starred() && rng.IntN(4) == 0 {
		c.weekday.text, c.weekday.values[0] = c.weekday.text+",7", true
	}
	return c
}

func (c cron) String() string {
	return strings.Join([]string{c.minute.text, c.hour.text, c.day.text, c.month.text, c.weekday.text}, " ")
}

func (c cron) wants(reading time.Time) bool {
	day, weekday := c.day.values[reading.Day()], c.weekday.values[int(reading.Weekday())]
	either := !c.day.starred() && !c.weekday.starred()
	return c.minute.values[reading.Minute()] && c.hour.values[reading.Hour()] && c.month.values[int(reading.Month())] &&
		(day && weekday || either && (day || weekday))
}

func wall(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// scan is Vixie cron's own method: wake every minute, and keep the latest wall time seen.
func (c cron) scan(zone *time.Location, start, end time.Time) (slots []time.Time) {
	for at, seen := start, wall(start, zone); !at.After(end); at = at.Add(time.Minute) {
		fires := false
		if reading := wall(at, zone); c.minute.starred() || c.hour.starred() {
			fires = c.wants(reading)
		} else {
			for seen.Before(reading) {
				seen = seen.Add(time.Minute)
				fires = fires || c.wants(seen)
			}
		}
		if fires {
			slots = append(slots, at)
		}
	}
	return slots
}

// slots repeats Next from cursor, and returns those up to until, and the one after them.
func slots(s triggers.Schedule, cursor, until time.Time) (within []time.Time, next time.Time) {
	for next = s.Next(cursor); !next.IsZero() && !next.After(until); next = s.Next(next) {
		within = append(within, next)
	}
	return within, next
}

func TestNextAgreesWithAMinuteScan(t *testing.T) {
	for name, since := range map[string]string{
		"America/New_York": "", "Europe/Berlin": "", "America/Santiago": "", "Australia/Lord_Howe": "", "Africa/Casablanca": "", "Antarctica/Troll": "", "America/Havana": "",
		"Pacific/Apia":   "2011-12-01T00:00:00Z", // it left out 30 December
		"Asia/Kathmandu": "1985-12-01T00:00:00Z", // it left out the first 15 minutes of 1986
	} {
		t.Run(name, func(t *testing.T) {
			zone, err := time.LoadLocation(name)
			if err != nil {
				t.Fatal(err)
			}
			const rounds = 200
			rng, fired := rand.New(rand.NewPCG(1, 2)), 0
			for range rounds {
				near := time.Date(2020+rng.IntN(6), time.Month(1+rng.IntN(12)), 1, 0, 0, 0, 0, zone)
				if since != "" {
					near = instant(since).In(zone)
				}
				_, change := near.ZoneBounds()
				c := randomCron(rng, wall(change.Add(-time.Minute), zone), wall(change, zone))
				start, end := change.Add(-30*time.Hour), change.Add(30*time.Hour)
				from := start.Add(time.Duration(rng.IntN(32*60*2)) * 30 * time.Second)
				want := slices.DeleteFunc(c.scan(zone, start, end), func(at time.Time) bool { return !at.After(from) })
				if _, err := triggers.Parse(c.String(), name, from); want == nil && strings.Contains(fmt.Sprint(err), "never fires") {
					continue
				}
				s := schedule(t, c.String(), name, from)
				if got, _ := slots(s, from, end); !slices.EqualFunc(got, want, time.Time.Equal) {
					t.Fatalf("%s from %s:\n got %v\nwant %v", c, from, got, want)
				}
				agreesWithNext(t, c.String(), s, from, start.Add(time.Duration(rng.IntN(60*60))*time.Minute))
				if len(want) > 0 {
					fired++
					agreesWithNext(t, c.String(), s, from, want[rng.IntN(len(want))])
				}
			}
			if fired < rounds/2 {
				t.Errorf("only %d of %d schedules fire near the change", fired, rounds)
			}
		})
	}
}

func TestIntervalsAndSingleTimesAgreeWithNext(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		every := time.Duration(1000+rng.IntN(7_200_000)) * time.Millisecond
		until := now.Add(time.Duration(rng.IntN(20)-2)*every + time.Duration(rng.IntN(3)-1))
		for _, typed := range []string{fmt.Sprint(every.Milliseconds(), "ms"), "at " + now.Add(every).Format(time.RFC3339)} {
			agreesWithNext(t, typed, schedule(t, typed, "", now), now, until)
		}
	}
}

// agreesWithNext checks Between and Upcoming.
func agreesWithNext(t *testing.T, typed string, s triggers.Schedule, cursor, until time.Time) {
	t.Helper()
	within, next := slots(s, cursor, until)
	want := append([]time.Time{cursor}, within...)[len(within)]
	if last, n := s.Between(cursor, until); n != len(within) || !last.Equal(want) {
		t.Fatalf("%s has %d slots from %s to %s, the last at %s; want %d and %s", typed, n, cursor, until, last, len(within), want)
	}
	if got := s.Upcoming(cursor, until); !got.Equal(next) {
		t.Fatalf("%s from %s, asked at %s, is next due at %s; want %s", typed, cursor, until, got, next)
	}
}
