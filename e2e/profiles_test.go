package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// decided runs a script that raises one card, which says title, and decides that with a
// command such as "approve --similar". A second card would leave the script waiting.
func (sh *agentShell) decided(h *home, decision, title, format string, args ...any) (string, wire.Card) {
	sh.t.Helper()
	wait := sh.begin(format, args...)
	card := h.readCard()
	mentions(sh.t, card.Document.Title, title)
	h.ok(append(strings.Fields(decision), card.RequestID)...)
	return sh.expect(decision != "deny", wait), card
}

// readCard waits for the one open card, and gives it as its approver sees it.
func (h *home) readCard() wire.Card {
	h.t.Helper()
	h.cards(1)
	return decode[[]wire.Card](h.t, h.ok("pending", "--json"))[0]
}

// asksEveryTime denies a script's card, which must offer no grant.
func (sh *agentShell) asksEveryTime(h *home, title, format string, args ...any) string {
	sh.t.Helper()
	output, card := sh.decided(h, "deny", title, format, args...)
	if card.Scope != wire.CallScope || card.Similar != "" {
		sh.t.Errorf("%s: the card's scope is %s, and it offers %q", title, card.Scope, card.Similar)
	}
	return output
}

func TestAWholeTaskOnGitHubTakesThreeCards(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gh", "gh")
	h := gitHome(t)
	f := newForge(h)
	h.feed(runToken, "credential", "add", "github", "--url", f.url, "--ca", f.ca.File)
	h.env = []string{"GH_HOST=" + f.host, "GH_REPO=" + f.host + "/acme/app", "GH_TELEMETRY=false", "DO_NOT_TRACK=1", "GH_NO_UPDATE_NOTIFIER=1"}
	sh := h.agentShell()

	_, card := sh.decided(h, "approve", "github", "git clone -q %s/acme/app.git work && cd work", f.url)
	if card.Scope != wire.SessionScope {
		t.Fatalf("the clone raised %+v", card)
	}
	mentions(t, sh.ok("gh issue list && gh issue view 7 --json title && gh pr list && gh repo view $GH_REPO --json name"), "Crash")
	sh.ok("gh api repos/acme/app/commits && curl -fsS '%s/api/v3/repos/acme/app/issues/[1-45]'", f.url)

	_, card = sh.decided(h, "approve --similar", "Push the new branch fix to acme/app",
		"git switch -qc fix && git commit -q --allow-empty -m fix && git push -q origin fix")
	mentions(t, card.Similar, "changes like this in acme/app")
	sh.ok("git commit -q --allow-empty -m more && git push -q origin fix")
	mentions(t, sh.ok("gh pr create --head fix --title Fix --body Fixes"), "/pull/42")
	sh.ok("gh pr comment 42 --body one && gh issue comment 7 --body two")

	sh.decided(h, "approve", "Merge pull request 42 into acme/app", "gh pr merge 42 --merge")
	const task = "createPullRequest, addComment, addComment, mergePullRequest"
	if cards := len(h.events(audit.ApprovalPending)); cards != 3 || f.allChanges() != task {
		t.Fatalf("%d cards led to %s", cards, f.allChanges())
	}

	for title, script := range map[string]string{
		"Delete the repository acme/app":            "gh repo delete $GH_REPO --yes",
		"Move heads/trunk of acme/app":              "gh api -X PATCH repos/acme/app/git/refs/heads/trunk -f sha=abc",
		"Give eve admin access to acme/app":         "gh api -X PUT repos/acme/app/collaborators/eve -f permission=admin",
		"Push the default branch trunk to acme/app": "git push origin fix:trunk",
		"Read the CI variables of acme/app":         "gh variable list",
	} {
		sh.asksEveryTime(h, title, "%s", script)
	}
	sh.decided(h, "deny", "Comment on acme/other#1", "gh api repos/acme/other/issues/1/comments -f body=hi")
	mentions(t, sh.fails("gh api repos/acme/app/keys -f key=ssh-ed25519"), "works without Yett")
	if f.allChanges() != task {
		t.Errorf("the forge saw %s", f.allChanges())
	}

	// A session that never cloned has Yett ask the server for the default branch.
	sh = h.agentShell()
	sh.ok("cd work && git commit -q --allow-empty -m again")
	wait := sh.begin("git push -q origin fix")
	h.approveNext()
	testenv.Eventually(t, "the push's card", func() bool { card = h.readCard(); return card.Scope == wire.CallScope })
	mentions(t, card.Document.Title+card.Similar, "Push the branch fix to acme/app", "changes like this")
	h.ok("approve", card.RequestID)
	sh.expect(true, wait)
}

func TestTheStripeSDKNeedsOnlyTheCredential(t *testing.T) {
	t.Parallel()
	node, modules := testenv.Node(t), testenv.NodeModules(t, "stripe")
	h, s := newHome(t), newSite(t)
	s.HandleFunc("GET /v1/charges/ch_1", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": "ch_1", "currency": "usd", "paid": %t}`, r.Header.Get("Authorization") == "Bearer "+runToken)
	})
	mentions(t, h.feed(runToken, "credential", "add", "stripe", "--url", s.url, "--ca", s.ca.File), "Added stripe (Stripe profile)")
	h.write("pay.js", fmt.Sprintf(`const stripe = require(%q)(process.env.STRIPE_SECRET_KEY, {host: "localhost", port: %s, telemetry: false});
		eval(process.argv[2]).then(console.log)`, filepath.Join(modules, "stripe"), strings.TrimPrefix(s.host, "localhost:")))
	sh := h.agentShell()

	output, _ := sh.decided(h, "approve", "stripe", `%s pay.js 'stripe.charges.retrieve("ch_1")'`, node)
	mentions(t, output, "paid: true")
	output, _ = sh.decided(h, "approve", "Refund $120.00 of ch_1", `%s pay.js 'stripe.refunds.create({charge: "ch_1", amount: 12000})'`, node)
	mentions(t, output, "authorized: true")
	sh.asksEveryTime(h, "Pay out €5,000.00", `%s pay.js 'stripe.payouts.create({amount: 500000, currency: "eur"})'`, node)
	if seen := len(s.seen()); seen != 2 {
		t.Errorf("Stripe saw %d calls", seen)
	}
}

func TestTheAWSCLINeedsOnlyTheCredential(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "aws", "conda-forge's awscli")
	h, s3 := newHome(t), testenv.SeaweedFS(t)
	h.feed(s3.AccessKeyID+":"+s3.SecretKey, "credential", "add", "aws", "--url", s3.URL)
	h.env = []string{"AWS_ENDPOINT_URL=" + s3.URL, "AWS_REGION=eu-west-1", "AWS_EC2_METADATA_DISABLED=true"}
	h.write("notes.txt", "hello\n")
	sh := h.agentShell()

	sh.decided(h, "approve", "the bucket logs", "aws s3 mb s3://logs")
	sh.decided(h, "approve", "Upload notes.txt to the bucket logs", "aws s3 cp notes.txt s3://logs/")
	output, _ := sh.decided(h, "approve", "aws", "aws s3 cp s3://logs/notes.txt -")
	mentions(t, output, "hello")
	sh.asksEveryTime(h, "Read the secret db", "aws secretsmanager get-secret-value --secret-id db")
	mentions(t, sh.fails("aws sts get-session-token"), "works without Yett")
}

func TestNpmPublishNeedsOnlyTheCredential(t *testing.T) {
	t.Parallel()
	node, modules := testenv.Node(t), testenv.NodeModules(t, "verdaccio")
	h, addr := newHome(t), testenv.FreeAddr(t)
	config := h.write("registry/config.yaml", `storage: ./storage
web: {enable: false}
log: {type: stdout, level: error}
auth: {htpasswd: {file: ./htpasswd, algorithm: sha1}}
packages: {"**": {access: $authenticated, publish: $authenticated}}
`)
	testenv.Serve(t, exec.Command(node, filepath.Join(modules, "verdaccio/bin/verdaccio"), "--config", config, "--listen", addr), addr)
	account := h.start(h.program(curl(t), "-fsS", "-XPUT", "--json", `{"name": "ci", "password": "a-password"}`, "http://"+addr+"/-/user/org.couchdb.user:ci")).succeeds()
	h.feed(decode[struct{ Token string }](t, account).Token, "credential", "add", "npm", "--url", "http://"+addr)
	h.env = []string{"npm_config_registry=http://" + addr, "npm_config_update_notifier=false"}
	h.write("pkg/package.json", `{"name": "@acme/app", "version": "1.2.0"}`)
	sh := h.agentShell()

	sh.decided(h, "approve", "npm", "npm whoami")
	sh.decided(h, "approve", "Publish @acme/app 1.2.0", "cd pkg && npm publish")
	if _, err := os.Stat(filepath.Join(h.dir, "registry/storage/@acme/app/app-1.2.0.tgz")); err != nil {
		t.Error(err)
	}
}
