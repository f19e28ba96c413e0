package guard

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/yett/guard/internal/hold"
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
	if g.config.Confirm.Notify != nil {
		mux.HandleFunc("GET "+confirmPath+"{secret}", g.serveConfirmLink)
		mux.HandleFunc("GET "+grantsPath, func(w http.ResponseWriter, r *http.Request) { g.startSignIn(w, r, "") })
		mux.HandleFunc("GET "+callbackPath, g.serveCallback)
		mux.HandleFunc("POST "+ownPrefix+"decide", g.serveDecision)
		mux.HandleFunc("POST "+ownPrefix+"revoke", g.serveRevoke)
	}
	return mux
}

func (g *Guard) ticket(id string) *hold.Ticket[*held] {
	return g.tickets.Find(func(t *hold.Ticket[*held]) bool { return t.ID == id })
}

// serveWait needs no credential: the id is unguessable, and earns only a status.
func (g *Guard) serveWait(w http.ResponseWriter, r *http.Request) {
	t := g.ticket(r.PathValue("id"))
	if t == nil {
		writeJSON(w, http.StatusNotFound, denied(http.StatusNotFound, action.InvalidRequest, action.Resubmit,
			"No request has this id: it is old, or the app has restarted. Send it again if it is still wanted."))
		return
	}
	patience := longestWait
	if seconds, err := strconv.ParseUint(r.URL.Query().Get("wait_seconds"), 10, 16); err == nil {
		patience = min(patience, time.Duration(seconds)*time.Second)
	}
	writeJSON(w, http.StatusOK, g.standing(r, g.tickets.Wait(r.Context(), t, patience)))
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
