package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
)

var browser = header("Cookie", browserCookie+"=mine")

// callback opens link, and returns where the issuer sends the browser back to, with these claims changed.
func (g *rig) callback(link string, changed claims) string {
	q := must(url.Parse(g.send("GET "+strings.TrimPrefix(link, appURL), browser).raw.Header().Get("Location"))).Query()
	c := claims{"aud": "guard", "nonce": q.Get("nonce"), "auth_time": time.Now().Unix()}
	maps.Copy(c, changed)
	return callbackPath + "?state=" + q.Get("state") + "&code=" + signJWT(quickKey, "JWT", c)
}

func (g *rig) signIn(link string, changed claims) (page reply, proof string) {
	page = g.send("GET "+g.callback(link, changed), browser)
	if m := regexp.MustCompile(`name="proof" value="(.*?)"`).FindStringSubmatch(page.raw.Body.String()); m != nil {
		proof = m[1]
	}
	return page, proof
}

func (g *rig) answer(proof, form string, from option) int {
	return g.send("POST /.yett/decide", from, body("application/x-www-form-urlencoded", "proof="+proof+"&"+form)).raw.Code
}

func (g *rig) allow(extent string) {
	g.Helper()
	_, proof := g.signIn((<-g.inbox).URL, nil)
	if code := g.answer(proof, "answer=allow&extent="+extent, browser); code != http.StatusOK {
		g.Fatalf("allowing gave %d", code)
	}
}

func (g *rig) wait(r reply) reply { return g.send("GET " + strings.TrimPrefix(r.WaitURL, appURL)) }

func TestAnApprovalCoversOneRequestOnce(t *testing.T) {
	g := newRig(t)
	token, payload := accessToken(stale, ""), body("text/plain", "one")
	first := g.expect(awaiting, "POST /exports?a=1", token, payload, verified)
	if again := g.expect(awaiting, "POST /exports?a=1", token, payload, header("X-Request-Id", "2"), verified); again.RequestID != first.RequestID || len(g.inbox) != 1 {
		t.Fatal("a repeat asked the user again")
	}
	g.allow("once")
	g.expect(awaiting, "POST /exports?a=2", token, payload, verified)
	g.expect(awaiting, "POST /exports?a=1", token, body("text/plain", "two"), verified)
	g.expect(awaiting, "POST /exports?a=1", token, payload, header("X-Tenant", "other"), verified)
	g.expect(awaiting, "POST /exports?a=1", bearer(claims{"client_id": "other"}), payload, verified)
	g.expect(awaiting, "POST /exports?a=1", bearer(claims{"client_id": "app", "sub": "guest"}), payload, verified)

	var through atomic.Int32
	var senders sync.WaitGroup
	for range 16 {
		senders.Go(func() {
			if r := g.send("POST /exports?a=1", token, payload, verified); r.Body == "one" && r.Reached.Get("Yett-Scopes") == "export" {
				through.Add(1)
			}
		})
	}
	senders.Wait()
	var story []Outcome
	for _, r := range g.records() {
		if r.RequestID == first.RequestID {
			story = append(story, r.Outcome)
		}
	}
	if through.Load() != 1 || fmt.Sprint(story) != "[pending pending approved allowed]" || !g.wait(first).ActionStarted {
		t.Errorf("%d got through; the records say %v", through.Load(), story)
	}
}

func TestAnApprovedHeaderCannotBeShed(t *testing.T) {
	g, token, dryRun := newRig(t), accessToken(stale, ""), header("X-Dry-Run", "true")
	g.expect(awaiting, "POST /exports", token, dryRun, verified)
	g.allow("once")
	g.expect(awaiting, "POST /exports", token, dryRun, header("Connection", "close, x-dry-run"), verified)
	g.expect(allowed, "POST /exports", token, dryRun, header("Connection", "close"), verified)
}

func TestOnlyTheUserFreshlySignedInConfirms(t *testing.T) {
	g := newRig(t)
	held := g.expect(awaiting, "POST /password", session(fresh), body("text/plain", "<script>\x1b"), declared)
	link := (<-g.inbox).URL
	if strings.Contains(held.raw.Body.String()+g.log.String(), strings.TrimPrefix(link, appURL+confirmPath)) || g.send("GET "+confirmPath+held.RequestID).raw.Code != http.StatusGone {
		t.Error("the agent can find the user's link")
	}
	for _, wrong := range []claims{{"sub": "guest"}, {"auth_time": time.Now().Unix() - 60}, {"auth_time": nil}, {"nonce": "x"}, {"aud": "other"}} {
		if page, proof := g.signIn(link, wrong); page.raw.Code != http.StatusForbidden || proof != "" {
			t.Errorf("%v got %d", wrong, page.raw.Code)
		}
	}
	page, proof := g.signIn(link, nil)
	if html := page.raw.Body.String(); !strings.Contains(html, `&lt;script&gt;\x1b`) || strings.Contains(html, `value="grant"`) ||
		!strings.Contains(page.raw.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		t.Errorf("the page is %v %s", page.raw.Header(), html)
	}
	proofForGrants := must(g.guard.signingKey(t.Context())).sign("proof", "mine", signInState{Subject: "owner", Issued: time.Now()})
	state := must(url.Parse(g.send("GET "+strings.TrimPrefix(link, appURL), browser).raw.Header().Get("Location"))).Query().Get("state")
	for _, code := range []int{
		g.answer("", "answer=allow", browser), g.answer(state, "answer=allow", browser), g.answer(proofForGrants, "answer=allow", browser),
		g.answer(proof, "answer=allow", header("Cookie", browserCookie+"=other")),
	} {
		if code != http.StatusForbidden && code != http.StatusGone {
			t.Errorf("an answer without proof got %d", code)
		}
	}
	if first, second := g.answer(proof, "answer=deny", browser), g.answer(proof, "answer=allow", browser); first != http.StatusOK || second != http.StatusGone {
		t.Errorf("answering twice gave %d, %d", first, second)
	}
	g.expect("rejected", "POST /password", session(fresh), body("text/plain", "<script>\x1b"), declared)
}

func TestAuthorityEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t)
		export := func(want string) reply {
			t.Helper()
			return g.expect(want, "POST /exports", accessToken(stale, ""), verified)
		}
		held := export(awaiting)
		time.Sleep(5 * time.Minute)
		_, proof := g.signIn((<-g.inbox).URL, nil)
		for g.wait(held).gist() == awaiting {
		}
		if g.wait(held).Status != action.Expired || g.answer(proof, "answer=allow", browser) != http.StatusGone {
			t.Error("a request could be allowed after the agent heard that it expired")
		}
		export(awaiting)
		g.allow("once")
		time.Sleep(6 * time.Minute)
		export(awaiting)

		g.allow("grant")
		export(allowed)
		export(allowed)
		g.expect("insufficient_scope", "POST /exports", bearer(claims{"client_id": "other"}))
		g.expect("insufficient_scope", "POST /exports", bearer(claims{"client_id": "app", "sub": "guest"}))
		g.expect("gateway_unavailable", "POST /transfers", accessToken(stale, ""), verified) // a grant is no review
		time.Sleep(time.Hour)
		export(awaiting)
		g.allow("grant")
		must(0, g.guard.Revoke("owner", "app"))
		export(awaiting)
	})
}

func TestAFailedRecordKeepsTheApproval(t *testing.T) {
	var down atomic.Bool
	g := newRig(t, func(c *Config) {
		c.Gateway.Record = func(context.Context, string, Record) error { return map[bool]error{true: io.EOF}[down.Load()] }
	})
	g.expect(awaiting, "POST /password", session(stale), declared)
	g.allow("once")
	down.Store(true)
	g.expect("audit_unavailable", "POST /password", session(stale), declared)
	down.Store(false)
	g.expect(allowed, "POST /password", session(stale), declared)
}

func TestLimitsOnAsking(t *testing.T) {
	g := newRig(t, func(c *Config) { c.Confirm.Notify = func(context.Context, Confirmation) error { return nil } })
	g.expect("invalid_request", "POST /password", session(fresh), declared, body("text/plain", strings.Repeat("x", maxHeldBytes)))
	for i := range 10 {
		g.expect(awaiting, fmt.Sprint("POST /password?", i), session(fresh), declared)
	}
	g.expect("rate_limited", "POST /password", session(fresh), declared)
	g.expect(reauth, "POST /password", session(stale), inferred)
	g.expect(awaiting, "POST /password", cookie(Credential{Subject: "another"}), declared)

	for _, notify := range []func(context.Context, Confirmation) error{nil, func(context.Context, Confirmation) error { return errors.New("down") }} {
		g := newRig(t, func(c *Config) { c.Confirm.Notify = notify })
		g.expect("approval_path_unavailable", "POST /password", session(fresh), declared)
		g.expect(reauth, "POST /password", session(stale), inferred)
	}
}

func TestTheWebhookIsSigned(t *testing.T) {
	key := []byte("a key for this test alone")
	g := newRig(t, func(c *Config) { c.Confirm = Confirm{Webhook: appURL + "/hook", WebhookKey: key} })
	g.web.HandleFunc("POST app.example.com/hook", func(_ http.ResponseWriter, r *http.Request) {
		data := must(io.ReadAll(r.Body))
		var event struct{ Data Confirmation }
		if err := errors.Join(testenv.VerifyWebhook(r.Header, data, string(key)), json.Unmarshal(data, &event)); err != nil || strings.Contains(string(data), "hidden") {
			t.Errorf("%v: %s", err, data)
		}
		g.inbox <- event.Data
	})
	g.expect(awaiting, "POST /password?hidden", session(stale), declared, body("text/plain", "hidden"))
	g.allow("once")
	g.expect(allowed, "POST /password?hidden", session(stale), declared, body("text/plain", "hidden"))
}

func TestReview(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cards, answers := make(chan Review, 1), make(chan Result)
		g := newRig(t, func(c *Config) {
			c.Gateway = Gateway{Service: "projects", Review: func(_ context.Context, service string, r Review, progress func(Result)) Result {
				r.Route = service + " " + r.Route
				cards <- r
				progress(Result{Status: action.AwaitingHuman, Next: action.Wait, ApprovalURL: "https://console.example.com"})
				return <-answers
			}}
		})
		transfer := func(want string) reply {
			t.Helper()
			return g.expect(want, "POST /transfers", accessToken(stale, "write"), body("text/plain", "all"), verified)
		}
		for i, c := range []struct {
			answer     Result
			wait, then string
		}{
			{Result{Status: action.Expired, Next: action.Resubmit}, "expired", ""},
			{Result{Status: action.OutcomeUnknown, Next: action.Stop}, "system", ""},
			{Result{}, "gateway_unavailable", ""},
			{Result{Status: action.Completed, RequestID: "card"}, "approved", allowed},
			{Result{Status: action.Denied, Reason: action.Rejected}, "rejected", "rejected"},
		} {
			held, card := transfer(awaiting), <-cards
			if card.Route != "projects POST /transfers" || string(card.Body) != "all" || card.Actor.Basis != Verified || card.Credential.Client != "app" ||
				card.Header.Get("Authorization") != "" || card.RequestID != held.RequestID || held.ApprovalURL != "" || len(g.inbox) > 0 {
				t.Errorf("the card is %+v", card)
			}
			if i == 4 && (len(card.Similar) != 1 || card.Similar[0].ReviewID != "card" || card.Similar[0].Excerpt != "all" || card.Similar[0].Outcome != Allowed) {
				t.Errorf("similar requests: %+v", card.Similar)
			}
			answers <- c.answer
			if got := g.wait(held).gist(); got != c.wait {
				t.Errorf("waiting gave %s, want %s", got, c.wait)
			}
			if synctest.Wait(); c.then != "" {
				transfer(c.then)
			}
		}
	})
}

func TestADenialOutranksAGrant(t *testing.T) {
	for _, grantFirst := range []bool{true, false} {
		g, token := newRig(t), accessToken(stale, "")
		g.expect(awaiting, "POST /exports?unwanted", token, verified)
		_, proof := g.signIn((<-g.inbox).URL, nil)
		g.expect(awaiting, "POST /exports?wanted", token, verified)
		if grantFirst {
			g.allow("grant")
		}
		if code := g.answer(proof, "answer=deny", browser); code != http.StatusOK {
			t.Fatalf("denying gave %d", code)
		}
		if !grantFirst {
			g.allow("grant")
		}
		g.expect("rejected", "POST /exports?unwanted", token, verified)
		g.expect(map[bool]string{true: awaiting, false: allowed}[grantFirst], "POST /exports?unwanted&reworded", token, verified)
	}
}

func TestNoApprovalOutlivesItsUseOrARevocation(t *testing.T) {
	g, token := newRig(t), accessToken(stale, "")
	var held []reply
	for _, c := range [][2]string{{"used", "once"}, {"unused", "once"}, {"third", "grant"}} {
		held = append(held, g.expect(awaiting, "POST /exports?"+c[0], token, verified))
		g.allow(c[1])
	}
	g.expect(allowed, "POST /exports?used", token, verified)
	if r := g.wait(held[0]); r.Status != action.Completed {
		t.Errorf("sent under a grant, an approved request is %s", r.Status)
	}
	must(0, g.guard.Revoke("owner", "app"))
	g.expect(awaiting, "POST /exports?used", token, verified)
	g.expect(awaiting, "POST /exports?unused", token, verified)
}

func TestAnApprovalCoversEveryHeaderThatCouldMatter(t *testing.T) {
	for want, names := range map[string]string{
		"shown":   "X-Author X-Export-Key Accept Accept-Language X-Amz-Acl X-Forwarded-Host X-Retry-Policy X-Trace-Level Sec-Target X-Token-Count",
		"hidden":  "X-Api-Key X-Vault-Token X-Client-Secret X-Auth X-Session-Name",
		"ignored": "X-Request-Id Traceparent Accept-Encoding X-Csrf-Token Idempotency-Key X-Forwarded-For",
	} {
		for name := range strings.FieldsSeq(names) {
			g, token := newRig(t), accessToken(stale, "")
			g.expect(awaiting, "POST /exports", token, header(name, "first-value"), verified)
			page, proof := g.signIn((<-g.inbox).URL, nil)
			html := page.raw.Body.String()
			if strings.Contains(html, name+":") != (want != "ignored") || strings.Contains(html, "first-value") != (want == "shown") {
				t.Errorf("%s should be %s", name, want)
			}
			g.answer(proof, "answer=allow", browser)
			if through := g.send("POST /exports", token, header(name, "other"), verified).gist() == allowed; through != (want == "ignored") {
				t.Errorf("with another %s, going through is %v", name, through)
			}
		}
	}
}
