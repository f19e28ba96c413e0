package console_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"

	"example.com/yett/internal/action"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func wantRows(tab *consoletest.Tab, count int) {
	tab.Until(fmt.Sprint(count, " rows"), `(n) => !document.querySelector('.loading') && document.querySelectorAll('.entry').length === n`, count)
}

func back(tab *consoletest.Tab) { consoletest.Eval[bool](tab, `() => (history.back(), true)`) }

// workADay has a real program read under a grant, make two changes and be denied a third.
func (r *rig) workADay() {
	r.runAgent()
	first := r.ask("GET /api/orders")
	r.ApproveNext()
	r.want(first, action.Completed, "")
	for i, line := range []string{"PATCH /admin/orders/7 {}", "DELETE /admin/orders/8"} {
		for j := range 8 {
			r.want(r.ask(fmt.Sprint("GET /api/orders/", 10*i+j)), action.Completed, "")
		}
		change := r.ask(line)
		r.ApproveNext()
		r.want(change, action.Completed, "")
	}
	r.want(r.ask("GET /api/broken"), action.Completed, "")
	denied := r.ask("DELETE /admin/everything")
	gatewaytest.Must(r.t, r.Admin, wire.Deny, wire.Named{Name: r.CardOf(denied).RequestID})
	r.want(denied, action.Denied, action.Rejected)
}

func TestAnAuditorFindsWhatAnExitedAgentChanged(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	history := func() {
		for _, agent := range []string{"claude", "codex", "gemini", "python3"} {
			r.RecordReads(agent, 100_000/8)
			r.Clock.Advance(9 * time.Hour)
		}
		r.Admin = r.SignIn(gatewaytest.Admin)
	}
	history()
	r.workADay()
	r.Restart() // The session is this test's own process, which cannot exit.
	r.Unlock()
	history()
	r.AddApprover("audrey")
	gatewaytest.Must(t, r.Admin, wire.EditApprover, wire.ApproverEdit{Name: "audrey", Auditor: new(true)})
	tab := r.signedIn("audrey")

	tab.Press("Sessions")
	look(t, tab, "past-sessions", "curl on ", "codex on build-01")
	tab.Press("2 changes")
	tab.See("/admin/orders/7", "/admin/orders/8", "Approved once by admin")
	wantRows(tab, 2)

	tab.Press("All")
	look(t, tab, "session", "It made 2 changes and 18 reads. 1 request did not run.", "9 routine reads", "Answered 500")
	tab.Press("its grant")
	look(t, tab, "session-grant", "Calls under this grant", "Granted by admin", "18 calls")
	wantRows(tab, 18)
	tab.Press("its card")
	tab.See("It ran, and the target answered 200.", "Its grant")

	tab.Press("Activity")
	tab.Press("Filters")
	tab.Fill("Agent", "curl")
	tab.Fill("Kind", "change")
	wantRows(tab, 2)
	look(t, tab, "activity-filtered", "curl on ")
	wantCSV(t, tab, "PATCH", "DELETE")
	back(tab)
	tab.See("Answered 500")
	tab.Until("the form to follow the address", `() => document.querySelector('[name=kind]').value === '' && location.hash === '#/activity?agent=curl'`)
	tab.Fill("Search the log", "denied DELETE")
	wantRows(tab, 1)

	tab.Press("Overview")
	look(t, tab, "overview", "100,020", "A single call", "Time to decide")
	tab.Press("30 days")
	tab.Until("a bar for each day", `() => document.querySelector('.bars').children.length === 30`)
	look(t, tab, "overview-month")
}

// wantCSV exports what is listed, and checks how each action starts.
func wantCSV(t *testing.T, tab *consoletest.Tab, methods ...string) {
	t.Helper()
	dir := t.TempDir()
	consoletest.Call(tab, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir})
	tab.Press("Export CSV")
	var lines [][]string
	testenv.Eventually(t, "the export", func() bool {
		file, _ := os.ReadFile(filepath.Join(dir, "yett-activity.csv"))
		lines, _ = csv.NewReader(strings.NewReader(string(file))).ReadAll()
		return len(lines) == 1+len(methods)
	})
	for i, method := range methods {
		if !strings.Contains(strings.Join(lines[1+i], ","), ","+method+" ") {
			t.Errorf("line %d of the export is %q", 1+i, lines[1+i])
		}
	}
}

func TestPagesOfTheLogStayLive(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	for _, page := range []string{"activity/REQUEST", "sessions/SESSION", "activity?search=denied+PAGE"} {
		name := strings.NewReplacer("/", "-", "?search=denied+", "-").Replace(strings.ToLower(page))
		card := r.CardOf(r.ask("DELETE /admin/" + name))
		tab.Go(strings.NewReplacer("REQUEST", card.RequestID, "SESSION", card.SessionID, "PAGE", name).Replace(page))
		tab.Until("the page to load", `() => !document.querySelector('main [aria-busy]')`)
		shown := strings.Count(tab.Text("main"), "Denied")
		gatewaytest.Must(t, r.Admin, wire.Deny, wire.Named{Name: card.RequestID})
		tab.Until("the denial", `(n) => document.querySelector('main').innerText.split('Denied').length - 1 > n`, shown)
	}
}

func TestARuleThatIsAlwaysApprovedIsMarked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addBilling(r.target.URL)
	owner := r.SignIn("sre-one")
	for i := range 5 {
		call := r.ask(fmt.Sprint("PATCH /v1/routing/", i))
		gatewaytest.Must(t, owner, wire.Approve, wire.Approval{RequestID: call.ID, Digest: r.CardOf(call).Digest})
		r.want(call, action.Completed, "")
	}
	tab := r.signedIn("sre-one")
	tab.Go("activity/overview")
	tab.See("Always approved")
	tab.Press("Change payment routing")
	wantRows(tab, 5)
	tab.Go("activity?search=change+routing&kind=change")
	wantRows(tab, 5)
}
