// Package ical reads the events of an iCalendar file (RFC 5545), as calendar
// programs and on-call services write it.
//
// It refuses what it cannot read for certain, naming the line, and the work of
// expanding recurrences is bounded whatever the rule.
package ical

import (
	"slices"
	"time"
)

const (
	// maxEvents bounds what one call of Between returns.
	maxEvents = 50_000
	// maxDays bounds the days examined by Parse, and by one call of Between.
	maxDays = 5_000_000

	day = 24 * time.Hour
)

// An Event includes its Start and not its End. A zero End is open.
type Event struct {
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// Who holds the addresses or names of those who attend, without the organiser.
	Who       []string `json:"who,omitempty"`
	Organiser string   `json:"organiser,omitempty"`
	Summary   string   `json:"summary,omitempty"`
	// Priority runs from 1, the highest, to 9. Zero is none.
	Priority int `json:"priority,omitempty"`
}

// A Calendar is safe for concurrent use.
type Calendar struct {
	// Zoneless is the line of the first all-day event whose midnight is that of
	// UTC because the calendar has no zone of its own; 0 if there is none.
	Zoneless int
	// Ignored says what is wrong with the events that were left out because they
	// cannot be read, and are over.
	Ignored []string
	entries []*entry
}

// Parse reads a calendar. If local names a zone, it takes the place of the
// calendar's own. An event that cannot be read is an error unless it had ended by
// now. Errors are of type *Error.
func Parse(data []byte, local string, now time.Time) (*Calendar, error) {
	root, err := parseTree(data)
	if err != nil {
		return nil, err
	}
	c, work := new(Calendar), budget(maxDays)
	var events []event
	for _, calendar := range root.children {
		r := &reader{calendar: calendar, zones: map[string]zone{}, local: namedZone(local), work: &work, zoneless: &c.Zoneless}
		if err := r.readLocalZone(); err != nil {
			return nil, err
		}
		for _, child := range calendar.children {
			if child.name == "VEVENT" {
				events = append(events, event{child, r})
			}
		}
	}
	excuse := func(err error, affected ...event) error {
		if err == nil || work.spent() || slices.ContainsFunc(affected, func(e event) bool { return !e.endedBy(now) }) {
			return err
		}
		c.Ignored = append(c.Ignored, err.Error())
		return nil
	}
	if c.entries, err = entries(events, excuse); err != nil {
		return nil, err
	}
	return c, nil
}

// Entries returns the first occurrence of every event.
func (c *Calendar) Entries() []Event {
	events := make([]Event, len(c.entries))
	for i, e := range c.entries {
		events[i] = e.Event
	}
	return events
}

// Between returns the events that overlap from..to, by their start. None of the
// later events starts before horizon, which is zero if there can be none.
func (c *Calendar) Between(from, to time.Time) (events []Event, horizon time.Time, err error) {
	work := budget(maxDays)
	later := func(t time.Time) {
		if horizon.IsZero() || t.Before(horizon) {
			horizon = t
		}
	}
	for _, e := range c.entries {
		occurrences := e.occurrences(from, to, &work)
		if work.spent() || len(events)+len(occurrences) > maxEvents {
			return nil, time.Time{}, errorAt(e.line, "events recur too often: the limit is %d at a time", maxEvents)
		}
		for _, event := range occurrences {
			if !event.Start.Before(to) {
				later(event.Start)
			} else if event.End.After(from) && event.End.After(event.Start) {
				events = append(events, event)
			}
		}
		if e.rule != nil && (e.rule.last.IsZero() || e.rule.last.After(to.Add(-day))) && e.Start.Before(to) {
			later(to)
		} else if e.rule != nil && !e.Start.Before(to) {
			later(e.Start)
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Start.Compare(b.Start) })
	return events, horizon, nil
}

// An entry is one VEVENT.
type entry struct {
	Event // as it first occurs
	line  int
	start moment
	// An occurrence lasts for onWall by the clock on the wall, then for exactly.
	// So a shift that ends at nine still does after the clocks change.
	onWall, exactly time.Duration
	rule            *rule
	extra           []moment
	skipped         skips
}

// skips are occurrences that were excluded, or replaced by an entry of their own.
type skips struct{ instants, dates map[int64]bool }

func (e *entry) skip(m moment) {
	s := &e.skipped
	if s.instants == nil {
		s.instants, s.dates = map[int64]bool{}, map[int64]bool{}
	}
	// Outlook names an all-day occurrence by its midnight, in a zone or in UTC.
	switch {
	case e.start.date && m.zone == utc && !m.wall.Equal(m.wall.Truncate(day)):
		s.dates[m.wall.Add(e.start.zone.offset(m.wall)).Round(day).Unix()] = true
	case e.start.date || m.date:
		s.dates[m.wall.Truncate(day).Unix()] = true
	default:
		s.instants[m.instant().Unix()] = true
	}
}

func (s *skips) has(m moment, instant time.Time) bool {
	return s.instants[instant.Unix()] || s.dates[m.wall.Truncate(day).Unix()]
}

func (e *entry) end(start moment) time.Time {
	return start.zone.instant(start.wall.Add(e.onWall)).Add(e.exactly)
}

// starts returns at least those of the occurrences that overlap from..to, with
// the skipped ones among them.
func (e *entry) starts(from, to time.Time, work *budget) []moment {
	starts := append([]moment{e.start}, e.extra...)
	if e.rule != nil {
		if last := e.rule.last; !last.IsZero() && last.Before(e.start.wall) {
			starts = starts[1:] // A series is deleted by ending it before it starts.
		}
		// No zone is a day away from UTC, so these bounds serve for wall times.
		for wall := range e.rule.between(from.UTC().Add(-e.onWall).Add(-e.exactly-day), to.UTC().Add(day), work) {
			if starts = append(starts, moment{wall: wall, zone: e.start.zone}); len(starts) > maxEvents {
				*work = -1
				return nil
			}
		}
	}
	return starts
}

// occursAt reports whether m names one of the entry's occurrences.
func (e *entry) occursAt(m moment, work *budget) bool {
	only := entry{start: e.start}
	only.skip(m)
	starts := e.starts(m.instant().Add(-day), m.instant().Add(day), work)
	*work -= budget(len(starts))
	return slices.ContainsFunc(starts, func(start moment) bool {
		return only.skipped.has(start, start.instant()) && !e.skipped.has(start, start.instant())
	})
}

// occurrences returns at least those that overlap from..to.
func (e *entry) occurrences(from, to time.Time, work *budget) (events []Event) {
	seen := map[int64]bool{}
	for _, start := range e.starts(from, to, work) {
		event := e.Event
		event.Start, event.End = start.instant(), e.end(start)
		if !e.skipped.has(start, event.Start) && !seen[event.Start.Unix()] {
			seen[event.Start.Unix()] = true
			events = append(events, event)
		}
	}
	return events
}

// A budget is how many more days may be examined.
type budget int

func (b *budget) spent() bool { return *b < 0 }
