package httpcall

import (
	"errors"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"sync"

	"golang.org/x/net/publicsuffix"

	"example.com/yett/internal/secret/mask"
)

// The limits on the cookies of one Jar.
const (
	maxCookies    = 100
	maxCookieSize = 4 << 10
)

// minHiddenCookie is the length from which a cookie is taken to be a secret.
const minHiddenCookie = 16

// A Jar keeps the cookies of one session and one credential. A cookie can stand for the
// credential, so the agent is never given one. The zero Jar is empty.
type Jar struct {
	mu  sync.Mutex
	jar *cookiejar.Jar
	// hidden has an entry for each cookie, with its value if that must be masked. One
	// that scripts may read is often a CSRF token, which the page repeats on purpose.
	hidden map[string]string
	index  *mask.Index // of hidden, or nil
}

// addTo sends the jar's cookies, but for those that r sets itself. It returns what to mask.
func (j *Jar) addTo(r *http.Request) *mask.Index {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.jar == nil {
		return nil
	}
	for _, cookie := range j.jar.Cookies(r.URL) {
		if _, err := r.Cookie(cookie.Name); errors.Is(err, http.ErrNoCookie) {
			r.AddCookie(cookie)
		}
	}
	return j.index
}

// keep stores the cookies that answer r, and returns what to mask if that has changed.
func (j *Jar) keep(r *http.Request, answer *http.Response) *mask.Index {
	if j == nil || len(answer.Header["Set-Cookie"]) == 0 {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.jar == nil {
		j.jar, _ = cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // It never fails.
		j.hidden = map[string]string{}
	}
	changed := false
	for _, cookie := range answer.Cookies() {
		key := r.URL.Host + " " + cookie.Domain + " " + cookie.Path + " " + cookie.Name
		if _, known := j.hidden[key]; len(cookie.Raw) > maxCookieSize || !known && len(j.hidden) == maxCookies {
			continue
		}
		j.jar.SetCookies(r.URL, []*http.Cookie{cookie})
		if !cookie.HttpOnly || len(cookie.Value) < minHiddenCookie {
			cookie.Value = ""
		}
		changed, j.hidden[key] = changed || j.hidden[key] != cookie.Value, cookie.Value
	}
	if !changed {
		return nil
	}
	j.index = mask.NewIndex(mask.Keys(slices.DeleteFunc(slices.Collect(maps.Values(j.hidden)), func(value string) bool { return value == "" })...))
	return j.index
}
