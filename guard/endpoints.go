package guard

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/yett/internal/action"
)

const (
	ownPrefix    = "/.yett/"
	waitPath     = ownPrefix + "requests/"
	confirmPath  = ownPrefix + "confirm/"
	callbackPath = ownPrefix + "callback"
	grantsPath   = ownPrefix + "grants"
	wellKnown    = "/.well-known/oauth-protected-resource"

	longestWait = 45 * time.Second // below clients' and proxies' own time-outs
)

func (g *Guard) owns(path string) bool {
	return strings.HasPrefix(path, ownPrefix) || g.issuer != nil && (path == wellKnown || path == g.metadata.Path)
}

func (g *Guard) endpoints() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+waitPath+"{id}", g.serveWait)
	mux.HandleFunc("GET "+wellKnown, g.serveMetadata)
	mux.HandleFunc("GET "+wellKnown+"/", g.serveMetadata)
	if g.confirmsByLink {
		mux.HandleFunc("GET "+confirmPath+"{secret}", g.withKey(g.serveConfirmLink))
		mux.HandleFunc("GET "+grantsPath, g.withKey(g.serveGrants))
		mux.HandleFunc("GET "+callbackPath, g.withKey(g.serveCallback))
		mux.HandleFunc("POST "+ownPrefix+"decide", g.withKey(g.serveDecision))
		mux.HandleFunc("POST "+ownPrefix+"revoke", g.withKey(g.serveRevoke))
		// A browser may come back to a form's answer by its address.
		mux.Handle("GET "+ownPrefix+"decide", http.RedirectHandler(grantsPath, http.StatusSeeOther))
		mux.Handle("GET "+ownPrefix+"revoke", http.RedirectHandler(grantsPath, http.StatusSeeOther))
	}
	return mux
}

// serveWait needs no credential: the id is unguessable, and earns only a status.
func (g *Guard) serveWait(w http.ResponseWriter, r *http.Request) {
	patience := longestWait
	if seconds, err := strconv.ParseUint(r.URL.Query().Get("wait_seconds"), 10, 16); err == nil {
		patience = min(patience, time.Duration(seconds)*time.Second)
	}
	var result Result
	h, err := g.loadRequest(r.Context(), r.PathValue("id"))
	if err == nil {
		result, err = g.await(r.Context(), h.subject(), h.id(), patience)
	}
	switch {
	case errors.Is(err, errNoTicket):
		writeJSON(w, http.StatusNotFound, denied(http.StatusNotFound, action.InvalidRequest, action.Resubmit,
			"No request has this id: it is old, or the app has forgotten it. Send it again if it is still wanted."))
	case err != nil:
		answer := g.storeFailed(err)
		answer.Status, answer.RequestID, answer.Next, answer.WaitURL = action.PathUnavailable, r.PathValue("id"), action.Wait, g.originFor(r)+r.URL.EscapedPath()
		answer.Recovery = "The app cannot say where this request stands just now. GET wait_url again shortly."
		writeJSON(w, answer.code, answer)
	default:
		writeJSON(w, http.StatusOK, g.describeResult(r, result))
	}
}

// resource returns the identifier from which a client derived r's URL, for it
// accepts no other (RFC 9728, section 3.3). Where that is the audience, it has the
// audience's own spelling, since clients ask the issuer for tokens by it.
func (g *Guard) resource(r *http.Request) string {
	origin := g.originFor(r)
	if audience, err := url.Parse(g.config.OAuth.Audience); err == nil && originOf(audience) == origin && r.URL.Path == g.metadata.Path {
		return g.config.OAuth.Audience
	}
	return origin + strings.TrimPrefix(r.URL.EscapedPath(), wellKnown)
}

func (g *Guard) serveMetadata(w http.ResponseWriter, r *http.Request) {
	var scopes []string
	for _, r := range g.rules {
		if r.Scope != "" {
			scopes = append(scopes, r.Scope)
		}
	}
	slices.Sort(scopes)
	w.Header().Set("Access-Control-Allow-Origin", "*")
	writeJSON(w, http.StatusOK, struct {
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported,omitempty"`
		Methods  []string `json:"bearer_methods_supported"`
	}{g.resource(r), []string{g.config.OAuth.Issuer}, slices.Compact(scopes), []string{"header"}})
}
