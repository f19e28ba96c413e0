package gateway

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

var errSignedOut = wire.Errorf(wire.Unauthenticated, "this needs a signed-in approver")

// A Caller is who is calling the API. The API's server fills in what the
// connection shows; only Identify can make an approver or a device of one.
type Caller struct {
	// Source is what guesses are slowed by.
	Source string
	// Flooding is set for a source that is over its limit of failed calls.
	Flooding bool
	// Local callers are on the socket, where the kernel names their Process.
	Local   bool
	Process process.ID

	// Approver is set for a caller who has signed in.
	Approver   string
	approverID string
	admin      bool
	deviceKey  string
	// signIn is the key of the caller's row in signIns.
	signIn string
}

// Identify adds to c what its token and device key prove, and checks that the
// result may use a route with the given access. Among several nodes it catches
// up first, so that the caller finds here what they have just done on another.
func (g *Gateway) Identify(c Caller, token, deviceKey string, access wire.Access) (Caller, error) {
	known, err := g.view().identify(c, token, deviceKey, access)
	// A proof may come from a node that is too new to be among the peers.
	unknownProof := err != nil && (token != "" || deviceKey != "")
	mayLag := len(g.store.Peers()) > 0 && g.store.Healthy() == nil
	if (unknownProof || mayLag) && !c.Flooding && g.update(func(*txn) error { return nil }) == nil {
		return g.view().identify(c, token, deviceKey, access)
	}
	return known, err
}

func (w world) identify(c Caller, token, deviceKey string, access wire.Access) (Caller, error) {
	c = Caller{Source: c.Source, Flooding: c.Flooding, Local: c.Local, Process: c.Process}
	if p, ok := w.signedIn(fingerprint(token)); ok {
		c.Approver, c.approverID, c.admin, c.signIn = p.Name, p.ID, p.Admin, fingerprint(token)
	}
	if key := fingerprint(deviceKey); deviceKey != "" && w.deviceStands(key) {
		c.deviceKey = key
	}
	switch {
	case access == wire.Anyone, c.admin, c.Approver != "" && access <= wire.Approvers,
		c.Local && access <= wire.Locals, c.deviceKey != "" && access <= wire.Agents:
		return c, nil
	case c.Approver != "":
		return c, wire.Errorf(wire.Forbidden, "this needs an admin, and %s is not one", c.Approver)
	case deviceKey != "" && access == wire.Agents:
		return c, wire.Errorf(wire.Unauthenticated, "this machine is not enrolled, or was revoked: run `yett login URL`")
	case !w.open():
		return c, errLocked
	default:
		return c, errSignedOut
	}
}

// personOf gives the approver who is calling, unless they have since been
// removed or signed out.
func (w world) personOf(c Caller) (person, bool) {
	if c.signIn != "" {
		return w.signedIn(c.signIn)
	}
	p, ok := people.Get(w.State, c.Approver)
	return p, ok && p.ID == c.approverID
}

// callerFor is the approver in whose name an approved change is made.
func (w world) callerFor(name string) Caller {
	p, _ := people.Get(w.State, name)
	return Caller{Approver: name, approverID: p.ID, admin: p.Admin}
}

// unsigned is the record's note on something done with no proof.
func (c Caller) unsigned() string {
	if c.Approver != "" {
		return ""
	}
	return "on the local socket, by " + c.Source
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

// named gives the approver of that name, or for no name the first admin.
func (w world) named(name string) person {
	if admins := w.catalog().admins; len(admins) > 0 {
		name = cmp.Or(strings.TrimSpace(name), admins[0])
	}
	p, _ := people.Get(w.State, strings.ToLower(name))
	return p
}

func (w world) passkeyHolder(a *wire.Assertion) person {
	id, _ := approver.PasskeyID(a.Response)
	for _, p := range people.All(w.State) {
		if slices.ContainsFunc(p.Passkeys, func(k approver.Passkey) bool { return slices.Equal(k.ID, id) }) {
			return p
		}
	}
	return person{}
}

func (g *Gateway) checkPassphrase(ctx context.Context, c Caller, p person, passphrase string) error {
	return g.guess(ctx, c, audit.Entry{Event: "approver.proof_refused", Name: p.Name}, func() bool {
		return p.Verifier.Matches(approver.CleanPassphrase(passphrase))
	})
}

// guess runs a check on something that could be guessed, slowly if it keeps failing.
func (g *Gateway) guess(ctx context.Context, c Caller, refused audit.Entry, check func() bool) error {
	ok, err := g.guesses.Try(ctx, c.Source, check)
	if err != nil {
		return wire.Errorf(wire.TooMany, "too many passphrases are being tried at once: try again in a moment")
	}
	if !ok {
		refused.Detail = "from " + c.Source
		g.recordRefusal(refused)
		return wire.Errorf(wire.WrongProof, "wrong passphrase")
	}
	return nil
}
