package gateway

import (
	"context"
	"fmt"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/wire"
)

// replaced reports whether a person has set another route since, as on another node.
func (w world) replaced(h notify.Health) bool {
	p, known := people.Get(w.State, h.To)
	return known && (p.Route == nil || p.Route.String() != h.Route)
}

// Doctor lists what would keep an agent's request from reaching a person.
func (g *Gateway) Doctor(ctx context.Context, _ Caller, _ wire.None) (wire.Health, error) {
	g.finger.probe(ctx)
	w := g.view()
	h := wire.Health{Vault: wire.VaultLocked, Sensor: g.finger.status(), Problems: []string{}}
	problem := func(format string, args ...any) { h.Problems = append(h.Problems, fmt.Sprintf(format, args...)) }
	if err := g.store.Healthy(); err != nil {
		problem("The store refuses actions: %v.", g.explain(err))
	}
	for _, route := range g.herald.sender.Health() {
		if route.LastError != "" && !w.replaced(route) {
			problem("Notifications to %s by %s fail: %s. Set the route again with `yett approver notify`.", route.To, route.Route, route.LastError)
		}
	}
	if !w.open() {
		return h, nil
	}
	h.Vault, h.LocksAt = wire.VaultOpen, w.term.LocksAt
	for name, f := range feeds.All(w.State) {
		if f.Problem != "" {
			problem("The schedule of %s cannot be read: %s.", name, f.Problem)
		}
	}
	for name := range services.All(w.State) {
		if a := w.rota(name); a.owner == "" {
			problem("Nobody at all is on call for %s, so its requests are denied. %s.", name, action.Visible(a.why))
		} else if a.why != "" {
			problem("%s decides for %s. %s.", a.owner, name, action.Visible(a.why))
		}
	}
	for _, e := range exceptions.All(w.State) {
		if w.now.After(e.ReviewBy) {
			problem("The exception %s is past its review date: `yett exception review %s`.", e.ID, e.ID)
		}
	}
	for name, held := range credentials.All(w.State) {
		if held.Confirm == action.Biometric && !h.Sensor.Ready {
			problem("%s needs a fingerprint. %s", name, h.Sensor.Advice)
		}
	}
	return h, nil
}
