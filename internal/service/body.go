package service

import (
	"net/http"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/spelling"
)

// NeedsBody reports whether a posts fields, so that its terms may depend on
// Subject.Body.
func NeedsBody(a action.Action) bool { return posts(a) && spelling.HasFields(a.Header) }

func posts(a action.Action) bool {
	return a.Channel == action.HTTP && (a.Body.Streamed || a.Body.Size > 0) && strings.EqualFold(a.Operation, http.MethodPost)
}

// unread reports whether sub posts a body that is not all at hand as it will be read.
func (sub Subject) unread() bool {
	a := sub.Action
	return posts(a) && (a.Body.Streamed || int64(len(sub.Body)) < a.Body.Size || spelling.IsEncoded(a.Header))
}

// bodyMethods returns the methods that sub's body is known to ask for.
func (sub Subject) bodyMethods() []string {
	if !posts(sub.Action) || sub.unread() {
		return nil
	}
	found, _ := spelling.BodyMethods(sub.Action.Header, sub.Body)
	return found
}

// covers reports whether terms would be strict enough if sub's body asked for method.
func (s *Service) covers(terms action.Terms, sub Subject, method string) bool {
	asked := s.strictest(s.compiled().HTTP(sub.Action.Operation, sub.URL, sub.Action.Header, []string{method}))
	return stricter(terms, asked) == terms
}
