package e2e_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/identity/approver/approvertest"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

var (
	writeFixtures   = flag.String("fixtures", "", "write the compatibility fixtures of this format `version`, such as v2")
	replaceFixtures = flag.Bool("replace", false, "replace that version's fixtures, which is right only before it is released")
)

// fixtureHost is the host name that the fixtures' records carry.
const fixtureHost = "gateway.example.com"

// TestWriteFixtures makes a folder of fixtures. It needs Linux's unshare.
//
//	go test ./e2e -run TestWriteFixtures -fixtures v2
func TestWriteFixtures(t *testing.T) {
	if *writeFixtures == "" {
		t.Skip("this runs only with -fixtures")
	}
	if !regexp.MustCompile(`^v[0-9]+$`).MatchString(*writeFixtures) {
		t.Fatal("-fixtures takes a version, such as v2")
	}
	dir := filepath.Join(testenv.Root(), "e2e", fixturesDir, *writeFixtures)
	if _, err := os.Stat(dir); err == nil && !*replaceFixtures {
		t.Fatalf("%s exists, and later releases must open it as it is: name the next version, or add -replace if this one was never released", *writeFixtures)
	}
	if host, _ := os.Hostname(); host != fixtureHost {
		again := exec.Command("unshare", append([]string{"--map-root-user", "--uts", "sh", "-ec", `hostname "$0"; exec "$@"`, fixtureHost}, os.Args...)...)
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	m := &maker{t: t, target: serveFixtureTarget(t), Node: gatewaytest.Start(t), out: t.TempDir()}
	defer close(m.target.release)
	m.StepBack(time.Minute)
	m.Clock.Advance(time.Minute)
	m.addCredentials()
	m.addPeople()
	m.addSlots()
	gatewaytest.Must(m.t, m.Admin, wire.Rekey, wire.Rekeying{})
	m.addService()
	m.addMachines()
	m.act()
	m.crash()
	m.check(errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(m.out))))
}

// A maker puts something into every table of a gateway, and saves it all in out.
type maker struct {
	*gatewaytest.Node
	t        *testing.T
	target   *fixtureTarget
	out      string
	manifest manifest
	owner    *client.Client
	passkey  *approvertest.Authenticator
}

func (m *maker) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *maker) save(name, content string) {
	m.check(os.WriteFile(filepath.Join(m.out, name), []byte(content), 0o600))
}

func (m *maker) saveJSON(name string, v any) {
	text, err := json.MarshalIndent(v, "", " ")
	m.check(err)
	m.save(name, string(text)+"\n")
}

func (m *maker) addCredentials() {
	m.manifest.Sends = map[string]string{}
	add := func(c credential.Credential, secret credential.Secret, sends string) {
		c.URLs = []string{fixtureURL + "/" + c.Name}
		if m.AddCredential(c, secret); sends != "" {
			m.manifest.Sends[c.URLs[0]] = sends
		}
	}
	add(credential.Credential{Name: "bearer", Env: []string{"API_TOKEN"}}, "fixture-before-rotation", "Bearer fixture-bearer-secret")
	gatewaytest.Must(m.t, m.Admin, wire.RotateCredential, wire.Rotation{Name: "bearer", Secret: "fixture-bearer-secret"})
	add(credential.Credential{Name: "header", Kind: credential.Header, Field: "X-Key"}, "fixture-header-secret", "X-Key:[fixture-header-secret]")
	add(credential.Credential{Name: "query", Kind: credential.Query, Field: "key"}, "fixture-query-secret", "key=fixture-query-secret")
	add(credential.Credential{Name: "basic", Kind: credential.Basic}, "user:fixture-password", base64.StdEncoding.EncodeToString([]byte("user:fixture-password")))
	add(credential.Credential{Name: "github", Kind: credential.GitHub}, "fixture-github-secret", "fixture-github-secret")
	add(credential.Credential{Name: "sigv4", Kind: credential.SigV4, AWSRegion: "eu-west-1", AWSService: "s3"}, "FIXTUREKEYID:fixture-aws-secret", "Credential=FIXTUREKEYID/")
	add(credential.Credential{Name: "oauth2", Kind: credential.OAuth2, TokenURL: fixtureURL + "/token", Scopes: []string{"read"}}, "client:fixture-client-secret", "token-for-fixture-client-secret")
	add(credential.Credential{Name: "renewing", Kind: credential.OAuth2, TokenURL: fixtureURL + "/token/hang"}, "client:fixture-other-secret\nfixture-refresh-token", "")
	add(credential.Credential{Name: "strong", PerCall: true, Confirm: action.Passkey}, "fixture-strong-secret", "")
	add(credential.Credential{Name: "billing"}, "fixture-billing-secret", "")
	m.AddCredential(credential.Credential{Name: "rota", Kind: credential.Feed}, fixtureURL+"/feed")
	m.AddCredential(credential.Credential{Name: "shop", Kind: credential.Postgres, Target: "postgres://app@db.example.com:5432/shop"}, "fixture-database-secret")

	public, _, err := ed25519.GenerateKey(nil)
	m.check(err)
	hostKey, err := ssh.NewPublicKey(public)
	m.check(err)
	host := &credential.SSHHost{User: "deploy", Host: "db.example.com", HostKeys: []string{credential.KeyLine(hostKey)}}
	gatewaytest.Must(m.t, m.Admin, wire.AddCredential, wire.NewCredential{Credential: credential.Credential{Name: "db", Kind: credential.SSHKey, SSH: host}, Generate: true})
}

func (m *maker) addPeople() {
	m.owner = m.AddApprover("sre-one")
	m.AddApprover("sre-two")
	gatewaytest.Must(m.t, m.Admin, wire.AddApprover, wire.NewApprover{Name: "invited"})
	gatewaytest.Must(m.t, m.Admin, wire.AddApprover, wire.NewApprover{Name: "reviewer", Auditor: true})
	gatewaytest.Must(m.t, m.owner, wire.SetRoute, notify.Route{Kind: notify.Webhook, URL: fixtureURL + "/hook", Key: "fixture-webhook-signing-key-0123456789"})
	gatewaytest.Must(m.t, m.owner, wire.ConfirmRoute, wire.None{})

	m.passkey = approvertest.New(m.URL)
	challenge := gatewaytest.Must(m.t, m.Admin, wire.NewChallenge, wire.ChallengeFor{Purpose: wire.ForCreation})
	created := wire.Assertion{Ticket: challenge.Ticket, Response: m.passkey.Create(challenge.Options)}
	key := gatewaytest.Must(m.t, m.Admin, wire.AddPasskey, wire.NewPasskey{Label: "laptop", Created: created, Proof: wire.FreshProof{Passphrase: passphrase}})
	prf := []byte(rand.Text() + rand.Text())[:32]
	gatewaytest.Must(m.t, m.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Passkey, Assertion: m.assert(wire.ForSlot, ""), Salt: make([]byte, 32), PRF: prf})
	m.manifest.Unlocks = []wire.UnlockProof{{Passphrase: passphrase}, {PasskeyID: key.ID, PRF: prf}}
}

func (m *maker) assert(purpose wire.Purpose, subject string) *wire.Assertion {
	challenge := gatewaytest.Must(m.t, m.Admin, wire.NewChallenge, wire.ChallengeFor{Purpose: purpose, Subject: subject})
	return &wire.Assertion{Ticket: challenge.Ticket, Response: m.passkey.Get(challenge.Options)}
}

func (m *maker) addSlots() {
	recovery := gatewaytest.Must(m.t, m.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Recovery})
	identity, err := age.GenerateX25519Identity()
	m.check(err)
	gatewaytest.Must(m.t, m.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Age, Recipient: identity.Recipient().String()})
	m.manifest.Unlocks = append(m.manifest.Unlocks, wire.UnlockProof{Passphrase: recovery.RecoveryKey}, wire.UnlockProof{Identity: identity.String()})
}

const fixtureService = `service: billing
team: payments
active_owner: oncall
backup_owner: second
escalation: manager
credentials: [billing, db]
approval_rules: {read: session, change: per_call, mint: prohibited}
actions:
  read: {match: ["GET /billing/", "ssh systemctl status *"]}
  change: {match: ["PATCH /billing/"], risk: bounded, rollback: Patch it back.}
  mint: {match: ["POST /billing/keys"]}
---
role: oncall
calendar: oncall.ics
---
role: second
calendar: {credential: rota}
---
role: manager
person: admin
`

func (m *maker) addService() {
	h := emptyHome(m.t)
	h.write("oncall.ics", fmt.Sprintf(rota, "sre-one"))
	m.t.Chdir(h.dir)
	file, problems := service.Load(filepath.Base(h.write("billing.yaml", fixtureService)))
	if len(problems) > 0 {
		m.t.Fatal(problems)
	}
	gatewaytest.Must(m.t, m.Admin, wire.ApplyServices, wire.Application{File: file, Changes: gatewaytest.Must(m.t, m.Admin, wire.PlanServices, file).Changes})
	testenv.Eventually(m.t, "the feed", func() bool { return len(m.Log(wire.LogQuery{Search: "shift.feed_read"})) > 0 })

	tomorrow := m.Clock.Now().Add(24 * time.Hour)
	gatewaytest.Must(m.t, m.owner, wire.OfferShift, wire.Offer{Service: "billing", To: "sre-two"})
	gatewaytest.Must(m.t, m.owner, wire.OpenException, wire.NewException{Exception: wire.Exception{
		Service: "billing", Approver: "sre-two", Reason: "Covering a migration", Until: tomorrow, ReviewBy: tomorrow.Add(24 * time.Hour),
	}})
	gatewaytest.Must(m.t, m.owner, wire.OpenIncident, wire.NewIncident{Incident: wire.Incident{Reference: "INC-1", Services: []string{"billing"}, Actions: []string{"change"}}})
}

func (m *maker) addMachines() {
	m.manifest.DeviceKey = rand.Text()
	waiting := gatewaytest.Must(m.t, m.Local, wire.Enrol, wire.Enrolling{Key: m.manifest.DeviceKey, Name: "laptop"})
	gatewaytest.Must(m.t, m.owner, wire.ConfirmDevice, wire.DeviceCode{Code: waiting.Code})
	token := gatewaytest.Must(m.t, m.Admin, wire.AddRunner, wire.NewRunner{Name: "deploy", ExpiresAt: m.Clock.Now().Add(24 * time.Hour)})
	gatewaytest.Must(m.t, m.Local, wire.Enrol, wire.Enrolling{Key: rand.Text(), Name: "runner", Token: token.Token})
	gatewaytest.Must(m.t, m.Local, wire.Enrol, wire.Enrolling{Key: rand.Text(), Name: "unconfirmed"})
}

func (m *maker) agent(instance string) remoteAgent {
	return attachRemote(m.t, m.Parts, m.manifest.DeviceKey, instance)
}

func (m *maker) want(result <-chan action.Result, status action.Status) {
	m.t.Helper()
	if got := <-result; got.Status != status {
		m.t.Fatalf("got %+v, want %s", got, status)
	}
}

// act leaves requests that ended in several ways, a receipt and a barred session.
func (m *maker) act() {
	m.manifest.Barred = rand.Text()
	agent := m.agent(m.manifest.Barred)
	id, result := agent.ask("DELETE", "/strong/customers/7", `{"reason": "asked to be forgotten"}`)
	card := m.Cards(1)[0]
	gatewaytest.Must(m.t, m.Admin, wire.Approve, wire.Approval{RequestID: id, Digest: card.Digest, Assertion: m.assert(wire.ForApproval, id)})
	m.want(result, action.Completed)
	m.saveJSON("receipt.json", gatewaytest.Must(m.t, m.Admin, wire.Receipt, wire.ReceiptQuery{Name: id}))

	id, result = agent.ask("POST", "/bearer/notes/1", "{}")
	gatewaytest.Must(m.t, m.Admin, wire.Approve, wire.Approval{RequestID: id, Digest: m.Cards(1)[0].Digest, Extent: wire.Extent{Similar: true}})
	m.want(result, action.Completed)
	_, result = agent.ask("POST", "/bearer/notes/2", "{}")
	m.want(result, action.Completed)

	_, result = agent.ask("POST", "/billing/keys", "")
	m.want(result, action.Denied)
	_, result = agent.ask("PATCH", "/billing/routing", "{}")
	m.Clock.Advance(m.Cards(1)[0].ExpiresAt.Sub(m.Clock.Now()))
	m.want(result, action.Expired)
	gatewaytest.Must(m.t, m.Admin, wire.Revoke, wire.Named{Name: card.SessionID})
}

// crash copies the files as a power cut would leave them: with a card open, an
// action running and a token being renewed.
func (m *maker) crash() {
	agent := m.agent(rand.Text())
	running, _ := agent.ask("GET", "/bearer/hang", "")
	m.ApproveNext()
	testenv.Eventually(m.t, "the action", func() bool { return m.target.saw("/bearer/hang", "") })
	renewing, _ := agent.ask("GET", "/renewing", "")
	m.ApproveNext()
	testenv.Eventually(m.t, "the renewal", func() bool { return m.target.saw("/token/hang", "") })
	pending, _ := agent.ask("DELETE", "/strong/customers/8", "{}")
	m.Cards(1)
	m.manifest.Crashed = map[string]audit.Event{running: "action.outcome_unknown", renewing: "action.outcome_unknown", pending: "request.cancelled"}

	m.manifest.Made = m.Clock.Now().UTC()
	m.manifest.Lasting = m.answers(wire.ListCredentials.Name, wire.ListApprovers.Name, wire.Slots.Name, wire.SigningKey.Name, wire.AccessList.Name)
	for _, person := range m.manifest.Lasting[wire.ListApprovers.Name].([]any) {
		delete(person.(map[string]any), "on_call") // Time changes that.
	}
	m.manifest.Passing = m.answers(wire.ListServices.Name, wire.ListDevices.Name, wire.ListExceptions.Name, wire.ListIncidents.Name)
	m.manifest.Log = plain(m.t, m.Log(wire.LogQuery{})).([]any)
	m.saveJSON("manifest.json", m.manifest)

	h := emptyHome(m.t)
	h.env = []string{"YETT_HOME=" + m.Home()}
	m.save("checkpoint.json", h.ok("audit", "checkpoint", "--json"))
	m.save("export.jsonl", h.ok("audit", "export"))
	h.ok("backup", filepath.Join(m.out, "backup.gz"))
	head, err := os.ReadFile(filepath.Join(m.Home(), "yett.head"))
	m.check(err)
	m.save("yett.head", string(head))
	db, err := sql.Open("sqlite", filepath.Join(m.Home(), client.VaultFile))
	m.check(err)
	defer db.Close()
	m.checkEveryTable(db)
	_, err = db.Exec("VACUUM INTO ?", filepath.Join(m.out, "yett.db"))
	m.check(err)
}

func (m *maker) answers(routes ...string) map[string]any {
	answers := map[string]any{}
	for _, route := range routes {
		answers[route] = answer(m.t, m.Admin, route)
	}
	return answers
}

// checkEveryTable fails when the gateway has gained a table that the maker leaves empty.
func (m *maker) checkEveryTable(db *sql.DB) {
	source, err := os.ReadFile(filepath.Join(testenv.Root(), "internal", "state", "rows.go"))
	m.check(err)
	var filled string
	m.check(db.QueryRow("SELECT group_concat(DISTINCT tbl) FROM yett_rows").Scan(&filled))
	for _, table := range regexp.MustCompile(`NewTable\[.*\]\("(\w+)"`).FindAllStringSubmatch(string(source), -1) {
		if !strings.Contains(","+filled+",", ","+table[1]+",") {
			m.t.Fatalf("the table %s is empty: have the maker fill it", table[1])
		}
	}
}
