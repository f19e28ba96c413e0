// Package consoletest drives the console in real Chromium or Firefox as a person would:
// it finds controls by their words, and presses them with the mouse or the keyboard.
package consoletest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"example.com/yett/internal/testenv"
)

// patience only keeps a broken test from hanging.
const patience = 90 * time.Second

// A Tab is one tab that shows the console. A script error or a breach of the
// content security policy in it fails the test.
type Tab struct {
	// Context is the tab's, for chromedp.
	Context context.Context
	// URL is the console's address.
	URL string

	t        testing.TB
	driver   driver
	keysOnly bool
}

// Open starts a browser with an empty profile, at the width of a desk. The url
// may end in a route, such as a card's. Options go to Chromium.
func Open(t testing.TB, url string, options ...chromedp.ExecAllocatorOption) *Tab {
	t.Helper()
	return open(t, testenv.Browser(t, options...), url)
}

// NewTab opens another tab of the same browser. It shares the sign-in of those
// at the same origin, and has no authenticator.
func (tab *Tab) NewTab(url string) *Tab {
	tab.t.Helper()
	return tab.beside(url)
}

// NewProfile opens a tab that shares nothing with the others: another person's
// browser, without the cost of starting one.
func (tab *Tab) NewProfile(url string) *Tab {
	tab.t.Helper()
	return tab.beside(url, chromedp.WithNewBrowserContext())
}

func (tab *Tab) beside(url string, options ...chromedp.ContextOption) *Tab {
	tab.t.Helper()
	ctx, cancel := chromedp.NewContext(tab.Context, options...)
	tab.t.Cleanup(cancel)
	return open(tab.t, ctx, url)
}

func open(t testing.TB, ctx context.Context, url string) *Tab {
	t.Helper()
	origin, _, _ := strings.Cut(url, "#")
	tab := &Tab{Context: ctx, URL: strings.TrimSuffix(origin, "/"), t: t, driver: chromium{ctx}}
	tab.Desktop()
	// WebAuthn serves only a focused page, and a test has several.
	Call(tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	tab.watchErrors()
	tab.Do(chromedp.Navigate(url))
	return tab
}

func (tab *Tab) watchErrors() {
	var mu sync.Mutex
	var problems []string
	tab.must(chromedp.Listen(tab.Context, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			details, _ := json.Marshal(e.ExceptionDetails)
			problems = append(problems, string(details))
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" && e.Entry.Level == "error" {
				problems = append(problems, e.Entry.Text)
			}
		}
	}))
	tab.t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, problem := range problems {
			tab.t.Errorf("the page reported: %s", problem)
		}
	})
}

func (tab *Tab) must(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

// Do runs chromedp's actions in the tab.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	tab.must(chromedp.Do(tab.Context, steps...))
}

// Call sends the tab a command of the DevTools protocol.
func Call[P, R any](tab *Tab, command cdp.Command[P, R], params P) R {
	tab.t.Helper()
	result, err := chromedp.Call(tab.Context, command, params)
	tab.must(err)
	return result
}

// Eval calls a JavaScript function in the page, and awaits its result.
func Eval[T any](tab *Tab, function string, args ...any) T {
	tab.t.Helper()
	encoded, err := json.Marshal(append([]any{}, args...))
	tab.must(err)
	value, err := tab.driver.eval(fmt.Sprintf("(%s)(...%s)", function, encoded))
	tab.must(err)
	var result T
	tab.must(json.Unmarshal(value, &result))
	return result
}

// Until waits for a JavaScript function to give something truthy.
func (tab *Tab) Until(what, function string, args ...any) {
	tab.t.Helper()
	tab.await(what, func() bool {
		return Eval[bool](tab, "async (...args) => Boolean(await ("+function+")(...args))", args...)
	})
}

func (tab *Tab) await(what string, done func() bool) {
	tab.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(40 * time.Millisecond) {
		if time.Now().After(deadline) {
			tab.t.Fatalf("gave up waiting for %s; the page says:\n%s", what, tab.Text("body"))
		}
	}
}

// Desktop gives the tab the size of a laptop's window.
func (tab *Tab) Desktop() { tab.t.Helper(); tab.Do(chromedp.EmulateViewport(1200, 860)) }

// Phone gives the tab the size of a phone's screen.
func (tab *Tab) Phone() {
	tab.t.Helper()
	tab.Do(chromedp.EmulateViewport(390, 844, chromedp.EmulateMobile))
}

// Go shows a route, such as "inbox/req_…", and keeps the sign-in.
func (tab *Tab) Go(route string) {
	tab.t.Helper()
	Eval[bool](tab, `(hash) => location.hash === hash || new Promise((done) => {
		addEventListener('hashchange', () => done(true), {once: true});
		location.hash = hash;
	})`, "#/"+route)
}

// Text is what a person can read in the first element that matches a selector.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return Eval[string](tab, `(selector) => document.querySelector(selector)?.innerText ?? ''`, selector)
}

// See waits until the page shows each text.
func (tab *Tab) See(texts ...string) { tab.t.Helper(); tab.SeeIn("body", texts...) }

// SeeIn waits until the element that matches a selector shows each text.
func (tab *Tab) SeeIn(selector string, texts ...string) {
	tab.t.Helper()
	for _, text := range texts {
		tab.await(fmt.Sprintf("%q in %s", text, selector), func() bool { return strings.Contains(tab.Text(selector), text) })
	}
}

// Fill sets the field with this label. A list's value is that of its option.
func (tab *Tab) Fill(label, value string) {
	tab.t.Helper()
	if tab.keysOnly {
		tab.fillByKeys(label, value)
		return
	}
	tab.Until("the field "+label, `(label, value) => {
		const field = (`+findField+`)(label);
		if (!field) return false;
		field.value = value;
		return field.dispatchEvent(new Event('change', {bubbles: true}));
	}`, label, value)
}

const findField = `(label) => [...(document.querySelector('dialog[open]') ?? document).querySelectorAll('input, select, textarea')]
	.find((field) => (field.labels[0]?.textContent ?? field.ariaLabel) === label)`
