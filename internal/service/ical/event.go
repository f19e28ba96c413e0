package ical

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A reader reads one VCALENDAR.
type reader struct {
	calendar *component
	zones    map[string]zone
	// defined holds the VTIMEZONEs by their TZID.
	defined map[string]*component
	// local is the calendar's own zone, for dates and for times without one.
	local zone
	work  *budget
	// zoneless is the first line with a date that was read as UTC.
	zoneless *int
}

// An event is a VEVENT, with the reader of its calendar. A later calendar in the
// same file may revise or cancel it.
type event struct {
	*component
	reader *reader
}

// A moment is a date, or a time on the wall of some zone.
type moment struct {
	wall time.Time // in UTC, which has no changes of clock
	zone zone
	date bool
}

func (m moment) instant() time.Time { return m.zone.instant(m.wall) }

func entries(events []event) (entries []*entry, err error) {
	// A series that was cancelled is here too, as nil.
	series := map[string]*entry{}
	var changes []event
	for _, c := range latest(events) {
		uid := c.get("UID").value
		if c.get("RECURRENCE-ID").present() {
			changes = append(changes, c)
			continue
		}
		var e *entry
		if !cancelled(c.component) {
			if e, err = c.reader.entry(c.component); err != nil {
				return nil, err
			}
			entries = append(entries, e)
		}
		if e != nil || series[uid] == nil && uid != "" {
			series[uid] = e
		}
	}
	for _, c := range changes {
		master, known := series[c.get("UID").value]
		if known && master == nil {
			continue
		}
		e, err := c.reader.change(c.component, master)
		if err != nil {
			return nil, err
		} else if e != nil {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

func cancelled(c *component) bool {
	status := strings.ToUpper(c.get("STATUS").value)
	return status == "CANCELLED" || status == "CANCELED"
}

// change takes one occurrence out of master, which may be nil, and returns what
// takes its place, if anything does.
func (r *reader) change(c *component, master *entry) (*entry, error) {
	id := c.get("RECURRENCE-ID")
	if id.params["RANGE"] != "" {
		return nil, errorAt(id.line, "RANGE is not supported: end the series and start another")
	}
	if master != nil {
		m, err := r.moment(id, id.value, master.start.zone)
		if err != nil {
			return nil, err
		}
		master.skip(m)
	}
	if cancelled(c) {
		return nil, nil
	}
	e, err := r.entry(c)
	if err != nil {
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

// latest leaves out the events of which there is a later revision.
func latest(all []event) (events []event) {
	identify := func(c event) (id [2]string, sequence int) {
		sequence, _ = strconv.Atoi(c.get("SEQUENCE").value)
		return [2]string{c.get("UID").value, c.get("RECURRENCE-ID").value}, sequence
	}
	newest := map[[2]string]int{}
	for _, c := range all {
		id, sequence := identify(c)
		newest[id] = max(newest[id], sequence)
	}
	for _, c := range all {
		if id, sequence := identify(c); id[0] == "" || max(sequence, 0) == newest[id] {
			events = append(events, c)
		}
	}
	return events
}

func (r *reader) entry(c *component) (e *entry, err error) {
	e = &entry{line: c.line}
	e.Summary = c.get("SUMMARY").text()
	e.readPeople(c)
	if p := c.get("PRIORITY"); p.value != "" {
		if e.Priority, err = strconv.Atoi(p.value); err != nil || e.Priority < 0 || e.Priority > 9 {
			return nil, errorAt(p.line, "PRIORITY is a number from 0 to 9")
		}
	}
	start := c.get("DTSTART")
	if !start.present() {
		return nil, errorAt(c.line, "this event has no DTSTART")
	}
	if e.start, err = r.moment(start, start.value, r.local); err != nil {
		return nil, err
	}
	if err := r.readLength(c, e); err != nil {
		return nil, err
	}
	e.Start, e.End = e.start.instant(), e.end(e.start)
	return e, r.readRecurrence(c, e)
}

func (e *entry) readPeople(c *component) {
	address := func(p property) string {
		if scheme, rest, _ := strings.Cut(p.value, ":"); strings.EqualFold(scheme, "mailto") {
			return withoutSpaces(rest)
		} else if strings.EqualFold(scheme, "invalid") { // Outlook, for a contact without an address
			return p.params["CN"]
		}
		if strings.Contains(p.value, "@") {
			return withoutSpaces(p.value)
		}
		return cmp.Or(p.params["EMAIL"], p.value)
	}
	e.Organiser = address(c.get("ORGANIZER"))
	for _, p := range c.properties {
		if p.name != "ATTENDEE" || strings.EqualFold(address(p), e.Organiser) {
			continue
		}
		has := func(param string, values ...string) bool {
			return strings.Contains(" "+strings.Join(values, " ")+" ", " "+strings.ToUpper(p.params[param])+" ")
		}
		switch {
		case has("CUTYPE", "ROOM", "RESOURCE"), has("ROLE", "NON-PARTICIPANT", "OPT-PARTICIPANT"):
		case has("PARTSTAT", "DECLINED", "DELEGATED"):
			// Still listed, so that the summary cannot put them back on call.
			e.Who = append(e.Who, address(p)+" (declined)")
		default:
			e.Who = append(e.Who, address(p))
		}
	}
}

// withoutSpaces mends a value that was folded after a trailing space.
func withoutSpaces(value string) string { return strings.Join(strings.Fields(value), "") }

var duration = regexp.MustCompile(`^\+?P(?:(\d{1,3})W)?(?:(\d{1,4})D)?(?:T(?:(\d{1,5})H)?(?:(\d{1,7})M)?(?:(\d{1,9})S)?)?$`)

func (r *reader) readLength(c *component, e *entry) error {
	switch end, length := c.get("DTEND"), c.get("DURATION"); {
	case end.present():
		m, err := r.moment(end, end.value, e.start.zone)
		if err != nil {
			return err
		}
		if m.instant().Before(e.start.instant()) {
			return errorAt(end.line, "this event ends before it starts")
		}
		if m.zone == e.start.zone {
			e.onWall = m.wall.Sub(e.start.wall)
		} else {
			e.exactly = m.instant().Sub(e.start.instant())
		}
	case length.present():
		parts := duration.FindStringSubmatch(strings.ToUpper(length.value))
		if parts == nil {
			return errorAt(length.line, "DURATION has the form P7D or PT12H")
		}
		for i, unit := range []time.Duration{7 * day, day, time.Hour, time.Minute, time.Second} {
			n, _ := strconv.Atoi(parts[i+1]) // empty counts as none
			if unit >= day || c.get("RRULE").present() {
				e.onWall += time.Duration(n) * unit
			} else {
				e.exactly += time.Duration(n) * unit
			}
		}
	case e.start.date:
		e.onWall = day
	}
	return nil // With no end at all, it takes no time.
}

func (r *reader) readRecurrence(c *component, e *entry) (err error) {
	for _, p := range c.properties {
		switch {
		case p.name == "EXRULE", p.name == "RRULE" && e.rule != nil:
			return errorAt(p.line, "an event may have one RRULE and no EXRULE")
		case p.name == "RRULE":
			if e.rule, err = parseRule(p, e.start, r.work); err != nil {
				return err
			}
		case p.name == "EXDATE" || p.name == "RDATE":
			for value := range strings.SplitSeq(p.value, ",") {
				m, err := r.moment(p, value, e.start.zone)
				if err != nil {
					return err
				}
				if p.name == "EXDATE" {
					e.skip(m)
					continue
				}
				if m.date {
					m.wall = m.wall.Add(e.start.wall.Sub(e.start.wall.Truncate(day)))
				}
				e.extra = append(e.extra, m)
			}
		}
	}
	return nil
}

// moment reads one value of p. If it states no zone, it is in implied.
func (r *reader) moment(p property, value string, implied zone) (moment, error) {
	m, err := parseMoment(p, value)
	switch {
	case err != nil || m.zone != nil:
	case p.params["TZID"] != "":
		m.zone, err = r.zone(p.params["TZID"], p.line)
	case implied != nil:
		m.zone = implied
	case m.date:
		m.zone, *r.zoneless = utc, cmp.Or(*r.zoneless, p.line)
	default:
		err = errorAt(p.line, "%s has no time zone; give the role a time_zone, such as Europe/Berlin", p.name)
	}
	return m, err
}

// parseMoment sets the zone only for a time in UTC.
func parseMoment(p property, value string) (m moment, err error) {
	value, inUTC := strings.CutSuffix(strings.ToUpper(withoutSpaces(value)), "Z")
	if inUTC {
		m.zone = utc
	}
	layout := "20060102T150405"
	if m.date = len(value) == len("20060102"); m.date {
		layout = "20060102"
	}
	if m.wall, err = time.Parse(layout, value); err != nil {
		return m, errorAt(p.line, "%s needs a time such as 20270104T090000Z, or a date such as 20270104", p.name)
	}
	return m, nil
}
