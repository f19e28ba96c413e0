package ical

import (
	"strings"
	"testing"
	"time"
)

const (
	next         = "END:VEVENT\nBEGIN:VEVENT"
	nextCalendar = "END:VEVENT\nEND:VCALENDAR\nBEGIN:VCALENDAR\nBEGIN:VEVENT"
)

// zoneAs defines a zone with New York's rules, and goes on to another event.
func zoneAs(name string) string {
	return "DTSTART:20200101\nEND:VEVENT\nBEGIN:VTIMEZONE\nTZID:" + name +
		"\nBEGIN:STANDARD\nDTSTART:16010101T020000\nTZOFFSETFROM:-0400\nTZOFFSETTO:-0500\nRRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11\nEND:STANDARD" +
		"\nBEGIN:DAYLIGHT\nDTSTART:16010101T020000\nTZOFFSETFROM:-0500\nTZOFFSETTO:-0400\nRRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3\nEND:DAYLIGHT" +
		"\nEND:VTIMEZONE\nBEGIN:VEVENT"
}

func TestWhatCalendarProgramsWrite(t *testing.T) {
	const (
		daily  = "UID:a\nSUMMARY:one\nDTSTART:20270301T090000Z\nDURATION:PT8H\nRRULE:FREQ=DAILY;COUNT=2"
		moved  = "UID:a\nRECURRENCE-ID:20270302T090000Z\nDTSTART:20270302T120000Z\nDURATION:PT1H"
		allDay = "SUMMARY:one\nDTSTART;VALUE=DATE:20270301\nRRULE:FREQ=DAILY;COUNT=2"
	)
	for name, c := range map[string]struct {
		zone  string
		lines []string
		want  string
	}{
		"a reminder with no end":            {"", []string{daily, next, "DTSTART:20270301T100000Z"}, "03-01T09 8h one, 03-02T09 8h one"},
		"a change that names nobody":        {"", []string{moved, next, daily}, "03-01T09 8h one, 03-02T12 1h one"},
		"a change that repeats the rule":    {"", []string{daily, next, moved, "SUMMARY:two", "RRULE:FREQ=DAILY;COUNT=2"}, "03-01T09 8h one, 03-02T12 1h two"},
		"a change to a cancelled series":    {"", []string{daily, "STATUS:CANCELLED", next, moved, "SUMMARY:two"}, ""},
		"a series that ends before it":      {"", []string{"DTSTART:20270301T090000Z", "DURATION:PT8H", "RRULE:FREQ=WEEKLY;UNTIL=20270228T235959Z"}, ""},
		"a day left out by zoned midnight":  {"", []string{allDay, "EXDATE;TZID=W. Europe Standard Time:20270302T000000"}, "03-01T00 24h one"},
		"a day left out by midnight in UTC": {"", []string{allDay, "EXDATE:20270301T230000Z"}, "03-01T00 24h one"},
		"days in the role's zone":           {"Pacific/Auckland", []string{allDay, "EXDATE:20270301T110000Z"}, "02-28T11 24h one"},
		"hours in a rule of days":           {"", []string{allDay + ";BYHOUR=9"}, "03-01T00 24h one, 03-02T00 24h one"},
		"hours across a change of clock":    {"Europe/Berlin", []string{"DTSTART:20270327T090000", "DURATION:PT24H"}, "03-27T08 24h"},
		"a day across a change of clock":    {"Europe/Berlin", []string{"DTSTART:20270327T090000", "DURATION:P1D"}, "03-27T08 23h"},
		"a zone that is not the database's": {"", []string{zoneAs("EST"), "DTSTART;TZID=EST:20270701T090000", "DURATION:PT1H"}, "07-01T13 1h"},
		"a zone that is the database's":     {"", []string{zoneAs("Asia/Tokyo"), "DTSTART;TZID=Asia/Tokyo:20270701T090000", "DURATION:PT1H"}, "07-01T00 1h"},
		"a zone with a display name":        {"", []string{zoneAs(`(UTC-05:00) Here\, There`), `DTSTART;TZID="(UTC-05:00) Here, There":20270701T090000`, "DURATION:PT1H"}, "07-01T13 1h"},
		"a time before a zone's first change": {"", []string{"DTSTART;TZID=Z:20270301T090000\nDURATION:PT1H\nEND:VEVENT\nBEGIN:VTIMEZONE\nTZID:Z\nBEGIN:DAYLIGHT\nDTSTART:20270328T020000" +
			"\nTZOFFSETFROM:+0100\nTZOFFSETTO:+0200\nEND:DAYLIGHT\nEND:VTIMEZONE\nBEGIN:VEVENT\nSTATUS:CANCELLED"}, "03-01T08 1h"},
		"a cancellation in a later calendar": {"", []string{daily, nextCalendar, daily, "SEQUENCE:1", "STATUS:CANCELLED"}, ""},
		"a change in a later calendar":       {"", []string{daily, nextCalendar, moved, "SUMMARY:two"}, "03-01T09 8h one, 03-02T12 1h two"},
		"a swap that was deleted":            {"", []string{daily, "SEQUENCE:1", "EXDATE:20270302T090000Z", next, moved}, "03-01T09 8h one"},
		"a swap with an EXDATE of its own":   {"", []string{daily, "EXDATE:20270302T090000Z", next, moved}, "03-01T09 8h one, 03-02T12 1h one"},
		"a swap in a revised series":         {"", []string{daily, "SEQUENCE:3", next, moved}, "03-01T09 8h one, 03-02T12 1h one"},
		"a swap after the series' end":       {"", []string{strings.Replace(daily, "COUNT=2", "UNTIL=20270302T085959Z", 1), next, moved, "SEQUENCE:1"}, "03-01T09 8h one"},
		"a swap in a series that was moved":  {"", []string{strings.Replace(daily, "T09", "T10", 1), "SEQUENCE:1", next, moved}, "03-01T10 8h one, 03-02T10 8h one"},
		"a swap cancelled in another zone":   {"", []string{daily, next, moved, next, "UID:a\nRECURRENCE-ID;TZID=Europe/Oslo:20270302T100000\nSEQUENCE:1\nSTATUS:CANCELLED"}, "03-01T09 8h one"},
		"an optional attendee":               {"", []string{"DTSTART:20270301", "ATTENDEE;ROLE=OPT-PARTICIPANT:mailto:two", "ATTENDEE:mailto:one"}, "03-01T00 24h one"},
	} {
		calendar, err := Parse(calendar(c.lines...), c.zone, newYear)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		events, _, err := calendar.Between(newYear, newYear.AddDate(1, 0, 0))
		var shifts []string
		for _, e := range events {
			length := strings.TrimSuffix(e.End.Sub(e.Start).Round(time.Hour).String(), "0m0s")
			shifts = append(shifts, strings.TrimSpace(e.Start.Format("01-02T15 ")+length+" "+e.Summary+strings.Join(e.Who, " ")))
		}
		if got := strings.Join(shifts, ", "); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}
