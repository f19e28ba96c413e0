package oidc

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"example.com/yett/internal/identity/botauth"
)

// A Member is a user together with their groups, and the means to ask after them later.
type Member struct {
	User
	Groups []string
	// AuthTime is when they last proved who they are to the issuer.
	AuthTime     time.Time
	RefreshToken string
}

// MemberScopes gives the scopes that a SignIn needs for SignedInMember. Some
// issuers want "groups" among them, and others refuse a scope that they lack.
func (i *Issuer) MemberScopes(ctx context.Context) ([]string, error) {
	e, err := i.endpoints(ctx)
	scopes := []string{"email", "profile", "offline_access"}
	if slices.Contains(e.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return scopes, err
}

// SignedInMember is SignedIn, with the groups that the named claim lists.
func (i *Issuer) SignedInMember(ctx context.Context, s SignIn, code, groupsClaim string) (Member, error) {
	answer, id, err := i.redeem(ctx, s, code)
	if err != nil {
		return Member{}, err
	}
	m, err := i.describe(ctx, answer, id.Subject, groupsClaim)
	m.AuthTime, m.RefreshToken = id.AuthTime.Time(), answer.RefreshToken
	return m, err
}

// Refresh asks the issuer about a member again. The error is Invalid if it no
// longer vouches for them. Whatever the error, the result's RefreshToken is the
// one to use next.
func (i *Issuer) Refresh(ctx context.Context, subject, refreshToken, groupsClaim string) (Member, error) {
	var answer tokens
	e, err := i.endpoints(ctx)
	if err == nil {
		err = i.post(ctx, e.Token, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refreshToken}}, &answer)
	}
	var m Member
	if err == nil {
		m, err = i.describe(ctx, answer, subject, groupsClaim)
	}
	m.RefreshToken = cmp.Or(answer.RefreshToken, refreshToken)
	return m, err
}

// describe reads a member from the ID token. If that lists no groups, as in the
// code flow it need not, the UserInfo endpoint fills in what it left out.
func (i *Issuer) describe(ctx context.Context, answer tokens, subject, groupsClaim string) (Member, error) {
	said := map[string]any{}
	if answer.IDToken != "" {
		id, _, err := i.readJWT(ctx, answer.IDToken)
		if err != nil {
			return Member{}, err
		}
		if id.liveFor(i.ClientID) != nil || id.Subject != subject || !decodeExactly(id.payload, &said) {
			return Member{}, Invalid("the ID token is not for this person and this client")
		}
	}
	if said[groupsClaim] == nil {
		more, err := i.userInfo(ctx, answer.AccessToken, subject)
		if err != nil {
			return Member{}, err
		}
		maps.Copy(said, more)
	}
	m := Member{User: User{Subject: subject, EmailVerified: said["email_verified"] == true}}
	m.Username, _ = said["preferred_username"].(string)
	m.Email, _ = said["email"].(string)
	groups, several := said[groupsClaim].([]any)
	if !several {
		groups = []any{said[groupsClaim]}
	}
	for _, group := range groups {
		if name, ok := group.(string); ok {
			m.Groups = append(m.Groups, name)
		}
	}
	return m, nil
}

// userInfo returns no claims from an issuer that has no such endpoint.
func (i *Issuer) userInfo(ctx context.Context, accessToken, subject string) (said map[string]any, err error) {
	e, err := i.endpoints(ctx)
	if err != nil || e.UserInfo == "" {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.UserInfo, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+accessToken)
	status, body, err := botauth.Fetch(i.client, req)
	switch {
	case err != nil:
		return nil, err
	case status != http.StatusOK || !decodeExactly(body, &said):
		return nil, fmt.Errorf("%s answered %d, and not with a person's claims", e.UserInfo, status)
	case said["sub"] != subject:
		return nil, Invalid("the UserInfo endpoint describes someone else")
	}
	return said, nil
}
