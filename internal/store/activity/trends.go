package activity

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const (
	maxPeriods = 366
	maxRules   = 20
)

// decisionBounds part the times that people took to decide, in seconds.
var decisionBounds = []int{5, 15, 30, 60, 120}

// Trends counts calls and cards in each of the periods that q gives.
func (r Reader) Trends(ctx context.Context, q wire.TrendQuery) (wire.Trends, error) {
	offGrid := func(t time.Time) bool { return !t.Truncate(store.CallPeriod).Equal(t) }
	if len(q.Starts) == 0 || len(q.Starts) > maxPeriods || !slices.IsSortedFunc(q.Starts, time.Time.Compare) || slices.ContainsFunc(q.Starts, offGrid) {
		return wire.Trends{}, wire.Errorf(wire.Invalid, "give the starts of 1 to %d periods, in order, each on a quarter of an hour", maxPeriods)
	}
	t := trendSum{rules: map[wire.CardSource]*wire.RuleTrend{}, open: map[string]openCard{}}
	t.Size = r.Size
	for _, start := range q.Starts {
		t.Periods = append(t.Periods, wire.Period{Start: start})
	}
	// Each event is read by itself, since the index then passes over the calls between.
	for _, event := range []audit.Event{audit.ApprovalPending, audit.ApprovalGranted, audit.RequestDenied, audit.RequestExpired} {
		err := r.read(ctx, store.Query{Filter: audit.Filter{Event: event, Since: q.Starts[0], Service: q.Service}}, func(e audit.Entry) bool {
			t.add(&e)
			return true
		})
		if err != nil {
			return wire.Trends{}, err
		}
	}
	err := r.Log.CountCalls(ctx, q.Starts[0], func(e audit.Entry, count int) {
		if (q.Service == "" || q.Service == e.Service) && (r.Allow == nil || r.Allow(e)) {
			t.periodAt(e.Time).Calls += count
		}
	})
	t.Decisions, t.MedianSeconds = decisions(t.waits)
	t.Rules = mostAsking(t.rules)
	return t.Trends, err
}

// A trendSum takes the records that raise cards, and then those that close them.
type trendSum struct {
	wire.Trends
	rules map[wire.CardSource]*wire.RuleTrend
	open  map[string]openCard // by request
	waits []time.Duration
}

type openCard struct {
	rule   *wire.RuleTrend
	raised time.Time
}

func (t *trendSum) periodAt(at time.Time) *wire.Period {
	i, exact := slices.BinarySearchFunc(t.Periods, at, func(p wire.Period, at time.Time) int { return p.Start.Compare(at) })
	if !exact {
		i--
	}
	return &t.Periods[max(i, 0)]
}

func (t *trendSum) add(e *audit.Entry) {
	card, open := t.open[e.RequestID]
	switch {
	case e.Unsigned || e.FirstOfTwo:
		return
	case e.Event == audit.ApprovalPending && !strings.HasPrefix(e.Detail, "waits behind the card of"):
		t.raise(e)
		return
	case !open:
	case e.Event == audit.ApprovalGranted:
		card.rule.Approved++
		t.waits = append(t.waits, e.Time.Sub(card.raised))
	case e.Event == audit.RequestDenied && e.Reason == action.Rejected:
		card.rule.Denied++
		t.waits = append(t.waits, e.Time.Sub(card.raised))
	case e.Event == audit.RequestExpired:
		card.rule.Expired++
		t.periodAt(e.Time).Expired++
	}
	delete(t.open, e.RequestID)
}

func (t *trendSum) raise(pending *audit.Entry) {
	source := wire.CardSource{Service: pending.Service, Credential: pending.Credential, Scope: wire.Scope(pending.Scope)}
	if source.Scope != wire.SessionScope {
		source.Name = pending.Name
	}
	if t.rules[source] == nil {
		t.rules[source] = &wire.RuleTrend{CardSource: source}
	}
	t.rules[source].Asked++
	t.periodAt(pending.Time).Cards++
	t.open[pending.RequestID] = openCard{t.rules[source], pending.Time}
}

func decisions(waits []time.Duration) (counts []wire.Decisions, medianSeconds float64) {
	for _, bound := range append(slices.Clone(decisionBounds), 0) {
		counts = append(counts, wire.Decisions{Under: bound})
	}
	for _, wait := range waits {
		i, _ := slices.BinarySearch(decisionBounds, int(wait.Seconds())+1)
		counts[i].Count++
	}
	if slices.Sort(waits); len(waits) > 0 {
		medianSeconds = waits[len(waits)/2].Seconds()
	}
	return counts, medianSeconds
}

func mostAsking(rules map[wire.CardSource]*wire.RuleTrend) []wire.RuleTrend {
	sorted := slices.SortedFunc(maps.Values(rules), func(a, b *wire.RuleTrend) int {
		return cmp.Or(b.Asked-a.Asked, cmp.Compare(a.Service, b.Service), cmp.Compare(a.Credential, b.Credential), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Scope, b.Scope))
	})
	list := []wire.RuleTrend{}
	for _, r := range sorted[:min(len(sorted), maxRules)] {
		list = append(list, *r)
	}
	return list
}
