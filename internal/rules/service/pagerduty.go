package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// PagerDutyAccept is the Accept header that selects PagerDuty's REST API v2.
const PagerDutyAccept = "application/vnd.pagerduty+json;version=2"

const (
	pagerDutyPage = 100 // the most that PagerDuty gives at once
	// pagerDutyMax is the offset past which PagerDuty refuses to page.
	pagerDutyMax = 10000
)

// PagerDuty names a schedule, and the credential that may read it.
type PagerDuty struct {
	Schedule   string `json:"schedule"`
	Credential string `json:"credential"`
	// URL is the root of the API, if it is not https://api.pagerduty.com.
	URL string `json:"url,omitempty"`
}

func (p PagerDuty) endpoint() string {
	return strings.TrimSuffix(cmp.Or(p.URL, "https://api.pagerduty.com"), "/") + "/oncalls"
}

// A Getter makes an authenticated GET request.
type Getter = func(ctx context.Context, url string) (status int, body []byte, err error)

type onCall struct {
	Level    int                             `json:"escalation_level"`
	Start    time.Time                       `json:"start"` // null for a permanent on-call, as is End
	End      time.Time                       `json:"end"`
	Schedule struct{ ID string }             `json:"schedule"`
	User     struct{ Email, Summary string } `json:"user"`
}

// ReadPagerDuty reads a schedule's on-calls, from a day before now to six weeks
// after.
func ReadPagerDuty(ctx context.Context, p PagerDuty, now time.Time, get Getter) (Schedule, error) {
	query := url.Values{
		"schedule_ids[]": {p.Schedule},
		"include[]":      {"users"}, // or a user is a reference, without an address
		"since":          {now.Add(-lookBack).UTC().Format(time.RFC3339)},
		"until":          {now.Add(lookAhead).UTC().Format(time.RFC3339)},
		"time_zone":      {"UTC"},
		"limit":          {strconv.Itoa(pagerDutyPage)},
	}
	var all []onCall
	for len(all)+pagerDutyPage <= pagerDutyMax {
		query.Set("offset", strconv.Itoa(len(all)))
		body, err := getPage(ctx, get, p.endpoint()+"?"+query.Encode())
		if err != nil {
			return Schedule{}, err
		}
		var page struct {
			OnCalls []onCall `json:"oncalls"`
			More    bool     `json:"more"`
		}
		if json.Unmarshal(body, &page) != nil || page.OnCalls == nil || page.More && len(page.OnCalls) == 0 {
			return Schedule{}, errors.New("PagerDuty's answer is not a list of on-calls; check the role's url")
		}
		if all = append(all, page.OnCalls...); !page.More {
			return Schedule{Shifts: shiftsOf(all, p.Schedule), Fetched: now}, nil
		}
	}
	return Schedule{}, fmt.Errorf("PagerDuty lists more than %d on-calls for the schedule", pagerDutyMax)
}

// shiftsOf keeps the schedule's own entries. PagerDuty repeats each for every
// escalation policy and level that uses the schedule; the first level counts.
func shiftsOf(all []onCall, schedule string) (shifts []Shift) {
	all = slices.DeleteFunc(all, func(o onCall) bool { return o.Schedule.ID != schedule })
	slices.SortFunc(all, func(a, b onCall) int {
		return cmp.Or(a.Level-b.Level, a.Start.Compare(b.Start), a.End.Compare(b.End), strings.Compare(a.User.Email, b.User.Email))
	})
	for _, o := range slices.Compact(all) {
		if o.Level == all[0].Level {
			shifts = append(shifts, Shift{
				Start: o.Start.UTC(), End: o.End.UTC(), Summary: o.User.Summary,
				Who: []string{cmp.Or(o.User.Email, o.User.Summary)},
			})
		}
	}
	return shifts
}

func getPage(ctx context.Context, get Getter, url string) ([]byte, error) {
	switch status, body, err := get(ctx, url); {
	case err != nil:
		return nil, fmt.Errorf("asking PagerDuty: %w", err)
	case status == http.StatusOK:
		return body, nil
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return nil, fmt.Errorf("PagerDuty answered %d %s", status, http.StatusText(status))
	default:
		return nil, fmt.Errorf("PagerDuty answered %d; check the schedule's id, and that the credential sends the header Authorization: Token token=KEY", status)
	}
}
