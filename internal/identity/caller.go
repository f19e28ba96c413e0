package identity

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// ErrAuditor refuses an auditor who would change something.
var ErrAuditor = wire.Errorf(wire.Forbidden, "an auditor reads everything, and decides nothing")

// Identify adds to c what its token and device key prove, and checks that the
// result may use a route with the given access. Among several nodes it catches
// up first, so that the caller finds here what they have just done on another.
func (dir *Directory) Identify(c state.Caller, token, deviceKey string, access wire.Access) (state.Caller, error) {
	known, err := identifyCaller(dir.View(), c, token, deviceKey, access)
	// A proof may come from a node that is too new to be among the peers.
	unknownProof := err != nil && (token != "" || deviceKey != "")
	mayLag := len(dir.Store.Peers()) > 0 && dir.Store.Healthy() == nil
	if (unknownProof || mayLag) && !c.Flooding && dir.Update(func(*state.Txn) error { return nil }) == nil {
		return identifyCaller(dir.View(), c, token, deviceKey, access)
	}
	return known, err
}

func identifyCaller(snap state.Snapshot, c state.Caller, token, deviceKey string, access wire.Access) (state.Caller, error) {
	c = state.Caller{Source: c.Source, Flooding: c.Flooding, Local: c.Local, Process: c.Process}
	if p, ok := snap.SignedIn(state.HashKey(token)); ok {
		c.Approver, c.ApproverID, c.SignInKey = p.Name, p.ID, state.HashKey(token)
		c.Admin, c.Auditor = p.Admin, p.Auditor
	}
	if key := state.HashKey(deviceKey); deviceKey != "" && DeviceStands(snap, key) {
		c.DeviceKey = key
	}
	switch {
	case c.Auditor && access > wire.Auditors:
		return c, ErrAuditor
	case access == wire.Anyone, c.Admin, c.Approver != "" && access <= wire.Approvers,
		c.Local && access <= wire.Locals, c.DeviceKey != "" && access <= wire.Agents:
		return c, nil
	case c.Approver != "":
		return c, wire.Errorf(wire.Forbidden, "this needs an admin, and %s is not one", c.Approver)
	case deviceKey != "" && access == wire.Agents:
		return c, wire.Errorf(wire.Unauthenticated, "this machine is not enrolled, or was revoked: run `yett login URL`. With single sign-on, its owner may only need to sign in again")
	case !snap.Unlocked():
		return c, state.ErrLocked
	default:
		return c, state.ErrSignedOut
	}
}

func sealTicket(key *vault.Key, purpose string, v any) string {
	plain, _ := json.Marshal(v) // Tickets are plain structs.
	return base64.RawURLEncoding.EncodeToString(key.Seal(purpose, plain))
}

func openTicket[T any](key *vault.Key, purpose, ticket string) (v T, ok bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(ticket)
	if err != nil || key == nil {
		return v, false
	}
	plain, err := key.Open(purpose, sealed)
	return v, err == nil && json.Unmarshal(plain, &v) == nil
}

func passkeyHolder(snap state.Snapshot, a *wire.Assertion) state.Person {
	id, _ := approver.PasskeyID(a.Response)
	for _, p := range state.People.All(snap.State) {
		if slices.ContainsFunc(p.Passkeys, func(k approver.Passkey) bool { return slices.Equal(k.ID, id) }) {
			return p
		}
	}
	return state.Person{}
}

// CheckPassphrase refuses a passphrase that is not p's, more slowly each time.
func (dir *Directory) CheckPassphrase(ctx context.Context, c state.Caller, p state.Person, passphrase string) error {
	return dir.CheckGuess(ctx, c, audit.Entry{Event: "approver.proof_refused", Name: p.Name}, func() bool {
		return p.Verifier.Matches(approver.CleanPassphrase(passphrase))
	})
}

// CheckGuess runs a check on something that could be guessed, slowly if it keeps failing.
func (dir *Directory) CheckGuess(ctx context.Context, c state.Caller, refused audit.Entry, check func() bool) error {
	ok, err := dir.guesses.Try(ctx, c.Source, check)
	if err != nil {
		return wire.Errorf(wire.TooMany, "too many passphrases are being tried at once: try again in a moment")
	}
	if !ok {
		refused.Detail = "from " + c.Source
		dir.RecordRefusal(refused)
		return wire.Errorf(wire.WrongProof, "wrong passphrase")
	}
	return nil
}
