package oidc

import (
	"cmp"
	"slices"
	"strings"
)

// vendorClaims are those by which issuers that predate RFC 9068 say the same things.
type vendorClaims struct {
	OktaClient string `json:"cid"`

	EntraClient string `json:"appid"` // in version 1 tokens; version 2 has azp
	EntraObject string `json:"oid"`
	EntraKind   any    `json:"idtyp"`
	Roles       words  `json:"roles"`

	Auth0Grant words `json:"gty"`
}

func (c *claims) client() string { return cmp.Or(c.ClientID, c.Party, c.OktaClient, c.EntraClient) }

// subject returns who a token's user is, or "" if it does not say.
func (i *Issuer) subject(c *claims) string {
	switch {
	case i.SubjectClaim == "" || i.SubjectClaim == "sub":
		return cmp.Or(c.Subject, c.Username)
	case i.SubjectClaim == "email" && (c.EmailVerified == false || c.EmailVerified == "false"):
		return "" // anyone could have typed it
	}
	return c.chosenSubject
}

// isEntraApp reports whether c is that of an Entra token for an application alone.
// Entra's ID tokens name no client.
func (c *claims) isEntraApp() bool {
	return c.EntraObject != "" && c.client() != "" && c.Scp == nil && c.Scope == nil &&
		(c.Roles != nil || c.EntraKind == "app" || c.Subject == c.EntraObject)
}

func (c *claims) isAuth0Machine() bool {
	return c.client() != "" && c.Subject == c.client()+"@clients" || slices.Contains(list(c.Auth0Grant), "client-credentials")
}

// isMachine reports whether the token's client acts for itself.
func (c *claims) isMachine() bool {
	client := c.client()
	keycloak := c.Type == "Bearer" && strings.EqualFold(c.PreferredUsername, "service-account-"+client)
	return client != "" && (cmp.Or(c.Subject, c.Username, client) == client || keycloak || c.isEntraApp() || c.isAuth0Machine())
}

// scopes takes an Entra application's roles for its scopes. A user's roles are
// not: they say what the user may do, and not what the user let this client do.
func (c *claims) scopes() []string {
	if c.isEntraApp() {
		return list(c.Roles)
	}
	return strings.Fields(strings.Join(append(list(c.Scope), list(c.Scp)...), " "))
}

func (c *claims) looksLikeIDToken() bool {
	switch {
	case c.TokenHash != "" || strings.EqualFold(c.Type, "id") || c.Use == "id":
		return true
	case c.Type == "Bearer": // Keycloak, which may copy the nonce into its access tokens
		return false
	}
	return c.Nonce != "" || c.Scope == nil && c.Scp == nil && !c.isEntraApp() && !c.isAuth0Machine()
}
