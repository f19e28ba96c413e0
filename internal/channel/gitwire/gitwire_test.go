package gitwire

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/action"
)

func stepOf(a action.Action) action.GitStep {
	if git := Recognise(a); git != nil {
		return git.Step
	}
	return ""
}

func TestRecogniseSSH(t *testing.T) {
	for want, lines := range map[action.GitStep][]string{
		action.GitFetch: {"git-upload-pack 'team/shop.git'", "git upload-pack ~/shop", "git-upload-pack '/srv/my café.git'"},
		action.GitPush:  {"git-receive-pack '/srv/shop.git'", `git-receive-pack "shop"`},
		"": {
			"git-upload-pack 'a'; reboot", "git-upload-pack 'a'\n", "git-upload-pack $(id)", `git-upload-pack "$(id)"`, "git-upload-pack 'a' 'b'",
			"git-upload-pack '--help'", "git-upload-pack 'a'\\''b'", "sudo git-upload-pack a", "git-upload-pack", "git-upload-archive 'a'",
		},
	} {
		for _, line := range lines {
			if got := stepOf(action.Action{Channel: action.SSH, Operation: line}); got != want {
				t.Errorf("%q is %q, want %q", line, got, want)
			}
		}
	}
}

func TestAnyOtherSpellingOfAPushIsOneButNotPlain(t *testing.T) {
	for _, line := range []string{"/usr/bin/git-receive-pack 'a'", `git-receive-pack 'o'\''b'`, "git-receive-pack  'a'", `git -C a rece"ive"-pack .`} {
		a := action.Action{Channel: action.SSH, Operation: line, Body: action.Body{Streamed: true}}
		if stepOf(a) != action.GitPush || Plain(a) {
			t.Errorf("%q is %q (plain: %v)", line, stepOf(a), Plain(a))
		}
	}
}

func TestOnlyAFetchMayNameItsVersion(t *testing.T) {
	asks := func(command string, header http.Header) bool {
		return AsksVersion2(action.Action{Channel: action.SSH, Operation: command, Header: header})
	}
	const fetch = "git-upload-pack 'a'"
	if v2 := (http.Header{ProtocolHeader: {"version=2"}}); !asks(fetch, v2) || asks("git-receive-pack 'a'", v2) || asks("env", v2) ||
		asks(fetch, http.Header{ProtocolHeader: {"version=2:x"}}) || asks(fetch, http.Header{ProtocolHeader: {"version=2"}, "Path": {"/"}}) {
		t.Error("want just git's own request for version 2")
	}
}

func TestOnlyGitsOwnSpellingGetsLooserTerms(t *testing.T) {
	const listing = "GET /r/info/refs?service=git-receive-pack"
	body := action.Body{Streamed: true}
	for _, c := range []struct {
		line, header string
		body         action.Body
		want         action.GitStep
	}{
		{listing + "&_method=DELETE", "", action.Body{}, ""},
		{listing, "X-HTTP-Method-Override: DELETE", action.Body{}, ""},
		{listing, "X_Original_URL: /admin", action.Body{}, ""},
		{listing, "", body, ""},
		{"DELETE /r/info/refs?service=git-receive-pack", "", action.Body{}, ""},
		{"GET /keys;/info/refs?service=git-receive-pack", "", action.Body{}, ""},
		{"GET /keys%3F/info/refs?service=git-upload-pack", "", action.Body{}, ""},
		{"GET /r/../info/refs?service=git-upload-pack", "", action.Body{}, ""},
		{"POST /r/git-upload-pack", "Content-Type: application/json", body, ""},
		{"DELETE /customers/1", "Content-Type: application/x-git-receive-pack-request", body, ""},
		{"GET /r/git-receive-pack", "", action.Body{}, ""},
		{"POST /r/git-receive-pack", "", body, action.GitPush},
		{"POST /daemon.cgi?svc=git&q=/git-receive-pack", "", body, action.GitPush},
		{"POST /daemon.cgi?q=r%2Fgit-receive%2Dpack", "", body, action.GitPush},
		{"post /r//GIT-Receive-Pack/?a", "", body, action.GitPush},
		{"PUT /r/git%2Dreceive%252Dpack;x", "", body, action.GitPush},
		{"POST /r%2Fgit-receive-pack%3F/git-upload-pack", "Content-Type: application/x-git-upload-pack-request", body, action.GitPush},
	} {
		method, path, _ := strings.Cut(c.line, " ")
		name, value, _ := strings.Cut(c.header, ": ")
		a := action.Action{Channel: action.HTTP, Operation: method, Target: "https://h.example" + path, Header: http.Header{name: {value}}, Body: c.body}
		if got := stepOf(a); got != c.want || Plain(a) {
			t.Errorf("%+v is %q (plain: %v)", c, got, Plain(a))
		}
	}
}

var (
	idA, idB = strings.Repeat("a", 40), strings.Repeat("b", 40)
	update   = idA + " " + idB + " " + mainRef
)

func packets(payloads ...string) (all string) {
	for _, p := range payloads {
		all += packet(p)
	}
	return all + flush
}

func signed(lines ...string) string {
	return packets(slices.Concat([]string{"push-cert\x00", "certificate version 0.1\n"}, lines, []string{"push-cert-end\n"})...)
}

const signature = "-----BEGIN SSH SIGNATURE-----\n"

func TestWhatAServerMightReadOtherwiseIsRefused(t *testing.T) {
	if push, err := ReadPush(strings.NewReader(flush), nil); push.Refs != nil || err != nil {
		t.Errorf("a probe gives %v, %v", push, err)
	}
	for name, body := range map[string]string{
		"nothing":                      "",
		"commands after a flush":       flush + packets(update),
		"a pack after a flush":         flush + "PACK",
		"a second list":                packets(update) + packets(update+"2"),
		"no flush":                     packet(update),
		"a delimiter":                  packet(update) + "0001" + packets(update+"2"),
		"an empty packet":              "0004" + packets(update),
		"a signed length":              "+" + packets(update)[1:],
		"two commands in a packet":     packets(update + "\n" + update + "2"),
		"a command among capabilities": packets(update + "\x00\n" + update + "2"),
		"late capabilities":            packets(update, update+"2\x00push-options"),
		"one ref twice":                packets(update, update),
		"a short ref name":             packets(idA + " " + idB + " main"),
		"a ref that climbs":            packets(idA + " " + idB + " refs/heads/x/../main"),
		"a doubled slash":              packets(idA + " " + idB + " refs/heads//main"),
		"ids of another hash":          packets(update + "\x00object-format=sha256"),
		"unended push options":         packets(update+"\x00push-options") + packet("a"),
		"two signatures":               signed("\n", update+"\n", signature, update+"2\n", signature),
		"a line across packets":        signed("\n", update, "2\n", signature),
		"a blank line inside a packet": signed("nonce 1\n\n"+update+"2\n", "\n", update+"\n", signature),
		"no signature":                 signed("\n", update+"\n"),
		"commands after a certificate": strings.TrimSuffix(signed("\n", update+"\n", signature), flush) + packets(update+"2"),
		"too much":                     strings.Repeat(packet("shallow "+idA), 100_000) + packets(update),
	} {
		if refs, err := ReadPush(strings.NewReader(body), nil); err == nil {
			t.Errorf("%s: got %+v", name, refs)
		}
	}
	if _, err := ReadPush(strings.NewReader(packets(update)), http.Header{"Content-Encoding": {"br"}}); err == nil {
		t.Error("an unknown encoding passes")
	}
}

func object(kind byte, base, content string) string {
	var out bytes.Buffer
	b, size := kind<<4|byte(len(content)&15), len(content)>>4
	for ; size > 0; size >>= 7 {
		out.WriteByte(b | 0x80)
		b = byte(size & 0x7f)
	}
	out.WriteString(string([]byte{b}) + base)
	w := zlib.NewWriter(&out)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return out.String()
}

func commitID(content string) []byte {
	sum := sha1.Sum(fmt.Appendf(nil, "commit %d\x00%s", len(content), content))
	return sum[:]
}

func pushOf(commit string, objects ...string) string {
	return packets(fmt.Sprintf("%s %x %s", idA, commitID(commit), mainRef)) + "PACK\x00\x00\x00\x02\x00\x00\x00" + string(rune(len(objects))) + strings.Join(objects, "")
}

func TestOnlyTrueParentsProveAFastForward(t *testing.T) {
	child := "tree " + idB + "\nparent " + idA + "\nauthor a\n"
	late := "tree " + idB + "\nauthor a\nparent " + idA + "\n\n"
	huge := child + strings.Repeat("x", maxCommit)
	delta := string([]byte{byte(len(child)), byte(len(child) + 1), 0x90, byte(len(child)), 1, '!'})
	for name, c := range map[string]struct {
		body   string
		forced bool
	}{
		"a child":                 {pushOf(child, object(commitObject, "", child)), false},
		"a delta before its base": {pushOf(child+"!", object(refDelta, string(commitID(child)), delta), object(commitObject, "", child)), false},
		"a delta without a base":  {pushOf(child+"!", object(refDelta, string(commitID(child)), delta)), true},
		"a blob that looks alike": {pushOf(child, object(3, "", child)), true},
		"another commit's parent": {pushOf(late, object(commitObject, "", child)), true},
		"a parent out of place":   {pushOf(late, object(commitObject, "", late)), true},
		"a commit past the limit": {pushOf(huge, object(commitObject, "", huge)), true},
	} {
		if push, err := ReadPush(strings.NewReader(c.body), nil); err != nil || push.Refs[0].PossiblyForced != c.forced {
			t.Errorf("%s: got %+v, %v", name, push, err)
		}
	}
}

func TestDescribe(t *testing.T) {
	got := Describe(&action.Git{Step: action.GitPush, Repository: "R", Refs: []action.RefUpdate{
		{Name: mainRef, Old: idA, New: idB, PossiblyForced: true}, {Name: "refs/tags/v1", New: idB}, {Name: "refs/heads/refs/tags/v1", Old: idA},
	}})
	if want := "git push R: main aaaaaaa → bbbbbbb (possibly forced), refs/tags/v1 → bbbbbbb (created), refs/heads/refs/tags/v1 aaaaaaa (deleted)"; got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzPush(f *testing.F) {
	f.Add(packets("shallow "+idA, update+"\x00push-options report-status") + packets("a"))
	f.Add(signed("\n", update+"\n", signature))
	f.Add(pushOf("c", object(commitObject, "", "c"), object(offsetDelta, "\x0f", "\x01\x01\x90\x01")))
	f.Fuzz(func(t *testing.T, body string) {
		raw, refs, _, err := ReadCommands(bufio.NewReader(strings.NewReader(body)))
		if err != nil {
			return
		}
		if !strings.HasPrefix(body, string(raw)) || !bytes.HasSuffix(raw, []byte(flush)) {
			t.Errorf("consumed %q", raw)
		}
		for _, ref := range refs {
			if !bytes.Contains(raw, []byte(" "+ref.Name)) || strings.ContainsAny(ref.Name, " \n\x00") {
				t.Errorf("got %+v", ref)
			}
		}
		if whole, err := ReadPush(strings.NewReader(body), nil); err == nil && len(whole.Refs) != len(refs) {
			t.Errorf("ReadPush gives %+v, ReadCommands %+v", whole, refs)
		}
	})
}
