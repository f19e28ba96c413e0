package e2e_test

import (
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/descope/virtualwebauthn"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// enrolVirtualPasskey gives the admin a passkey, and returns what approves with it.
func (h *home) enrolVirtualPasskey() (approve func(wire.Card)) {
	t, c := h.t, client.Local(client.Socket(h.state))
	c = c.As(gatewaytest.Must(t, c, wire.SignIn, wire.SignInProof{Passphrase: passphrase}).Token)
	page := virtualwebauthn.RelyingParty{ID: "localhost", Origin: h.console}
	device, key := virtualwebauthn.NewAuthenticator(), virtualwebauthn.NewCredential(virtualwebauthn.KeyTypeEC2)
	challenge := gatewaytest.Must(t, c, wire.NewChallenge, wire.ChallengeFor{Purpose: wire.ForCreation})
	options, err := virtualwebauthn.ParseAttestationOptions(string(challenge.Options))
	if err != nil {
		t.Fatal(err)
	}
	created := wire.Assertion{Ticket: challenge.Ticket, Response: json.RawMessage(virtualwebauthn.CreateAttestationResponse(page, device, key, *options))}
	gatewaytest.Must(t, c, wire.AddPasskey, wire.NewPasskey{Label: "test", Created: created, Proof: wire.FreshProof{Passphrase: passphrase}})
	return func(card wire.Card) {
		challenge := gatewaytest.Must(t, c, wire.NewChallenge, wire.ChallengeFor{Purpose: wire.ForApproval, Subject: card.RequestID})
		options, err := virtualwebauthn.ParseAssertionOptions(string(challenge.Options))
		if err != nil {
			t.Fatal(err)
		}
		signed := &wire.Assertion{Ticket: challenge.Ticket, Response: json.RawMessage(virtualwebauthn.CreateAssertionResponse(page, device, key, *options))}
		gatewaytest.Must(t, c, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest, Assertion: signed})
	}
}

func TestAuditLogReadsTheSameWithOrWithoutAGateway(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	target := h.bindTally()
	call := h.agentCalls("GET", target.URL+"/Needle", "--purpose", "a\u202eb")
	card := h.approveNext()
	call.endsAs(action.Completed)

	request := []string{"audit", "log", "--json", "--request", card.RequestID}
	open := h.ok(request...)
	mentions(t, open, `"request.created"`, `"action.finished"`, `a\u202eb`)
	for filter, some := range map[string]bool{
		"--since=1h": true, "--since=2999-01-01": false, "--until=1h": false, "--until=2999-01-01T00:00:00Z": true, "--search=needle": true,
		"--search=haystack": false, "--service=personal": true, "--service=other": false, "--session=" + card.SessionID: true, "--session=ses_0": false,
	} {
		if got := h.log(filter); len(got) > 0 != some {
			t.Errorf("%s selected %d records", filter, len(got))
		}
	}
	h.turnsDown(h.person("audit", "log", "--since", "yesterday-ish"), "", 2, "duration")
	h.turnsDown(h.person("audit", "archive", "--before", "1h"), "", 1, "a day old")

	h.ok("lock")
	locked := h.ok(request...)
	h.gateway.stop(syscall.SIGTERM)
	if stopped := h.ok(request...); locked != open || stopped != open {
		t.Errorf("open:\n%slocked:\n%sstopped:\n%s", open, locked, stopped)
	}
	mentions(t, h.ok("audit", "log"), "request.created", "GET "+target.URL+"/Needle")
	mentions(t, h.ok("audit", "explain", card.RequestID), "the target answered 200")
	h.turnsDown(h.command("audit", "log"), "", 1, "needs a person")
	h.turnsDown(h.command("audit", "log", "--passphrase-file", h.write("wrong", "not the passphrase")), "", 1, "does not open the vault")
}

func TestAuditTellsWhatAnExitedAgentChanged(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	stream := filepath.Join(h.dir, "audit.jsonl")
	h.createVault("")
	h.turnsDown(h.command("serve", "--retain", "12h"), "", 2, "1d at least")
	h.serve("--audit-file", stream, "--retain", "90d")
	h.ok("unlock")
	target := h.bindTally("--per-call")
	call := h.agentCalls("DELETE", target.URL+"/orders/7")
	card := h.approveNext()
	call.endsAs(action.Completed)

	mentions(t, h.ok("audit", "sessions"), card.SessionID, "CHANGES")
	mentions(t, h.ok("audit", "session", card.SessionID, "--changes"), "1 change and 0 reads", "admin allowed once: DELETE "+target.URL, "Answered 200")
	h.turnsDown(h.person("audit", "session", "ses_none"), "", 1, "no session")
	if sheet := h.ok("audit", "log", "--csv", "--search", "delete orders", "--kind", "change"); strings.Count(sheet, "\r\n") != 2 || !strings.Contains(sheet, card.RequestID) {
		t.Errorf("the CSV is %q", sheet)
	}
	h.turnsDown(h.person("audit", "log", "--outcome", "fine"), "", 1, "one of: ok, error")
	testenv.Eventually(t, "the streamed record", func() bool {
		lines, _ := os.ReadFile(stream)
		return strings.Contains(string(lines), `"action.finished"`)
	})
}

func TestVerifyNamesDamageAndAdoptAcceptsIt(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.bindTally()
	anyone := func(args ...string) string {
		return h.start(h.command(append([]string{"audit"}, args...)...)).succeeds()
	}
	early := h.write("early.jsonl", anyone("export"))
	h.gateway.stop(syscall.SIGTERM)
	checkpoint, export := h.write("checkpoint", anyone("checkpoint")), anyone("export")

	mentions(t, anyone("verify"), "The log verifies", "Not proved", "checkpoint")
	mentions(t, anyone("verify", h.write("export.jsonl", export), "--checkpoint", checkpoint), "The export verifies")
	h.turnsDown(h.command("audit", "verify", early, "--checkpoint", checkpoint), "", 1, "does NOT verify")
	lines := strings.SplitAfter(export, "\n")
	for i, line := range lines {
		if strings.Contains(line, `"index":3,`) {
			lines[i] = ""
		}
	}
	cut := h.turnsDown(h.command("audit", "verify", "--json", h.write("cut.jsonl", strings.Join(lines, ""))), "", 1, `"ok":false`)
	if bad := decode[audit.Report](t, cut).FirstBad; bad != 3 {
		t.Errorf("the first bad record is 3, not %d", bad)
	}
	h.turnsDown(h.command("audit", "verify", h.write("empty", "")), "", 1, "")

	db, err := sql.Open("sqlite", filepath.Join(h.state, "yett.db"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := db.Exec(`DELETE FROM yett_records WHERE idx = 2`); err != nil || db.Close() != nil {
		t.Fatal(err)
	}
	h.turnsDown(h.command("audit", "verify"), "", 1, "First bad   record 2")
	h.serve()
	h.turnsDown(h.person("unlock"), "", 1, "adopt")
	mentions(t, h.ok("audit", "log"), "config.credential_added")
	h.atKeyboard("audit", "adopt").sees("Adopt it?").types("y\r").whispers("as an admin", passphrase).whispers("the same", "").sees("Adopted").exits(0)
	h.ok("unlock")
	mentions(t, anyone("verify"), "The log verifies", "adopted")
}

func TestAReceiptVerifiesWithNoGateway(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	approve := h.enrolVirtualPasskey()
	target := h.bindTally("--per-call", "--confirm", "passkey")
	call := h.agentCalls("POST", target.URL+"/refund", "-d", "amount=10")
	card := h.cards(1)[0]
	approve(card)
	call.endsAs(action.Completed)
	h.ok("audit", "receipt", card.RequestID)
	file, checkpoint := card.RequestID+".receipt.json", h.write("checkpoint", h.ok("audit", "checkpoint"))
	h.gateway.stop(syscall.SIGTERM)

	stranger := newHome(t)
	verify := func(args ...string) []string { return append([]string{"audit", "verify"}, args...) }
	mentions(t, h.start(h.command(verify(file)...)).succeeds(), "The receipt verifies", "/refund", "anyone can make one")
	h.ok("audit", "receipt", card.RequestID, "-o", "again.json")
	mentions(t, h.start(h.command(verify("again.json", "--checkpoint", checkpoint)...)).succeeds(), "The key of the checkpoint's log attests")
	foreign := stranger.ok("audit", "checkpoint")
	h.turnsDown(h.command(verify(file, "--checkpoint", h.write("foreign", foreign))...), "", 1, "not from that log")

	content, _ := os.ReadFile(filepath.Join(h.dir, file))
	ours, theirs := decode[audit.Checkpoint](t, h.ok("audit", "checkpoint")).Key, decode[audit.Checkpoint](t, foreign).Key
	h.turnsDown(h.command(verify(h.write("forged", strings.ReplaceAll(string(content), "/refund", "/payout")))...), "", 1, "not the one that was approved")
	h.turnsDown(h.command(verify(h.write("rekeyed", strings.ReplaceAll(string(content), ours, theirs)))...), "", 1, "attestation")
}

func TestALongLogIsPrintedWholeAndArchived(t *testing.T) {
	t.Parallel()
	n, h, target := gatewaytest.Start(t), emptyHome(t), newTally(t)
	h.env = []string{"YETT_HOME=" + n.Home(), "YETT_DATABASE=" + n.Options.Location.DatabaseURL}
	n.AddCredential(credential.Credential{Name: "api", URLs: []string{target.URL}}, tallyToken)
	agent := n.Local.Session(wire.MCP, 0)
	defer agent.Close()
	first := gatewaytest.Ask(t, agent, gatewaytest.HTTP("GET", target.URL, ""))
	n.ApproveNext()
	first.Result(t)
	for range 600 {
		agent.Do(t.Context(), gatewaytest.HTTP("GET", target.URL, ""))
	}
	entries := h.log()
	for i, e := range entries {
		if e.Index != uint64(i+1) || len(entries) < 1200 {
			t.Fatalf("line %d of %d is record %d", i+1, len(entries), e.Index)
		}
	}

	gatewaytest.Must(t, n.Local, wire.Lock, wire.None{})
	n.Clock.Advance(72 * time.Hour)
	n.Unlock()
	archived := decode[wire.Archived](t, h.ok("audit", "archive", "--json", "--before", time.Now().Add(time.Hour).Format(time.RFC3339)))
	mentions(t, h.ok("audit", "verify", archived.File), "The export verifies")
	if read := h.log(archived.File); uint64(len(read)) != archived.Records.Last || len(h.log(archived.File, "--request", first.ID)) != 5 {
		t.Errorf("the archive of %+v reads as %d records", archived.Records, len(read))
	}
	content, _ := os.ReadFile(archived.File)
	h.turnsDown(h.person("audit", "log", h.write("cut", string(content[:len(content)/2]))), "", 1, "does not verify")
	if left := h.log(); left[0].Index != archived.Records.Last+1 || archived.Records.Last < uint64(len(entries)) {
		t.Errorf("archived %+v, and the log starts at %d", archived.Records, left[0].Index)
	}
}
