package channel

import (
	"errors"

	"example.com/yett/internal/secret/mask"
)

// A NotSentError is a failure that came before any of the action had left.
type NotSentError struct{ Err error }

func (e *NotSentError) Error() string { return e.Err.Error() }
func (e *NotSentError) Unwrap() error { return e.Err }

// NotSent reports whether err proves that the action did not reach its target.
// After any other error it may have run.
func NotSent(err error) bool {
	_, ok := errors.AsType[*NotSentError](err)
	return ok
}

// Unsent marks err as a NotSentError.
func Unsent(err error) error { return &NotSentError{err} }

// Masked returns err as it may leave a channel: without m's secrets, and with the
// same answer to NotSent.
func Masked(m *mask.Masker, err error) error {
	if NotSent(err) {
		return Unsent(m.Error(err))
	}
	return m.Error(err)
}
