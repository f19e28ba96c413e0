package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire/webhook"
)

// A Message is one notification. Title and Text may hold an agent's words, and
// must hold no body and no secret. Link is the gateway's own.
type Message struct {
	Event  string `json:"-"`
	Title  string `json:"title"`
	Text   string `json:"text"`
	Link   string `json:"link,omitempty"`
	Urgent bool   `json:"urgent"`
}

// The limits are in bytes as sent. Together they fit ntfy's 4,096, and each
// fits Slack's 3,000 characters for a section.
const (
	maxTitle = 300
	maxText  = 2500
	maxLink  = 1000
)

var (
	escapeSlack = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	plainLink   = regexp.MustCompile(`^https?://[-\w.~:/?#\[\]@!$&'()*+,;=%]+$`)
	// linkable matches what chat and phone apps turn into a link unasked.
	linkable = regexp.MustCompile(`://|\.\pL\pL|\d+(\.\d+){3}`)
	defuse   = strings.NewReplacer("://", "[:]//", ".", "[.]").Replace
)

func asIs(s string) string { return s }

// fitted returns m with everything in it visible, escaped and within the limits.
func (m Message) fitted(escape func(string) string) Message {
	m.Title = clip(action.Visible(cmp.Or(m.Title, "Yett")), maxTitle, escape)
	m.Text = clip(action.VisibleLines(m.Text), maxText, escape)
	if !plainLink.MatchString(m.Link) || sentSize(m.Link) > maxLink {
		m.Link = ""
	}
	return m
}

// unlinked returns m with Link as the only thing in it to tap.
func (m Message) unlinked() Message {
	m.Title = linkable.ReplaceAllStringFunc(m.Title, defuse)
	m.Text = linkable.ReplaceAllStringFunc(m.Text, defuse)
	return m
}

// clip escapes s and cuts it to limit, never inside a character or an escape.
func clip(s string, limit int, escape func(string) string) string {
	const more = "…"
	var out strings.Builder
	for _, r := range s {
		piece := escape(string(r))
		if limit -= sentSize(piece); limit < len(more) {
			return out.String() + more
		}
		out.WriteString(piece)
	}
	return out.String()
}

func sentSize(s string) int {
	quoted, _ := json.Marshal(s)
	return len(quoted) - len(`""`)
}

type object = map[string]any

func slackBody(m Message) object {
	m = m.unlinked().fitted(escapeSlack)
	var blocks []object
	for _, text := range []string{m.Title, m.Text} {
		if text != "" {
			blocks = append(blocks, object{"type": "section", "text": object{"type": "plain_text", "text": text, "emoji": false}})
		}
	}
	if m.Link != "" {
		link := "<" + escapeSlack(m.Link) + "|Open in Yett>"
		blocks = append(blocks, object{"type": "section", "text": object{"type": "mrkdwn", "text": link, "verbatim": true}})
	}
	return object{"text": m.Title, "mrkdwn": false, "blocks": blocks, "unfurl_links": false, "unfurl_media": false}
}

func ntfyBody(topic string, m Message) object {
	const usual, high = 3, 4
	m = m.unlinked().fitted(asIs)
	body := object{"topic": topic, "title": m.Title, "message": cmp.Or(m.Text, m.Title), "priority": usual}
	if m.Urgent {
		body["priority"] = high
	}
	if m.Link != "" {
		body["click"] = m.Link
	}
	return body
}

// A letter is a message on its way. Its id and time stay the same through retries.
type letter struct {
	Message
	to, id  string
	written time.Time
	health  *Health // under the Sender's mu
}

func (r Route) request(ctx context.Context, l letter) (*http.Request, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	u, _ := r.address()
	var body []byte // made of strings, so encoding cannot fail
	switch r.Kind {
	case Slack:
		body, _ = json.Marshal(slackBody(l.Message))
	case Ntfy:
		root, topic := path.Split(path.Clean(u.Path))
		u.Path = root
		body, _ = json.Marshal(ntfyBody(topic, l.Message))
	case Webhook:
		body, _ = webhook.Encode(l.Event, struct {
			To string `json:"to,omitempty"`
			Message
		}{l.to, l.fitted(asIs)}, l.written)
	}
	req, err := webhook.NewRequest(ctx, u.String(), body)
	switch {
	case err != nil:
		return nil, err
	case r.Kind == Webhook:
		req.Header.Set("Webhook-Id", l.id)
		webhook.Sign(req, body, []byte(r.key()), time.Now())
	case r.key() != "":
		req.Header.Set("Authorization", "Bearer "+r.key())
	}
	return req, nil
}
