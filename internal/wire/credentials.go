package wire

import (
	"cmp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
)

// Routes of credentials. Those that change one, and also RemoveApprover,
// RemoveSlot and ApplyServices, may be proposed with no proof: as a call on the
// Change channel whose Target is the route's name and whose body is its input.
var (
	ListCredentials = Route[None, []Credential]{"credentials", Agents}
	// AddCredential also answers the Provide cards that the credential fits.
	AddCredential = Route[NewCredential, Credential]{"credentials/add", Admins}
	// EditCredential takes the whole credential, with the Version that was read.
	EditCredential   = Route[credential.Credential, Credential]{"credentials/edit", Admins}
	RotateCredential = Route[Rotation, Credential]{"credentials/rotate", Admins}
	RemoveCredential = Route[Named, None]{"credentials/remove", Admins}

	// Hints works while locked. Given the version that it would give, it
	// answers with the version alone.
	Hints      = Route[Named, RoutingHints]{"hints", Agents}
	AccessList = Route[None, Accessible]{"access", Agents}
)

// A Credential is listed with the service that owns it.
type Credential struct {
	credential.Credential
	Service string `json:"service"`
	// LeadsTo lists its targets, whatever its kind.
	LeadsTo []string `json:"leads_to,omitempty"`
}

// NewCredential has a Secret, or asks that an SSH key be generated.
type NewCredential struct {
	credential.Credential
	Secret   credential.Secret `json:"secret,omitempty"`
	Generate bool              `json:"generate,omitempty"`
}

// A Rotation replaces a secret, as NewCredential gives one.
type Rotation struct {
	Name     string            `json:"name"`
	Secret   credential.Secret `json:"secret,omitempty"`
	Generate bool              `json:"generate,omitempty"`
}

// RoutingHints tell a front door what to send to the gateway. They grant nothing.
type RoutingHints struct {
	Version string `json:"version"`
	Hints   []Hint `json:"hints,omitempty"`
	// Console is the gateway's origin, which a sandbox must not reach.
	Console string `json:"console,omitempty"`
}

// A Hint is the part of a credential that stays readable while locked.
type Hint struct {
	Name    string         `json:"name"`
	Channel action.Channel `json:"channel,omitempty"`
	// Target is that of a kind that a channel has registered.
	Target string   `json:"target,omitempty"`
	URLs   []string `json:"urls,omitempty"`
	// SSH is USER@HOST:PORT.
	SSH string   `json:"ssh,omitempty"`
	Env []string `json:"env,omitempty"`
	// PublicKey is that of an SSH credential's own key.
	PublicKey string `json:"public_key,omitempty"`
	// Profile is the one that the credential names, and Namespace where kubectl starts.
	Profile   string `json:"profile,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// AWSKeyHash is the credential.AWSKeyHash of a sigv4 credential's key id.
	AWSKeyHash string `json:"aws_key_hash,omitempty"`
	// Tools are those that are pinned for an MCP server.
	Tools []credential.Tool `json:"tools,omitempty"`
}

// Accessible is what an agent may ask for. While locked, only hints are known.
type Accessible struct {
	Vault       string            `json:"vault"`
	Credentials []AccessibleEntry `json:"credentials"`
}

// An AccessibleEntry is one credential and its rules. Default is the rule of
// whatever Rules does not name.
type AccessibleEntry struct {
	Hint
	Service string         `json:"service,omitempty"`
	Default action.Rule    `json:"default_rule,omitempty"`
	Rules   []service.Rule `json:"rules,omitempty"`
}

// Targets lists where the credential leads. A feed leads nowhere that an agent can go.
func (h Hint) Targets() []string {
	if one := cmp.Or(h.SSH, h.Target); one != "" {
		return []string{one}
	}
	return h.URLs
}
