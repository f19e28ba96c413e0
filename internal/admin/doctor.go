package admin

import (
	"context"
	"fmt"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/platform/egress"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// Doctor lists what would keep an agent's request from reaching a person.
func (adm *Admin) Doctor(ctx context.Context, _ state.Caller, _ wire.None) (wire.Health, error) {
	adm.Sensor.Probe(ctx)
	snap := adm.View()
	h := wire.Health{Vault: wire.VaultLocked, Sensor: adm.Sensor.Status(), Problems: []string{}}
	problem := func(format string, args ...any) { h.Problems = append(h.Problems, fmt.Sprintf(format, args...)) }
	if err := adm.Store.Healthy(); err != nil {
		problem("Actions are refused: %v.", adm.StoreError(err))
	}
	if err := egress.LocalNetworkRefusal(); err != nil {
		problem("The gateway could not reach a target: %v.", err)
	}
	h.Problems = append(h.Problems, adm.StreamProblems()...)
	const failing = "Notifications to %s by %s fail: %s. Set the route again with `yett approver notify`."
	for _, route := range adm.Notifier.Sender.Health() {
		// A person's row, where it can be read, also knows what other nodes have seen.
		if _, known := state.People.Get(snap.State, route.To); route.LastError != "" && !known {
			problem(failing, route.To, route.Route, route.LastError)
		}
	}
	for _, p := range state.People.All(snap.State) {
		if p.RouteProblem != "" {
			problem(failing, p.Name, p.Route, p.RouteProblem)
		}
	}
	if !snap.Unlocked() {
		return h, nil
	}
	h.Vault, h.LocksAt = wire.VaultOpen, snap.Period.LocksAt
	if rekeyIsDue(snap) {
		problem("%s", rekeyAdvice(snap))
	}
	for name, p := range state.People.All(snap.State) {
		if p.SSO.Problem != "" {
			problem("The issuer cannot be asked about %s, who is suspended once that has lasted 15 minutes: %s.", name, p.SSO.Problem)
		}
	}
	for _, slot := range snap.Slots() {
		if p := snap.PersonNamed(slot.Holder); p.SSO.Refused || p.SSO.Subject != "" && !p.MayAddSlots() {
			problem("%s holds the slot %s, and the issuer does not make them an admin: `yett vault slot remove %[2]s`, or make them a keyholder.", p.Name, slot.Name)
		}
	}
	for name, f := range state.Feeds.All(snap.State) {
		if f.Problem != "" {
			problem("The schedule of %s cannot be read: %s.", name, f.Problem)
		}
	}
	for name := range state.Services.All(snap.State) {
		if a := oncall.Rota(snap, name); a.Owner == "" {
			problem("Nobody at all is on call for %s, so its requests are denied. %s.", name, action.Visible(a.Why))
		} else if a.Why != "" {
			problem("%s decides for %s. %s.", a.Owner, name, action.Visible(a.Why))
		}
	}
	for _, e := range state.Exceptions.All(snap.State) {
		if snap.Now.After(e.ReviewBy) {
			problem("The exception %s is past its review date: `yett exception review %s`.", e.ID, e.ID)
		}
	}
	for name, held := range state.Credentials.All(snap.State) {
		if held.Confirm == action.Biometric && !h.Sensor.Ready {
			problem("%s needs a fingerprint. %s", name, h.Sensor.Advice)
		}
	}
	return h, nil
}
