package service

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gitwire"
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
func (sub Subject) bodyMethods() (found []string) {
	switch h := sub.Action.Header; {
	case !posts(sub.Action):
	case !sub.unread():
		found, _ = spelling.BodyMethods(h, sub.Body)
	case spelling.Opaque(h):
		found = []string{spelling.AnyMethod}
	}
	return found
}

// Watch returns sub's body as it may be sent. If Terms could not read it, it
// fails short of any field that asks for a method with stricter terms.
func (s *Service) Watch(sub Subject, body io.Reader, length int64) io.Reader {
	if !sub.unread() || sub.Git != nil && gitwire.Plain(sub.Action) {
		return body
	}
	return spelling.Watch(sub.Action.Header, body, length, func(method string) error {
		terms, asked := s.Terms(sub), s.strictest(s.compiled().HTTP(sub.Action.Operation, sub.URL, sub.Action.Header, []string{method}))
		if stricter(terms, asked) != terms {
			return errOverride
		}
		return nil
	})
}

var errOverride = errors.New("it was stopped short of a field, such as _method, that could make the POST an action with a stricter rule; send that method itself")
