package ical

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A rule is an RRULE, over wall times. It is expanded a period at a time and
// can jump to any period, so a rule that is old, or never occurs, costs no more
// than the span that is asked for.
type rule struct {
	start, last time.Time // last is zero if the rule never ends
	frequency   string
	interval    int
	weekStart   time.Weekday

	weekdays                                     []weekday
	months, monthDays, hours, minutes, positions []int
}

// A weekday with nth of 2 or -1 is the second or last in its month or year.
type weekday struct {
	day time.Weekday
	nth int
}

var (
	frequencies = []string{"HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"}
	dayNames    = []string{"SU", "MO", "TU", "WE", "TH", "FR", "SA"}
	endOfTime   = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

func parseRule(p property, start moment, work *budget) (*rule, error) {
	r := &rule{start: start.wall, interval: 1, weekStart: time.Monday}
	count := 0
	for part := range strings.FieldsFuncSeq(strings.ToUpper(p.value), func(r rune) bool { return r == ';' }) {
		name, value, _ := strings.Cut(withoutSpaces(part), "=")
		var ok bool
		switch name {
		case "COUNT":
			count, ok = number(value, 1, maxDays)
		case "UNTIL":
			ok = r.setUntil(p, value, start.zone)
		default:
			ok = r.set(name, value)
		}
		if !ok {
			return nil, errorAt(p.line, "the RRULE part %.40q is wrong or not supported", part)
		}
	}
	if r.frequency == "" {
		return nil, errorAt(p.line, "this RRULE has no FREQ")
	}
	if r.frequency != "MONTHLY" && r.frequency != "YEARLY" && slices.ContainsFunc(r.weekdays, func(w weekday) bool { return w.nth != 0 }) {
		return nil, errorAt(p.line, "a BYDAY with a number needs FREQ=MONTHLY or YEARLY")
	}
	if start.date {
		r.hours, r.minutes = nil, nil
	}
	r.fillFromStart()
	if count > 0 {
		r.endAfter(count, work)
	}
	if work.spent() {
		return nil, errorAt(p.line, "the calendar's rules take too long to count; use UNTIL in place of COUNT")
	}
	return r, nil
}

func (r *rule) set(name, value string) (ok bool) {
	switch name {
	case "FREQ":
		r.frequency, ok = value, slices.Contains(frequencies, value)
	case "INTERVAL":
		r.interval, ok = number(value, 1, 10_000)
	case "WKST":
		r.weekStart = time.Weekday(slices.Index(dayNames, value))
		ok = r.weekStart >= 0
	case "BYDAY":
		for item := range strings.SplitSeq(value, ",") {
			at := max(len(item)-2, 0)
			w := weekday{day: time.Weekday(slices.Index(dayNames, item[at:]))}
			if w.nth, ok = number(item[:at], -53, 53); w.day < 0 || at > 0 && !ok {
				return false
			}
			if !slices.Contains(r.weekdays, w) {
				r.weekdays = append(r.weekdays, w)
			}
		}
		return true
	case "BYMONTH":
		r.months, ok = numbers(value, 1, 12)
	case "BYMONTHDAY":
		r.monthDays, ok = numbers(value, -31, 31)
	case "BYHOUR":
		r.hours, ok = numbers(value, 0, 23)
	case "BYMINUTE":
		r.minutes, ok = numbers(value, 0, 59)
	case "BYSECOND":
		second, valid := number(value, 0, 59)
		ok = valid && second == r.start.Second()
	case "BYSETPOS":
		r.positions, ok = numbers(value, -366, 366)
	}
	return ok
}

func number(text string, least, most int) (int, bool) {
	n, err := strconv.Atoi(text)
	return n, err == nil && least <= n && n <= most
}

func numbers(list string, least, most int) (all []int, ok bool) {
	for text := range strings.SplitSeq(list, ",") {
		n, ok := number(text, least, most)
		if !ok {
			return nil, false
		}
		all = append(all, n)
	}
	slices.Sort(all)
	return slices.Compact(all), true
}

func (r *rule) setUntil(p property, value string, z zone) bool {
	m, err := parseMoment(p, value)
	switch r.last = m.wall; {
	case m.date:
		r.last = r.last.Add(day - time.Second)
	case m.zone == utc:
		r.last = r.last.Add(z.offset(m.wall))
	}
	return err == nil
}

// fillFromStart takes from the first occurrence whatever the rule leaves unsaid.
func (r *rule) fillFromStart() {
	if r.weekdays == nil && r.monthDays == nil {
		switch r.frequency {
		case "WEEKLY":
			r.weekdays = []weekday{{day: r.start.Weekday()}}
		case "MONTHLY", "YEARLY":
			r.monthDays = []int{r.start.Day()}
			if r.frequency == "YEARLY" && r.months == nil {
				r.months = []int{int(r.start.Month())}
			}
		}
	}
	if r.hours == nil && r.frequency != "HOURLY" {
		r.hours = []int{r.start.Hour()}
	}
	if r.minutes == nil {
		r.minutes = []int{r.start.Minute()}
	}
}

// endAfter turns a COUNT into a last occurrence. The start counts as the first.
func (r *rule) endAfter(count int, work *budget) {
	last := r.start
	for wall := range r.between(r.start.Add(time.Second), endOfTime, work) {
		if count--; count == 0 {
			break
		}
		last = wall
	}
	r.last = last
}

// between yields the occurrences from..to in order, until work is spent.
func (r *rule) between(from, to time.Time, work *budget) iter.Seq[time.Time] {
	if !r.last.IsZero() && r.last.Before(to) {
		to = r.last
	}
	if from.Before(r.start) {
		from = r.start
	}
	return func(yield func(time.Time) bool) {
		for n := r.periodsUntil(from) / r.interval * r.interval; !r.period(n).After(to) && !work.spent(); n += r.interval {
			for _, wall := range r.inPeriod(n, work) {
				if !wall.Before(from) && !wall.After(to) && !yield(wall) {
					return
				}
			}
		}
	}
}

// period returns the beginning of the nth hour, day, week, month or year,
// counted from the one that holds the start.
func (r *rule) period(n int) time.Time {
	year, month, date := r.start.Date()
	hour := 0
	switch r.frequency {
	case "HOURLY":
		hour = r.start.Hour() + n
	case "DAILY":
		date += n
	case "WEEKLY":
		date += 7*n - int(r.start.Weekday()-r.weekStart+7)%7
	case "MONTHLY":
		month, date = month+time.Month(n), 1
	default:
		year, month, date = year+n, time.January, 1
	}
	return time.Date(year, month, date, hour, 0, 0, 0, time.UTC)
}

func (r *rule) periodsUntil(t time.Time) int {
	switch years := t.Year() - r.start.Year(); r.frequency {
	case "YEARLY":
		return years
	case "MONTHLY":
		return 12*years + int(t.Month()-r.start.Month())
	default:
		first := r.period(0).Unix()
		return int((t.Unix() - first) / (r.period(1).Unix() - first))
	}
}

func (r *rule) inPeriod(n int, work *budget) (walls []time.Time) {
	begin, end, hours := r.period(n), r.period(n+1), r.hours
	if r.frequency == "HOURLY" {
		if hours = []int{begin.Hour()}; r.hours != nil && !slices.Contains(r.hours, begin.Hour()) {
			hours = nil
		}
	}
	for date := begin.Truncate(day); date.Before(end); date = date.Add(day) {
		if *work--; !r.takes(date) {
			continue
		}
		*work -= budget(len(hours) * len(r.minutes))
		for _, hour := range hours {
			for _, minute := range r.minutes {
				walls = append(walls, date.Add(time.Duration(hour*3600+minute*60+r.start.Second())*time.Second))
			}
		}
	}
	if r.positions == nil {
		return walls
	}
	var chosen []time.Time
	for i, wall := range walls {
		if slices.Contains(r.positions, i+1) || slices.Contains(r.positions, i-len(walls)) {
			chosen = append(chosen, wall)
		}
	}
	return chosen
}

func (r *rule) takes(date time.Time) bool {
	year, month, at := date.Date()
	if r.months != nil && !slices.Contains(r.months, int(month)) {
		return false
	}
	length := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	if r.monthDays != nil && !slices.Contains(r.monthDays, at) && !slices.Contains(r.monthDays, at-length-1) {
		return false
	}
	if r.frequency == "YEARLY" && r.months == nil {
		at, length = date.YearDay(), time.Date(year, 12, 31, 0, 0, 0, 0, time.UTC).YearDay()
	}
	return r.weekdays == nil || slices.ContainsFunc(r.weekdays, func(w weekday) bool {
		return w.day == date.Weekday() && (w.nth == 0 || w.nth == (at+6)/7 || w.nth == -((length-at)/7+1))
	})
}
