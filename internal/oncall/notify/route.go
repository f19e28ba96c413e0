// Package notify tells people, by Slack, ntfy or a signed webhook, that
// something waits for them. A message carries a link, never the power to approve.
package notify

import (
	"errors"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire/webhook"
)

// Kind is the service at the end of a route.
type Kind string

// The kinds.
const (
	Slack   Kind = "slack"
	Ntfy    Kind = "ntfy"
	Webhook Kind = "webhook"
)

// A Route is one way to reach a person.
type Route struct {
	Kind Kind `json:"kind"`
	// URL is a secret: whoever has it can post there. For ntfy it ends in the topic.
	URL credential.Secret `json:"url"`
	// Key signs a webhook. For ntfy it is an access token, and optional.
	Key credential.Secret `json:"key,omitempty"`
}

var (
	topicName = regexp.MustCompile(`^[-_A-Za-z0-9]{1,64}$`)
	tokenForm = regexp.MustCompile(`^[!-~]*$`)
)

// Check reports what keeps r from being used. It quotes neither URL nor key.
func (r Route) Check() error {
	u, err := r.address()
	if err != nil || u.Hostname() == "" {
		return errors.New("the notification address is not a URL; it should start with https://")
	}
	if u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(u.Hostname())) {
		return errors.New("the notification address must use https, unless it is on this machine")
	}
	switch r.Kind {
	case Slack:
		if r.key() != "" {
			return errors.New("a Slack route takes no key; its URL is the secret")
		}
	case Ntfy:
		if !topicName.MatchString(path.Base(u.Path)) {
			return errors.New("an ntfy address must end in a topic of up to 64 letters, digits, - and _")
		}
		if !tokenForm.MatchString(r.key()) {
			return errors.New("the ntfy token holds a space or an unusual character; give the token alone")
		}
	case Webhook:
		return webhook.CheckKey([]byte(r.key()))
	default:
		return errors.New("the kind of notification must be slack, ntfy or webhook")
	}
	return nil
}

// String gives the kind and the host, and nothing secret.
func (r Route) String() string {
	if u, err := r.address(); err == nil && u.Host != "" {
		return action.Visible(string(r.Kind) + " " + u.Host)
	}
	return action.Visible(string(r.Kind))
}

func (r Route) address() (*url.URL, error) { return url.Parse(trim(r.URL)) }

func (r Route) key() string { return trim(r.Key) }

// trim drops what comes with a value that was pasted, or read from a file.
func trim(s credential.Secret) string { return strings.Trim(string(s), "\ufeff \t\r\n") }

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}
