package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestSigV4UploadToARealStore(t *testing.T) {
	t.Parallel()
	h, store := newHome(t), testenv.SeaweedFS(t)
	h.feed(store.AccessKeyID+":"+store.SecretKey, "credential", "add", "s3", "--kind", "sigv4", "--writes", "session", "--url", store.URL,
		"--region", "us-east-1", "--aws-service", "s3", "--env", "AWS_ACCESS_KEY_ID,AWS_SECRET_ACCESS_KEY")
	h.noise("small", 1<<10)
	h.noise("large", 5<<20)
	mentions(t, h.start(h.program(curl(t), "-sS", "-X", "PUT", store.URL+"/bucket")).succeeds(), "AccessDenied")

	sh := h.agentShell()
	sh.approved(h, "curl -fsS -X PUT %s/bucket", store.URL)
	// One is signed by curl with the placeholders, as an SDK would sign it.
	for file, flags := range map[string]string{"small": `--aws-sigv4 aws:amz:us-east-1:s3 -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"`, "large": ""} {
		sh.ok("curl -fsS %s -T %s '%s/bucket/a%%20b/'", flags, file, store.URL)
		sh.ok("curl -fsS '%s/bucket/a%%20b/%s' | cmp - %[2]s", store.URL, file)
	}
}

func TestOAuthTokensFromARealIssuer(t *testing.T) {
	t.Parallel()
	h, issuer := newHome(t), testenv.OAuth(t)
	var tokens testenv.Output
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		scope, active := issuer.Introspect(token)
		fmt.Fprintln(&tokens, token)
		fmt.Fprintf(w, "active=%t scope=%s token=%s\n", active, scope, token)
	}))
	defer api.Close()
	client := issuer.ClientID + ":" + issuer.ClientSecret
	for name, secret := range map[string]string{"client": client, "refresh": client + "\n" + issuer.RefreshToken(t)} {
		h.feed(secret, "credential", "add", name, "--kind", "oauth2", "--url", api.URL+"/"+name, "--token-url", issuer.TokenURL, "--scope", "read")
	}
	sh := h.agentShell()
	// The issuer revokes a grant whose refresh token is used twice, and a lock
	// makes the gateway forget its access tokens.
	for range 2 {
		var output string
		for _, name := range []string{"client", "refresh"} {
			more, _ := sh.approved(h, "curl -fsS -Z --parallel-immediate %s/%s/'[1-3]'", api.URL, name)
			output += more
		}
		if strings.Count(output, "active=true") != 6 {
			t.Fatalf("the issuer does not know every token:\n%s", output)
		}
		omits(t, output, strings.Fields(tokens.String())...)
		h.ok("lock")
		h.ok("unlock")
	}
	// Node asks for a tunnel even to a plain HTTP server.
	output, _ := sh.approved(h, `%s -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' %s/client`, testenv.Node(t), api.URL)
	mentions(t, output, "active=true scope=read")
}
