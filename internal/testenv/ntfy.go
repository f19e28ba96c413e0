package testenv

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// NtfyToken is the access token that an Ntfy takes.
const NtfyToken = "tk_0123456789abcdefghijklmnopqrs"

// An Ntfy is a real ntfy server. Anyone may read a topic, and publishing takes NtfyToken.
type Ntfy struct {
	URL string
	t   testing.TB
}

// An NtfyMessage is what a subscriber gets.
type NtfyMessage struct {
	Title, Message, Click string
	Priority              int
}

// StartNtfy runs ntfy until the test ends.
func StartNtfy(t testing.TB) Ntfy {
	t.Helper()
	program, dir, addr := Program(t, "ntfy", "conda-forge's ntfy"), t.TempDir(), FreeAddr(t)
	// The user has the form of a password's hash, and no password.
	config := "listen-http: " + addr + "\nauth-file: " + filepath.Join(dir, "users.db") + `
auth-default-access: read-only
auth-users: ["yett:$2a$10$` + strings.Repeat("a", 53) + `:admin"]
auth-tokens: ["yett:` + NtfyToken + `"]
`
	Serve(t, exec.Command(program, "serve", "--config", writeFile(t, dir, "server.yml", config)), addr)
	return Ntfy{"http://" + addr, t}
}

// Await waits for a topic's first message whose title starts so.
func (n Ntfy) Await(topic, title string) (m NtfyMessage) {
	n.t.Helper()
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(n.URL + "/" + topic + "/json?since=all")
	if err != nil {
		n.t.Fatal(err)
	}
	defer resp.Body.Close()
	for stream := json.NewDecoder(resp.Body); !strings.HasPrefix(m.Title, title); {
		if m = (NtfyMessage{}); stream.Decode(&m) != nil {
			n.t.Fatalf("the topic %s got no message %q", topic, title)
		}
	}
	return m
}
