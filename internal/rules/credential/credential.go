// Package credential describes what a secret is for and where it may go.
package credential

import "example.com/yett/internal/action"

// Kind says how a secret is presented to its target.
type Kind string

// The kinds, each with the form in which a person gives its secret.
const (
	Bearer Kind = "bearer" // TOKEN
	Header Kind = "header" // VALUE, and a line more for each further header
	Basic  Kind = "basic"  // USER:PASSWORD
	Query  Kind = "query"  // VALUE
	Path   Kind = "path"   // VALUE
	Body   Kind = "field"  // VALUE
	OAuth2 Kind = "oauth2" // CLIENT_ID:CLIENT_SECRET, then a refresh token on a second line if there is one
	SigV4  Kind = "sigv4"  // ACCESS_KEY_ID:SECRET_ACCESS_KEY[:SESSION_TOKEN]
	GitHub Kind = "github" // TOKEN
	SSHKey Kind = "ssh"    // an unencrypted private key in OpenSSH's PEM form
	// Certificate has a client certificate, and no other secret.
	Certificate Kind = "certificate"
	// Postgres is the password of the database that ParseDatabase reads from Target.
	Postgres Kind = "postgres"
	// Exec gets short-lived tokens from a Plugin. Its secret may be empty.
	Exec Kind = "exec"
	// Feed is the secret URL of an on-call calendar. No agent can use it.
	Feed Kind = "feed"
)

// Writes says what becomes of a credential's calls that may change something.
type Writes string

// The choices. A stored credential has "" for WritesAsk.
const (
	WritesAsk Writes = "ask"
	// WritesSession lets a session's grant cover what would otherwise get a card.
	WritesSession Writes = "session"
	WritesRefuse  Writes = "refuse"
)

// A Credential is everything about a secret but the secret. Anyone may see it.
type Credential struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Version rises with every edit and rotation. An action's digest covers it.
	Version int `json:"version"`
	// Binding is a random id that changes whenever the credential is pointed
	// at other targets. Grants name it, so they outlast a rotation only.
	Binding string `json:"binding"`

	// Profile names the provider's profile. A provider's own hosts get its classes without it.
	Profile string `json:"profile,omitempty"`

	// URLs are the prefixes to which the secret may be sent.
	URLs []string `json:"urls,omitempty"`
	// CA holds PEM certificates that replace the system's roots for its targets.
	CA string `json:"ca,omitempty"`
	// Field is the header, query parameter or body field that carries the secret, or
	// the start of the path that it follows. MoreFields are further secret headers.
	Field      string   `json:"field,omitempty"`
	MoreFields []string `json:"more_fields,omitempty"`
	// ClientCert is set if the secret ends in a client certificate and its key.
	ClientCert bool     `json:"client_cert,omitempty"`
	TokenURL   string   `json:"token_url,omitempty"`
	Scopes     []string `json:"scopes,omitempty"`
	// TokenParams are further parameters of a token request, such as audience=URL.
	TokenParams []string `json:"token_params,omitempty"`
	// AWSRegion and AWSService are read from the host name when empty.
	AWSRegion  string  `json:"aws_region,omitempty"`
	AWSService string  `json:"aws_service,omitempty"`
	Plugin     *Plugin `json:"plugin,omitempty"`
	// Namespace is the one in which kubectl starts under `yett run`. It limits nothing.
	Namespace string `json:"namespace,omitempty"`
	// Sign adds the gateway's Web Bot Auth signature to each call.
	Sign bool `json:"sign,omitempty"`

	SSH *SSHHost `json:"ssh,omitempty"`
	// Target and Options belong to a kind that a channel has registered.
	Target  string            `json:"target,omitempty"`
	Options map[string]string `json:"options,omitempty"`
	// Tools are those of an MCP server that a person has accepted.
	Tools []Tool `json:"tools,omitempty"`

	PerCall bool           `json:"per_call"`
	Writes  Writes         `json:"writes,omitempty"`
	Confirm action.Confirm `json:"confirm"`
	// Env names the variables in which `yett run` puts a placeholder.
	Env []string `json:"env,omitempty"`
}

// An SSHHost is the account that an SSH key opens.
type SSHHost struct {
	User string `json:"user"`
	Host string `json:"host"`
	Port int    `json:"port"`
	// HostKeys say how the server is known. See Pins for their forms.
	HostKeys []string `json:"host_keys,omitempty"`
	// PublicKey is the credential's own, and Certificate a user certificate for it,
	// in authorized_keys form.
	PublicKey   string `json:"public_key,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	// Jump names the SSH credential of the host through which this one is reached.
	Jump string `json:"jump,omitempty"`
}

// A Secret is the hidden part of a credential, in the form that its Kind
// states. It prints as a mask, so that a stray format verb cannot leak it.
type Secret string

func (Secret) String() string { return "[secret]" }

// GoString hides the secret from the %#v verb.
func (Secret) GoString() string { return "[secret]" }
