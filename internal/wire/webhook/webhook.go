// Package webhook signs and sends JSON webhooks by the Standard Webhooks
// scheme. It depends on nothing else in Yett.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	idHeader        = "Webhook-Id"
	timeHeader      = "Webhook-Timestamp"
	signatureHeader = "Webhook-Signature"

	minKey = 16
)

// CheckKey reports whether key can sign. A key is either "whsec_" and base64,
// as the scheme's libraries write it, or else is used as it stands.
func CheckKey(key []byte) error {
	if len(key) < minKey {
		return errors.New("a webhook needs a signing key of at least 16 characters")
	}
	_, err := secretOf(key)
	return err
}

func secretOf(key []byte) ([]byte, error) {
	if encoded, ok := bytes.CutPrefix(key, []byte("whsec_")); ok {
		var err error
		if key, err = base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(encoded, "=\r\n")); err != nil {
			return nil, errors.New("the signing key starts with whsec_ but does not go on in base64")
		}
	}
	if len(key) == 0 {
		return nil, errors.New("the signing key is empty")
	}
	return key, nil
}

func signature(h http.Header, body, secret []byte) string {
	mac := hmac.New(sha256.New, secret)
	fmt.Fprintf(mac, "%s.%s.%s", h.Get(idHeader), h.Get(timeHeader), body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Sign adds the three headers to req. It keeps an id that req already has, so
// that a receiver can recognise a retry. A key that fails CheckKey signs nothing.
func Sign(req *http.Request, body, key []byte, now time.Time) {
	if req.Header.Get(idHeader) == "" {
		req.Header.Set(idHeader, "msg_"+rand.Text())
	}
	req.Header.Set(timeHeader, strconv.FormatInt(now.Unix(), 10))
	if secret, err := secretOf(key); err == nil {
		req.Header.Set(signatureHeader, signature(req.Header, body, secret))
	}
}

// Encode returns the body of a webhook: {"type", "timestamp", "data"}.
func Encode(event string, payload any, now time.Time) ([]byte, error) {
	return json.Marshal(struct {
		Type      string    `json:"type"`
		Timestamp time.Time `json:"timestamp"`
		Data      any       `json:"data"`
	}{event, now.UTC(), payload})
}

// Send posts one signed event, as Deliver does.
func Send(ctx context.Context, client *http.Client, url string, key []byte, event string, payload any) error {
	if err := CheckKey(key); err != nil {
		return err
	}
	now := time.Now()
	body, err := Encode(event, payload, now)
	if err != nil {
		return err
	}
	req, err := NewRequest(ctx, url, body)
	if err != nil {
		return err
	}
	Sign(req, body, key, now)
	return Deliver(client, req)
}

// NewRequest returns a POST of JSON. Its error does not quote the URL.
func NewRequest(ctx context.Context, url string, body []byte) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the webhook's address is not a URL")
	}
	req.Header.Set("Content-Type", "application/json")
	return req, nil
}

// A Refusal is an answer other than 2xx.
type Refusal struct {
	Status     int
	RetryAfter time.Duration
}

func (r *Refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", r.Status, http.StatusText(r.Status)))
}

// Deliver sends req and follows no redirect. Its errors leave out the URL, which
// is often a secret, and the answer's body, which might echo it.
func Deliver(client *http.Client, req *http.Request) error {
	direct := *client
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := direct.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		// net/http quotes the parts of an answer that it cannot parse.
		if said, _, quotes := strings.Cut(err.Error(), ` "`); quotes {
			return errors.New(said)
		}
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4096) // so that the connection can be reused
	if resp.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
	return &Refusal{Status: resp.StatusCode, RetryAfter: time.Duration(seconds) * time.Second}
}
