package testenv

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// oauthScript runs oidc-provider with one client. Its /grant stands in for a
// person's consent: it stores a grant and returns the refresh token.
const oauthScript = `
import { createServer } from 'node:http';
import Provider from 'oidc-provider';

const [issuer, clientId, secret] = process.argv.slice(2);
const provider = new Provider(issuer, {
  clients: [{
    client_id: clientId, client_secret: secret, redirect_uris: ['https://client.example/callback'],
    grant_types: ['client_credentials', 'authorization_code', 'refresh_token'],
  }],
  scopes: ['offline_access', 'read', 'write'],
  features: { clientCredentials: { enabled: true }, introspection: { enabled: true }, devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  rotateRefreshToken: true,
});
const callback = provider.callback();
// A POST that met the closing of an idle connection would not be sent again.
createServer({ keepAliveTimeout: 0 }, async (req, res) => {
  if (req.url !== '/grant') return callback(req, res);
  const accountId = 'sre-one', scope = 'offline_access read write';
  const grant = new provider.Grant({ accountId, clientId });
  grant.addOIDCScope(scope);
  const client = await provider.Client.find(clientId);
  res.end(await new provider.RefreshToken({ accountId, client, scope, grantId: await grant.save(), gty: 'authorization_code' }).save());
}).listen(new URL(issuer).port, '127.0.0.1');
`

// An OAuthServer is npm's oidc-provider, with one client and the scopes read and
// write. It rotates refresh tokens, and revokes a grant whose old one is reused.
type OAuthServer struct {
	URL, TokenURL          string
	ClientID, ClientSecret string
}

// OAuth starts an OAuthServer.
func OAuth(t testing.TB) *OAuthServer {
	t.Helper()
	node, dir, addr := Node(t), t.TempDir(), FreeAddr(t)
	must(t, os.Symlink(NodeModules(t, "oidc-provider"), filepath.Join(dir, "node_modules")))
	s := &OAuthServer{URL: "http://" + addr, TokenURL: "http://" + addr + "/token", ClientID: "yett", ClientSecret: "test-client/secret+1"}
	Serve(t, exec.Command(node, writeFile(t, dir, "server.mjs", oauthScript), s.URL, s.ClientID, s.ClientSecret), addr)
	return s
}

// RefreshToken returns the first refresh token of a new grant.
func (s *OAuthServer) RefreshToken(t testing.TB) string {
	t.Helper()
	token, err := s.post("/grant", nil)
	must(t, err)
	return string(token)
}

// Introspect reports whether the server issued token and still honours it, and
// with what scope. A test's API can call it from a handler.
func (s *OAuthServer) Introspect(token string) (scope string, active bool) {
	var answer struct {
		Active bool
		Scope  string
	}
	body, err := s.post("/token/introspection", url.Values{"token": {token}, "client_id": {s.ClientID}, "client_secret": {s.ClientSecret}})
	if err != nil || json.Unmarshal(body, &answer) != nil {
		return "", false
	}
	return answer.Scope, answer.Active
}

func (s *OAuthServer) post(path string, form url.Values) ([]byte, error) {
	answer, err := http.Post(s.URL+path, "application/x-www-form-urlencoded", strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	return io.ReadAll(answer.Body)
}
