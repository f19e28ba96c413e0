package ical

import (
	_ "embed" // for windowsZones
	"slices"
	"sort"
	"strings"
	"time"
	_ "time/tzdata" // for machines without zone files
)

// A zone turns times on the wall, held as if in UTC, into instants.
type zone = *zoneRules

type zoneRules struct {
	offset func(instant time.Time) time.Duration
}

var utc = located(time.UTC)

func located(location *time.Location) zone {
	return &zoneRules{func(instant time.Time) time.Duration {
		_, seconds := instant.In(location).Zone()
		return time.Duration(seconds) * time.Second
	}}
}

// instant follows RFC 5545: a time that comes twice is the first of them, and
// one that is skipped is read with the offset from before the change.
func (z *zoneRules) instant(wall time.Time) time.Time {
	before, after := z.offset(wall.Add(-day)), z.offset(wall.Add(day))
	if z.offset(wall.Add(-before)) != before && z.offset(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}

// readLocalZone finds the calendar's own zone: the one that it states, or the
// only one besides UTC that it defines.
func (r *reader) readLocalZone() (err error) {
	r.defined = map[string]*component{}
	stated := r.calendar.get("X-WR-TIMEZONE")
	only := stated
	for _, c := range r.calendar.children {
		if id := c.get("TZID"); c.name == "VTIMEZONE" && !strings.EqualFold(id.value, "UTC") {
			only = id
			r.defined[strings.ToLower(id.text())] = c
		}
	}
	if stated.value == "" && len(r.defined) == 1 {
		stated = only
	}
	if stated.value != "" && r.local == nil {
		r.local, err = r.zone(stated.text(), stated.line)
	}
	return err
}

// windowsZones has a line for each zone of Windows: its name, a tab, and the
// name of the same zone in the tz database.
//
//go:embed windows.tsv
var windowsZones string

// zone prefers the tz database for its AREA/PLACE names, since it knows of changes
// in the law since the file was saved. Programs use other names, such as EST, as
// they please, so for those the file's own definition comes first.
func (r *reader) zone(name string, line int) (z zone, err error) {
	key := strings.ToLower(name)
	if z = r.zones[key]; z != nil {
		return z, nil
	}
	z = namedZone(name)
	if c := r.defined[key]; c != nil && (z == nil || !strings.Contains(name, "/")) {
		if z, err = r.define(c); err != nil {
			return nil, err
		}
	}
	if z == nil {
		return nil, errorAt(line, "unknown time zone %.60q; use a name such as Europe/Berlin", name)
	}
	r.zones[key] = z
	return z, nil
}

// IsZone reports whether the tz database or Windows has a zone of that name.
func IsZone(name string) bool { return namedZone(name) != nil }

func namedZone(name string) zone {
	if location, err := time.LoadLocation(name); err == nil && !slices.Contains([]string{"", "local", "localtime"}, strings.ToLower(name)) {
		return located(location)
	}
	return windowsZone(name)
}

func windowsZone(name string) zone {
	for line := range strings.Lines(windowsZones) {
		windows, tz, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if strings.EqualFold(windows, name) {
			if location, err := time.LoadLocation(tz); err == nil {
				return located(location)
			}
		}
	}
	return nil
}

type transition struct {
	at       time.Time
	from, to time.Duration
}

// define reads a VTIMEZONE.
func (r *reader) define(c *component) (zone, error) {
	var all []transition
	for _, observance := range c.children {
		more, err := r.transitions(observance)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	if len(all) == 0 {
		return nil, errorAt(c.line, "this VTIMEZONE has no STANDARD or DAYLIGHT part")
	}
	slices.SortFunc(all, func(a, b transition) int { return a.at.Compare(b.at) })
	return &zoneRules{func(instant time.Time) time.Duration {
		next := sort.Search(len(all), func(i int) bool { return all[i].at.After(instant) })
		if next == 0 {
			return all[0].from
		}
		return all[next-1].to
	}}, nil
}

func (r *reader) transitions(c *component) (all []transition, err error) {
	var offsets [2]time.Duration
	for i, name := range []string{"TZOFFSETFROM", "TZOFFSETTO"} {
		value := c.get(name).value
		t, err := time.Parse("-070000"[:min(max(len(value), 5), 7)], value)
		if err != nil {
			return nil, errorAt(c.line, "this part of a VTIMEZONE needs a %s such as +0100", name)
		}
		offsets[i] = located(t.Location()).offset(t)
	}
	before := located(time.FixedZone("", int(offsets[0].Seconds())))
	first := c.get("DTSTART")
	first.name, first.line = "DTSTART", max(first.line, c.line)
	e := new(entry)
	if e.start, err = parseMoment(first, first.value); err != nil {
		return nil, err
	}
	e.start.zone = before
	for i := range c.properties {
		delete(c.properties[i].params, "TZID") // or a zone could be defined by itself
	}
	if err := r.readRecurrence(c, e); err != nil {
		return nil, err
	}
	for _, event := range e.occurrences(time.Unix(0, 0), endOfTime, r.work) {
		all = append(all, transition{event.Start, offsets[0], offsets[1]})
	}
	if *r.work -= budget(len(all) * 10); r.work.spent() {
		return nil, errorAt(c.line, "the calendar's time zones change too often")
	}
	return all, nil
}
