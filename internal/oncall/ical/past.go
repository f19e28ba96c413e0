package ical

import (
	"regexp"
	"strings"
	"time"
)

// margin covers the time of day and the zone, which endedBy does not read.
const margin = 3 * day

var (
	anyDate = regexp.MustCompile(`\d{4}-?\d\d-?\d\d`)
	// aboutTime matches a stray line that may be part of an event's dates.
	aboutTime = regexp.MustCompile(`(?i)RRULE|RDATE|DTEND|DURATION|\d{8}`)
)

// endedBy reports whether an event that cannot be read was certainly over at t,
// however its mistakes were meant. It goes by the latest date and the longest
// length that the event mentions.
func (c event) endedBy(t time.Time) bool {
	start, ok := latestDate(c.get("DTSTART").value)
	if !ok || c.datesInDoubt {
		return false
	}
	last, longest := start, time.Duration(0)
	for _, p := range c.properties {
		var date time.Time
		var length time.Duration
		switch p.name {
		case "DTSTART", "RECURRENCE-ID":
			date, ok = latestDate(p.value)
		case "DTEND":
			date, ok = latestDate(p.value)
			date, length = start, date.Sub(start)
		case "DURATION":
			length, ok = wholeDuration(p.value)
		case "RDATE":
			date, length, ok = latestPeriod(p.value)
		case "RRULE":
			date, ok = c.lastOfRule(p, start)
		}
		if !ok {
			return false
		}
		if date.After(last) {
			last = date
		}
		longest = max(longest, length)
	}
	return last.Add(longest).Add(margin).Before(t)
}

func latestDate(value string) (latest time.Time, ok bool) {
	for _, text := range anyDate.FindAllString(value, -1) {
		date, err := time.Parse("20060102", strings.ReplaceAll(text, "-", ""))
		if err != nil {
			return latest, false
		}
		if date.After(latest) {
			latest = date
		}
	}
	return latest, !latest.IsZero()
}

func wholeDuration(value string) (time.Duration, bool) {
	days, rest, ok := parseDuration(value)
	return days + rest, ok
}

// latestPeriod reads a list of dates, each of which may have /END or /DURATION.
func latestPeriod(value string) (latest time.Time, longest time.Duration, ok bool) {
	for period := range strings.SplitSeq(value, ",") {
		_, end, _ := strings.Cut(period, "/")
		length, isDuration := wholeDuration(end)
		if end != "" && !isDuration && !anyDate.MatchString(end) {
			return latest, 0, false
		}
		longest = max(longest, length)
	}
	latest, ok = latestDate(value)
	return latest, longest, ok
}

// lastOfRule gives the date of a rule's last occurrence, if it has one.
func (c event) lastOfRule(p property, start time.Time) (time.Time, bool) {
	if p.value == "" || c.get("RECURRENCE-ID").present() {
		return start, true
	}
	if _, until, ok := strings.Cut(strings.ToUpper(p.value), "UNTIL="); ok {
		return latestDate(until)
	}
	r, err := parseRule(p, moment{wall: start.Add(day - time.Second), zone: utc}, c.reader.work)
	if err != nil {
		return start, false
	}
	return r.last, !r.last.IsZero()
}
