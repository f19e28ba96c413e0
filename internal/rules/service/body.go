package service

import (
	"errors"
	"io"

	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/rules/httpnorm"
)

func (sub Subject) posts() bool {
	a := sub.Action
	return sub.URL != nil && (a.Body.Streamed || a.Body.Size > 0) && httpnorm.BodyCounts(a.Operation, a.Header)
}

// whole reports whether all of sub's body is at hand.
func (sub Subject) whole() bool {
	return !sub.Action.Body.Streamed && int64(len(sub.Body)) >= sub.Action.Body.Size
}

// bodyMethods returns the methods that sub's body is known to ask for.
func (sub Subject) bodyMethods() []string {
	if !sub.posts() {
		return nil
	}
	return httpnorm.BodyMethods(sub.Action.Header, sub.Body, sub.whole())
}

// Watch returns sub's body as it may be sent. If Terms could not read it, it
// fails short of any field that asks for a method with stricter terms.
func (s *Service) Watch(sub Subject, body io.Reader, length int64) io.Reader {
	if a := sub.Action; !sub.posts() || sub.whole() && !httpnorm.IsEncoded(a.Header) || sub.Git != nil && gitwire.Plain(a) {
		return body
	}
	return httpnorm.Watch(sub.Action.Header, body, length, func(method string) error {
		terms, asked := s.Terms(sub), s.judge().strictest(s.compiled().HTTP(sub.Action.Operation, sub.URL, sub.Action.Header, []string{method}))
		if stricter(terms, asked) != terms {
			return errOverride
		}
		return nil
	})
}

var errOverride = errors.New("it was stopped short of a field, such as _method, that could make the call an action with a stricter rule; send that method itself")
