package gateway_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

func TestASessionKeepsWhatItsTargetIssued(t *testing.T) {
	t.Parallel()
	const token = "short-lived-0123456789"
	r := newRig(t)
	var authorization, cookie string
	r.handle(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		authorization, cookie = req.Header.Get("Authorization"), req.Header.Get("Cookie")
		w.Header().Set("Set-Cookie", "crumb=1")
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(req.URL.Path, "/first") {
			fmt.Fprintf(w, `{"jwt": %q}`, token)
		}
	})
	send := func(session *gateway.Session, path, bearer string, asks bool) string {
		ask, result := r.httpAsk("GET", path), make(chan action.Result, 1)
		ask.FromTool, ask.Action.Header = true, http.Header{"Authorization": {"Bearer " + bearer}}
		go func() { result <- r.Gateway.Call(t.Context(), session, ask, nil, unheard{}) }()
		if asks {
			r.ApproveNext()
		}
		recovery := (<-result).Recovery
		r.mu.Lock()
		defer r.mu.Unlock()
		return strings.Join([]string{authorization, cookie, recovery}, "|")
	}
	r.grant()
	own, other := r.attach(os.Getpid()), r.attach(os.Getppid())
	for _, c := range [][2]string{
		{send(own, "/api/upload", token, false), "Bearer " + token + "|crumb=1|"},
		{send(own, "/api/x?key="+credential.Placeholder, credential.Placeholder, false), "Bearer " + secret +
			"|crumb=1|The request's URL has Yett's placeholder, which was sent as it is. The secret of api goes only in the header Authorization."},
		{send(other, "/api/upload", token, true), "Bearer " + secret + "||The credential api took the place of the request's own Authorization."},
	} {
		if c[0] != c[1] {
			t.Errorf("got  %s\nwant %s", c[0], c[1])
		}
	}
}

func TestExplainKnowsTheProfile(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.AddCredential(credential.Credential{Name: "github", Kind: credential.GitHub}, secret+"-github")
	for call, want := range map[string]string{
		`POST /graphql {"query":"{viewer{login}}"}`: "is read in personal: its rule is session",
		"POST /repos/acme/app/issues {}":            "The card asks: Open an issue in acme/app? It also offers to allow changes like this in acme/app",
		"POST /user/keys {}":                        "prohibited, so nobody is asked. It makes a key",
	} {
		words := strings.Fields(call)
		trial := wire.Trial{Action: action.Action{Channel: action.HTTP, Operation: words[0], Target: "https://api.github.com" + words[1]}, Content: words[2]}
		if got := must(r, r.Local, wire.Explain, trial).Sentence; !strings.Contains(got, want) {
			t.Errorf("%s: %s", call, got)
		}
	}
}

func TestAProfileThatDoesNotExistIsNeverStored(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	held := must(r, r.Admin, wire.ListCredentials, wire.None{})[0].Credential
	held.Profile = "gihub"
	_, editErr := client.Do(t.Context(), r.Admin, wire.EditCredential, held)
	held.Name, held.URLs = "forge", []string{"https://forge.test"}
	_, addErr := client.Do(t.Context(), r.Admin, wire.AddCredential, wire.NewCredential{Credential: held, Secret: secret})
	for _, err := range []error{editErr, addErr} {
		if !strings.Contains(fmt.Sprint(err), "no profile named gihub") {
			t.Errorf("got %v", err)
		}
	}
}
