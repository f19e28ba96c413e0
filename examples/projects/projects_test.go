package main

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/yett/guard"
	"example.com/yett/guard/report"
)

// The guards restart in the middle of each case.
func TestWorkedCases(t *testing.T) {
	s := newStage(t, "jwt")
	token := s.connect("assistant", "tasks:write")

	t.Log("1. The assistant moves a due date, with tasks:write and no step-up.")
	s.call(204, "PATCH", "/users/owner/tasks/launch", "Authorization", "Bearer "+token.Access, `{"due": "2027-03-01"}`)
	s.restart()
	s.call(204, "PATCH", "/users/owner/tasks/launch", "Authorization", "Bearer "+token.Access, `{"due": "2027-03-01"}`)
	s.call(403, "PATCH", "/users/guest/tasks/launch", "Authorization", "Bearer "+token.Access, `{"due": "2027-03-01"}`)
	s.call(401, "PATCH", "/users/owner/tasks/launch", "Authorization", "Bearer "+token.ID, `{"due": "2027-03-01"}`)

	t.Log("2. It tries an export without export:bulk. The user is asked, and allows it.")
	s.exportOnce(token.Access)
	s.exportUnderGrant(token.Access)

	t.Log("3. An unknown client tries the export with a reused cookie, and meets the app's own prompt.")
	s.exportWithSession()

	if strings.Contains(s.records.String(), token.Access[len(token.Access)-20:]) {
		t.Error("a token is in the records")
	}
	r, err := report.Read(strings.NewReader(s.records.String()))
	s.must(err)
	t.Log("\n", r)
	// The assistant finished two of three confirmations. The sign-in that was
	// asked of the unknown client was finished too, by the user's browser.
	if agent, unknown := r.Rows[0], r.Rows[1]; agent.Asked != 3 || agent.Completed != 2 || unknown.Asked != 1 || unknown.Completed != 1 {
		t.Errorf("completion is wrong: %+v, %+v", agent, unknown)
	}
}

func (s *stage) exportOnce(token string) {
	const body = `{"format": "csv", "note": "<img src=x>` + "\u202e" + `"}`
	held := s.export(403, token, body)
	ask := <-s.inbox
	if held.Status != "awaiting_human_approval" || held.ApprovalURL != "" || ask.Subject != "owner" || ask.RequestID != held.RequestID {
		s.Fatalf("the agent got %+v, and the user %+v", held, ask)
	}
	// The browser is signed in to the issuer already, and must sign in again.
	s.restart()
	s.follow(chromedp.Navigate(ask.URL))
	s.signIn("the issuer")
	s.follow(chromedp.Reload())
	s.restart()
	s.signIn("the issuer")
	s.sees("Planning assistant", "Verified", "POST "+s.origin+"/users/owner/exports", `"note": "<img src=x>\u202e"`, "export:bulk")
	styled, err := chromedp.Run(s.browser, chromedp.Evaluate[bool](`getComputedStyle(document.body).marginLeft == "0px"`))
	if s.must(err); !styled {
		s.Error("the page's own policy blocks its styles")
	}
	s.click("#allow")
	s.sees("Allowed once")
	s.restart()
	if a := s.call(200, "GET", held.WaitURL, "Accept", "application/json", ""); a.Status != "approved" || a.Next != "resubmit" {
		s.Fatalf("waiting gave %+v", a)
	}
	if a := s.export(200, token, body); a.Tasks["launch"] != "2027-03-01" || a.ExportedBy.Basis != guard.Verified {
		s.Fatalf("the export is %+v", a)
	}
}

func (s *stage) exportUnderGrant(token string) {
	s.export(403, token, "")
	s.follow(chromedp.Navigate((<-s.inbox).URL))
	s.signIn("the issuer")
	s.must(chromedp.Do(s.browser, s.pointAt("#grant")))
	s.click("#allow")
	s.sees("Allowed for 1 hour")
	s.export(200, token, "")
	s.restart()
	s.export(200, token, `{"format": "json"}`)

	s.click("#link")
	s.follow(chromedp.Reload())
	s.sees("assistant", "export:bulk", "Signed in as owner")
	s.click(".revoke")
	s.sees("Nothing at the moment")
	s.export(403, token, "") // on each node
	s.export(403, token, "")
	s.follow(chromedp.Navigate((<-s.inbox).URL))
	s.signIn("the issuer")
	s.click("#deny")
	s.sees("Denied")
	if a := s.export(403, token, ""); a.Reason != "rejected" || len(s.inbox) > 0 {
		s.Fatalf("after a refusal the agent got %+v", a)
	}
}

func (s *stage) exportWithSession() {
	s.follow(chromedp.Navigate(s.origin))
	s.signIn("Projects")
	var cookie string
	s.app.mu.Lock()
	for id, session := range s.app.sessions {
		cookie, session.AuthTime = "session="+id, time.Now().Add(-time.Hour)
	}
	s.app.mu.Unlock()
	if a := s.call(401, "POST", "/users/owner/exports", "Cookie", cookie, ""); a.Reason != "reauthentication_required" || a.ReauthURL != "/signin?return_to=%2F" {
		s.Fatalf("the unknown client got %+v", a)
	}
	// Headless Chromium is inferred to be an agent. Its user can still finish.
	s.click("#export")
	s.restart()
	s.signIn("Projects")
	s.click("#export")
	s.sees("2027-03-01", `"class":"agent","basis":"inferred"`)
}

func TestIntrospection(t *testing.T) {
	s := newStage(t, "opaque")
	narrow := s.connect("mobile", "tasks:write")
	if a := s.export(403, narrow.Access, ""); !strings.Contains(a.challenge, `error="insufficient_scope", scope="export:bulk"`) {
		t.Errorf("the challenge is %q", a.challenge)
	}
	token := s.connect("mobile", "export:bulk")
	s.export(200, token.Access, "")
	s.export(401, token.ID, "")

	resp, err := http.PostForm(s.issuer+"/token/revocation", url.Values{"client_id": {"mobile"}, "token": {token.Access}})
	s.must(err)
	resp.Body.Close()
	if a := s.export(401, token.Access, ""); !strings.Contains(a.challenge, "invalid_token") {
		t.Errorf("after revocation the challenge is %q", a.challenge)
	}
}
