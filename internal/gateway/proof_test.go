package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/identity/approver/approvertest"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// Every route that is not listed here must refuse a caller who has no proof. A
// new route is refused until someone decides to add it.
var (
	openToAnyone = []string{"status", "unlock", "sign-in", "join", "sso/start", "sso/finish", "recover", "passphrase/generate", "challenge", "enrol"}
	// A page asks to be signed in on the port, and only a signed-in person can answer.
	openOnPort   = []string{"pairing/start", "pairing/await"}
	openOnSocket = []string{
		"lock", "cards/deny", "sessions/revoke", "cards", "sessions", "doctor", "slots", "credentials", "hints", "access",
		"requests/nudges", "services/plan", "services/oncall", "services/explain", "audit/checkpoint", "audit/adopt", "guard/record", "guard/key", "devices/leave",
		"sessions/hosts",
	}
)

func routeNames(t *testing.T) (names []string) {
	files, _ := filepath.Glob("../wire/*.go")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`= Route\[.*\]\{"([^"]+)"`).FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	if len(names) < 60 {
		t.Fatalf("found only %d routes", len(names))
	}
	return names
}

func TestNoRouteGrantsWithoutAProof(t *testing.T) {
	r := newRig(t)
	call := r.ask("DELETE /admin/x")
	card := r.Cards(1)[0]
	socket := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", r.Options.Socket)
	}}}
	body := fmt.Sprintf(`{"request_id": %q, "digest": %q, "name": "nobody", "key": "short", "purpose": "approve", "subject": %[1]q}`, card.RequestID, card.Digest)
	for _, name := range routeNames(t) {
		for way, c := range map[string]*http.Client{"socket": socket, "port": http.DefaultClient} {
			if name == "lock" && way == "socket" {
				continue
			}
			req, _ := http.NewRequest(http.MethodPost, r.URL+"/v1/"+name, strings.NewReader(body))
			req.Header.Set("Content-Type", "application/json")
			req.Header.Set("Authorization", "Bearer made-up")
			resp, err := c.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			answer, _ := io.ReadAll(resp.Body)
			resp.Body.Close()
			open := slices.Contains(openToAnyone, name) || way == "socket" && slices.Contains(openOnSocket, name)
			open = open || way == "port" && slices.Contains(openOnPort, name)
			refused := resp.StatusCode == http.StatusUnauthorized || strings.Contains(string(answer), "no such route")
			if !open && !refused || strings.Contains(string(answer), secret) || strings.Contains(string(answer), `"token"`) {
				t.Errorf("%s on the %s answered %d: %s", name, way, resp.StatusCode, answer)
			}
		}
	}
	if r.Cards(1); call.Ended() {
		t.Error("the call ended")
	}
	r.wantSeen()
}

func TestThePortChecksHostAndOrigin(t *testing.T) {
	r := newRig(t)
	for name, spoil := range map[string]func(*http.Request){
		"a rebound name": func(req *http.Request) { req.Host = "evil.example" },
		"another port":   func(req *http.Request) { req.Header.Set("Origin", "http://localhost:3000") },
		"a plain form":   func(req *http.Request) { req.Header.Set("Content-Type", "text/plain") },
	} {
		req, _ := http.NewRequest(http.MethodPost, r.URL+wire.Status.Path(), strings.NewReader("{}"))
		req.Header.Set("Content-Type", "application/json")
		spoil(req)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if resp.Body.Close(); resp.StatusCode < http.StatusBadRequest {
			t.Errorf("%s was answered with %d", name, resp.StatusCode)
		}
	}
}

func TestGarbageOnTheSocketHarmsNothing(t *testing.T) {
	r := newRig(t)
	r.grant()
	upgrade := "GET " + wire.StreamPath + " HTTP/1.1\r\nHost: yett\r\nConnection: Upgrade\r\nUpgrade: " + wire.StreamProtocol + "\r\n\r\n"
	hello := "H\x00\x00\x00\x0e" + `{"door":"mcp"}`
	for _, writes := range [][]string{
		{"\x00\xff garbage\r\n\r\n"}, {upgrade, "H\xff\xff\xff\xff"}, {upgrade, "A\x00\x00\x00\x01{"},
		{upgrade, hello + "A\x00\x00\x00\x01{"}, {upgrade, hello + "D\x00\x00\x00\x01x"}, {upgrade, hello + "?\x00\x00\x00\x00"},
	} {
		conn, err := net.Dial("unix", r.Options.Socket)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range writes {
			_, _ = io.WriteString(conn, text)
			_, _ = conn.Read(make([]byte, 1024))
		}
		_, _ = io.Copy(io.Discard, conn) // The gateway hangs up.
		conn.Close()
	}
	r.want(r.ask("GET /api/after"), action.Completed, "")
	r.wantSeen("GET /api/first", "GET /api/after")
}

func TestOnlyAdminsChangeTheConfiguration(t *testing.T) {
	r := newRig(t)
	other := r.AddApprover("sre-one")
	refused(r, wire.Forbidden, other, wire.RemoveCredential, wire.Named{Name: "api"})
	refused(r, wire.Forbidden, other, wire.AddSlot, wire.NewSlot{Kind: vault.Recovery})
	r.ask("DELETE /admin/x")
	refused(r, wire.Forbidden, other, wire.Approve, approvalOf(r.Cards(1)[0]))
	refused(r, wire.Conflict, r.Admin, wire.RemoveApprover, wire.Named{Name: gatewaytest.Admin})
	if page := must(r, other, wire.ReadLog, wire.LogQuery{Search: "config.credential"}); len(page.Entries) > 0 {
		t.Errorf("sre-one can read %+v", page.Entries[0])
	}
}

func TestAnInviteIsGoodOnceAndExpires(t *testing.T) {
	r := newRig(t)
	join := func(name string) wire.Joining {
		return wire.Joining{Invite: must(r, r.Admin, wire.AddApprover, wire.NewApprover{Name: name}).Invite, Passphrase: gatewaytest.Passphrase}
	}
	used, late := join("sre-one"), join("sre-two")
	refused(r, wire.WrongProof, r.Local, wire.SignIn, wire.SignInProof{Approver: "sre-two", Passphrase: gatewaytest.Passphrase})
	must(r, r.Local, wire.Join, used)
	refused(r, wire.WrongProof, r.Local, wire.Join, used)
	r.Clock.Advance(73 * time.Hour)
	refused(r, wire.WrongProof, r.Local, wire.Join, late)
}

func TestAChangeCanBeConfirmedOnACard(t *testing.T) {
	r := newRig(t)
	propose := func(route, input string) *gatewaytest.Call {
		return gatewaytest.Ask(t, r.agent, client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.Change, Target: route}}, Content: []byte(input)})
	}
	r.want(propose(wire.AddApprover.Name, `{"name": "agent", "admin": true}`), action.Denied, action.InvalidRequest)

	adding := propose(wire.AddCredential.Name, `{"name": "new", "kind": "bearer", "urls": ["https://api.example.com"], "secret": "never-on-a-card"}`)
	card := r.Cards(1)[0]
	if shown := fmt.Sprintf("%+v %+v", card, *card.Body); strings.Contains(shown, "never-on") || !strings.Contains(shown, "https://api.example.com") {
		t.Errorf("the card shows %s", shown)
	}
	if len(must(r, r.Local, wire.ListCredentials, wire.None{})) != 2 {
		t.Fatal("the change was made before its approval")
	}
	r.ApproveNext()
	r.want(adding, action.Completed, "")
	if added := r.Log(wire.LogQuery{Search: "config.credential_added"}); len(added) != 3 || added[2].Approver != gatewaytest.Admin {
		t.Errorf("the log has %+v", added)
	}
}

// enrol gives an approver their first passkey.
func (r *rig) enrol(c *client.Client) *approvertest.Authenticator {
	r.t.Helper()
	key := approvertest.New(r.URL)
	must(r, c, wire.AddPasskey, wire.NewPasskey{Created: r.create(c, key), Proof: wire.FreshProof{Passphrase: gatewaytest.Passphrase}})
	return key
}

func (r *rig) create(c *client.Client, key *approvertest.Authenticator) wire.Assertion {
	challenge := must(r, c, wire.NewChallenge, wire.ChallengeFor{Purpose: wire.ForCreation})
	return wire.Assertion{Ticket: challenge.Ticket, Response: key.Create(challenge.Options)}
}

func (r *rig) assertion(c *client.Client, key *approvertest.Authenticator, purpose wire.Purpose, subject string) *wire.Assertion {
	r.t.Helper()
	challenge := must(r, c, wire.NewChallenge, wire.ChallengeFor{Purpose: purpose, Subject: subject})
	return &wire.Assertion{Ticket: challenge.Ticket, Response: key.Get(challenge.Options)}
}

func TestPasskeyCard(t *testing.T) {
	r := newRig(t)
	r.AddCredential(credential.Credential{Name: "strong", URLs: []string{r.target.URL + "/strong"}, PerCall: true, Confirm: action.Passkey}, secret)
	if result := r.want(r.ask("DELETE /strong/a"), action.PathUnavailable, ""); result.Next != action.Resubmit || !strings.Contains(result.Recovery, "passkey") {
		t.Errorf("with no passkey enrolled: %+v", result)
	}

	key := r.enrol(r.Admin)
	call := r.ask("DELETE /strong/a body")
	approval := approvalOf(r.Cards(1)[0])
	other := r.ask("DELETE /strong/b")
	r.Cards(2)
	refused(r, wire.PasskeyNeeded, r.Admin, wire.Approve, approval)
	for _, wrong := range []*wire.Assertion{r.assertion(r.Admin, key, wire.ForApproval, other.ID), r.assertion(r.Admin, key, wire.ForSlot, call.ID)} {
		approval.Assertion = wrong
		refused(r, wire.WrongProof, r.Admin, wire.Approve, approval)
	}
	approval.Assertion = r.assertion(r.Admin, key, wire.ForApproval, call.ID)
	must(r, r.Admin, wire.Approve, approval)
	r.want(call, action.Completed, "")

	receipt := must(r, r.Admin, wire.Receipt, wire.ReceiptQuery{Name: call.ID})
	statement, _, attestErr := audit.CheckAttestation(receipt.Attestation, receipt.LogKey)
	if _, err := receipt.Verify(); err != nil || attestErr != nil || statement != receipt.Statement() || string(receipt.Content) != "body" {
		t.Errorf("the receipt does not verify: %v, %v", err, attestErr)
	}
}

func TestAnAssertionIsGoodOnceAndBriefly(t *testing.T) {
	r := newRig(t)
	key := r.enrol(r.Admin)
	proof := wire.SignInProof{Assertion: r.assertion(r.Local, key, wire.ForSignIn, "")}
	late := wire.SignInProof{Assertion: r.assertion(r.Local, key, wire.ForSignIn, "")}
	must(r, r.Local, wire.SignIn, proof)
	refused(r, wire.WrongProof, r.Local, wire.SignIn, proof)
	r.Clock.Advance(3 * time.Minute)
	refused(r, wire.WrongProof, r.Local, wire.SignIn, late)
}

func TestAPassphraseCannotAddToExistingPasskeys(t *testing.T) {
	r := newRig(t)
	second := approvertest.New(r.URL)
	refused(r, wire.WrongProof, r.Admin, wire.AddPasskey, wire.NewPasskey{Created: r.create(r.Admin, second)})
	first := r.enrol(r.Admin)
	refused(r, wire.PasskeyNeeded, r.Admin, wire.AddPasskey, wire.NewPasskey{Created: r.create(r.Admin, second), Proof: wire.FreshProof{Passphrase: gatewaytest.Passphrase}})
	vouched := wire.NewPasskey{Created: r.create(r.Admin, second), Proof: wire.FreshProof{Assertion: r.assertion(r.Admin, first, wire.ForEnrolment, "")}}
	r.Clock.Advance(4 * time.Minute) // The second device was in another room.
	must(r, r.Admin, wire.AddPasskey, vouched)
}

func TestSlots(t *testing.T) {
	r := newRig(t)
	recovery := must(r, r.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Recovery})
	must(r, r.Admin, wire.RemoveSlot, wire.Named{Name: "passphrase"})
	refused(r, wire.Conflict, r.Admin, wire.RemoveSlot, wire.Named{Name: recovery.Name})
	must(r, r.Local, wire.Lock, wire.None{})
	refused(r, wire.WrongProof, r.Local, wire.Unlock, wire.UnlockProof{Passphrase: gatewaytest.Passphrase})
	must(r, r.Local, wire.Unlock, wire.UnlockProof{Passphrase: recovery.RecoveryKey})
	// What opens the vault proves nothing about who is there.
	refused(r, wire.WrongProof, r.Local, wire.SignIn, wire.SignInProof{Passphrase: recovery.RecoveryKey})
}

func TestASessionGrantHasAReceipt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	key, call := r.enrol(r.Admin), r.ask("GET /api/first")
	approval := approvalOf(r.CardOf(call))
	approval.Assertion = r.assertion(r.Admin, key, wire.ForApproval, call.ID)
	must(r, r.Admin, wire.Approve, approval)
	if _, err := must(r, r.Admin, wire.Receipt, wire.ReceiptQuery{Name: call.ID}).Verify(); err != nil {
		t.Error(err)
	}
}
