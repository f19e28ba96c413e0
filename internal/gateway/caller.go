package gateway

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/approver"
	"example.com/yett/internal/audit"
	"example.com/yett/internal/process"
	"example.com/yett/internal/vault"
	"example.com/yett/internal/wire"
)

const (
	signInLife      = 8 * time.Hour
	briefSignInLife = 10 * time.Minute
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
	// term is the one in which this node accepted the sign-in.
	term string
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
	if p, ok := w.holderOf(token); ok {
		c.Approver, c.approverID, c.admin, c.term = p.Name, p.ID, p.Admin, w.term.ID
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

// A signIn is what a token holds. It is sealed, so any open node can read it.
type signIn struct {
	Name    string    `json:"name"`
	ID      string    `json:"id"`
	Term    string    `json:"term"`
	Expires time.Time `json:"expires"`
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

func (w world) holderOf(token string) (person, bool) {
	if token == "" || !w.open() {
		return person{}, false
	}
	in, ok := openTicket[signIn](w.g.store.Key(), w.ticketPurpose("sign-in"), token)
	issuer, live := terms.Get(w.State, in.Term)
	p, _ := people.Get(w.State, in.Name)
	return p, ok && live && issuer.Epoch == w.Epoch() && w.now.Before(in.Expires) && p.ID == in.ID
}

// SignIn trades an approver's proof for a token.
func (g *Gateway) SignIn(ctx context.Context, c Caller, in wire.SignInProof) (wire.SignedIn, error) {
	w := g.view()
	if !w.open() {
		return wire.SignedIn{}, errLocked
	}
	var p person
	how := "passphrase"
	if in.Assertion != nil {
		p, how = w.passkeyHolder(in.Assertion), "passkey"
	} else {
		p = w.named(in.Approver)
		if err := g.checkPassphrase(ctx, c, p, in.Passphrase); err != nil {
			return wire.SignedIn{}, err
		}
	}
	if p.ID == "" {
		return wire.SignedIn{}, errBadAssertion
	}
	return changeTo(g, Caller{Approver: p.Name, approverID: p.ID}, func(t *txn) (wire.SignedIn, error) {
		if in.Assertion != nil {
			if _, err := t.assert(in.Assertion, wire.ForSignIn, ""); err != nil {
				return wire.SignedIn{}, err
			}
		}
		t.note("approver.signed_in", t.by.Name, "by "+how+", from "+c.Source)
		return t.signIn(t.by, in.Brief), nil
	})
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

func (t *txn) signIn(p person, brief bool) wire.SignedIn {
	in := signIn{Name: p.Name, ID: p.ID, Term: t.term.ID, Expires: t.now.Add(signInLife)}
	if brief {
		in.Expires = t.now.Add(briefSignInLife)
	}
	return wire.SignedIn{Token: sealTicket(t.tx.Key(), t.ticketPurpose("sign-in"), in), Approver: t.g.approverView(p), ExpiresAt: in.Expires}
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
