package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/rules/service"
)

const (
	feedEvery   = 5 * time.Minute
	feedTimeout = 20 * time.Second
	maxFeedPage = 8 << 20
)

func (g *Gateway) watchFeeds() {
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-g.life.Done():
			return
		case <-ticker.C:
		case <-g.feedsDue:
		}
		g.refreshFeeds(g.life)
	}
}

func (g *Gateway) refreshFeedsSoon() {
	select {
	case g.feedsDue <- struct{}{}:
	default:
	}
}

func (w world) feedIsDue(r *service.Role) bool {
	f, _ := feeds.Get(w.State, r.Name)
	return w.open() && r.Live() && w.hasSource(r) && w.now.Sub(f.Tried).Abs() >= feedEvery
}

// hasSource reports whether the role of r's name is still read as r is.
func (w world) hasSource(r *service.Role) bool {
	current, ok := roles.Get(w.State, r.Name)
	return ok && current.SameSource(r)
}

// awaitsFeed reports whether a role is vacant only because its feed has yet to
// be tried: since it was applied, or since a long lock.
func (w world) awaitsFeed(role string) bool {
	r, ok := roles.Get(w.State, role)
	f, _ := feeds.Get(w.State, role)
	return ok && r.Live() && f.Problem == "" && f.Schedule.Stale(w.now)
}

// refreshFeeds reads the live schedules that are due. They are kept in the
// store, so that every node gives the same answer. It waits for a reading that
// this node has under way, whose feeds are no longer due but not yet stored.
func (g *Gateway) refreshFeeds(ctx context.Context) {
	select {
	case g.readingFeeds <- struct{}{}:
		defer func() { <-g.readingFeeds }()
	case <-ctx.Done():
		return
	}
	w := g.view()
	for _, r := range roles.All(w.State) {
		if !w.feedIsDue(r) {
			continue
		}
		if err := g.refreshFeed(ctx, r); err != nil {
			g.cfg.Log.Warn("an on-call feed could not be stored", "role", r.Name, "error", err)
		}
	}
}

func (g *Gateway) refreshFeed(ctx context.Context, r *service.Role) error {
	source := r.Feed
	if r.PagerDuty != nil {
		source = r.PagerDuty.Credential
	}
	var held heldCredential
	var due bool
	// This uses a credential, so its record comes first too.
	if err := g.update(func(t *txn) error {
		if due = t.feedIsDue(r); due {
			f, _ := feeds.Get(t.State, r.Name)
			f.Tried = t.now
			feeds.Put(t.tx, r.Name, f)
			held, _ = credentials.Get(t.State, source)
			t.note("shift.feed_requested", r.Name, "with "+source)
		}
		return nil
	}); err != nil || !due {
		return err
	}
	schedule, problem := g.readSchedule(ctx, r, held)
	return g.change(Caller{}, func(t *txn) error {
		if !t.hasSource(r) {
			return nil
		}
		f, _ := feeds.Get(t.State, r.Name)
		if problem != nil {
			f.Problem = action.Visible(clip(problem.Error(), 300))
			t.note("shift.feed_failed", r.Name, f.Problem)
		} else {
			f.Problem, f.Schedule = "", &schedule
			t.note("shift.feed_read", r.Name, "")
		}
		feeds.Put(t.tx, r.Name, f)
		return nil
	})
}

func (g *Gateway) readSchedule(ctx context.Context, r *service.Role, held heldCredential) (service.Schedule, error) {
	ctx, cancel := context.WithTimeout(ctx, feedTimeout)
	defer cancel()
	if held.Name == "" {
		return service.Schedule{}, errors.New("its credential was removed")
	}
	if r.PagerDuty == nil {
		calendar, err := g.http.Fetch(ctx, held.Secret, held.CA)
		if err != nil {
			return service.Schedule{}, err
		}
		return r.ReadFeed(calendar, g.now())
	}
	return service.ReadPagerDuty(ctx, *r.PagerDuty, g.now(), func(ctx context.Context, url string) (int, []byte, error) {
		get := action.Action{Channel: action.HTTP, Operation: http.MethodGet, Target: url, Header: http.Header{"Accept": {service.PagerDutyAccept}}}
		resp, err := g.http.Do(ctx, httpcall.Call{Credential: held.Credential, Secret: held.Secret, Action: get})
		if err != nil {
			return 0, nil, err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(io.LimitReader(resp.Body, maxFeedPage))
		return resp.StatusCode, body, err
	})
}
