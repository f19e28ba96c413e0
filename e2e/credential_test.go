package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestCredentialFlags(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	type c = credential.Credential
	for _, test := range []struct {
		args, secret string
		want         c
	}{
		{"--url https://a.test/1 https://a.test/2 --url https://a.test/3,4 --env A,B --sign", "token-0123456789",
			c{Kind: "bearer", URLs: []string{"https://a.test/1", "https://a.test/3,4", "https://a.test/2"}, Env: []string{"A", "B"}, Sign: true}},
		{"--url https://b.test --header x-key --per-call", "\ufeffvalue-0123456789\r\n", c{Kind: "header", URLs: []string{"https://b.test"}, Field: "X-Key", PerCall: true}},
		{"--url https://c.test --param key", "value-0123456789", c{Kind: "query", URLs: []string{"https://c.test"}, Field: "key"}},
		{"--url https://d.test --kind BASIC", "user:0123456789", c{Kind: "basic", URLs: []string{"https://d.test"}}},
		{"--url https://e.test --token-url https://id.test/token --scope a --scope b", "id:0123456789\nrefresh-0123456789\n",
			c{Kind: "oauth2", URLs: []string{"https://e.test"}, TokenURL: "https://id.test/token", Scopes: []string{"a", "b"}}},
		{"--url https://f.test --region eu-west-1 --aws-service s3", "AKID:0123456789", c{Kind: "sigv4", URLs: []string{"https://f.test"}, AWSRegion: "eu-west-1", AWSService: "s3"}},
		{"--kind github", "ghp_0123456789", c{
			Kind: "github", Profile: "github", URLs: []string{"https://api.github.com", "https://github.com", "https://uploads.github.com", "https://raw.githubusercontent.com"},
			Env: []string{"GH_TOKEN", "GITHUB_TOKEN", "GITHUB_PAT", "GITHUB_PERSONAL_ACCESS_TOKEN"},
		}},
		{"--kind feed", "webcal://cal.test/0123456789.ics", c{Kind: "feed"}},
	} {
		name := string(test.want.Kind)
		got := decode[c](t, h.feed(test.secret, append([]string{"credential", "add", name, "--json"}, strings.Fields(test.args)...)...))
		test.want.Name, test.want.Version, test.want.Binding, test.want.Confirm = name, 1, got.Binding, action.Click
		if !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s gave\n%+v, want\n%+v", test.args, got, test.want)
		}
	}
	omits(t, h.ok("credential", "list")+h.ok("credential", "list", "--json"), "0123456789")

	edited := decode[c](t, h.ok("credential", "edit", "header", "--per-call=false", "--env", "KEY", "--json"))
	if edited.PerCall || edited.Field != "X-Key" || !slices.Equal(edited.Env, []string{"KEY"}) || len(edited.URLs) != 1 {
		t.Errorf("edit changed more or less than it was told: %+v", edited)
	}
	if cleared := decode[c](t, h.ok("credential", "edit", "header", "--env", "", "--json")); len(cleared.Env) != 0 {
		t.Errorf("--env '' left %v", cleared.Env)
	}
}

func TestCredentialMistakesComeBeforeAnySecret(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.bindTally()
	for _, test := range []struct {
		args   string
		status int
		want   string
	}{
		{"add x", 2, "--url"},
		{"add x --url https://a.test --kind magic", 2, "--kind is"},
		{"add x --url https://a.test --confirm wink", 2, "--confirm is"},
		{"add x --url https://a.test --kind basic --header X", 2, "--header is for"},
		{"add x --url https://a.test --generate", 2, "for SSH keys"},
		{"add x --url https://a.test --fingerprint abc", 2, "do not apply"},
		{"add x --url https://a.test hunter2hunter2", 2, "never from an argument"},
		{"add x --url http://a.test", 1, "URL prefix 1"},
		{"add x --url https://a.test --ca missing.pem", 1, "missing.pem"},
		{"add api --url https://a.test", 1, "already a credential"},
		{"edit api", 2, "what to change"},
		{"edit api --profile gihub", 1, "no profile named gihub"},
		{"rotate nothing", 1, "no credential named"},
	} {
		// With no terminal and no passphrase, asking for either would be another error.
		omits(t, h.turnsDown(h.command(append([]string{"credential"}, strings.Fields(test.args)...)...), "", test.status, test.want), "hunter2")
	}
	h.turnsDown(h.person("credential", "rotate", "api"), "short", 1, "too short to mask")
}

func TestSecretsAreTypedUnseenOrConfirmedOnACard(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	target := newTally(t)
	sends := func(token string) {
		t.Helper()
		call := h.agentCalls("GET", target.URL)
		h.approveNext()
		call.endsAs(action.Completed)
		if got := target.reached(); got[len(got)-1].Header.Get("Authorization") != "Bearer "+token {
			t.Errorf("the target did not get %s", token)
		}
	}
	k := h.atKeyboard("credential", "add", "api", "--url", target.URL).signsIn().whispers("Token for api", "typed-0123456789")
	k.sees("Added api").exits(0)
	omits(t, k.shown.String(), "typed-0123456789")
	h.turnsDown(h.person("credential", "rotate", "api"), profile.Placeholder("GH_TOKEN")+"\n", 1, "placeholder")
	if runtime.GOOS == "linux" {
		h.atKeyboard("credential", "rotate", "api").signsIn().whispers("Token for api", strings.Repeat("long", 1100)).sees("on standard input").exits(1)
	}
	sends("typed-0123456789")

	rotate := h.command("credential", "rotate", "api", "--console")
	rotate.Stdin = strings.NewReader("rotated-0123456789")
	proposed := h.start(rotate)
	omits(t, h.ok("pending", h.cards(1)[0].RequestID), "rotated-0123456789")
	h.approveNext()
	proposed.succeeds()
	sends("rotated-0123456789")

	proposed = h.start(h.command("credential", "remove", "api", "--console"))
	h.ok("deny", h.cards(1)[0].RequestID)
	if proposed.wait() != 1 {
		t.Error("a denied change succeeded")
	}
	h.ok("credential", "remove", "api")
	h.agentCalls("GET", target.URL).endsAs(action.Denied)
}

func TestAddSaysThatAGuessablePasswordIsNotMaskedAlone(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	for secret, guessable := range map[string]bool{"postgres:postgres": true, "app:q7Zk2mWx9Lp4Vb8H": false} {
		name, _, _ := strings.Cut(secret, ":")
		cmd := h.person("credential", "add", name, "--kind", "basic", "--url", "https://"+name+".example.com")
		cmd.Stdin = strings.NewReader(secret)
		add := h.start(cmd)
		if add.succeeds(); strings.Contains(add.output(), "masked only as it is sent") != guessable {
			t.Errorf("%s: %s", secret, add.output())
		}
	}
}

func TestSSHKeysAndTheirPins(t *testing.T) {
	t.Parallel()
	h, server := newHome(t), testenv.SSHD(t)
	add := func(name string, flags ...string) []string {
		return append([]string{"credential", "add", name, "--ssh", server.Account}, flags...)
	}
	works := func(name string) {
		t.Helper()
		call := h.start(h.command("ssh", name, "echo", "hello"))
		h.approveNext()
		mentions(t, call.succeeds(), "hello")
		h.ok("credential", "remove", name)
	}
	pins := func(args ...string) []string {
		return decode[wire.Credential](t, h.ok(append(args, "--json")...)).SSH.HostKeys
	}

	k := h.atKeyboard(add("made", "--generate")...).sees("SHA256:", "[y/N]")
	fingerprint := regexp.MustCompile(`SHA256:[^.]+`).FindString(k.shown.String())
	k.types("n\r").sees("not confirmed").exits(1)
	h.turnsDown(h.person(add("made", "--generate", "--fingerprint", "SHA256:other")...), "", 1, "not the fingerprint")
	h.turnsDown(h.person(add("made", "--generate", "--known-hosts", h.write("empty", ""))...), "", 1, "has no key for")
	server.Authorize(t, h.ok(add("made", "--generate", "--fingerprint", fingerprint)...))
	if got := pins("credential", "edit", "made", "--known-hosts", server.KnownHostsFile); !slices.Equal(got, server.HostKeys) {
		t.Errorf("pinned %v, want %v", got, server.HostKeys)
	}
	if got := pins("credential", "edit", "made", "--per-call"); len(got) != 2 {
		t.Errorf("an unrelated edit changed the pins to %v", got)
	}
	if got := pins("credential", "edit", "made", "--repin"); len(got) != 1 || !slices.Contains(server.HostKeys, got[0]) {
		t.Errorf("--repin pinned %v", got)
	}
	works("made")

	known, _ := os.ReadFile(server.KnownHostsFile)
	h.write(".ssh/known_hosts", string(known))
	file, public := testenv.SSHKeygen(t, "-t", "ed25519", "-N", "key phrase ")
	server.Authorize(t, public)
	key, _ := os.ReadFile(file)
	h.turnsDown(h.person(add("own")...), string(key), 1, "--key-passphrase-file")
	h.feed(string(key), add("own", "--key-passphrase-file", h.write("phrase", "key phrase \r\n"))...)
	typed := h.command("credential", "rotate", "own")
	typed.Stdin = strings.NewReader(string(key))
	h.onPty(typed).signsIn().whispers("Passphrase of the SSH key", "key phrase ").sees("Rotated").exits(0)
	works("own")
}

func TestImportReplacesOnlyWhatItStored(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	const github, stripe, openai = "ghp_0123456789abcdef0123", "sk_live_0123456789abcdef", "sk-proj-0123456789abcdef"
	content := "\ufeff# keys\r\nexport GITHUB_TOKEN=\"" + github + "\"\r\nSTRIPE_SECRET_KEY=" + stripe + "\r\nOPENAI_API_KEY=" + openai + "\r\nHOUSE_KEY=a$b0123456789\r\n"
	file, link := h.write("config/env", content), filepath.Join(h.dir, ".env")
	if err := exec.Command("sh", "-c", `chmod 640 "$0" && ln -s "$0" "$1"`, file, link).Run(); err != nil {
		t.Fatal(err)
	}
	now := func() string {
		text, _ := os.ReadFile(link)
		return string(text)
	}

	k := h.atKeyboard("credential", "import", ".env").sees("GITHUB_TOKEN", "--include openai", "HOUSE_KEY", "Store 2 credentials?").types("n\r")
	if k.exits(1); now() != content || h.ok("credential", "list", "--json") != "[]\n" {
		t.Fatal("something changed after a no")
	}

	// Another credential is in Stripe's place, so that one cannot be stored.
	h.feed(tallyToken, "credential", "add", "payments", "--url", "https://api.stripe.com")
	said := h.turnsDown(h.person("credential", "import", ".env"), "", 1, "stripe was not stored")
	omits(t, said+k.shown.String(), github, stripe, openai, "a$b")
	omits(t, now(), github)
	mentions(t, now(), "\ufeff# keys\r\nexport GITHUB_TOKEN=", stripe, openai, "HOUSE_KEY=a$b0123456789\r\n")
	if info, _ := os.Lstat(file); info.Mode() != 0o640 {
		t.Errorf("the mode became %v", info.Mode())
	}
	if to, _ := os.Readlink(link); to != file {
		t.Error("the link was replaced")
	}

	mentions(t, h.ok("credential", "import", ".env", "--include", "openai", "--skip", "stripe", "--keep", "--json"), `"stored":["openai"]`, `"replaced":[]`, "still holds OPENAI_API_KEY")
	mentions(t, now(), openai)
}

func TestSlots(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	opens := func(flags ...string) {
		t.Helper()
		h.ok("lock")
		h.start(h.command(append([]string{"unlock"}, flags...)...)).succeeds()
	}
	opens("--passphrase-file", h.write("paper", h.ok("vault", "slot", "add", "recovery")))
	identity, recipient := testenv.SSHKeygen(t, "-t", "ed25519")
	h.ok("vault", "slot", "add", "age", recipient, "--name", "laptop")
	opens("--identity", identity)
	mentions(t, h.start(h.command("audit", "log", "--identity", identity)).succeeds(), "vault.slot_added")

	h.atKeyboard("vault", "slot", "add", "passphrase").signsIn().whispers("Choose", "a second passphrase").whispers("again", "a slip").sees("differ").exits(1)
	second := h.write("second", "a second passphrase\n")
	h.ok("vault", "slot", "add", "passphrase", "--new-passphrase-file", second)
	opens("--passphrase-file", second)
	h.turnsDown(h.person("vault", "slot", "add", "age", recipient, "--biometric"), "", 2, "identity")

	mentions(t, h.ok("vault", "slot", "list"), "laptop", "passphrase-2", "recovery")
	for _, name := range []string{"laptop", "passphrase-2", "recovery"} {
		h.ok("vault", "slot", "remove", name)
	}
	h.turnsDown(h.person("vault", "slot", "remove", "passphrase"), "", 1, "last slot")
}
