package cli

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A when is a flag that takes a time as people type it. Times without a zone
// are local.
type when struct {
	time.Time
	// past counts a duration back from now.
	past bool
	// wholeDay takes a bare date to mean its end, and not its start.
	wholeDay bool
}

var (
	errWhen = errors.New("give a time such as 2026-03-01T09:00:00Z, \"2026-03-01 09:00\", 2026-03-01 or 17:00, or a duration such as 90m or 7d")
	inDays  = regexp.MustCompile(`^(\d{1,4})([dw])(.*)$`)
)

func (w *when) Type() string { return "TIME" }

func (w *when) String() string {
	if w.IsZero() {
		return ""
	}
	return w.Format(time.RFC3339)
}

func (w *when) Set(text string) (err error) {
	w.Time, err = w.parse(text, time.Now())
	return err
}

func (w *when) parse(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	stamp := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		t, err := time.ParseInLocation(layout, stamp, now.Location())
		if err == nil && layout == time.DateOnly && w.wholeDay {
			return t.AddDate(0, 0, 1).Add(-time.Nanosecond), nil
		} else if err == nil {
			return t, nil
		}
	}
	if t, err := time.Parse("15:04", text); err == nil {
		return w.onTheClock(t, now), nil
	}
	span, ok := parseSpan(strings.ToLower(text))
	if !ok {
		return time.Time{}, errWhen
	}
	if w.past {
		span = -span
	}
	return now.Add(span), nil
}

// onTheClock gives the next moment at which the clock shows t's time, or the last.
func (w *when) onTheClock(t, now time.Time) time.Time {
	t = time.Date(now.Year(), now.Month(), now.Day(), t.Hour(), t.Minute(), 0, 0, now.Location())
	switch {
	case w.past && t.After(now):
		return t.AddDate(0, 0, -1)
	case !w.past && t.Before(now):
		return t.AddDate(0, 0, 1)
	}
	return t
}

// parseSpan is time.ParseDuration with days and weeks, and with no sign.
func parseSpan(text string) (time.Duration, bool) {
	if parts := inDays.FindStringSubmatch(text); parts != nil {
		count, _ := strconv.Atoi(parts[1])
		text = strconv.Itoa(count*map[string]int{"d": 24, "w": 7 * 24}[parts[2]]) + "h" + parts[3]
	}
	span, err := time.ParseDuration(text)
	return span, err == nil && span >= 0
}

// A span is a flag that takes a duration, in days and weeks too.
type span time.Duration

func (s *span) Type() string { return "DURATION" }

func (s *span) String() string {
	if *s == 0 {
		return ""
	}
	return time.Duration(*s).String()
}

func (s *span) Set(text string) error {
	d, ok := parseSpan(strings.ToLower(strings.TrimSpace(text)))
	if !ok {
		return errors.New("give a duration such as 36h, 90d or 52w")
	}
	*s = span(d)
	return nil
}
