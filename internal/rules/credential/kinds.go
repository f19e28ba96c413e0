package credential

import (
	"errors"
	"maps"
	"slices"

	"example.com/yett/internal/action"
)

// A KindSpec describes a kind of credential that a channel brings. Such a credential
// says where it leads in Target, and anything else in Options.
type KindSpec struct {
	Kind Kind
	// Normalize checks Target and Options, and makes their spelling canonical. It must
	// replace Options to change them.
	Normalize func(*Credential) error
	// CheckSecret stands in for the usual check, which is for one line of MinSecret bytes
	// or more. Hidden lists the parts to mask, if that is not the whole. Both may be nil.
	CheckSecret func(Credential, Secret) (Secret, error)
	Hidden      func(Secret) []string
}

var registeredKinds = map[Kind]KindSpec{}

// RegisterKind adds a kind. channel.Register calls it.
func RegisterKind(spec KindSpec) { registeredKinds[spec.Kind] = spec }

// HTTPKinds lists the kinds with which an agent can make HTTP calls.
func HTTPKinds() []Kind { return slices.Clone(httpKinds) }

func (k Kind) registered() bool { return registeredKinds[k].Normalize != nil }

func (k Kind) check() error {
	known := slices.Concat(httpKinds, []Kind{SSHKey, Feed}, slices.Sorted(maps.Keys(registeredKinds)))
	if slices.Contains(known, k) {
		return nil
	}
	names := make([]string, len(known))
	for i, kind := range known {
		names[i] = string(kind)
	}
	return errors.New("the kind must be " + action.OrList(names))
}

// Targets lists where c's secret may go. A feed has none, since no agent can use it.
func (c Credential) Targets() []string {
	switch {
	case c.SSH != nil:
		return []string{c.SSH.String()}
	case c.Target != "":
		return []string{c.Target}
	}
	return c.URLs
}
