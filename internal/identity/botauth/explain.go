package botauth

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"example.com/yett/internal/action"
)

const maxQuoted = 120

var authParam = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*))`)

// Explain returns a recovery sentence for an agent whose request met a step-up
// challenge (RFC 9470), or lacked a scope (RFC 6750) or a signature (RFC 9421),
// and "" for other answers.
func Explain(statusCode int, h http.Header) string {
	if statusCode != http.StatusUnauthorized && statusCode != http.StatusForbidden {
		return ""
	}
	if h.Get("Accept-Signature") != "" {
		return "The target did not accept the request's signature, or wants one. Sending it again will not help: " +
			"ask the credential's owner to add it with --sign, and the target's owner to list this gateway as an agent."
	}
	for _, challenge := range h.Values("Www-Authenticate") {
		params := map[string]string{}
		for _, m := range authParam.FindAllStringSubmatch(challenge[:min(len(challenge), maxHeaderBytes)], -1) {
			if name := strings.ToLower(m[1]); params[name] == "" {
				params[name] = m[2] + m[3]
			}
		}
		switch params["error"] {
		case "insufficient_user_authentication":
			return explainStepUp(params)
		case "insufficient_scope":
			scope := "a scope that this request needs"
			if params["scope"] != "" {
				scope = "the scope " + quote(params["scope"])
			}
			return "The target says that the credential lacks " + scope +
				". Sending it again will not help: ask the credential's owner for a token that has it."
		}
	}
	return ""
}

func explainStepUp(params map[string]string) string {
	wanted := "a stronger or more recent sign-in"
	if age, err := strconv.ParseUint(params["max_age"], 10, 32); err == nil {
		wanted = "a sign-in within the last " + strconv.FormatUint(age, 10) + " seconds"
	}
	if acr := params["acr_values"]; acr != "" {
		wanted += ", at the level " + quote(acr)
	}
	return "The target wants " + wanted + ". Sending it again will not help: " +
		"ask the credential's owner to sign in again and renew the token, or to do this themselves."
}

// quote bounds the target's own text and keeps it between its quotation marks.
func quote(s string) string {
	if len(s) > maxQuoted {
		s = strings.ToValidUTF8(s[:maxQuoted], "") + "…"
	}
	return `"` + strings.ReplaceAll(action.Visible(s), `"`, "'") + `"`
}
