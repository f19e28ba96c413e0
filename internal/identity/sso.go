package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/identity/oidc"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// ssoSignInTime is how long a person has at the issuer's pages.
const ssoSignInTime = 5 * time.Minute

// ssoSettings has one row, named ssoRow, while single sign-on is on.
var ssoSettings = store.NewTable[ssoConfig]("sso", store.Config)

const ssoRow = "issuer"

var errNoSSO = wire.Errorf(wire.NotFound, "single sign-on is not set up: an admin runs `yett sso set`")

type ssoConfig struct {
	wire.SSO
	ClientSecret secret.Sealed[credential.Secret] `json:"client_secret,omitzero"`
	// Checked is when a node last began to ask the issuer about everyone.
	Checked time.Time `json:"checked,omitzero"`
}

// client is made for each use, so that nothing keeps the secret past a lock.
func (s ssoConfig) client() *oidc.Issuer {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	return oidc.New(oidc.Config{Issuer: s.Issuer, ClientID: s.ClientID, ClientSecret: forIssuer(s.ClientSecret)}, &http.Client{Transport: transport})
}

// forIssuer opens what is sent to the issuer alone. It gives "" where none is stored.
func forIssuer(sealed secret.Sealed[credential.Secret]) string {
	text, _ := secret.ForSignIn(sealed).Reveal()
	return string(text)
}

// ClientSecret gives the secret with which Yett signs in to the issuer, if it has one.
func ClientSecret(st *store.State) (secret.Sealed[credential.Secret], bool) {
	s, _ := ssoSettings.Get(st, ssoRow)
	return s.ClientSecret, !s.ClientSecret.IsZero()
}

// HasSSO reports whether single sign-on is on.
func HasSSO(snap state.Snapshot) bool { return ssoSettings.Has(snap.State, ssoRow) }

func (dir *Directory) redirectURL() string { return dir.Config.URL + "/" }

// ShowSSO gives the settings, without the client's secret.
func (dir *Directory) ShowSSO(context.Context, state.Caller, wire.None) (wire.SSO, error) {
	s, _ := ssoSettings.Get(dir.Store.View(), ssoRow)
	s.RedirectURL = dir.redirectURL()
	return s.SSO, nil
}

// SetSSO turns single sign-on on, or changes it, once the issuer has answered.
func (dir *Directory) SetSSO(ctx context.Context, c state.Caller, in wire.NewSSO) (wire.SSO, error) {
	s, err := newSSOConfig(in)
	if err != nil {
		return wire.SSO{}, state.Invalid(err)
	}
	if _, err := s.client().MemberScopes(ctx); err != nil {
		return wire.SSO{}, wire.Errorf(wire.Invalid, "the issuer's metadata cannot be read: %s", action.Visible(err.Error()))
	}
	s.RedirectURL = dir.redirectURL()
	return s.SSO, dir.Change(c, func(t *state.Txn) error {
		old, on := ssoSettings.Get(t.State, ssoRow)
		if on && (old.Issuer != s.Issuer || old.ClientID != s.ClientID) {
			return wire.Errorf(wire.Conflict, "another issuer or client knows people by other ids: run `yett sso remove` first")
		}
		s.ClientSecret = cmp.Or(s.ClientSecret, old.ClientSecret)
		ssoSettings.Put(t.Tx, ssoRow, s)
		t.Note("config.sso_set", s.Issuer, "admins: "+strings.Join(s.Admins, ", ")+"; auditors: "+strings.Join(s.Auditors, ", ")+"; approvers: "+strings.Join(s.Approvers, ", "))
		t.AfterCommit(dir.CheckMembersSoon)
		return nil
	})
}

func newSSOConfig(in wire.NewSSO) (ssoConfig, error) {
	clean := func(typed string) string { return strings.TrimSpace(strings.TrimPrefix(typed, "\ufeff")) }
	in.Issuer, in.ClientID, in.GroupsClaim = clean(in.Issuer), clean(in.ClientID), cmp.Or(clean(in.GroupsClaim), "groups")
	for _, groups := range []*[]string{&in.Admins, &in.Auditors, &in.Approvers} {
		for i, group := range *groups {
			(*groups)[i] = clean(group)
		}
		*groups = slices.DeleteFunc(*groups, func(group string) bool { return group == "" })
	}
	switch {
	case in.ClientID == "":
		return ssoConfig{}, errors.New("give the client's id")
	case len(in.Admins)+len(in.Auditors)+len(in.Approvers) == 0:
		return ssoConfig{}, errors.New("name a group of admins, auditors or approvers, or nobody could sign in")
	}
	s := ssoConfig{SSO: in.SSO}
	if typed := clean(string(in.ClientSecret)); typed != "" {
		s.ClientSecret = secret.Seal(credential.Secret(typed))
	}
	return s, botauth.CheckURL(in.Issuer)
}

// RemoveSSO turns single sign-on off. Its people become like invited ones, but
// for those whom the issuer had refused, who stay suspended.
func (dir *Directory) RemoveSSO(_ context.Context, c state.Caller, _ wire.None) (wire.None, error) {
	return wire.None{}, dir.Change(c, func(t *state.Txn) error {
		s, on := ssoSettings.Get(t.State, ssoRow)
		if !on {
			return errNoSSO
		}
		ssoSettings.Delete(t.Tx, ssoRow)
		for name, p := range state.People.All(t.State) {
			if !p.SSO.RefreshToken.IsZero() && !p.SSO.Refused {
				p.SSO = state.SSOLink{}
				state.People.Put(t.Tx, name, p)
			}
		}
		t.Note("config.sso_removed", s.Issuer, "")
		return nil
	})
}

// An ssoFlow is one sign-in under way. It travels sealed, as the state parameter.
type ssoFlow struct {
	Nonce    string    `json:"n"`
	Verifier string    `json:"v"`
	Started  time.Time `json:"t"`
	// Browser is the hash of the secret that was given to whoever started it.
	Browser string `json:"b"`
}

// signIn demands a login made since the start, since an agent on the person's
// machine can use any that the browser remembers.
func (f ssoFlow) signIn(redirectURL string) oidc.SignIn {
	return oidc.SignIn{RedirectURL: redirectURL, Nonce: f.Nonce, Verifier: f.Verifier, Since: f.Started, Push: true}
}

func (dir *Directory) currentSSO() (ssoConfig, error) {
	snap := dir.View()
	s, on := ssoSettings.Get(snap.State, ssoRow)
	switch {
	case !snap.Unlocked():
		return s, state.ErrLocked
	case !on:
		return s, errNoSSO
	}
	return s, nil
}

// StartSSO says where to sign in. It stores nothing.
func (dir *Directory) StartSSO(ctx context.Context, _ state.Caller, _ wire.None) (out wire.SSOStart, err error) {
	key := dir.Store.TicketKey()
	s, err := dir.currentSSO()
	if err != nil || key == nil {
		return out, cmp.Or(err, state.ErrLocked)
	}
	out.Secret = rand.Text()
	flow := ssoFlow{Nonce: rand.Text(), Verifier: rand.Text() + rand.Text(), Started: time.Now().Round(0), Browser: state.HashKey(out.Secret)}
	issuer, request := s.client(), flow.signIn(dir.redirectURL())
	request.State = sealTicket(key, "sso", flow)
	if request.Scopes, err = issuer.MemberScopes(ctx); err == nil {
		out.URL, err = issuer.SignInURL(ctx, request)
	}
	return out, dir.issuerError(err)
}

// issuerError keeps an outage's details, which anyone could ask for, to the gateway's log.
func (dir *Directory) issuerError(err error) error {
	if why, refused := errors.AsType[oidc.Invalid](err); refused {
		return wire.Errorf(wire.WrongProof, "the issuer's answer was not accepted: %s", why)
	} else if err != nil {
		dir.Config.Log.Warn("single sign-on failed", "error", err)
		return wire.Errorf(wire.Conflict, "the issuer could not be asked: the gateway's own log says why")
	}
	return nil
}

// FinishSSO signs in the person whom the issuer names, adding them if they are new.
func (dir *Directory) FinishSSO(ctx context.Context, c state.Caller, in wire.SSOFinish) (out wire.SignedIn, err error) {
	s, err := dir.currentSSO()
	if err != nil {
		return out, err
	}
	flow, ok := openTicket[ssoFlow](dir.Store.TicketKey(), "sso", in.State)
	if !ok {
		return out, wire.Errorf(wire.WrongProof, "that sign-in was not started here: try again")
	}
	// The code is used up before anything is refused. Whoever started the sign-in
	// might otherwise read it from the browser's history.
	member, err := s.client().SignedInMember(ctx, flow.signIn(dir.redirectURL()), in.Code, s.GroupsClaim)
	switch {
	case err != nil:
		err = dir.issuerError(err)
	case state.HashKey(in.Secret) != flow.Browser || time.Since(flow.Started) > ssoSignInTime:
		err = wire.Errorf(wire.WrongProof, "that sign-in was started in another tab, or too long ago: try again")
	case member.RefreshToken == "":
		err = wire.Errorf(wire.Conflict, "the issuer gave no refresh token, so Yett could not learn when someone is disabled: allow refresh tokens for this client")
	default:
		out, err = state.ChangeTo(dir.Node, state.Caller{}, func(t *state.Txn) (wire.SignedIn, error) { return dir.admitMember(t, s.Issuer, member, c.Source) })
	}
	if wire.Is(err, wire.WrongProof) || wire.Is(err, wire.Forbidden) {
		dir.RecordRefusal(audit.Entry{Event: "approver.proof_refused", Name: action.Clip(member.Subject, 100), Detail: "by single sign-on, from " + c.Source + ": " + err.Error()})
	}
	return out, err
}

// freshFromIssuer reports whether c's own sign-in has just come from the issuer.
func freshFromIssuer(t *state.Txn, c state.Caller) bool {
	in, _ := state.SignIns.Get(t.State, c.SignInKey)
	return in.Expires.Equal(t.By.SSO.SignedIn.Add(signInLife)) && t.Now.Sub(t.By.SSO.SignedIn) < ssoSignInTime
}
