package proxy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"example.com/yett/guard"
	"example.com/yett/internal/identity/botauth"
)

// whoAmI has the app describe a session or an API key.
type whoAmI struct {
	url        string
	onUpstream bool
	secure     bool     // the app's public origin is HTTPS
	headers    []string // those that may carry a credential
	client     *http.Client
}

func newWhoAmI(v value, upstream *url.URL, origin string) *whoAmI {
	w := &whoAmI{
		secure:  strings.HasPrefix(origin, "https:"),
		headers: []string{"Cookie", "Authorization", "X-Api-Key"},
		client:  botauth.NoRedirects(&http.Client{Transport: newTransport(), Timeout: 5 * time.Second}),
	}
	v.Fields(fields{
		"headers": func(v value) { w.headers = append(w.headers, list(v)...) },
		"whoami": func(v value) {
			if w.onUpstream = strings.HasPrefix(text(v), "/") && upstream != nil; w.onUpstream {
				w.url = strings.TrimSuffix(upstream.String(), "/") + text(v)
			} else {
				w.url = httpURL(v).String()
			}
		},
	}, "whoami")
	return w
}

func (w *whoAmI) describe(r *http.Request) (*guard.Credential, error) {
	ask, err := http.NewRequestWithContext(r.Context(), http.MethodGet, w.url, nil)
	if err != nil {
		return nil, err
	}
	for _, name := range w.headers {
		if values := r.Header.Values(name); len(values) > 0 {
			ask.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	if len(ask.Header) == 0 {
		return nil, nil
	}
	if ask.Header.Set("Accept", "application/json"); w.onUpstream {
		ask.Host = r.Host
	}
	if w.secure { // or an app that insists on HTTPS answers with a redirect
		ask.Header.Set("X-Forwarded-Proto", "https")
	}
	status, body, err := botauth.Fetch(w.client, ask)
	switch {
	case err != nil:
		return nil, err
	case status == http.StatusOK:
		return parseIdentity(body)
	case status >= 500 || status == http.StatusNotFound || status == http.StatusTooManyRequests:
		return nil, fmt.Errorf("session.whoami answered %d", status)
	}
	return nil, nil // a refusal, or a redirect to the sign-in page
}

func parseIdentity(body []byte) (*guard.Credential, error) {
	var answer struct {
		Subject  identifier           `json:"subject"`
		Type     guard.CredentialType `json:"type"`
		Client   string               `json:"client"`
		Scopes   []string             `json:"scopes"`
		AuthTime *jwt.NumericDate     `json:"auth_time"`
		ACR      string               `json:"acr"`
		Actor    guard.Class          `json:"actor"`
	}
	if json.Unmarshal(body, &answer) != nil {
		return nil, errors.New(`session.whoami must answer like {"subject": "42", "scopes": ["a"], "auth_time": SECONDS_SINCE_1970}`)
	}
	if time.Until(answer.AuthTime.Time()) > 24*time.Hour {
		return nil, errors.New("session.whoami gave an auth_time far in the future: give seconds since 1970, not milliseconds")
	}
	return &guard.Credential{
		Type: cmp.Or(answer.Type, guard.Session), Subject: string(answer.Subject), Client: answer.Client, Scopes: answer.Scopes,
		AuthTime: answer.AuthTime.Time(), ACR: answer.ACR, Declares: answer.Actor,
	}, nil
}

// An identifier is a JSON string, or a number such as a database's row id.
type identifier string

func (id *identifier) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(id))
	}
	return json.Unmarshal(data, (*json.Number)(id))
}
