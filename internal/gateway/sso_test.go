package gateway_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/identity/approver/approvertest"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/state"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// An ssoRig is a gateway whose people sign in at a real issuer.
type ssoRig struct {
	*rig
	issuer *testenv.Issuer
}

func newSSORig(t *testing.T, start func(testing.TB, string) *testenv.Issuer) ssoRig {
	r := ssoRig{rig: newRig(t)}
	r.issuer = start(t, r.URL+"/")
	must(r.rig, r.Admin, wire.SetSSO, wire.NewSSO{ClientSecret: credential.Secret(r.issuer.ClientSecret + "\r\n"), SSO: wire.SSO{
		Issuer: r.issuer.URL, ClientID: r.issuer.ClientID, Admins: []string{"platform"}, Auditors: []string{"security"}, Approvers: []string{"sre"},
	}})
	return r
}

// visit starts a sign-in, and has the browser follow it.
func (r ssoRig) visit(browser func(string) url.Values) wire.SSOFinish {
	r.t.Helper()
	start := must(r.rig, r.Local, wire.StartSSO, wire.None{})
	back := browser(start.URL)
	return wire.SSOFinish{State: back.Get("state"), Code: back.Get("code"), Secret: start.Secret}
}

// signIn retries, since two logins within one second look like one.
func (r ssoRig) signIn(account string) (*client.Client, wire.Approver) {
	r.t.Helper()
	var in wire.SignedIn
	testenv.Eventually(r.t, account+" to sign in", func() bool {
		var err error
		in, err = client.Do(r.t.Context(), r.Local, wire.FinishSSO, r.visit(r.issuer.Browser(account)))
		if err != nil && !strings.Contains(err.Error(), "used already") {
			r.t.Fatal(err)
		}
		return err == nil
	})
	return r.Local.As(in.Token), in.Approver
}

func (r ssoRig) minutesPass(minutes time.Duration) {
	r.t.Helper()
	r.Clock.Advance(minutes * time.Minute)
	if err := r.People.CheckMembers(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

func TestGroupsGiveRolesAndNamesGiveNothing(t *testing.T) {
	t.Parallel()
	r := newSSORig(t, testenv.StartIssuer)
	r.AddApprover("sre-one")
	r.issuer.SetAccount("sre-one", "sre", "security")
	r.issuer.SetClaims("impostor", map[string]any{"preferred_username": "Admin", "email": "sre-one@example.com", "groups": "sre"})
	r.issuer.SetAccount("stranger", "sales")
	start, _ := url.Parse(must(r.rig, r.Local, wire.StartSSO, wire.None{}).URL)
	if query := start.Query(); len(query) != 2 || query.Get("request_uri") == "" {
		t.Errorf("the browser can read and alter %s", start)
	}
	r.grant()
	r.handle(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, r.issuer.ClientSecret) })
	if got := r.ask("GET /api/config").Output(t); got == "" || strings.Contains(got, r.issuer.ClientSecret) {
		t.Errorf("the agent read %q", got)
	}

	if _, p := r.signIn("sre-one"); p.Name != "sre-one" || !p.Auditor || !p.SSO {
		t.Errorf("a verified address gave %+v", p)
	}
	if _, p := r.signIn("impostor"); p.Name != "admin-2" || p.Admin || p.Email != "" {
		t.Errorf("a chosen name and address gave %+v", p)
	}
	refused(r.rig, wire.Forbidden, r.Local, wire.FinishSSO, r.visit(r.issuer.Browser("stranger")))
	refused(r.rig, wire.Conflict, r.Admin, wire.EditApprover, wire.ApproverEdit{Name: "sre-one", Admin: new(true)})

	r.issuer.SetAccount("sre-one", "platform")
	r.minutesPass(5)
	refused(r.rig, wire.Conflict, r.SignIn("sre-one"), wire.RemoveApprover, wire.Named{Name: gatewaytest.Admin})
	must(r.rig, r.Admin, wire.Lock, wire.None{})
	refused(r.rig, wire.Locked, r.Local, wire.StartSSO, wire.None{})
}

func TestARememberedLoginSignsNobodyIn(t *testing.T) {
	t.Parallel()
	r := newSSORig(t, testenv.StartPlainIssuer)
	r.issuer.SetAccount("sre-one", "sre")
	browser := r.issuer.Browser("sre-one")
	// The agent's sign-in starts first, and waits for the person's.
	agents := must(r.rig, r.Local, wire.StartSSO, wire.None{})
	must(r.rig, r.Local, wire.FinishSSO, r.visit(browser))
	back := browser(strings.Replace(agents.URL, "prompt=login", "", 1))
	if back.Get("code") == "" {
		t.Fatalf("the issuer did not remember the login: %v", back)
	}
	refused(r.rig, wire.WrongProof, r.Local, wire.FinishSSO, wire.SSOFinish{State: back.Get("state"), Code: back.Get("code"), Secret: agents.Secret})

	// A sign-in that ends in another browser is used up there.
	r.issuer.SetAccount("sre-two", "sre")
	lured := r.visit(r.issuer.Browser("sre-two"))
	refused(r.rig, wire.WrongProof, r.Local, wire.FinishSSO, wire.SSOFinish{State: lured.State, Code: lured.Code})
	refused(r.rig, wire.WrongProof, r.Local, wire.FinishSSO, lured)
}

func TestSomeoneDisabledAtTheIssuerLosesEverything(t *testing.T) {
	t.Parallel()
	r := newSSORig(t, testenv.StartIssuer)
	r.issuer.SetAccount("sre-one", "platform")
	one, _ := r.signIn("sre-one")
	device, passkey := rand.Text(), approvertest.New(r.URL)
	must(r.rig, one, wire.AddPasskey, wire.NewPasskey{Created: r.create(one, passkey)})
	refused(r.rig, wire.PasskeyNeeded, one, wire.AddPasskey, wire.NewPasskey{Created: r.create(one, approvertest.New(r.URL))})
	must(r.rig, one, wire.ConfirmDevice, wire.DeviceCode{Code: must(r.rig, r.Local, wire.Enrol, wire.Enrolling{Key: device}).Code})
	call := r.ask("GET /api/first")
	must(r.rig, one, wire.Approve, approvalOf(r.CardOf(call)))
	call.Result(t)
	has := func() []bool {
		_, signIn := client.Do(t.Context(), one, wire.ListApprovers, wire.None{})
		_, byPasskey := client.Do(t.Context(), r.Local, wire.SignIn, wire.SignInProof{Assertion: r.assertion(r.Local, passkey, wire.ForSignIn, "")})
		_, asks := r.People.Identify(state.Caller{}, "", device, wire.Agents)
		return []bool{signIn == nil, byPasskey == nil, asks == nil, len(must(r.rig, r.Admin, wire.Sessions, wire.None{})[0].Grants) > 0}
	}
	for range 4 {
		r.minutesPass(5)
	}
	if got := has(); slices.Contains(got, false) {
		t.Fatalf("while enabled, their sign-in, passkey, device and grant stand: %v", got)
	}
	r.issuer.SetClaims("sre-one", nil)
	r.minutesPass(5)
	if got := has(); slices.Contains(got, true) {
		t.Errorf("once disabled, their sign-in, passkey, device and grant stand: %v", got)
	}
	r.wantRecord("config.approver_suspended", "sre-one")

	r.issuer.SetAccount("sre-one", "sre")
	one, _ = r.signIn("sre-one")
	r.wantRecord("config.approver_reinstated", "sre-one")
	// With the wrong secret, the issuer answers nothing about anyone.
	settings := must(r.rig, r.Admin, wire.ShowSSO, wire.None{})
	must(r.rig, r.Admin, wire.SetSSO, wire.NewSSO{SSO: settings, ClientSecret: "a wrong secret"})
	r.minutesPass(5)
	must(r.rig, one, wire.ListApprovers, wire.None{})
	if problems := must(r.rig, r.Admin, wire.Doctor, wire.None{}).Problems; len(problems) != 1 || !strings.Contains(problems[0], "issuer cannot be asked") {
		t.Errorf("doctor says %q", problems)
	}
	r.minutesPass(10)
	refused(r.rig, wire.Unauthenticated, one, wire.ListApprovers, wire.None{})
}
