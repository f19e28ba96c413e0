package httpcall

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

const stand = credential.Placeholder

func TestTheSecretGoesOnlyWhereItsCredentialSays(t *testing.T) {
	const key = "12:key-Zx81kQw7Lm2"
	for _, c := range []struct {
		cred                    credential.Credential
		secret                  credential.Secret
		path, contentType, body string
		want, stray             string
	}{
		{credential.Credential{Kind: credential.Header, Field: "A", MoreFields: []string{"B"}}, key + "\nsecond-kQw7Lm2", "/", "", "", "/ [" + key + "] [second-kQw7Lm2] ", ""},
		{credential.Credential{Kind: credential.Path, Field: "/bot"}, key, "/bot1:" + stand + "/send", "", "", "/bot" + key + "/send [] [] ", ""},
		{credential.Credential{Kind: credential.Path, Field: "/k/"}, key, "/k/" + stand + "/" + stand, "", "", "/k/" + key + "/" + stand + " [] [] ", "URL"},
		{credential.Credential{Kind: credential.Body, Field: "k"}, key, "/", formType, "text=" + stand + "&%6B=" + stand, "/ [] [] k=12%3Akey-Zx81kQw7Lm2&text=" + stand, "body"},
		{credential.Credential{Kind: credential.Body, Field: "k"}, key, "/", "application/json", `{"n": 1.50, "x": {"k": "<"}}`, `/ [] [] {"k":"` + key + `","n":1.50,"x":{"k":"<"}}` + "\n", ""},
		{credential.Credential{Kind: credential.Bearer, Profile: "slack"}, key, "/", formType, "token=xoxb-" + stand + "&channel=C1", "/ [] [] channel=C1", ""},
	} {
		var got string
		g := serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			got = fmt.Sprint(r.RequestURI, " ", r.Header["A"], " ", r.Header["B"], " ", string(body))
			_, _ = io.WriteString(w, got)
		})
		c.cred.Name, c.cred.URLs, c.cred.CA = g.cred.Name, g.cred.URLs, g.cred.CA
		g.cred, g.secret = c.cred, c.secret
		call := g.call("POST", c.path, "Content-Type", c.contentType).with(strings.NewReader(c.body), len(c.body))
		_, echo := g.do(t, call)
		if got != c.want || strings.Contains(echo, "kQw7") {
			t.Errorf("%s: the target got %q, and the agent %q", c.cred.Kind, got, echo)
		}
		if notice := strayPlaceholder(c.cred, call.Action, []byte(c.body)); (notice == "") != (c.stray == "") || !strings.Contains(notice, c.stray) {
			t.Errorf("%s: the agent is told %q", c.cred.Kind, notice)
		}
	}
	g := bind(t, "https://api.test")
	g.cred.Kind, g.cred.Field = credential.Path, "/bot"
	for _, path := range []string{"/other/bot" + stand, "/botmine/send"} {
		if err := Check(g.cred, g.call("GET", path).Action); err == nil {
			t.Errorf("%s is taken", path)
		}
	}
}

func TestCookiesStayInTheGateway(t *testing.T) {
	const session = "node01abcdefghij0123456789"
	var got string
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		got = r.Header.Get("Cookie")
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: session, HttpOnly: true, Path: "/"})
		_, _ = io.WriteString(w, session)
	})
	mine := new(Jar)
	for _, c := range []struct {
		jar  *Jar
		want string
	}{{mine, ""}, {mine, "sid=" + session}, {new(Jar), ""}} {
		call := g.call("GET", "/crumb")
		call.Cookies = c.jar
		if response, body := g.do(t, call); got != c.want || strings.Contains(fmt.Sprint(response.Header, body), session) {
			t.Errorf("the target got %q, and the agent %v %q", got, response.Header, body)
		}
	}
}

func TestATokenThatTheTargetIssuedIsKept(t *testing.T) {
	const issued = "eyJhbGciOi.upload-only.c2ln"
	var got string
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		got = r.Header.Get("Authorization") + r.Header.Get(issuedHeader)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"result": {"jwt": "`+issued+`"}}`)
	})
	known := map[string]string{}
	for _, c := range [][2]string{{issued, token}, {issued, issued}, {"one-of-the-users-own", token}} {
		call := g.call("GET", "/", "Authorization", "Bearer "+c[0])
		call.Facts, call.Learn = func(key string) string { return known[key] }, func(key, value string) { known[key] = value }
		call.Action = Strip(g.cred, keepIssued(g.cred, call.Action, call.Facts))
		if g.do(t, call); got != "Bearer "+c[1] || strings.Contains(fmt.Sprint(call.Action), issued) {
			t.Errorf("for %s the target got %s, by %v", c[0], got, call.Action)
		}
	}
}

func TestAClientCertificateServesTheTargetAndItsIssuer(t *testing.T) {
	ca := testenv.NewCA(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/token" {
			_, _ = fmt.Fprintf(w, `{"access_token": "for-%s", "token_type": "bearer"}`, r.FormValue("audience"))
		} else if r.Header.Get("Authorization") != "Bearer for-the-orders-api" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	cert, _ := os.ReadFile(ca.CertFile)
	key, _ := os.ReadFile(ca.KeyFile)
	certificate, err := tls.X509KeyPair(cert, key)
	if err != nil {
		t.Fatal(err)
	}
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	g := bind(t, server.URL)
	g.cred.Kind, g.cred.CA, g.cred.ClientCert = credential.OAuth2, ca.PEM, true
	g.cred.TokenURL, g.cred.TokenParams = server.URL+"/token", []string{"audience=the-orders-api"}
	if g.secret, err = g.cred.CheckSecret(credential.Secret("id:client-secret\r\n" + string(key) + string(cert))); err != nil {
		t.Fatal(err)
	}
	g.client.config.Keeper = &keeper{secret: g.secret}
	if response, _ := g.do(t, g.call("GET", "/orders")); response.StatusCode != http.StatusOK {
		t.Errorf("the target answered %d", response.StatusCode)
	}
}
