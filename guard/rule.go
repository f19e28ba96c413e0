package guard

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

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

// asksAs reports whether a request that meets one of the rules has met the other.
func (r *rule) asksAs(other *rule) bool {
	return r.Tier == other.Tier && r.Scope == other.Scope && r.Review == other.Review && r.Service == other.Service
}
