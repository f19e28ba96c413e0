// Package page draws the pages that an app's users see. They run no script and
// load nothing.
package page

import (
	"crypto/sha256"
	_ "embed" // for the template and its styles
	"encoding/base64"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"time"

	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/action"
)

var (
	//go:embed page.html
	source string
	//go:embed page.css
	styles string

	pages = template.Must(template.New("page").Funcs(template.FuncMap{
		"styles":  func() template.CSS { return template.CSS(styles) },
		"visible": action.Visible,
		"lines":   action.VisibleLines,
		"span":    Span,
		"left":    func(t time.Time) string { return Span(time.Until(t)) },
	}).Parse(source))

	stylesHash = sha256.Sum256([]byte(styles))
	policy     = "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(stylesHash[:]) +
		"'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

// A Page is a heading and a sentence, then an Ask, or Grants, or links.
type Page struct {
	Site        string
	Mark        Mark
	Title, Text string
	Proof       string // of the sign-in, sent back by every form
	// Account names who has signed in, and SwitchURL leads to another account.
	Account, SwitchURL string

	Ask    *Ask
	Grants []state.Grant
	Link   *Link
	Back   *Link
}

// A Mark is the sign above a page's heading.
type Mark string

// The marks.
const (
	Question Mark = "question"
	Done     Mark = "done"
	Stopped  Mark = "stopped"
)

// A Link is the way on from a page.
type Link struct {
	Text, URL string
	NewTab    bool
}

// An Ask is a request for the user to decide on.
type Ask struct {
	Agent          string
	Verified       bool
	Tool           string
	Subject        string
	Client         string
	Credential     string
	Method, URL    string
	Headers        http.Header
	Body           string
	Expires        time.Time
	Scope          string
	LacksScope     bool
	GrantFor       time.Duration // zero if no grant is on offer
	GrantWillCover []string
}

// Protect sets the headers that keep an answer out of frames, caches and
// Referer headers, and out of reach of a window that opened it.
func Protect(h http.Header) {
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Frame-Options", "DENY")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
}

// Write sends p.
func Write(w http.ResponseWriter, status int, p Page) {
	Protect(w.Header())
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = pages.Execute(w, p) // fails only if the browser has gone
}

// Span words a duration, rounded up: "1 hour", "90 minutes".
func Span(d time.Duration) string {
	n, unit := int(math.Ceil(max(d, time.Second).Minutes())), "minute"
	if n%60 == 0 {
		n, unit = n/60, "hour"
	}
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprint(n, " ", unit)
}
