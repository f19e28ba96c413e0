package action_test

import (
	"net/http"
	"testing"

	"example.com/yett/internal/action"
)

func patch() action.Action {
	return action.Action{
		Channel: action.HTTP, Target: "https://api.example.com/v1/routing/eu", Operation: "PATCH",
		Header: http.Header{"X-B": {"2", "1"}, "Accept": {"*/*"}}, Body: action.BodyOf([]byte("{}")),
	}
}

// Receipts commit to the digest, so its encoding must never change.
func TestDigestIsAStoredFormat(t *testing.T) {
	const want = "8c55139726624427eb5e4b1a97bc856cf98e09af2750a5955f4eee43542299e9"
	if got := patch().Digest("ses_1", "billing", 3); got != want {
		t.Errorf("the digest is %s, want %s", got, want)
	}
}

func TestDigestCoversEverything(t *testing.T) {
	digests := map[string]string{
		"nothing":    patch().Digest("ses_1", "billing", 3),
		"session":    patch().Digest("ses_2", "billing", 3),
		"credential": patch().Digest("ses_1", "other", 3),
		"version":    patch().Digest("ses_1", "billing", 4),
		"a boundary": patch().Digest("ses_1b", "illing", 3),
	}
	for name, change := range map[string]func(*action.Action){
		"channel":      func(a *action.Action) { a.Channel = action.Review },
		"target":       func(a *action.Action) { a.Target += "?x" },
		"operation":    func(a *action.Action) { a.Operation = "PUT" },
		"header value": func(a *action.Action) { a.Header.Set("Accept", "text/*") },
		"header order": func(a *action.Action) { a.Header["X-B"] = []string{"1", "2"} },
		"body":         func(a *action.Action) { a.Body = action.BodyOf([]byte("[]")) },
		"streaming":    func(a *action.Action) { a.Body.Streamed = true },
	} {
		a := patch()
		change(&a)
		digests[name] = a.Digest("ses_1", "billing", 3)
	}
	seen := map[string]string{}
	for name, digest := range digests {
		if other, same := seen[digest]; same {
			t.Errorf("changing %s gives the same digest as changing %s", name, other)
		}
		seen[digest] = name
	}
}

func TestVisible(t *testing.T) {
	for _, test := range []struct{ text, line, lines string }{
		{"plain é 日本", "plain é 日本", "plain é 日本"},
		{"a\n\tb\r", `a\n\x09b\x0d`, "a\n\tb\\x0d"},
		{"\x1b[2J\x7f\xff", `\x1b[2J\x7f\xff`, `\x1b[2J\x7f\xff`},
		{"\u202e\u200b\u00a0\u2028", `\u202e\u200b\u00a0\u2028`, `\u202e\u200b\u00a0\u2028`},
		{"\u3164\ufe0f\U000e0041", `\u3164\ufe0f\U000e0041`, `\u3164\ufe0f\U000e0041`},
	} {
		if line, lines := action.Visible(test.text), action.VisibleLines(test.text); line != test.line || lines != test.lines {
			t.Errorf("%q shows as %q and %q, want %q and %q", test.text, line, lines, test.line, test.lines)
		}
	}
}

func TestRequestIDs(t *testing.T) {
	id := action.NewRequestID()
	for text, want := range map[string]bool{id: true, "": false, id + "\n": false, id[:len(id)-1]: false, "REQ" + id[3:]: false} {
		if action.ValidRequestID(text) != want {
			t.Errorf("ValidRequestID(%q) is %t", text, !want)
		}
	}
}
