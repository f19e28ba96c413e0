package ical

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/teambition/rrule-go"
)

func calendar(lines ...string) []byte {
	return []byte("BEGIN:VCALENDAR\nBEGIN:VEVENT\n" + strings.Join(lines, "\n") + "\nEND:VEVENT\nEND:VCALENDAR\n")
}

var newYear = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func expand(t *testing.T, data []byte, from, to time.Time) []Event {
	t.Helper()
	c, err := Parse(data, "", newYear)
	if err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	events, _, err := c.Between(from, to)
	if err != nil {
		t.Fatal(err)
	}
	return events
}

func TestRulesAgreeWithAnotherImplementation(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	compared := 0
	for range 400 {
		text := "FREQ=" + pick("HOURLY;INTERVAL=7", "DAILY", "DAILY;INTERVAL=3", "DAILY;BYDAY=MO,TU;BYHOUR=8,20;BYMINUTE=15", "WEEKLY",
			"WEEKLY;INTERVAL=2;BYDAY=SU,TU", "WEEKLY;INTERVAL=3;BYDAY=SU,FR;WKST=SU", "MONTHLY", "MONTHLY;INTERVAL=5;BYDAY=2WE,-1FR",
			"MONTHLY;BYMONTHDAY=31,-3", "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1,-1", "YEARLY", "YEARLY;BYMONTH=3,10;BYDAY=-1SU", "YEARLY;BYDAY=20MO")
		option, err := rrule.StrToROption(text)
		if err != nil {
			t.Fatal(err)
		}
		option.Dtstart = newYear.Add(-time.Duration(random.IntN(20_000)) * time.Hour)
		unending, _ := rrule.NewRRule(*option)
		start := unending.After(option.Dtstart, true) // a start that the rule does not give is undefined
		text += pick("", "", ";COUNT=1", ";COUNT=40", ";UNTIL=20270601T120000Z")
		option, _ = rrule.StrToROption(text)
		option.Dtstart = start
		theirs, _ := rrule.NewRRule(*option)
		to := newYear.AddDate(1, 0, 0)
		var got []time.Time
		for _, e := range expand(t, calendar("DTSTART:"+start.Format("20060102T150405Z"), "DURATION:PT1S", "RRULE:"+text), newYear, to.Add(time.Second)) {
			got = append(got, e.Start)
		}
		if want := theirs.Between(newYear, to, true); !slices.EqualFunc(got, want, time.Time.Equal) {
			t.Fatalf("%s from %s:\ngot  %v\nwant %v", text, start, got, want)
		}
		compared += len(got)
	}
	if compared < 10_000 {
		t.Fatalf("compared only %d occurrences", compared)
	}
}

func TestShiftsMeetAcrossClockChanges(t *testing.T) {
	for _, length := range []string{"DTEND;TZID=Europe/Berlin:20270102T023000", "DURATION:P1D", "DURATION:PT24H"} {
		events := expand(t, calendar("DTSTART;TZID=Europe/Berlin:20270101T023000", length, "RRULE:FREQ=DAILY"), newYear, newYear.AddDate(1, 0, 0))
		if len(events) != 365 {
			t.Fatalf("%s: %d shifts", length, len(events))
		}
		for i, e := range events[1:] {
			if !e.Start.Equal(events[i].End) {
				t.Errorf("%s: a shift ends at %s and the next starts at %s", length, events[i].End, e.Start)
			}
		}
	}
}

func TestEveryWindowsZoneIsKnown(t *testing.T) {
	for line := range strings.Lines(windowsZones) {
		if name, _, _ := strings.Cut(line, "\t"); windowsZone(name) == nil {
			t.Error(line)
		}
	}
}

func TestAFoldInsideACharacterSurvivesStorage(t *testing.T) {
	text := Text(calendar("DTSTART:20270101T000000Z", "DURATION:P1D", "SUMMARY:caf\xc3\r\n \xa9 rota"))
	if got := expand(t, []byte(strings.ToValidUTF8(text, "?")), newYear, newYear.Add(day)); got[0].Summary != "café rota" {
		t.Errorf("got %q", got[0].Summary)
	}
}

func TestTheLatestRevisionCountsAndADeclineIsNoAttendance(t *testing.T) {
	const when = "UID:a\nDTSTART:20270101T000000Z\nDURATION:P1D"
	got := expand(t, calendar(when, "SEQUENCE:2", "ATTENDEE;PARTSTAT=DECLINED:mailto:a@example.com", "END:VEVENT", "BEGIN:VEVENT", when, "SUMMARY:old"), newYear, newYear.Add(day))
	if len(got) != 1 || !slices.Equal(got[0].Who, []string{"a@example.com (declined)"}) {
		t.Errorf("got %+v", got)
	}
}

func TestRefusals(t *testing.T) {
	const start, length = "DTSTART:20270101T000000Z", "DURATION:P1D"
	for want, data := range map[string][]byte{
		"the calendar is empty":                   nil,
		"the calendar is larger":                  make([]byte, MaxSize+1),
		"line 1: this is not iCalendar":           []byte("<html>"),
		"line 2: this BEGIN has no END":           []byte("BEGIN:VCALENDAR\nBEGIN:VEVENT\n" + start),
		"line 9: components are nested":           []byte(strings.Repeat("BEGIN:VCALENDAR\n", 100)),
		"line 2: this event has no DTSTART":       calendar(length),
		"line 5: a BYDAY with a number":           calendar(start, length, "RRULE:FREQ=WEEKLY;BYDAY=1FR"),
		"line 3: DTSTART needs a time":            calendar("DTSTART:2027-01-01", length),
		"line 3: DTSTART has no time zone":        calendar("DTSTART:20270101T090000", length),
		"line 3: unknown time zone":               calendar("DTSTART;TZID=Local:20270101T090000", length),
		"line 4: this event ends before":          calendar(start, "DTEND:20260101T000000Z"),
		"line 5: expected NAME:VALUE":             calendar(start, length, "\u200bSTATUS:CANCELLED"),
		"line 4: expected NAME:VALUE":             calendar(start, "ple.com"),
		`line 5: the RRULE part "FREQ=SECONDLY"`:  calendar(start, length, "RRULE:FREQ=SECONDLY"),
		`line 5: the RRULE part "BYWEEKNO=1"`:     calendar(start, length, "RRULE:FREQ=YEARLY;BYWEEKNO=1"),
		"line 5: the calendar's rules take too l": calendar("DTSTART:00010101T000000Z", length, "RRULE:FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30;COUNT=2"),
	} {
		if _, err := Parse(data, "", newYear); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnOddEntryIsIgnoredOnlyIfItIsOver(t *testing.T) {
	for lines, over := range map[string]bool{
		"DTEND:20200107": true,
		"RRULE:FREQ=YEARLY;BYWEEKNO=1;UNTIL=20240101": true,
		"RRULE:FREQ=YEARLY;COUNT=3":                   true,
		"RRULE:FREQ=YEARLY;COUNT=9":                   false,
		"RRULE:FREQ=DAILY":                            false,
		"DTEND:20280107":                              false,
		"DURATION:P9999D":                             false,
		"DURATION:a long time":                        false,
		"RDATE:20200108,20280108":                     false,
		"RDATE;VALUE=PERIOD:20200108T000000Z/P999W":   false,
		"\u200bRRULE:FREQ=DAILY":                      false,
	} {
		c, err := Parse(calendar("DTSTART:20200106", "PRIORITY:high", lines), "", newYear)
		if (err == nil) != over || over && len(c.Ignored) != 1 {
			t.Errorf("%s: got %+v, %v", lines, c, err)
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	never := calendar("DTSTART:00010101T000000Z", "DURATION:PT1H", "RRULE:FREQ=HOURLY;INTERVAL=2;BYHOUR=1")
	if got := expand(t, never, newYear, newYear.AddDate(1, 0, 0)); len(got) > 0 {
		t.Errorf("got %v", got)
	}
	c, err := Parse(calendar("DTSTART:20000101T000000Z", "DURATION:P9999D", "RRULE:FREQ=HOURLY"), "", newYear)
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := c.Between(newYear, newYear.Add(day)); !strings.Contains(fmt.Sprint(err), "recur too often") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(calendar("DTSTART;TZID=Z:20270101T090000", "DURATION:P1D", "RRULE:FREQ=WEEKLY;BYDAY=MO;COUNT=3", "EXDATE:20270104", "END:VEVENT",
		"BEGIN:VTIMEZONE", "TZID:Z", "BEGIN:STANDARD", "DTSTART:16010101T000000", "TZOFFSETFROM:+0100", "TZOFFSETTO:+0100", "END:STANDARD", "END:VTIMEZONE",
		"BEGIN:VEVENT", "STATUS:CANCELLED"))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Parse(data, "", newYear)
		if err != nil {
			return
		}
		to := newYear.Add(30 * day)
		events, _, _ := c.Between(newYear, to)
		for _, e := range events {
			if !e.End.After(e.Start) || !e.End.After(newYear) || !e.Start.Before(to) {
				t.Errorf("got %+v", e)
			}
		}
	})
}
