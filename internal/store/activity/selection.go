package activity

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const maxWords = 32

// A selection is a LogQuery that has been checked. The index covers its Filter.
type selection struct {
	audit.Filter
	grant string
	words []string
	// text is reused for each entry that is searched.
	text []byte
}

// A status and its number are one word, or "answered 500" would find /orders/500.
var searchWord = regexp.MustCompile(`(?:answered|exited) \d+|\S+`)

func selectionOf(q wire.LogQuery) (*selection, error) {
	words := searchWord.FindAllString(strings.ToLower(q.Search), maxWords+1)
	if len(words) > maxWords {
		return nil, wire.Errorf(wire.Invalid, "a search has %d words at most", maxWords)
	}
	s := &selection{grant: q.Grant, words: words, Filter: audit.Filter{
		Request: q.Request, Session: q.Session, Service: q.Service, Credential: q.Credential, Person: q.Person, Agent: q.Agent,
		Event: q.Event, Risk: q.Risk, Outcome: q.Outcome, Kind: q.Kind, Since: q.Since, Until: q.Until, Outcomes: q.Outcomes,
	}}
	return s, cmp.Or(
		oneOf("outcome", q.Outcome, audit.Outcomes...),
		oneOf("kind", q.Kind, audit.Read, audit.Change, audit.Refusal),
		oneOf("risk", q.Risk, action.Routine, action.Bounded, action.HighImpact),
	)
}

func oneOf[T ~string](name string, given T, choices ...T) error {
	if given == "" || slices.Contains(choices, given) {
		return nil
	}
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	return wire.Errorf(wire.Invalid, "the %s must be one of: %s", name, strings.Join(names, ", "))
}

// selects applies all but the Filter.
func (s *selection) selects(e *audit.Entry) bool {
	return (!s.Outcomes || !slices.Contains(housekeeping, e.Event)) && (s.grant == "" || s.grant == e.Grant) && s.finds(e)
}

// housekeeping events explain the gateway's own workings, and nobody's actions.
var housekeeping = []audit.Event{
	"vault.swept", "vault.locking", "vault.token_requested", "vault.token_request_ended",
	"session.joined", "session.left", "shift.feed_requested", "shift.feed_read", "sso.check_started", "sso.check_ended",
}

// finds reports whether e has every word, in what it holds or how it is shown.
func (s *selection) finds(e *audit.Entry) bool {
	if len(s.words) == 0 {
		return true
	}
	shown := show(e)
	s.text = append(s.text[:0], e.Data...)
	for _, text := range [...]string{
		shown.Label, shown.Says, string(e.Event), e.Action, e.Name, e.Agent, e.Machine, e.Service, e.Credential,
		e.Requester, e.Owner, e.Approver, e.Role, e.Incident, e.Purpose, e.Scope, string(e.Rule), string(e.Risk),
		string(e.Confirm), string(e.Status), string(e.Reason), e.Detail, e.Stdout, e.Stderr,
	} {
		s.text = append(append(s.text, '\n'), text...)
	}
	// A row joins some fields with these words.
	if e.Machine != "" {
		s.text = append(s.text, "\non"...)
	}
	if e.Credential != "" {
		s.text = append(s.text, "\nwith"...)
	}
	if e.Exact != nil || e.Git != nil || e.Process != nil {
		parts, _ := json.Marshal([]any{e.Exact, e.Git, e.Process}) // They are plain data.
		s.text = append(s.text, parts...)
	}
	text := strings.ToLower(string(s.text))
	return !slices.ContainsFunc(s.words, func(word string) bool { return !strings.Contains(text, word) && !inID(e, word) })
}

// inID passes over a short word, which would turn up in some random id by chance.
func inID(e *audit.Entry, word string) bool {
	return len(word) >= 6 && slices.ContainsFunc([]string{e.RequestID, e.SessionID, e.Grant, e.Exception, e.Digest, e.Executor}, func(id string) bool {
		return strings.Contains(strings.ToLower(id), word)
	})
}
