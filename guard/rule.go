package guard

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/guard/internal/route"
	"example.com/yett/internal/spelling"
)

// maxPeekBytes is the largest body that is searched for a method override, or
// compared with its signed digest.
const maxPeekBytes = 1 << 20

var tiers = []Tier{Low, Medium, High}

// A rule is a Route, ready for use.
type rule struct {
	Route
	pattern   string
	subjectAt int  // the segment that Subject names, or -1
	percent   int  // of subjects for whom it is enforced
	dedicated bool // no lower route has its scope
}

// open reports whether the rule asks for nothing.
func (r *rule) open() bool { return r.Tier == Low && r.Scope == "" && r.Subject == "" }

// sensitive reports whether the rule can call for a step-up or a review.
func (r *rule) sensitive() bool { return r.Tier == High || r.Review }

func (r *rule) strictness() int {
	n := 4 * slices.Index(tiers, r.Tier)
	if r.Review {
		n += 2
	}
	if r.Scope != "" || r.Subject != "" {
		n++
	}
	return n
}

// enforcedFor keeps each subject on one side, in every process, and inside as
// the percentage grows.
func (r *rule) enforcedFor(c *Credential) bool {
	if r.percent == 0 || r.percent == 100 || c == nil {
		return r.percent == 100
	}
	sum := sha256.Sum256([]byte(r.pattern + "\n" + c.Subject))
	return int(binary.BigEndian.Uint32(sum[:])%100) < r.percent
}

// findRules notes each rule that some server might apply to the request, and
// takes the strictest as its own.
func (v *visit) findRules() {
	path, err := route.ReadPath(v.r)
	if err != nil {
		v.rule, v.ambiguous = v.unlisted, err
		return
	}
	methods := route.ReadMethods(v.r)
	v.match(methods, path)
	if slices.Contains(methods, http.MethodPost) {
		v.match(route.WithMethods(methods, v.bodyMethods(path)...), path)
	}
	for _, m := range v.matches {
		if m.Value != v.rule && m.Value.sensitive() {
			v.ambiguous = errors.New("the request can be read as two sensitive routes, by an override or by a body too large to search for one")
		}
	}
}

// rerouted reports whether only an override, which no signature need cover, leads
// to the request's rule.
func (v *visit) rerouted() bool {
	isOwn := func(m route.Match[*rule]) bool { return m.Value == v.rule }
	if isOwn(v.matches[0]) {
		return false
	}
	path, _ := route.ReadPath(&http.Request{URL: v.r.URL})
	return !slices.ContainsFunc(v.routes.Match([]string{strings.ToUpper(v.r.Method)}, path), isOwn)
}

func (v *visit) match(methods []string, path route.Path) {
	v.matches = v.routes.Match(methods, path)
	for i := range v.matches {
		m := &v.matches[i]
		if m.Value == nil {
			m.Value = v.unlisted
		}
		if i == 0 || m.Value.strictness() > v.rule.strictness() {
			v.rule = m.Value
		}
	}
}

// bodyMethods returns what a POST's body may turn it into. It looks only where
// that could matter, and assumes the worst of a body that it cannot read.
func (v *visit) bodyMethods(path route.Path) []string {
	if v.r.ContentLength == 0 || !spelling.IsForm(v.r.Header) && !spelling.IsJSON(v.r.Header) {
		return nil
	}
	other := func(r *rule) bool { return r != v.rule && !r.open() }
	if v.rule.Tier != Low && len(v.routes.Methods(path, other)) == 0 {
		return nil
	}
	v.wantsBody = true
	if body, err := v.peek(maxPeekBytes); err == nil {
		if found, readable := spelling.BodyMethods(v.r.Header, body); readable {
			return found
		}
	}
	// Or an ordinary catch-all would undo each exception to it, such as a sign-in form.
	return v.routes.Methods(path, func(r *rule) bool { return other(r) && (r.sensitive() || !strings.HasPrefix(r.pattern, "/")) })
}

var errNoBody = errors.New("the body is too large, was cut short, or stayed with the proxy")

// peek returns the whole body if it is within limit, and leaves it to be read again.
func (v *visit) peek(limit int64) ([]byte, error) {
	body := v.r.Body
	if v.blind || v.r.ContentLength > limit {
		return nil, errNoBody
	}
	if body == nil || body == http.NoBody {
		return nil, nil
	}
	read, err := io.ReadAll(io.LimitReader(body, limit+1))
	var rest io.Reader = body
	if err != nil {
		rest = failedReader{err}
	}
	v.r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(read), rest), body}
	if err != nil || int64(len(read)) > limit {
		return nil, errNoBody
	}
	return read, nil
}

// failedReader repeats an error, so that a cut body never passes for a whole one.
type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }
