package service

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall/ical"
)

// StaleAfter is how long a live feed is believed after it was last fetched.
const StaleAfter = time.Hour

// Calendars are expanded from lookBack before a moment to lookAhead after it.
const (
	lookBack  = 24 * time.Hour
	lookAhead = 6 * 7 * 24 * time.Hour
)

// A Role is a duty that falls to one approver at a time. It has exactly one
// source: Person, Calendar, Feed or PagerDuty.
type Role struct {
	Name   string `json:"name"`
	Person string `json:"person,omitempty"`
	// Calendar is the text of an iCalendar file.
	Calendar string `json:"calendar,omitempty"`
	// Feed names the credential that holds a live calendar's URL.
	Feed      string     `json:"feed,omitempty"`
	PagerDuty *PagerDuty `json:"pagerduty,omitempty"`
	// TimeZone, if set, takes the place of the calendar's own.
	TimeZone string `json:"time_zone,omitempty"`

	once     sync.Once
	calendar *ical.Calendar
	err      error

	mu     sync.Mutex
	recent expansion
}

// An expansion is a calendar's shifts around one moment.
type expansion struct {
	around time.Time
	shifts []Shift
	// horizon is when shifts that are not listed may begin; zero if none will.
	horizon time.Time
}

// A Person is an approver, as calendars know them.
type Person struct {
	Name  string `json:"name"`
	Email string `json:"email,omitempty"`
}

// A Shift is one entry of an on-call schedule.
type Shift = ical.Event

// A Schedule is what a live feed gave.
type Schedule struct {
	Shifts  []Shift   `json:"shifts,omitempty"`
	Fetched time.Time `json:"fetched"`
	// Zoneless and Ignored are as for an ical.Calendar.
	Zoneless int      `json:"zoneless,omitempty"`
	Ignored  []string `json:"ignored,omitempty"`
}

// Stale reports whether s, which may be nil, is too old to be believed.
func (s *Schedule) Stale(now time.Time) bool { return s == nil || now.Sub(s.Fetched) > StaleAfter }

// A Duty says who holds a role at some moment.
type Duty struct {
	// Person is empty if nobody does, and Why then gives the cause. Why may
	// quote the calendar: pass it through action.Visible before showing it.
	Person string `json:"person,omitempty"`
	Why    string `json:"why,omitempty"`
	// Until is when the schedule may next give another answer; zero if never.
	Until time.Time `json:"until,omitzero"`
}

// Live reports whether the role's schedule has to be fetched.
func (r *Role) Live() bool { return r.Feed != "" || r.PagerDuty != nil }

// SameSource reports whether what was fetched for one role holds for the other.
func (r *Role) SameSource(other *Role) bool {
	return r.source() == other.source() && r.TimeZone == other.TimeZone
}

// ReadFeed reads the role's live calendar, from a day before now to six weeks after.
func (r *Role) ReadFeed(ics []byte, now time.Time) (Schedule, error) {
	calendar, err := ical.Parse(ics, r.TimeZone, now.Add(-lookBack))
	if err != nil {
		return Schedule{}, err
	}
	shifts, _, err := calendar.Between(now.Add(-lookBack), now.Add(lookAhead))
	if err != nil {
		return Schedule{}, err
	}
	return Schedule{Shifts: shifts, Fetched: now, Zoneless: calendar.Zoneless, Ignored: calendar.Ignored}, nil
}

// At says who holds the role at t. feed is the last Schedule fetched for a role
// with a live source, or nil.
func (r *Role) At(t time.Time, feed *Schedule, now time.Time, people []Person) Duty {
	switch {
	case r.Person != "":
		if !isPerson(people, r.Person) {
			return Duty{Why: fmt.Sprintf("unknown name: %s is not an approver", r.Person)}
		}
		return Duty{Person: r.Person}
	case r.Calendar != "":
		e, err := r.expand(t)
		if err != nil {
			return Duty{Why: "unreadable calendar: " + err.Error()}
		}
		duty := dutyAt(e.shifts, t, people)
		duty.Until = earlier(duty.Until, e.horizon)
		return duty
	case feed == nil || feed.Fetched.IsZero():
		return Duty{Why: "stale feed: it has never been fetched"}
	case feed.Stale(now):
		return Duty{Why: "stale feed: last fetched " + feed.Fetched.UTC().Format(time.RFC3339)}
	case t.Before(feed.Fetched.Add(-lookBack)) || !t.Before(feed.Fetched.Add(lookAhead)):
		return Duty{Why: "not known: a live schedule is read from a day ago to six weeks ahead"}
	default:
		return dutyAt(feed.Shifts, t, people)
	}
}

// Warnings is Schedule.Warnings for the role's calendar file, from now to a year ahead.
func (r *Role) Warnings(people []Person, now time.Time) []string {
	calendar, err := r.parsed()
	if err != nil {
		return nil // Load and Bind report it
	}
	shifts, _, err := calendar.Between(now, now.AddDate(1, 0, 0))
	if err != nil {
		return []string{r.Name + ": " + err.Error()}
	}
	return Schedule{Shifts: shifts, Zoneless: calendar.Zoneless, Ignored: calendar.Ignored}.Warnings(r.Name, people)
}

// Warnings says why a role's schedule may not name whom its owners expect. It is
// safe to print on a terminal.
func (s Schedule) Warnings(role string, people []Person) (warnings []string) {
	warnings = ignored(role, s.Ignored)
	if s.Zoneless != 0 {
		warnings = append(warnings, zoneless(role, s.Zoneless))
	}
	if len(s.Shifts) == 0 {
		warnings = append(warnings, role+": the schedule has no shift to come, so nobody will hold the role")
	}
	seen := map[string]bool{}
	for _, shift := range s.Shifts {
		if label, found := describe(shift), holders(shift, people); !seen[label] && len(found) != 1 {
			seen[label] = true
			warnings = append(warnings, action.Visible(fmt.Sprintf("%s: the calendar entry %s, from %s, names %s",
				role, label, shift.Start.UTC().Format(time.RFC3339), cmp.Or(strings.Join(found, " and "), "no approver"))))
		}
	}
	return warnings
}

// maxIgnored is how many old, unreadable entries are reported one by one.
const maxIgnored = 10

func ignored(role string, reasons []string) (warnings []string) {
	for _, why := range reasons[:min(len(reasons), maxIgnored)] {
		warnings = append(warnings, action.Visible(role+": a past entry cannot be read, and is ignored: "+why))
	}
	if more := len(reasons) - maxIgnored; more > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: %d more past entries are ignored", role, more))
	}
	return warnings
}

// Warnings gives those of its roles' warnings that need no gateway.
func (f File) Warnings() (warnings []string) {
	for _, r := range f.Roles {
		if c, err := r.parsed(); err == nil {
			warnings = append(warnings, ignored(r.Name, c.Ignored)...)
		}
	}
	return warnings
}

func zoneless(role string, line int) string {
	return fmt.Sprintf("%s: the calendar has no time zone, so the all-day entry on line %d changes at midnight UTC; give the role a time_zone, such as Europe/Berlin", role, line)
}

func (r *Role) parsed() (*ical.Calendar, error) {
	r.once.Do(func() { r.calendar, r.err = ical.Parse([]byte(r.Calendar), r.TimeZone, time.Now()) })
	return r.calendar, r.err
}

// expand keeps its last answer, since At is asked about the present on every
// call that a service's credentials make.
func (r *Role) expand(t time.Time) (expansion, error) {
	calendar, err := r.parsed()
	if err != nil {
		return expansion{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.recent.around.IsZero() && t.Sub(r.recent.around).Abs() < lookBack {
		return r.recent, nil
	}
	shifts, horizon, err := calendar.Between(t.Add(-lookBack), t.Add(lookAhead))
	if err != nil {
		return expansion{}, err
	}
	r.recent = expansion{t, shifts, horizon}
	return r.recent, nil
}

// rank orders shifts as iCalendar does: priority 1 first, none last. Among equals,
// the highest level comes first.
func rank(s Shift) int { return cmp.Or(s.Priority, 10)<<16 - level(s) }

// level reads the [L2] with which Grafana OnCall starts a summary. None is level 0.
func level(s Shift) int {
	tag, _, closed := strings.Cut(s.Summary, "]")
	digits, opened := strings.CutPrefix(strings.ToUpper(tag), "[L")
	if !opened || !closed {
		return 0
	}
	n, _ := strconv.ParseUint(digits, 10, 16) // Any other text gives 0.
	return int(n)
}

func dutyAt(shifts []Shift, t time.Time, people []Person) (duty Duty) {
	var current []Shift
	for _, s := range shifts {
		switch {
		case s.Start.After(t) || !s.End.IsZero() && !s.End.After(t):
		case len(current) == 0 || rank(s) < rank(current[0]):
			current = []Shift{s}
		case rank(s) == rank(current[0]):
			current = append(current, s)
		}
	}
	for _, s := range shifts {
		if s.Start.After(t) && (len(current) == 0 || rank(s) <= rank(current[0])) {
			duty.Until = earlier(duty.Until, s.Start)
		}
	}
	var names []string
	for _, s := range current {
		duty.Until = earlier(duty.Until, s.End)
		found := holders(s, people)
		if len(found) == 0 {
			duty.Why = fmt.Sprintf("unknown name: the entry %s names no approver", describe(s))
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	switch names = slices.Compact(names); {
	case len(current) == 0:
		duty.Why = "gap: the schedule has no shift at this time"
	case len(names) > 1:
		duty.Why = "ambiguous: the schedule names " + strings.Join(names, " and ")
	case duty.Why == "":
		duty.Person = names[0]
	}
	return duty
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
