package guard

import (
	"net/http"
	"slices"
	"strings"

	"example.com/yett/internal/platform/lazyregexp"
)

// incidentalHeader matches the headers that an approval leaves out. Each holds
// the credential, describes the client or the connection, or differs between two
// attempts at one request. Every other header may change what the app does.
var incidentalHeader = lazyregexp.New(`(?i)^(` + strings.Join([]string{
	`authorization|proxy-authorization|cookie|dpop|signature(-input|-agent)?|x-[cx]srf-?token|csrf-token|mcp-session-id`,
	`user-agent|referer|origin|dnt|priority|upgrade-insecure-requests|sec-(fetch-.*|ch-.*|gpc)|x-stainless-.*`,
	`date|connection|proxy-connection|keep-alive|te|expect|content-length|accept-encoding|cache-control|pragma`,
	`via|forwarded|x-forwarded-(for|port|proto|server)|x-real-ip|true-client-ip|cdn-loop|cloudfront-.*|x-amz-(cf-id|date)`,
	`cf-(ray|visitor|connecting-ip.*|ip.*)|x-envoy-(attempt-count|expected-rq-timeout-ms|external-address|internal|peer-metadata.*)`,
	`traceparent|tracestate|baggage|b3|x-b3-.*|x-datadog-.*|(sentry|uber|x-amzn|x-cloud|x)-trace(-id|-context)?|newrelic`,
	`(x-|x-ms-client-)?(request|correlation)-(id|start|context)|(x-)?idempotency-key|(x-)?retry-(count|attempt)|amz-sdk-.*`,
}, "|") + `)$`)

// secretHeader matches the headers that an approval covers, but whose values
// nobody is shown.
var secretHeader = lazyregexp.New(`(?i)(^|[-_])(auth|authorization|jwt|assertion|cookie|session|password|passwd|secret|(api|access|private|subscription|auth)[-_]?key)($|[-_])|token$`)

// coveredHeaders returns the headers of h that an approval covers.
func (g *Guard) coveredHeaders(h http.Header) http.Header {
	covered := http.Header{}
	for name, values := range h {
		ignored := slices.ContainsFunc(g.config.IgnoreHeaders, func(n string) bool { return strings.EqualFold(n, name) })
		if !ignored && !incidentalHeader().MatchString(name) {
			covered[name] = slices.Clone(values)
		}
	}
	return covered
}

// hideSecrets replaces the values in h that are not for a person to read.
func hideSecrets(h http.Header) {
	for name := range h {
		if secretHeader().MatchString(name) {
			h[name] = []string{"(hidden)"}
		}
	}
}
