package gitwire

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
)

// A remote is a clone, and git's own HTTP server behind a reader of its requests.
type remote struct {
	t        *testing.T
	dir, url string
	env      []string

	mu     sync.Mutex
	steps  []action.GitStep
	refs   []action.RefUpdate
	body   []byte
	refuse string
}

// lost is the reason with which a remote gives no verdict.
const lost = "the answer was lost"

func newRemote(t *testing.T, format string) *remote {
	program, root := testenv.Program(t, "git", "git"), t.TempDir()
	r := &remote{t: t, dir: root, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + root, "GIT_CONFIG_NOSYSTEM=1", "GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1",
		"GIT_AUTHOR_NAME=sre-one", "GIT_AUTHOR_EMAIL=sre-one@example.com", "GIT_COMMITTER_NAME=sre-one", "GIT_COMMITTER_EMAIL=sre-one@example.com",
	}}
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: r.env}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if refusal := r.inspect(req); refusal != nil {
			w.Header().Set("Content-Type", "application/x-git-receive-pack-result")
			_, _ = w.Write(refusal)
			return
		}
		backend.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/shop.git"
	r.git("init --bare -b main --object-format=" + format + " shop.git")
	for _, setting := range []string{"http.receivepack true", "receive.advertisePushOptions true", "receive.certNonceSeed seed"} {
		r.git("-C shop.git config " + setting)
	}
	r.git("init -b main --object-format=" + format + " work")
	r.dir = filepath.Join(root, "work")
	r.git("remote add origin " + r.url)
	r.commit("first")
	return r
}

func (r *remote) inspect(req *http.Request) (refusal []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	body, _ := io.ReadAll(req.Body)
	req.Body, req.ContentLength, req.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	a := action.Action{Channel: action.HTTP, Operation: req.Method, Target: "http://" + req.Host + req.RequestURI, Header: req.Header, Body: action.BodyOf(body)}
	git := Recognise(a)
	if git == nil || git.Repository != r.url || !Plain(a) {
		r.t.Errorf("git's own %s is read as %+v", a.Line(), git)
		return nil
	}
	if r.steps = append(r.steps, git.Step); git.Step != action.GitPush {
		return nil
	}
	push, err := ReadPush(bytes.NewReader(body), req.Header)
	if r.refs = push.Refs; err != nil {
		r.t.Error(err)
	}
	if r.body = body; r.refuse == "" {
		return nil
	}
	_, refs, capabilities, _ := ReadCommands(bufio.NewReader(bytes.NewReader(body)))
	if r.refuse == lost {
		return NoVerdict(capabilities, r.refuse)
	}
	return Refusal(refs, capabilities, r.refuse)
}

func (r *remote) command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

func (r *remote) git(line string, more ...string) string {
	r.t.Helper()
	out, err := r.command(append(strings.Fields(line), more...)...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", line, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r *remote) commit(message string) string {
	if err := os.WriteFile(filepath.Join(r.dir, "file"), []byte(message), 0o600); err != nil {
		r.t.Fatal(err)
	}
	r.git("add file")
	r.git("commit -m", message)
	return r.git("rev-parse HEAD")
}

func (r *remote) push(line string, want ...action.RefUpdate) {
	r.t.Helper()
	r.git(line)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.refs, want) {
		r.t.Errorf("git %s:\ngot  %+v\nwant %+v", line, r.refs, want)
	}
}

const mainRef = "refs/heads/main"

func TestRealPushes(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		r := newRemote(t, format)
		first := r.git("rev-parse HEAD")
		r.push("push origin main main:side", action.RefUpdate{Name: mainRef, New: first}, action.RefUpdate{Name: "refs/heads/side", New: first})
		r.git("ls-remote origin")
		if want := []action.GitStep{action.GitListing, action.GitPush, action.GitFetch}; !slices.Equal(slices.Compact(r.steps), want) {
			t.Errorf("got %v, want %v", r.steps, want)
		}
		r.commit("second")
		third := r.commit("third")
		r.push("push -o ci.skip origin main", action.RefUpdate{Name: mainRef, Old: first, New: third})
		// The server has these commits already, so the pack shows nothing.
		r.push("push origin main:side", action.RefUpdate{Name: "refs/heads/side", Old: first, New: third, PossiblyForced: true})
		r.git("push origin main:refs/tags/v1")
		fourth := r.commit("fourth")
		r.push("push -f origin main:refs/tags/v1", action.RefUpdate{Name: "refs/tags/v1", Old: third, New: fourth, PossiblyForced: true})
		r.git("reset --hard HEAD~2")
		rewritten := r.commit("not a child, though it says\n\nparent " + third)
		r.push("push -f origin main", action.RefUpdate{Name: mainRef, Old: third, New: rewritten, PossiblyForced: true})
		r.push("push origin :side", action.RefUpdate{Name: "refs/heads/side", Old: third})
	}
}

func TestCommitsThatAreDeltas(t *testing.T) {
	r := newRemote(t, "sha1")
	old := r.git("rev-parse HEAD")
	r.git("push origin main")
	var tip string
	for i := range 8 {
		tip = r.commit(fmt.Sprint(i, strings.Repeat(" a long message, much like the last", 100)))
	}
	for _, flags := range []string{"", "--delta-base-offset"} {
		cmd := r.command(strings.Fields("pack-objects --revs --stdout --no-reuse-delta " + flags)...)
		cmd.Stdin = strings.NewReader(tip + "\n^" + old + "\n")
		pack, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		index := r.command("index-pack", "--stdin", "check"+flags+".pack")
		index.Stdin = bytes.NewReader(pack)
		if err := index.Run(); err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(strings.Split(r.git("verify-pack -v check"+flags+".pack"), "\n"), func(line string) bool {
			return strings.Contains(line, " commit ") && len(strings.Fields(line)) == 7
		}) {
			t.Fatal("git made no delta of a commit")
		}
		commands := packet(old+" "+tip+" "+mainRef+"\x00report-status") + flush
		for size, forced := range map[int]bool{len(pack): false, 200: true} {
			var zipped bytes.Buffer
			w := gzip.NewWriter(&zipped)
			_, _ = io.WriteString(w, commands+string(pack[:size]))
			_ = w.Close()
			push, err := ReadPush(&zipped, http.Header{"Content-Encoding": {"gzip"}})
			if err != nil || push.Refs[0].PossiblyForced != forced {
				t.Errorf("%d bytes of a pack with %q: got %+v, %v", size, flags, push, err)
			}
		}
	}
}

func TestSignedAndShallowPushes(t *testing.T) {
	r := newRemote(t, "sha1")
	key := filepath.Join(t.TempDir(), "key")
	if out, err := exec.Command(testenv.Program(t, "ssh-keygen", "openssh-client"), "-t", "ed25519", "-N", "", "-f", key).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	second := r.commit("second")
	r.push("-c gpg.format=ssh -c user.signingkey="+key+" push --signed -o note origin main", action.RefUpdate{Name: mainRef, New: second})
	if !bytes.Contains(r.body, []byte("push-cert-end")) {
		t.Error("git did not sign the push")
	}
	r.git("clone --depth 1 " + r.url + " ../shallow")
	r.dir = filepath.Join(r.dir, "../shallow")
	third := r.commit("third")
	r.push("push origin main", action.RefUpdate{Name: mainRef, Old: second, New: third})
	if !bytes.Contains(r.body, []byte("shallow "+second)) {
		t.Error("git sent no shallow line")
	}
}

func TestGitPrintsARefusal(t *testing.T) {
	r := newRemote(t, "sha1")
	r.refuse = "Yett: denied\nby sre-one"
	args := []string{"push", "origin"}
	for i := range 40 { // enough for several side-band packets
		args = append(args, fmt.Sprint("main:refs/heads/b", i))
	}
	out, err := r.command(args...).CombinedOutput()
	if err == nil || strings.Count(string(out), `(Yett: denied\nby sre-one)`) != 40 {
		t.Errorf("%v: %s", err, out)
	}
	r.mu.Lock()
	r.refuse = lost
	r.mu.Unlock()
	out, err = r.command("push", "origin", "main").CombinedOutput()
	if text := string(out); err == nil || !strings.Contains(text, lost) || !strings.Contains(text, "[remote failure]") || strings.Contains(text, "up-to-date") {
		t.Errorf("with no verdict: %v: %s", err, out)
	}
}

func TestSkipAdvertisement(t *testing.T) {
	r := newRemote(t, "sha1")
	greeting := bufio.NewReader(strings.NewReader(r.git("receive-pack --advertise-refs .") + "rest"))
	err := SkipAdvertisement(greeting)
	if rest, _ := io.ReadAll(greeting); err != nil || string(rest) != "rest" {
		t.Errorf("got %q, %v", rest, err)
	}
	for text, want := range map[string]string{"": "unexpected EOF", packet("ERR no such repository\n"): "no such repository"} {
		if err := SkipAdvertisement(bufio.NewReader(strings.NewReader(text))); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
