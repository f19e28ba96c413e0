// Package lazyregexp compiles an expression when it is first used. One that is long, or has
// a counted repeat, is costly to compile, and every command would pay for it at its start.
package lazyregexp

import (
	"regexp"
	"sync"
)

// A Regexp gives the compiled expression.
type Regexp func() *regexp.Regexp

// New is regexp.MustCompile, put off.
func New(expression string) Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
