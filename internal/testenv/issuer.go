package testenv

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// issuerScript runs oidc-provider with a sign-in form that takes any known name.
// A POST to /accounts/NAME sets that person's claims, and null disables them.
const issuerScript = `
import { generateKeyPairSync } from 'node:crypto';
import { createServer } from 'node:http';
import { json, text } from 'node:stream/consumers';
import Provider from 'oidc-provider';

const [issuer, client_id, client_secret, redirect, pushing] = process.argv.slice(2);
const accounts = new Map();
const provider = new Provider(issuer, {
  clients: [{ client_id, client_secret, redirect_uris: [redirect], grant_types: ['authorization_code', 'refresh_token'] }],
  jwks: { keys: [generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })] },
  claims: { email: ['email', 'email_verified'], profile: ['preferred_username'], groups: ['groups'] },
  features: { devInteractions: { enabled: false }, pushedAuthorizationRequests: { enabled: pushing === 'true' } },
  findAccount: (_, sub) => accounts.get(sub) ? { accountId: sub, claims: () => ({ sub, ...accounts.get(sub) }) } : undefined,
  issueRefreshToken: () => true,
  expiresWithSession: () => false,
  rotateRefreshToken: true,
});

async function interact(req, res) {
  const { prompt, session } = await provider.interactionDetails(req, res);
  if (prompt.name === 'consent') {
    const grant = new provider.Grant({ accountId: session.accountId, clientId: client_id });
    grant.addOIDCScope('openid email profile groups');
    return provider.interactionFinished(req, res, { consent: { grantId: await grant.save() } });
  }
  const accountId = new URLSearchParams(await text(req)).get('user');
  if (accounts.get(accountId)) return provider.interactionFinished(req, res, { login: { accountId } });
  res.setHeader('Content-Type', 'text/html');
  res.end('<!doctype html><link rel="icon" href="data:,"><h1>The issuer</h1><form method="post">' +
    '<label for="user">Account</label><input id="user" name="user"><button>Continue</button></form>');
}

const serve = provider.callback();
// A POST that met the closing of an idle connection would not be sent again.
createServer({ keepAliveTimeout: 0 }, async (req, res) => {
  if (req.url.startsWith('/interaction/')) return interact(req, res);
  if (!req.url.startsWith('/accounts/')) return serve(req, res);
  accounts.set(req.url.slice('/accounts/'.length), await json(req));
  res.end();
}).listen(new URL(issuer).port, '127.0.0.1');
`

// An Issuer is npm's oidc-provider, for signing people in to one client. It gives
// groups at its UserInfo endpoint, and rotates refresh tokens.
type Issuer struct {
	URL, ClientID, ClientSecret string

	t        testing.TB
	redirect string
}

// StartIssuer starts an issuer with no accounts.
func StartIssuer(t testing.TB, redirectURL string) *Issuer {
	t.Helper()
	return startIssuer(t, redirectURL, true)
}

// StartPlainIssuer is StartIssuer with no pushed authorization requests.
func StartPlainIssuer(t testing.TB, redirectURL string) *Issuer {
	t.Helper()
	return startIssuer(t, redirectURL, false)
}

func startIssuer(t testing.TB, redirectURL string, pushing bool) *Issuer {
	t.Helper()
	node, dir, addr := Node(t), t.TempDir(), FreeAddr(t)
	i := &Issuer{URL: "http://" + addr, ClientID: "yett", ClientSecret: "the client's secret, Zq7vK2xW9pLm4", t: t, redirect: redirectURL}
	script := filepath.Join(dir, "issuer.mjs")
	i.must(os.Symlink(NodeModules(t, "oidc-provider"), filepath.Join(dir, "node_modules")))
	i.must(os.WriteFile(script, []byte(issuerScript), 0o600))
	Serve(t, exec.Command(node, script, i.URL, i.ClientID, i.ClientSecret, redirectURL, strconv.FormatBool(pushing)), addr)
	return i
}

func (i *Issuer) must(err error) {
	i.t.Helper()
	if err != nil {
		i.t.Fatal(err)
	}
}

// SetAccount makes or changes the account of NAME@example.com.
func (i *Issuer) SetAccount(name string, groups ...string) {
	i.t.Helper()
	i.SetClaims(name, map[string]any{"preferred_username": name, "email": name + "@example.com", "email_verified": true, "groups": groups})
}

// SetClaims sets all that the issuer says of an account. Nil disables it.
func (i *Issuer) SetClaims(account string, claims map[string]any) {
	i.t.Helper()
	body, err := json.Marshal(claims)
	i.must(err)
	resp, err := http.Post(i.URL+"/accounts/"+account, "application/json", bytes.NewReader(body))
	i.must(err)
	i.must(resp.Body.Close())
}

// Browser returns a function that follows a sign-in URL as one browser would,
// keeping its cookies. It types the account's name if the issuer asks, and gives
// the query with which it is sent back.
func (i *Issuer) Browser(account string) func(signInURL string) url.Values {
	jar, err := cookiejar.New(nil)
	i.must(err)
	browser := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}, CheckRedirect: func(req *http.Request, _ []*http.Request) error {
		if strings.HasPrefix(req.URL.String(), i.redirect) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	return func(signInURL string) url.Values {
		i.t.Helper()
		resp, err := browser.Get(signInURL)
		if i.must(err); resp.StatusCode == http.StatusOK {
			i.must(resp.Body.Close())
			resp, err = browser.PostForm(resp.Request.URL.String(), url.Values{"user": {account}})
			i.must(err)
		}
		i.must(resp.Body.Close())
		back, err := resp.Location()
		i.must(err)
		return back.Query()
	}
}
