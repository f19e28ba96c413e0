package guard

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/internal/rules/httpnorm"
)

// maxPeekBytes is how much of a body is read before the request is judged: to
// search it for a method override, or to compare it with its signed digest.
const maxPeekBytes = 1 << 20

// ErrLateOverride ends the body of a request that was let through, short of a field
// that would make it one which needs more.
var ErrLateOverride = errors.New("the body was stopped short of a field, such as _method, that leads to a stricter route; put that field first, uncompressed")

var errNoBody = errors.New("the body is too large, was cut short, or stayed with the proxy")

// bodyMayOverride reports whether a field of the body, such as _method, could lead to another rule.
func (v *visit) bodyMayOverride() bool {
	h := v.r.Header
	counts := func(method string) bool { return method == httpnorm.AnyMethod || httpnorm.BodyCounts(method, h) }
	if v.r.ContentLength == 0 || !slices.ContainsFunc(v.methods, counts) || !httpnorm.HasFields(h) {
		return false
	}
	return v.rule.Tier == Low || len(v.methodsTo(v.isOtherRule)) > 0
}

func (v *visit) isOtherRule(r *rule) bool { return r != v.rule && !r.open() }

// bodyMethods returns the methods that the body may turn its request into.
func (v *visit) bodyMethods() []string {
	h := v.r.Header
	if v.wantsBody = true; v.authRequest {
		// Not all, or an ordinary catch-all would undo each exception to it, such as a sign-in form.
		return v.methodsTo(func(r *rule) bool { return v.isOtherRule(r) && (r.sensitive() || !strings.HasPrefix(r.pattern, "/")) })
	}
	start, whole := v.readAhead(maxPeekBytes)
	v.unsearched = !whole || httpnorm.IsEncoded(h)
	return httpnorm.BodyMethods(h, start, whole)
}

// watchBody has the rest of a body searched as the app reads it.
func (v *visit) watchBody() {
	if v.unsearched && v.enforcing {
		v.setBody(httpnorm.Watch(v.r.Header, v.r.Body, v.r.ContentLength, v.allowsLate))
	}
}

// allowsLate judges a method that comes to light when it is too late to ask for
// anything. It passes only if the request has already shown all that it needs.
func (v *visit) allowsLate(method string) error {
	for _, m := range v.matchesOf(withMethods(nil, method)) {
		r, c := m.Value, v.credential
		met := c != nil && !v.rule.open() && !r.sensitive() && c.holds(r.Scope) && v.isSubjectOf(m)
		if !met && !r.open() && r.percent > 0 && !leadsTo(v.matches, r) {
			return ErrLateOverride
		}
	}
	return nil
}

// peek returns the whole body if it is within limit, and leaves it to be read again.
func (v *visit) peek(limit int64) ([]byte, error) {
	if v.authRequest || v.r.ContentLength > limit {
		return nil, errNoBody
	}
	if body, whole := v.readAhead(limit); whole {
		return body, nil
	}
	return nil, errNoBody
}

func (v *visit) readAhead(limit int64) (start []byte, whole bool) {
	var rest io.Reader = v.r.Body
	if rest == nil || rest == http.NoBody {
		return nil, true
	}
	start, err := io.ReadAll(io.LimitReader(rest, limit+1))
	if err != nil {
		rest = failedReader{err}
	}
	v.setBody(io.MultiReader(bytes.NewReader(start), rest))
	return start, err == nil && int64(len(start)) <= limit
}

func (v *visit) setBody(content io.Reader) {
	v.r.Body = struct {
		io.Reader
		io.Closer
	}{content, v.r.Body}
}

// failedReader repeats an error, so that a cut body never passes for a whole one.
type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }
