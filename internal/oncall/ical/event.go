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

// parseDuration gives a DURATION's weeks and days apart from its hours, minutes and seconds.
func parseDuration(value string) (days, rest time.Duration, ok bool) {
	parts := duration.FindStringSubmatch(strings.ToUpper(value))
	if parts == nil {
		return 0, 0, false
	}
	part := func(i int) time.Duration {
		n, _ := strconv.Atoi(parts[i]) // Empty counts as none.
		return time.Duration(n)
	}
	return part(1)*7*day + part(2)*day, part(3)*time.Hour + part(4)*time.Minute + part(5)*time.Second, true
}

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
		days, rest, ok := parseDuration(length.value)
		if !ok {
			return errorAt(length.line, "DURATION has the form P7D or PT12H")
		}
		if e.onWall, e.exactly = days, rest; c.get("RRULE").present() {
			e.onWall, e.exactly = days+rest, 0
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
