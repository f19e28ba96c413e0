package mcpcall

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
)

const (
	signInTimeout = 5 * time.Minute
	callbackPath  = "/callback"
)

// A SignIn is a person's consent to an MCP server, by OAuth 2.1 with discovery and PKCE.
// It runs where their browser is, and not in the gateway.
type SignIn struct {
	// ClientID and ClientSecret are those of an app that the person has registered. With
	// none, Yett registers itself.
	ClientID, ClientSecret string
	// Port is the loopback port to which the browser returns, or zero for any.
	Port int
	// Scopes replace those that the server asks for.
	Scopes []string
	// Open has the person visit the issuer's page.
	Open func(address string)
}

// Run signs in to c's server, sets c's options for its issuer, and returns its secret. If
// the issuer gives no refresh token, that is the access token, and c has no such options.
func (s SignIn) Run(ctx context.Context, c *credential.Credential) (credential.Secret, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, signInTimeout, errors.New("nobody finished signing in"))
	defer cancel()
	callback, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(s.Port))
	if err != nil {
		return "", err
	}
	defer callback.Close()

	var app *oauth2.Config
	var token *oauth2.Token
	var resource string
	config := s.config(callback, c.CA)
	config.NewTokenSource = func(_ context.Context, found *oauth2.Config, issued *oauth2.Token) (oauth2.TokenSource, error) {
		app, token = found, issued
		return oauth2.StaticTokenSource(issued), nil
	}
	config.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		page, err := url.Parse(args.URL)
		if err != nil || page.Scheme != "https" && page.Scheme != "http" {
			return nil, errors.New("the issuer's sign-in page is not a web page")
		}
		resource = page.Query().Get("resource")
		return s.visit(ctx, page, callback)
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return "", err
	}
	defer config.Client.CloseIdleConnections()
	if err := discoverAndAuthorize(ctx, handler, config.Client, c.Target); err != nil {
		return "", err
	}
	if token.RefreshToken == "" {
		c.Options = nil
		return credential.Secret(token.AccessToken), nil
	} else if strings.Contains(app.ClientID, ":") {
		return "", errors.New("the issuer's id for Yett has a colon, which Yett cannot store: register an app, and give --client-id")
	}
	c.Options = map[string]string{TokenURLOption: app.Endpoint.TokenURL, ResourceOption: resource}
	return credential.Secret(app.ClientID + ":" + app.ClientSecret + "\n" + token.RefreshToken), nil
}

func (s SignIn) config(callback net.Listener, ca string) *auth.AuthorizationCodeHandlerConfig {
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: "http://" + callback.Addr().String() + callbackPath, RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: discoveryClient(ca),
	}
	if len(s.Scopes) > 0 {
		config.ScopeFilter = func([]string) []string { return slices.Clone(s.Scopes) }
	}
	if s.ClientID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Yett", RedirectURIs: []string{config.RedirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return config
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: s.ClientID}
	if s.ClientSecret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: s.ClientSecret}
	}
	return config
}

// discoveryClient follows addresses that a server names, so it dials as the gateway
// would: never a metadata address, and in the clear only on loopback.
func discoveryClient(ca string) *http.Client {
	secure := new(tls.Config)
	if roots, err := x509.SystemCertPool(); err == nil && roots.AppendCertsFromPEM([]byte(ca)) {
		secure.RootCAs = roots
	}
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return channel.Dial(ctx, address, true)
		},
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := channel.DialForTLS(ctx, address)
			if err != nil {
				return nil, err
			}
			config := secure.Clone()
			config.ServerName, _, _ = net.SplitHostPort(address)
			return tls.Client(conn, config), nil
		},
	}}
}

// discoverAndAuthorize calls the server with no token, since its refusal says where to get one.
func discoverAndAuthorize(ctx context.Context, handler *auth.AuthorizationCodeHandler, client *http.Client, server string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server, strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "ping"}`))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	answer, err := client.Do(request)
	if err != nil {
		return err
	}
	_ = answer.Body.Close()
	// Some servers refuse only a tool call. Their metadata is in the usual place.
	err = handler.Authorize(ctx, request, &http.Response{StatusCode: http.StatusUnauthorized, Header: answer.Header, Body: http.NoBody})
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // The rest of its answer could hold a token.
		return fmt.Errorf("the issuer gave no token: it answered %d (%s)", refusal.Response.StatusCode, action.Visible(refusal.ErrorCode))
	} else if err != nil && strings.Contains(err.Error(), "regist") {
		return fmt.Errorf("%w. Register an app with the issuer, and give its --client-id; or use a token, without --oauth", err)
	}
	return err
}

// visit sends the person to the issuer's page, and waits for their browser to come back.
func (s SignIn) visit(ctx context.Context, page *url.URL, callback net.Listener) (*auth.AuthorizationResult, error) {
	asked := page.Query()
	if slices.Contains(strings.Fields(asked.Get("scope")), "offline_access") {
		asked.Set("prompt", "consent") // OpenID Connect gives no refresh token without it.
		page.RawQuery = asked.Encode()
	}
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != callbackPath || r.URL.Query().Get("state") != asked.Get("state") {
			http.Error(w, "This is not the sign-in that Yett is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "Yett has the issuer's answer. Close this page, and go back to your terminal.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(callback) }() // It ends with Shutdown.
	defer func() {
		// A browser may hold a spare connection open, which Shutdown would wait for.
		ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		_, _ = server.Shutdown(ctx), server.Close()
	}()
	s.Open(page.String())
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("the issuer refused: %s", action.Visible(action.Clip(cmp.Or(answer.Get("error_description"), answer.Get("error")), 300)))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
	}
}
