package gateway_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"mime/quotedprintable"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// A fileHost serves one folder over HTTP and over SSH, to a session that may use both.
type fileHost struct {
	*gatewaytest.Node
	t        *testing.T
	dir, url string
	agent    *client.Session
}

var fileChannels = []action.Channel{action.HTTP, action.SSH}

func newFileHost(t *testing.T) *fileHost {
	sshd := testenv.SSHD(t)
	h := &fileHost{Node: gatewaytest.Start(t), t: t, dir: t.TempDir()}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file := filepath.Join(h.dir, filepath.Base(r.URL.Path))
		if r.Method == http.MethodGet {
			http.ServeFile(w, r, file)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			_ = os.WriteFile(file, body, 0o600)
		}
	}))
	t.Cleanup(web.Close)
	h.url = web.URL
	host, _ := credential.ParseSSHHost(sshd.Account)
	host.HostKeys = sshd.HostKeys
	key, _ := os.ReadFile(sshd.KeyFile)
	h.AddCredential(credential.Credential{Name: "box", Kind: credential.SSHKey, SSH: &host, Writes: credential.WritesSession}, credential.Secret(key))
	h.AddCredential(credential.Credential{Name: "web", URLs: []string{web.URL}, Writes: credential.WritesSession}, "tok_4Jq8Zr2Nv6Xc0Lb5Hw9Ty3Ud")
	h.grant()
	return h
}

// grant starts a session, and approves its use of both credentials.
func (h *fileHost) grant() {
	h.agent = h.Local.Session(wire.MCP, 0)
	h.t.Cleanup(h.agent.Close)
	for _, over := range fileChannels {
		first := gatewaytest.Ask(h.t, h.agent, h.reading(over, "absent"))
		h.ApproveNext()
		first.Result(h.t)
	}
}

// keep stores a secret that has nothing to do with the host.
func (h *fileHost) keep(name string, kind credential.Kind, secret string) {
	h.AddCredential(credential.Credential{Name: name, Kind: kind, URLs: []string{"https://" + name + ".example.com"}}, credential.Secret(secret))
}

func (h *fileHost) reading(over action.Channel, name string) client.Call {
	if over == action.HTTP {
		return gatewaytest.HTTP(http.MethodGet, h.url+"/"+name, "")
	}
	return client.Call{Ask: wire.Ask{Action: action.Action{Channel: over, Target: "box", Operation: "cat " + filepath.Join(h.dir, name)}}}
}

func (h *fileHost) put(name, content string) {
	if err := os.WriteFile(filepath.Join(h.dir, name), []byte(content), 0o600); err != nil {
		h.t.Fatal(err)
	}
}

// read has the agent read content over each channel, and gives check what it got.
func (h *fileHost) read(content string, check func(over action.Channel, got string, result action.Result)) {
	h.t.Helper()
	h.put("file", content)
	for _, over := range fileChannels {
		call := gatewaytest.Ask(h.t, h.agent, h.reading(over, "file"))
		check(over, call.Output(h.t), call.Result(h.t))
	}
}

// masks checks that reading content gives as many masks as there are hidden texts, in
// their places, and that the result and the record say so.
func (h *fileHost) masks(content string, hidden ...string) {
	h.t.Helper()
	h.read(content, func(over action.Channel, got string, result action.Result) {
		h.t.Helper()
		if result.Status != action.Completed || len(got) != len(content) || (got == content) != (len(hidden) == 0) {
			h.t.Fatalf("over %s, %q came as %q: %+v", over, content, got, result)
		}
		var logged []byte
		masked := 0
		testenv.Eventually(h.t, "the last record", func() bool {
			entries := h.Log(wire.LogQuery{Request: result.RequestID})
			logged, _ = json.Marshal(entries)
			masked = entries[len(entries)-1].Masked
			return entries[len(entries)-1].Event == "action.finished"
		})
		if told := strings.Contains(result.Recovery, "masked"); result.Response.Masked != len(hidden) || masked != len(hidden) || told != (len(hidden) > 0) {
			h.t.Errorf("over %s, %q counts %d and %d masks, and says %q", over, got, result.Response.Masked, masked, result.Recovery)
		}
		for _, text := range hidden {
			if strings.Contains(got+string(logged), text) {
				h.t.Errorf("over %s, %q shows in %q or in the log", over, text, got)
			}
		}
	})
}

const (
	otherKey = "sk_live_9Fh2Lm7Qx4Vb8Nc1Zs6Kd3Wp5Ry0Tg8Ae"
	nextKey  = "sk_live_2Bn6Yu1Ik8Ol4Pq7Ws3Ed9Rf5Tg0Hj2Mx"
)

func TestEverySecretInTheVaultIsMasked(t *testing.T) {
	t.Parallel()
	h := newFileHost(t)
	h.masks("KEY=" + otherKey + "\n")
	h.keep("other", credential.Bearer, otherKey)
	h.keep("pager", credential.Header, "Token token=u7Kq2Xv9Lm4Zp8Rb3Nc6")
	h.keep("cookie", credential.Header, "sid=Gh5Tr8Wq1Vb4Nm7Zx0Lk")
	h.masks("KEY="+otherKey+"\nAGAIN="+otherKey+"\n", otherKey, otherKey)
	h.masks("bad key u7Kq2Xv9Lm4Zp8Rb3Nc6, bad session Gh5Tr8Wq1Vb4Nm7Zx0Lk", "u7Kq2Xv9Lm4Zp8Rb3Nc6", "Gh5Tr8Wq1Vb4Nm7Zx0Lk")
	h.masks("invalid key "+otherKey[:37]+"...", otherKey[12:28])
	h.masks("a guess: " + otherKey[:23] + "!") // Under half of it must not be confirmed.

	b64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	var quoted strings.Builder
	w := quotedprintable.NewWriter(&quoted)
	_, _ = io.WriteString(w, strings.Repeat("x", 50)+" "+otherKey)
	_ = w.Close()
	for _, form := range []string{hex.EncodeToString([]byte(otherKey)), b64(b64(otherKey)), quoted.String()[51:], otherKey[:22] + "\n    " + otherKey[22:]} {
		h.masks("value: "+form+" end\n", form[len(form)/2:len(form)-6])
	}

	h.keep("db", credential.Basic, "postgres:postgres")
	h.keep("admin", credential.Basic, "a.long.user.name@example.com:password")
	h.masks("postgresql://db/postgres needs a password for a.long.user.name@example.com")
	h.masks("Basic "+b64("postgres:postgres")+"\n", b64("postgres:postgres")[:20])
}

func TestASecretThatLeftIsMaskedForSevenDays(t *testing.T) {
	t.Parallel()
	h := newFileHost(t)
	h.keep("other", credential.Bearer, otherKey)
	gatewaytest.Must(t, h.Admin, wire.RotateCredential, wire.Rotation{Name: "other", Secret: nextKey})
	h.masks(otherKey+" "+nextKey, otherKey, nextKey)
	later := func(by time.Duration) {
		h.Stop()
		h.Clock.Advance(by)
		h.Restart()
		h.Unlock()
		h.grant()
	}
	later(6 * 24 * time.Hour)
	gatewaytest.Must(t, h.Admin, wire.RemoveCredential, wire.Named{Name: "other"})
	h.masks(otherKey+" "+nextKey, otherKey, nextKey)
	later(25 * time.Hour)
	h.put("old", otherKey)
	testenv.Eventually(t, "the old key to be forgotten", func() bool {
		return gatewaytest.Ask(t, h.agent, h.reading(action.HTTP, "old")).Output(t) == otherKey
	})
	h.masks(otherKey+" "+nextKey, nextKey)
}

func TestAnArchiveIsCutBeforeItsSecret(t *testing.T) {
	t.Parallel()
	h := newFileHost(t)
	h.keep("other", credential.Bearer, otherKey)
	gzipped := func(content string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = io.WriteString(w, content)
		_ = w.Close()
		return out.String()
	}
	tarred := func(content string) string {
		var out bytes.Buffer
		w := tar.NewWriter(&out)
		_ = w.WriteHeader(&tar.Header{Name: "job.log", Size: int64(len(content))})
		_, _ = io.WriteString(w, content)
		_ = w.Close()
		return gzipped(out.String())
	}
	zipped := func(content string) string {
		var out bytes.Buffer
		w := zip.NewWriter(&out)
		entry, _ := w.Create("job.log")
		_, _ = io.WriteString(entry, content)
		_ = w.Close()
		return out.String()
	}
	log := strings.Repeat("step passed\n", 5000)
	for _, pack := range []func(string) string{gzipped, tarred, zipped} {
		h.masks(pack(log))
		h.read(pack(log+otherKey), func(over action.Channel, got string, result action.Result) {
			if got != "" || result.Status == action.Completed || !strings.Contains(result.Recovery, "archive holds a stored secret") || result.Response.Masked != 1 {
				t.Errorf("over %s, %d bytes came: %+v", over, len(got), result)
			}
			if !strings.HasSuffix(result.Recovery, "one by one, uncompressed.") {
				t.Errorf("over %s, the agent is told of a mask or a lost answer: %s", over, result.Recovery)
			}
		})
	}
}

func TestAMaskIsNotWrittenBack(t *testing.T) {
	t.Parallel()
	h := newFileHost(t)
	h.keep("other", credential.Bearer, otherKey)
	original, edited := "MODE=dev\nTOKEN="+otherKey+"\n", ""
	h.read(original, func(_ action.Channel, got string, _ action.Result) { edited = strings.Replace(got, "dev", "live", 1) })
	file := filepath.Join(h.dir, "file")
	command := func(line, stdin string) client.Call {
		return client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.SSH, Target: "box", Operation: line}}, Content: []byte(stdin)}
	}
	streamed := func(call client.Call) client.Call {
		call.Body, call.Length, call.Content = bytes.NewReader(call.Content), -1, nil
		return call
	}
	for name, call := range map[string]client.Call{
		"a body":            gatewaytest.HTTP(http.MethodPut, h.url+"/file", edited),
		"a body in base64":  gatewaytest.HTTP(http.MethodPut, h.url+"/file", `{"content":"`+base64.StdEncoding.EncodeToString([]byte(edited))+`"}`),
		"a streamed body":   streamed(gatewaytest.HTTP(http.MethodPut, h.url+"/file", strings.Repeat("# padding\n", 20_000)+edited)),
		"a command":         command("echo '"+edited+"' > "+file, ""),
		"an input":          command("cat > "+file, edited),
		"a streamed input":  streamed(command("cat > "+file+".new && cat "+file+".new | grep -q MASK && echo > "+file, edited)),
		"a query parameter": gatewaytest.HTTP(http.MethodPost, h.url+"/file?token=***"+mask.Marker, ""),
	} {
		result := gatewaytest.Ask(t, h.agent, call).Result(t)
		if stored, _ := os.ReadFile(file); string(stored) != original || !strings.Contains(result.Recovery, "holds a mask") || call.Body == nil && result.ActionStarted {
			t.Fatalf("%s left %q: %+v", name, stored, result)
		}
	}
	transcript := gatewaytest.HTTP(http.MethodPost, h.url+"/v1/messages", edited)
	for _, call := range []client.Call{transcript, streamed(transcript)} {
		if result := gatewaytest.Ask(t, h.agent, call).Result(t); result.Status != action.Completed {
			t.Errorf("a model call gave %+v", result)
		}
	}
}
