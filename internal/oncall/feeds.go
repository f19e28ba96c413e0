package oncall

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/state"
)

const (
	feedEvery   = 5 * time.Minute
	feedTimeout = 20 * time.Second
	maxFeedPage = 8 << 20
)

func (ro *Roster) watchFeeds() {
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ro.Life.Done():
			return
		case <-ticker.C:
		case <-ro.feedsDue:
		}
		ro.RefreshFeeds(ro.Life)
	}
}

// RefreshFeedsSoon has the schedules that are due read now, in the background.
func (ro *Roster) RefreshFeedsSoon() {
	select {
	case ro.feedsDue <- struct{}{}:
	default:
	}
}

func feedIsDue(snap state.Snapshot, r *service.Role) bool {
	f, _ := state.Feeds.Get(snap.State, r.Name)
	return snap.Unlocked() && r.Live() && HasSource(snap, r) && snap.Now.Sub(f.Tried).Abs() >= feedEvery
}

// HasSource reports whether the role of r's name is still read as r is.
func HasSource(snap state.Snapshot, r *service.Role) bool {
	current, ok := state.Roles.Get(snap.State, r.Name)
	return ok && current.SameSource(r)
}

// awaitsFeed reports whether a role is vacant only because its feed has yet to
// be tried: since it was applied, or since a long lock.
func awaitsFeed(snap state.Snapshot, role string) bool {
	r, ok := state.Roles.Get(snap.State, role)
	f, _ := state.Feeds.Get(snap.State, role)
	return ok && r.Live() && f.Problem == "" && f.Schedule.Stale(snap.Now)
}

// RefreshFeeds reads the live schedules that are due. They are kept in the
// store, so that every node gives the same answer. It waits for a reading that
// this node has under way, whose feeds are no longer due but not yet stored.
func (ro *Roster) RefreshFeeds(ctx context.Context) {
	select {
	case ro.readingFeeds <- struct{}{}:
		defer func() { <-ro.readingFeeds }()
	case <-ctx.Done():
		return
	}
	snap := ro.View()
	for _, r := range state.Roles.All(snap.State) {
		if !feedIsDue(snap, r) {
			continue
		}
		if err := ro.refreshFeed(ctx, r); err != nil {
			ro.Config.Log.Warn("an on-call feed could not be stored", "role", r.Name, "error", err)
		}
	}
}

func (ro *Roster) refreshFeed(ctx context.Context, r *service.Role) error {
	source := r.Feed
	if r.PagerDuty != nil {
		source = r.PagerDuty.Credential
	}
	var held state.StoredCredential
	var due bool
	// This uses a credential, so its record comes first too.
	if err := ro.Update(func(t *state.Txn) error {
		if due = feedIsDue(t.Snapshot, r); due {
			f, _ := state.Feeds.Get(t.State, r.Name)
			f.Tried = t.Now
			state.Feeds.Put(t.Tx, r.Name, f)
			held, _ = state.Credentials.Get(t.State, source)
			t.Note("shift.feed_requested", r.Name, "with "+source)
		}
		return nil
	}); err != nil || !due {
		return err
	}
	schedule, problem := ro.readSchedule(ctx, r, held)
	return ro.Change(state.Caller{}, func(t *state.Txn) error {
		if !HasSource(t.Snapshot, r) {
			return nil
		}
		f, _ := state.Feeds.Get(t.State, r.Name)
		if problem != nil {
			f.Problem = action.Visible(action.Clip(problem.Error(), 300))
			t.Note("shift.feed_failed", r.Name, f.Problem)
		} else {
			f.Problem, f.Schedule = "", &schedule
			t.Note("shift.feed_read", r.Name, "")
		}
		state.Feeds.Put(t.Tx, r.Name, f)
		return nil
	})
}

func (ro *Roster) readSchedule(ctx context.Context, r *service.Role, held state.StoredCredential) (service.Schedule, error) {
	ctx, cancel := context.WithTimeout(ctx, feedTimeout)
	defer cancel()
	key, err := secret.ForFeed(held.Secret).Reveal()
	if err != nil {
		return service.Schedule{}, errors.New("its credential was removed")
	}
	if r.PagerDuty == nil {
		calendar, err := ro.feedClient.Fetch(ctx, key, held.CA)
		if err != nil {
			return service.Schedule{}, err
		}
		return r.ReadFeed(calendar, ro.Now())
	}
	return service.ReadPagerDuty(ctx, *r.PagerDuty, ro.Now(), func(ctx context.Context, url string) (int, []byte, error) {
		get := action.Action{Channel: action.HTTP, Operation: http.MethodGet, Target: url, Header: http.Header{"Accept": {service.PagerDutyAccept}}}
		resp, err := ro.feedClient.Do(ctx, httpcall.Call{Credential: held.Credential, Secret: key, Action: get})
		if err != nil {
			return 0, nil, err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(io.LimitReader(resp.Body, maxFeedPage))
		return resp.StatusCode, body, err
	})
}

// FeedWarnings says what is amiss with the live schedules of some roles.
func FeedWarnings(snap state.Snapshot, of []*service.Role) (warnings []string) {
	for _, r := range of {
		if f, _ := state.Feeds.Get(snap.State, r.Name); f.Problem != "" {
			warnings = append(warnings, r.Name+": its schedule cannot be read: "+f.Problem)
		} else if f.Schedule != nil {
			warnings = append(warnings, f.Schedule.Warnings(r.Name, snap.Catalog().People)...)
		}
	}
	return warnings
}
