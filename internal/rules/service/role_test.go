package service

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"
)

func at(t testing.TB, text string) time.Time {
	t.Helper()
	if text == "" {
		return time.Time{}
	}
	parsed, err := time.Parse(time.RFC3339, "2027-"+text+":00Z")
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func answer(d Duty) string {
	cause, _, _ := strings.Cut(d.Why, ":")
	return d.Person + cause
}

func TestCalendars(t *testing.T) {
	for file, moments := range map[string][][3]string{
		"attendee.ics":     {{"01-05T00:00", "sre-one", "01-11T09:00"}, {"01-11T09:00", "sre-two", "01-18T09:00"}, {"02-01T00:00", "gap", ""}},
		"summary.ics":      {{"01-05T00:00", "sre-one", "01-11T09:00"}, {"01-12T00:00", "sre-two", "01-18T09:00"}, {"01-19T00:00", "unknown name", "01-25T09:00"}},
		"override.ics":     {{"01-05T00:00", "sre-one", "01-06T12:00"}, {"01-06T13:00", "sre-two", "01-06T18:00"}, {"01-07T12:00", "sre-one", "01-11T09:00"}},
		"deleted-swap.ics": {{"01-11T12:00", "gap", "01-18T09:00"}},
		"old-oddities.ics": {{"01-04T10:00", "sre-one", "01-05T09:00"}},
		"levels.ics":       {{"01-04T10:00", "sre-one", "01-05T09:00"}, {"01-05T10:00", "sre-two", "01-06T09:00"}},
		"recurring.ics": {
			{"01-01T00:00", "gap", "03-01T08:00"}, {"03-29T06:59", "sre-two", "03-29T07:00"},
			{"03-29T07:30", "sre-one", "04-05T07:00"}, {"04-27T00:00", "gap", "05-03T07:00"},
		},
		"outlook.ics": {
			{"03-01T07:59", "gap", "03-01T08:00"}, {"03-29T06:59", "sre-one", "03-29T07:00"}, {"04-12T07:00", "gap", "06-30T22:00"},
			{"06-30T22:00", "sre-two", "07-02T22:00"}, {"08-01T16:00", "sre-two", "08-02T00:00"},
		},
		"google.ics": {
			{"01-05T00:00", "sre-one", "01-11T14:00"}, {"01-12T00:00", "gap", "01-12T17:00"}, {"01-13T00:00", "sre-two", "01-18T14:00"},
			{"01-26T00:00", "gap", "02-01T14:00"}, {"02-02T00:00", "sre-one", "02-08T14:00"}, {"02-09T00:00", "gap", "03-01T05:00"},
			{"03-02T04:00", "sre-two", "03-02T05:00"},
		},
	} {
		clean := readTestdata(t, file)
		for _, text := range []string{clean, "\ufeff\r\n" + strings.ReplaceAll(clean, "\n", " \r\n\r\n")} {
			role := &Role{Calendar: text}
			for _, m := range moments {
				now := at(t, m[0])
				if got := role.At(now, nil, now, people); answer(got) != m[1] || !got.Until.Equal(at(t, m[2])) {
					t.Errorf("%s at %s: got %+v, want %s until %s", file, m[0], got, m[1], m[2])
				}
				feed, err := role.ReadFeed([]byte(text), now)
				if got := (&Role{Feed: "rota"}).At(now, &feed, now, people); err != nil || answer(got) != m[1] {
					t.Errorf("%s as a feed at %s: got %+v, %v; want %s", file, m[0], got, err, m[1])
				}
			}
		}
	}
}

func TestAllDayEntriesWithoutAZoneAreInUTCAndCheckSaysSo(t *testing.T) {
	role := &Role{Name: "r", Calendar: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART;VALUE=DATE:20270104\nSUMMARY:sre-one\nEND:VEVENT\nEND:VCALENDAR"}
	now := at(t, "01-04T00:00")
	if got := role.At(now, nil, now, people); got.Person != "sre-one" || !got.Until.Equal(at(t, "01-05T00:00")) {
		t.Errorf("got %+v", got)
	}
	const warning = "r: the calendar has no time zone, so the all-day entry on line 3"
	expect(t, File{Roles: []*Role{role}}.Unbound(), warning)
	feed, _ := role.ReadFeed([]byte(role.Calendar), now)
	expect(t, feed.Warnings("r", people), warning)

	zoned, problems := parse("s.yaml", []byte("role: r\ncalendar: r.ics\ntime_zone: America/Chicago"), func(string) ([]byte, error) { return []byte(role.Calendar), nil })
	if got := zoned.Roles[0].At(now, nil, now, people); len(problems)+len(zoned.Unbound()) > 0 || !got.Until.Equal(at(t, "01-04T06:00")) {
		t.Errorf("with a time_zone, got %+v, %v", got, problems)
	}
	if _, problems := parse("s.yaml", []byte("role: r\ncalendar: {credential: c}\ntime_zone: Chicago"), nil); !strings.Contains(fmt.Sprint(problems), "s.yaml:3: unknown time zone") {
		t.Errorf("got %v", problems)
	}
}

func TestWarnings(t *testing.T) {
	role := &Role{Name: "r", Calendar: readTestdata(t, "summary.ics")}
	expect(t, role.Warnings(people, at(t, "01-01T00:00")), `r: the calendar entry "sre-one-contractor", from 2027-01-18T09:00:00Z, names no approver`)
	expect(t, role.Warnings(people, at(t, "02-01T00:00")), "r: the schedule has no shift to come")

	odd := &Role{Name: "r", Calendar: readTestdata(t, "old-oddities.ics")}
	const past = "r: a past entry cannot be read, and is ignored: line "
	expect(t, odd.Warnings(people, at(t, "01-01T00:00")), past+"17", past+"25", past+"34", past+"40", past+"46", past+"57")
}

func TestNamesAreNeverGuessed(t *testing.T) {
	now := at(t, "01-01T00:00")
	const one, two, manager = "sre-one@example.com", "sre-two@example.com", "duty-manager@example.com"
	for _, c := range []struct {
		want   string
		shifts []Shift
	}{
		{"sre-one", []Shift{{Summary: "[L1] @SRE-One."}}},
		{"sre-one", []Shift{{Who: []string{one}}, {Summary: "sre-one"}}},
		{"sre-one", []Shift{{Who: []string{one}, Summary: "covering for sre-two"}}},
		{"sre-two", []Shift{{Who: []string{one, two}, Summary: "sre-two"}}},
		{"duty-manager", []Shift{{Who: []string{one}, Organiser: manager, Summary: "duty-manager on call"}}},
		{"sre-two", []Shift{{Summary: "sre-one", Priority: 5}, {Summary: "sre-two", Priority: 1}}},
		{"unknown name", []Shift{{Summary: "sre-one@elsewhere.example, sre-one.b, x_sre-two"}}},
		{"unknown name", []Shift{{Who: []string{"other@example.com"}, Summary: "covering for sre-one"}}},
		{"unknown name", []Shift{{Organiser: manager, Summary: "On call"}}},
		{"unknown name", []Shift{{Summary: "sre-one"}, {Summary: "contractor", Priority: 1}}},
		{"unknown name", []Shift{{Summary: "sre-one"}, {Summary: "contractor"}}},
		{"ambiguous", []Shift{{Summary: "sre-one, then sre-two"}}},
		{"ambiguous", []Shift{{Who: []string{one, two}}}},
		{"ambiguous", []Shift{{Summary: "sre-one"}, {Summary: "sre-two"}}},
	} {
		if got := dutyAt(c.shifts, now, people); answer(got) != c.want {
			t.Errorf("%+v: got %+v, want %s", c.shifts, got, c.want)
		}
	}
}

func TestStaleFeedsAndRemovedPeople(t *testing.T) {
	fetched := at(t, "01-01T00:00")
	role, feed := &Role{Feed: "rota"}, &Schedule{Shifts: []Shift{{Summary: "sre-one"}}, Fetched: fetched}
	expect(t, []string{
		answer(role.At(fetched.AddDate(0, 0, 7), feed, fetched.Add(time.Hour), people)),
		answer(role.At(fetched, feed, fetched.Add(time.Hour+time.Second), people)),
		answer(role.At(fetched.AddDate(0, 2, 0), feed, fetched, people)),
		answer(role.At(fetched, nil, fetched, people)),
		answer((&Role{Person: "sre-one"}).At(fetched, nil, fetched, people)),
		answer((&Role{Person: "sre-one"}).At(fetched, nil, fetched, nil)),
	}, "sre-one", "stale feed", "not known", "stale feed", "sre-one", "unknown name")
}

func TestPagerDuty(t *testing.T) {
	entry := func(level int, schedule, who, start, end string) json.RawMessage {
		return fmt.Appendf(nil, `{"escalation_level": %d, "schedule": %s, "user": {"summary": "A Name", "email": "%s@example.com"}, "start": %s, "end": %s}`,
			level, schedule, who, start, end)
	}
	const ours, change = `{"id": "P1"}`, `"2027-01-11T10:00:00+01:00"`
	entries := []json.RawMessage{entry(1, "null", "duty-manager", "null", "null"), entry(3, ours, "duty-manager", "null", "null")}
	for range 150 {
		entries = append(entries, entry(1, ours, "sre-one", "null", `"2027-01-11T09:00:00Z"`))
	}
	entries = append(entries, entry(1, ours, "sre-two", change, "null"))

	now := at(t, "01-05T00:00")
	get := func(_ context.Context, target string) (int, []byte, error) {
		root, rawQuery, _ := strings.Cut(target, "?")
		query, _ := url.ParseQuery(rawQuery)
		if root != "https://api.pagerduty.com/oncalls" || query.Get("schedule_ids[]") != "P1" || query.Get("include[]") != "users" {
			t.Errorf("asked for %s", target)
		}
		offset, _ := strconv.Atoi(query.Get("offset"))
		end := min(offset+100, len(entries))
		body, err := json.Marshal(map[string]any{"oncalls": entries[offset:end], "more": end < len(entries)})
		return http.StatusOK, body, err
	}
	role := &Role{PagerDuty: &PagerDuty{Schedule: "P1"}}
	feed, err := ReadPagerDuty(t.Context(), *role.PagerDuty, now, get)
	if err != nil || len(feed.Shifts) != 2 {
		t.Fatalf("got %+v, %v", feed, err)
	}
	if got := role.At(now, &feed, now, people); got.Person != "sre-one" || !got.Until.Equal(at(t, "01-11T09:00")) {
		t.Errorf("got %+v", got)
	}
	if got := role.At(at(t, "01-12T00:00"), &feed, now, people); got != (Duty{Person: "sre-two"}) {
		t.Errorf("got %+v", got)
	}
}

func TestPagerDutyFailuresGiveNoSchedule(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
	}{{401, "the-key"}, {429, ""}, {200, "<html>the-key"}, {200, "{}"}, {200, `{"oncalls": [], "more": true}`}, {200, `{"oncalls": [{}], "more": true}`}} {
		_, err := ReadPagerDuty(t.Context(), PagerDuty{Schedule: "P1"}, time.Now(), func(context.Context, string) (int, []byte, error) {
			return c.status, []byte(c.body), nil
		})
		if err == nil || strings.Contains(err.Error(), "the-key") {
			t.Errorf("%d %s: got %v", c.status, c.body, err)
		}
	}
}
