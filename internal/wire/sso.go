package wire

import "example.com/yett/internal/rules/credential"

// Routes of single sign-on.
var (
	ShowSSO   = Route[None, SSO]{"sso", Auditors}
	SetSSO    = Route[NewSSO, SSO]{"sso/set", Admins}
	RemoveSSO = Route[None, None]{"sso/remove", Admins}

	StartSSO  = Route[None, SSOStart]{"sso/start", Anyone}
	FinishSSO = Route[SSOFinish, SignedIn]{"sso/finish", Anyone}
)

// SSO is how people sign in through an OpenID Connect issuer. With no Issuer, they do not.
type SSO struct {
	Issuer   string `json:"issuer,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	// RedirectURL is what to register at the issuer. The gateway sets it.
	RedirectURL string `json:"redirect_url"`
	// GroupsClaim names the claim that lists a person's groups.
	GroupsClaim string `json:"groups_claim,omitempty"`
	// These are the groups that give each role. A person gets the first that fits.
	Admins    []string `json:"admins,omitempty"`
	Auditors  []string `json:"auditors,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
}

// NewSSO sets single sign-on up. For the same issuer and client, an empty
// ClientSecret keeps the stored one.
type NewSSO struct {
	SSO
	ClientSecret credential.Secret `json:"client_secret,omitempty"`
}

// An SSOStart sends a browser to URL. Only the one that has Secret can finish.
type SSOStart struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// An SSOFinish is what the issuer sent the browser back with, and the start's Secret.
type SSOFinish struct {
	State  string `json:"state"`
	Code   string `json:"code"`
	Secret string `json:"secret"`
}
