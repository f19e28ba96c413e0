package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// A reader follows a page of the manual at a real terminal. They type each "$ " line of its
// console blocks, and must see what the page shows, in which … stands for anything, also
// whole lines. A "# You approve: TITLE" line is a card that they decide meanwhile. A block
// after "<!-- save as NAME -->" is a file.
type reader struct {
	h *home
	// standIns are pairs of the page's words and what the test has in their place.
	standIns []string
	// secret is typed at a prompt for one.
	secret string

	k *keyboard
	// passphrase is the one that they last chose, and seen all that has been on the screen.
	passphrase, seen string
}

const shellPrompt = "§ "

var (
	pageBlock   = regexp.MustCompile("(?ms)^(?:<!-- save as (\\S+) -->\n)?```(\\w*)\n(.*?)^```$")
	decision    = regexp.MustCompile(`^# You (approve|allow similar calls|deny): (.*)$`)
	escapes     = regexp.MustCompile("\x1b\\[[0-9;?]*[a-zA-Z]|\r|\a")
	anyID       = regexp.MustCompile(`\b(req|ses|grt)_…`)
	wantsSecret = regexp.MustCompile(`(?i)(passphrase|again|recovery key|token|password|secret|invite|value|API_KEY)[^\n]*: $`)
	wantsYes    = regexp.MustCompile(`\[[yY]/[nN][^\n]*\] $`)
	wantsEnter  = regexp.MustCompile(`(?i)(enter|skip)[^\n]*[:)] $`)
	recoveryKey = regexp.MustCompile(`\b(?:[A-Z0-9]{4,5}-){5,}[A-Z0-9]+\b`)
)

func (r *reader) follow(page string) {
	t := r.h.t
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), page))
	if err != nil {
		t.Fatal(err)
	}
	shell := r.h.program("sh", "-i")
	shell.Env = append(shell.Env, "PS1="+shellPrompt, "PAGER=cat", "NO_COLOR=1", "TERM=dumb")
	r.k, r.passphrase = r.h.onPty(shell).sees(shellPrompt), passphrase
	typed := 0
	for _, block := range pageBlock.FindAllStringSubmatch(string(text), -1) {
		file, language, content := block[1], block[2], strings.NewReplacer(append(r.standIns, "$ yett run -- bash", "$ yett run -- bash --norc --noediting")...).Replace(block[3])
		if file != "" {
			r.h.write(file, content)
		}
		if language != "console" {
			continue
		}
		for _, step := range strings.Split("\n"+strings.TrimSuffix(content, "\n"), "\n$ ")[1:] {
			lines := strings.Split(step, "\n")
			r.run(page, lines[0], lines[1:])
			typed++
		}
	}
	if typed == 0 {
		t.Errorf("%s has no commands", page)
	}
	r.k.types("exit\rexit\r").wait()
}

// run types one command, does what it asks, and compares the screen with the page.
func (r *reader) run(page, command string, lines []string) {
	t := r.h.t
	t.Helper()
	// An id in a command is the last of its kind that the reader has seen.
	command = anyID.ReplaceAllStringFunc(command, func(id string) string { return r.last(regexp.MustCompile(id[:4] + `\w+`)) })
	decisions := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !decision.MatchString(line) })
	start, answered := len(r.k.shown.String()), 0
	r.k.types(command + "\r")
	var screen string
	testenv.Eventually(t, page+": "+command, func() bool {
		screen = escapes.ReplaceAllString(r.k.shown.String()[start:], "")
		if len(decisions) > 0 && r.decide(decisions[0]) {
			decisions = decisions[1:]
		}
		if len(screen) > answered && r.answer(screen[strings.LastIndex(screen, "\n")+1:]) {
			answered = len(screen)
		}
		return strings.HasSuffix(screen, shellPrompt)
	})
	r.seen += screen
	_, screen, _ = strings.Cut(strings.TrimSuffix(screen, shellPrompt), "\n")
	if len(decisions) > 0 || !patternOf(lines).MatchString(strings.Join(strings.Fields(screen), " ")) {
		t.Errorf("%s does not show what happens, or these cards never came: %q\n$ %s\n%s", page, decisions, command, screen)
	}
}

// patternOf matches a page's lines, however they are spaced or wrapped.
func patternOf(lines []string) *regexp.Regexp {
	shown := strings.Fields(strings.Join(slices.DeleteFunc(slices.Clone(lines), decision.MatchString), " "))
	wild := strings.NewReplacer(" … ", ".*", "… ", ".*", " …", ".*", "…", ".*")
	return regexp.MustCompile("^" + wild.Replace(regexp.QuoteMeta(strings.Join(shown, " "))) + "$")
}

func (r *reader) last(pattern *regexp.Regexp) string {
	found := append([]string{""}, pattern.FindAllString(r.seen, -1)...)
	return found[len(found)-1]
}

// answer replies to the prompt on the screen's last line, if there is one.
func (r *reader) answer(line string) bool {
	lower := strings.ToLower(line)
	switch {
	case wantsYes.MatchString(line):
		r.k.types("y\r")
	case wantsSecret.MatchString(line) && !r.echoes():
		switch {
		case strings.Contains(lower, "new passphrase"):
			r.passphrase = "a " + r.passphrase
			fallthrough
		case strings.Contains(lower, "passphrase") || strings.Contains(lower, "again"):
			r.k.types(r.passphrase + "\r")
		case strings.Contains(lower, "recovery"):
			r.k.types(r.last(recoveryKey) + "\r")
		default:
			r.k.types(r.secret + "\r")
		}
	case wantsEnter.MatchString(line):
		r.k.types("\r")
	default:
		return false
	}
	return true
}

func (r *reader) echoes() bool {
	stty := exec.Command("stty", "-a")
	stty.Stdin = r.k.tty
	settings, _ := stty.Output()
	return !slices.Contains(strings.Fields(string(settings)), "-echo")
}

// decide does what a "# You ..." line says to the open card, if there is one, as the console would.
func (r *reader) decide(line string) bool {
	t, local := r.h.t, client.Local(client.Socket(r.h.state))
	defer local.Close()
	cards, _ := client.Do(t.Context(), local, wire.Pending, wire.None{})
	if len(cards) == 0 {
		return false
	}
	person := local.As(gatewaytest.Must(t, local, wire.SignIn, wire.SignInProof{Approver: cards[0].Deciders[0].Name, Passphrase: r.passphrase}).Token)
	card, said := gatewaytest.Must(t, person, wire.Pending, wire.None{})[0], decision.FindStringSubmatch(line)
	if !patternOf([]string{said[2]}).MatchString(card.Document.Title) {
		t.Errorf("the page has %q for a card that says %q", line, card.Document.Title)
	}
	if said[1] == "deny" {
		gatewaytest.Must(t, person, wire.Deny, wire.Named{Name: card.RequestID})
	} else {
		gatewaytest.Must(t, person, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest, Extent: wire.Extent{Similar: said[1] != "approve"}})
	}
	return true
}
