package cli

import (
	"testing"
	"time"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 2*3600))
	for _, test := range []struct {
		flag       when
		text, want string
	}{
		{when{}, "2026-03-01T09:00:00Z", "2026-03-01T09:00:00Z"},
		{when{}, "2026-03-01t09:00z", "2026-03-01T09:00:00Z"},
		{when{}, "2026-03-01 09:00:00.5-01:00", "2026-03-01T10:00:00Z"},
		{when{}, "2026-03-01T09:00:00+0100", "2026-03-01T08:00:00Z"},
		{when{}, " 2026-03-01 09:00 ", "2026-03-01T07:00:00Z"},
		{when{}, "2026-03-01", "2026-02-28T22:00:00Z"},
		{when{wholeDay: true}, "2026-03-01", "2026-03-01T21:59:59Z"},
		{when{}, "17:00", "2026-03-10T15:00:00Z"},
		{when{}, "9:00", "2026-03-11T07:00:00Z"},
		{when{past: true}, "17:00", "2026-03-09T15:00:00Z"},
		{when{}, "90m", "2026-03-10T11:30:00Z"},
		{when{}, "1D12H", "2026-03-11T22:00:00Z"},
		{when{past: true}, "1w", "2026-03-03T10:00:00Z"},
		{when{}, "01/02/2026", ""},
		{when{}, "-1h", ""},
		{when{}, "2026-02-30", ""},
		{when{}, "7", ""},
		{when{}, "", ""},
	} {
		got, err := test.flag.parse(test.text, now)
		if (err != nil) != (test.want == "") || err == nil && got.UTC().Format(time.RFC3339) != test.want {
			t.Errorf("%q gave %v, %v; want %q", test.text, got.UTC(), err, test.want)
		}
	}
}
