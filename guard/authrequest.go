package guard

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
)

// AuthRequest returns a handler for nginx's auth_request. It judges the request
// that X-Original-Method, X-Original-URI and Host describe, and answers 204 with
// the Caller's headers, 401 or 403. Only the proxy must be able to reach it.
//
// It never sees a body, so it cannot ask a person, and the client sees none of its
// own. With handOver it answers 403 to each request that might need either: the
// proxy then sends the whole request to Wrap's handler.
func (g *Guard) AuthRequest(handOver bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method, uri := r.Header["X-Original-Method"], r.Header["X-Original-Uri"]
		if len(method) != 1 || len(uri) != 1 {
			writeJSON(w, http.StatusForbidden, invalid(http.StatusForbidden, "the proxy must set X-Original-Method and X-Original-URI, once each"))
			return
		}
		u, err := url.ParseRequestURI(uri[0])
		if err != nil {
			writeJSON(w, http.StatusForbidden, invalid(http.StatusForbidden, "the request's URI is malformed"))
			return
		}
		v := g.newVisit(r)
		v.r.Method, v.r.RequestURI, v.r.URL, v.r.ContentLength, v.authRequest = method[0], uri[0], u, -1, true
		v.matchHead()
		observed := v.onlyObserved()
		v.matchBody()
		// nginx cannot drop headers by prefix.
		v.forged = slices.ContainsFunc(slices.Collect(maps.Keys(r.Header)), func(name string) bool { return reserved(name, nil) })
		rollingOut := v.rule.percent > 0 && v.rule.percent < 100 // a refusal would be recorded twice
		if handOver && (v.rule.sensitive() || v.wantsBody || v.ambiguous != nil || v.forged || rollingOut || v.reauthenticating()) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if observed {
			v.observe(nil).SetHeaders(w.Header())
			w.WriteHeader(http.StatusNoContent)
			return
		}
		if refused := v.judge(); refused != nil {
			if handOver || refused.code != http.StatusUnauthorized {
				refused.code = http.StatusForbidden // nginx turns any other into a 500
			}
			v.write(w, refused)
			return
		}
		v.caller.SetHeaders(w.Header())
		w.WriteHeader(http.StatusNoContent)
	})
}
