package mcpcall

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/rules/credential"
)

const versionHeader = "Mcp-Protocol-Version"

// A refusalError is an HTTP status by which a server turned a request down.
type refusalError struct {
	status       int
	text, advice string
}

func (e *refusalError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s. %s %s", e.status, http.StatusText(e.status), e.text, e.advice))
}

// A sender gives the SDK's requests to the HTTP channel's client, which adds the
// credential, renews OAuth tokens, sends each at most once and masks its answer.
type sender struct {
	client *httpcall.Client
	tap    *tap
	// opener is the call that made the connection, and secret what it was leased.
	opener *channel.Call
	secret credential.Secret
	// unlocked ends when the vault is locked. Nothing is sent after that, not even a goodbye.
	unlocked context.Context
}

func (c *Channel) overHTTP(conn *connection, call *channel.Call, secret credential.Secret) mcp.Transport {
	return &mcp.StreamableClientTransport{
		Endpoint: call.Credential.Target, DisableStandaloneSSE: true, MaxRetries: 2,
		HTTPClient: &http.Client{
			Transport:     &sender{client: c.http, tap: conn.tap, opener: call, secret: secret, unlocked: c.life()},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

func (s *sender) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	x := cmp.Or(exchangeOf(r.Context()), &exchange{call: s.opener})
	if r.Body != nil {
		defer r.Body.Close()
	}
	// Only a POST carries a call. A GET resumes its answer, and says nothing of whether it ran.
	note := func(err error) {
		if r.Method == http.MethodPost {
			x.fail(err)
		}
	}
	if err := context.Cause(s.unlocked); err != nil {
		note(channel.Unsent(err))
		return nil, err
	}
	header := r.Header.Clone()
	if version := s.tap.version.Load(); version != nil { // The SDK tells only a transport that it can see.
		header.Set(versionHeader, *version)
	}
	call := httpcall.Call{
		Credential: asHTTP(x.call.Credential), Secret: s.secret, Mask: x.call.Mask, Length: r.ContentLength,
		Action: action.Action{Channel: action.HTTP, Operation: r.Method, Target: r.URL.String(), Header: header},
	}
	if r.ContentLength > 0 {
		call.Body = r.Body
	}
	answer, err := s.client.Do(r.Context(), call)
	if err != nil {
		note(err)
		return nil, err
	}
	body := s.tap.metered(answer.Body)
	if answer.StatusCode < http.StatusMultipleChoices {
		note(nil)
	} else {
		text, _ := io.ReadAll(io.LimitReader(body, 4<<10))
		body = strings.NewReader(string(text))
		note(statusError(answer, string(text), x.call.Credential.Name))
	}
	return &http.Response{
		StatusCode: answer.StatusCode, Header: answer.Header, ContentLength: -1, Request: r,
		Body: struct {
			io.Reader
			io.Closer
		}{body, answer.Body},
	}, nil
}

// statusError words an answer that is no success. After a 5xx, the tool may have run.
func statusError(answer *httpcall.Response, text, name string) error {
	refusal := &refusalError{status: answer.StatusCode}
	if !strings.Contains(answer.Header.Get("Content-Type"), "html") {
		refusal.text = action.Clip(strings.TrimSpace(text), 300)
	}
	switch status := answer.StatusCode; {
	case status >= http.StatusInternalServerError:
		return fmt.Errorf("%v", refusal) //nolint:errorlint // It must not pass for a refusal.
	case status == http.StatusUnauthorized:
		refusal.advice = "If that goes on, an admin renews the credential with `yett credential rotate " + name + "`."
	case status < http.StatusBadRequest:
		refusal.advice = "Yett follows no redirect with a credential. This one leads to " + action.Clip(answer.Header.Get("Location"), 200)
	}
	return refusal
}
