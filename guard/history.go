package guard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/action"
)

// Reviewers see the latest requests to a route: the user's own, and everyone's.
const (
	maxSimilar   = 10
	historyLasts = 30 * 24 * time.Hour
)

func historyKeys(route, subject string) []string {
	return []string{state.Key("history", route, subject), state.Key("history", route)}
}

// excerpt returns the start of a request's query and body, where an amount or a recipient would be.
func excerpt(url string, body []byte) string {
	var compact bytes.Buffer
	if json.Compact(&compact, body) == nil {
		body = compact.Bytes()
	}
	text := string(body)
	if at := strings.IndexByte(url, '?'); at >= 0 {
		text = url[at:] + " " + text
	}
	return strings.ToValidUTF8(bounded(strings.TrimSpace(text)), "\ufffd")
}

// rememberRequest adds a request to a reviewed route to the history, unless it still
// waits, or only repeats one that a reviewer has answered.
func (v *visit) rememberRequest(r Record) {
	if !v.rule.Review || v.config.Gateway.Review == nil || r.Subject == "" || r.Outcome == Pending || r.Reason == string(action.Rejected) {
		return
	}
	var body []byte
	if v.call != nil || v.r.ContentLength > 0 { // a stream is not held up for this
		body, _ = v.exactBody() // one that is too large is left out
	}
	v.remember(v.inbound, r, excerpt(v.r.URL.RequestURI(), body))
}

// remember puts r at the head of the history, in place of an earlier record of its request.
func (g *Guard) remember(ctx context.Context, r Record, excerpt string) {
	r.Time, r.Excerpt, r.Scopes = time.Now().UTC(), excerpt, nil
	for _, key := range historyKeys(r.Route, r.Subject) {
		_ = g.optionally(ctx, func(ctx context.Context) error { // a failure is logged, and costs only the history
			return state.Update(ctx, g.store, key, func(past *[]Record) time.Time {
				latest := []Record{r}
				for _, old := range *past {
					if r.RequestID != "" && old.RequestID == r.RequestID {
						latest[0].ReviewID = cmp.Or(r.ReviewID, old.ReviewID)
					} else if len(latest) < maxSimilar && time.Since(old.Time) < historyLasts {
						latest = append(latest, old)
					}
				}
				*past = latest
				return time.Now().Add(historyLasts)
			})
		})
	}
}

func (g *Guard) similar(ctx context.Context, route, subject string) (all []Record) {
	for i, key := range historyKeys(route, subject) {
		past, err := state.Load[[]Record](ctx, g.store, key)
		g.logStore(err)
		all = append(all, slices.DeleteFunc(*past, func(r Record) bool { return i > 0 && r.Subject == subject })...)
	}
	return all[:min(len(all), maxSimilar)]
}
