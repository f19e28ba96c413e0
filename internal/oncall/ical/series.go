package ical

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// entries reads the events, and applies each changed occurrence to its series.
// An event that cannot be read goes to excuse, which may forgive the error.
func entries(events []event, excuse func(error, ...event) error) (entries []*entry, err error) {
	all := map[string]*series{}
	var changes []event
	for _, c := range latest(events) {
		if c.get("RECURRENCE-ID").present() {
			changes = append(changes, c)
			continue
		}
		e, unread := c.read()
		if err := excuse(unread, c); err != nil {
			return nil, err
		}
		if e != nil {
			entries = append(entries, e)
		}
		if uid := c.get("UID").value; uid != "" && (e != nil || all[uid] == nil) {
			all[uid] = &series{event: c, entry: e, changed: map[int64]int{}}
		}
	}
	slices.SortStableFunc(changes, func(a, b event) int { return b.sequence() - a.sequence() })
	for _, c := range changes {
		s := all[c.get("UID").value]
		if s != nil && s.cancelled() {
			continue
		}
		e, unread := c.change(s)
		affected := []event{c}
		if s != nil && c.changesLaterOnes() {
			affected = append(affected, s.event)
		}
		if err := excuse(unread, affected...); err != nil {
			return nil, err
		}
		if e != nil {
			entries = append(entries, e)
		}
	}
	for _, s := range all {
		for _, m := range s.replaced {
			s.entry.skip(m)
		}
	}
	return entries, nil
}

// A series is an event to which others, with a RECURRENCE-ID, make changes.
type series struct {
	event
	// entry is nil if the event is cancelled, or is too old to matter and unreadable.
	entry *entry
	// changed holds the highest SEQUENCE among the changes to each occurrence.
	changed map[int64]int
	// replaced are the occurrences that changes have moved or cancelled.
	replaced []moment
}

// read gives nil for a cancelled event.
func (c event) read() (*entry, error) {
	if c.strayLine != nil || c.cancelled() {
		return nil, c.strayLine
	}
	e, err := c.reader.entry(c.component)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (c event) cancelled() bool {
	status := strings.ToUpper(c.get("STATUS").value)
	return status == "CANCELLED" || status == "CANCELED"
}

func (c event) sequence() int {
	sequence, _ := strconv.Atoi(c.get("SEQUENCE").value) // None counts as the first.
	return max(sequence, 0)
}

func (c event) changesLaterOnes() bool { return c.get("RECURRENCE-ID").params["RANGE"] != "" }

// change takes one occurrence out of s, which may be nil, and returns what takes
// its place, if anything does. Changes must come with the highest SEQUENCE first.
func (c event) change(s *series) (*entry, error) {
	id := c.get("RECURRENCE-ID")
	if c.changesLaterOnes() {
		return nil, errorAt(id.line, "RANGE is not supported: end the series and start another")
	}
	var master *entry
	if s != nil && s.entry != nil {
		master = s.entry
		m, err := c.reader.moment(id, id.value, master.start.zone)
		if err != nil {
			return nil, err
		}
		obsolete := s.outdates(m, c.sequence())
		if c.reader.work.spent() {
			return nil, errorAt(id.line, "the calendar has too many changed occurrences")
		}
		if obsolete {
			return nil, nil
		}
		s.changed[m.instant().Unix()], s.replaced = c.sequence(), append(s.replaced, m)
	}
	e, err := c.read()
	if e == nil {
		return nil, err
	}
	// Some programs copy the series' rule into each changed occurrence, and others
	// leave out whatever did not change.
	e.rule, e.extra, e.skipped = nil, nil, skips{}
	if master != nil && !c.get("SUMMARY").present() && !c.get("ATTENDEE").present() {
		e.Summary, e.Who, e.Organiser, e.Priority = master.Summary, master.Who, master.Organiser, cmp.Or(e.Priority, master.Priority)
	}
	return e, nil
}

// outdates reports whether a change to the occurrence m no longer counts: it was
// changed again, the series ends before it, or a later revision has dropped it.
// An EXDATE alone is not enough, since some programs write one for each change.
func (s *series) outdates(m moment, sequence int) bool {
	e := s.entry
	if s.changed[m.instant().Unix()] > sequence {
		return true
	}
	ended := e.rule != nil && !e.rule.last.IsZero() && m.instant().After(e.start.zone.instant(e.rule.last))
	return (ended || s.sequence() > sequence) && !e.occursAt(m, s.reader.work)
}

// latest leaves out the events of which there is a later revision.
func latest(all []event) (events []event) {
	identify := func(c event) [2]string { return [2]string{c.get("UID").value, c.get("RECURRENCE-ID").value} }
	newest := map[[2]string]int{}
	for _, c := range all {
		newest[identify(c)] = max(newest[identify(c)], c.sequence())
	}
	for _, c := range all {
		if id := identify(c); id[0] == "" || c.sequence() == newest[id] {
			events = append(events, c)
		}
	}
	return events
}
