package testenv

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// MCPServer returns the script of one of the protocol's reference servers, such as
// "everything" or "filesystem". Node runs it, on standard input and output.
func MCPServer(t testing.TB, name string) string {
	t.Helper()
	pkg := "@modelcontextprotocol/server-" + name
	return filepath.Join(NodeModules(t, pkg), pkg, "dist", "index.js")
}

// MCPOverHTTP starts the reference server "everything" on streamable HTTP. It has no
// sign-in of its own, so each call of the result gives a URL that leads to it past a
// gate, which takes the tokens that admits does and names issuer in its metadata.
func MCPOverHTTP(t testing.TB) (gate func(issuer string, admits func(token string) bool) string) {
	t.Helper()
	addr := FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	cmd := exec.Command(Node(t), MCPServer(t, "everything"), "streamableHttp")
	cmd.Env = []string{"PORT=" + port}
	Serve(t, cmd, addr)
	behind := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
	return func(issuer string, admits func(string) bool) string {
		const metadata = "/.well-known/oauth-protected-resource/mcp"
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch {
			case r.URL.Path == metadata:
				_ = json.NewEncoder(w).Encode(map[string]any{"resource": "http://" + r.Host + "/mcp", "authorization_servers": []string{issuer}, "scopes_supported": []string{"tools"}})
			case !admits(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
				w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+metadata+`"`)
				w.WriteHeader(http.StatusUnauthorized)
			default:
				w.Header().Del("Content-Type")
				behind.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(func() {
			server.CloseClientConnections()
			server.Close()
		})
		return server.URL + "/mcp"
	}
}

// mcpIssuerScript runs oidc-provider as MCP's authorization wants it: clients register
// themselves, PKCE is required, and a token is for one resource.
const mcpIssuerScript = `
import { createServer } from 'node:http';
import Provider from 'oidc-provider';

const [issuer, clientId, secret] = process.argv.slice(2);
const provider = new Provider(issuer, {
  clients: [{ client_id: clientId, client_secret: secret, redirect_uris: [], response_types: [], grant_types: [] }],
  pkce: { required: () => true },
  features: {
    registration: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: { enabled: true, getResourceServerInfo: (_, audience) => ({ scope: 'tools', audience }) },
  },
  rotateRefreshToken: true,
});
createServer({ keepAliveTimeout: 0 }, provider.callback()).listen(new URL(issuer).port, '127.0.0.1');
`

// MCPIssuer starts an OAuthServer at which a person signs in, with Consent. Its own
// client is the resource server, which can only Introspect.
func MCPIssuer(t testing.TB) *OAuthServer {
	t.Helper()
	node, dir, addr := Node(t), t.TempDir(), FreeAddr(t)
	must(t, os.Symlink(NodeModules(t, "oidc-provider"), filepath.Join(dir, "node_modules")))
	s := &OAuthServer{URL: "http://" + addr, TokenURL: "http://" + addr + "/token", ClientID: "resource", ClientSecret: "resource-secret"}
	Serve(t, exec.Command(node, writeFile(t, dir, "server.mjs", mcpIssuerScript), s.URL, s.ClientID, s.ClientSecret), addr)
	return s
}

var promptField = regexp.MustCompile(`name="prompt" value="(\w+)"`)

// Consent fills in the issuer's forms as a person would, starting at address, and
// returns the page on which that ends.
func (s *OAuthServer) Consent(t testing.TB, address string) string {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	defer browser.CloseIdleConnections()
	answer, err := browser.Get(address)
	for {
		must(t, err)
		page, _ := io.ReadAll(answer.Body)
		_ = answer.Body.Close()
		prompt := promptField.FindSubmatch(page)
		if prompt == nil {
			return string(page)
		}
		answer, err = browser.PostForm(answer.Request.URL.String(), url.Values{"prompt": {string(prompt[1])}, "login": {"sre-one"}, "password": {"any"}})
	}
}
