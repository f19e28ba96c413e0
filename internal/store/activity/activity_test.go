package activity_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/activity"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// A day is a gateway on which one agent has read under a grant, had three changes
// approved and one denied, and let a card expire.
type day struct {
	*gatewaytest.Node
	host, session string
}

func liveADay(t *testing.T) day {
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/broken") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(target.Close)
	d := day{Node: gatewaytest.Start(t), host: strings.TrimPrefix(target.URL, "http://")}
	d.AddCredential(credential.Credential{Name: "shop", URLs: []string{target.URL + "/shop"}}, "sk-0123456789abcdef")
	d.AddCredential(credential.Credential{Name: "orders", URLs: []string{target.URL + "/orders"}, PerCall: true}, "sk-fedcba9876543210")
	agent := d.Local.Session(wire.MCP, 0)
	t.Cleanup(agent.Close)
	call := func(line string, want action.Status, answer func(wire.Card)) {
		method, path, _ := strings.Cut(line, " ")
		c := gatewaytest.Ask(t, agent, gatewaytest.HTTP(method, target.URL+path, ""))
		if answer != nil {
			card := d.CardOf(c)
			d.session = card.SessionID
			answer(card)
		}
		if got := c.Result(t); got.Status != want {
			t.Fatalf("%s gave %+v", line, got)
		}
	}
	approve := func(wire.Card) { d.ApproveNext() }
	call("GET /shop/500", action.Completed, approve)
	call("GET /shop/2", action.Completed, nil)
	call("GET /shop/3", action.Completed, nil)
	call("GET /shop/broken", action.Completed, nil)
	call("DELETE /orders/1", action.Completed, approve)
	call("GET /shop/4", action.Completed, nil)
	call("DELETE /orders/2", action.Completed, approve)
	call("DELETE /orders/3", action.Completed, func(wire.Card) { d.Clock.Advance(40 * time.Second); d.ApproveNext() })
	call("DELETE /orders/4", action.Denied, func(c wire.Card) { gatewaytest.Must(t, d.Admin, wire.Deny, wire.Named{Name: c.RequestID}) })
	call("DELETE /orders/5", action.Expired, func(wire.Card) { d.Clock.Advance(3 * time.Minute) })
	return d
}

func TestWhatAnAgentDid(t *testing.T) {
	t.Parallel()
	d := liveADay(t)
	report := gatewaytest.Must(t, d.Admin, wire.ReportSession, wire.Named{Name: d.session})

	t.Run("summary", func(t *testing.T) {
		got := fmt.Sprint(report.State, " ", report.Reads, report.Changes, report.Refusals, report.Credentials, report.Hosts, report.Approved)
		if want := "live 5 3 2 [{shop 5} {orders 3}] [{" + d.host + " 8}] 4"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if grant, once := report.Approvals[0], report.Approvals[1]; grant.Calls != 5 || grant.RequestID == "" || !strings.HasSuffix(once.What, "/orders/1") || once.Approver != gatewaytest.Admin {
			t.Errorf("the approvals are %+v", report.Approvals)
		}
		listed := gatewaytest.Must(t, d.Admin, wire.LoggedSessions, wire.LogQuery{Agent: strings.ToUpper(report.Agent)}).Sessions
		if len(listed) != 1 || listed[0].SessionID != d.session || listed[0].Changes != 3 || listed[0].Machine == "" {
			t.Errorf("the sessions are %+v", listed)
		}
	})

	t.Run("filters", func(t *testing.T) {
		for _, c := range []struct {
			query wire.LogQuery
			want  string
		}{
			{wire.LogQuery{Kind: audit.Change}, "1 2 3"},
			{wire.LogQuery{Kind: audit.Refusal, Agent: report.Agent}, "4 5"},
			{wire.LogQuery{Agent: "another"}, ""},
			{wire.LogQuery{Outcome: audit.Errored}, "broken"},
			{wire.LogQuery{Outcome: "expired"}, "5"},
			{wire.LogQuery{Credential: "shop", Risk: action.Routine, Outcome: audit.Succeeded}, "500 2 3 4"},
			{wire.LogQuery{Grant: report.Approvals[0].Grant}, "500 2 3 broken 4"},
			{wire.LogQuery{Search: "Answered 500"}, "broken"},
			{wire.LogQuery{Search: " orders  delete DENIED"}, "4"},
			{wire.LogQuery{Search: report.Agent + " on " + report.Machine + " with shop"}, "500 2 3 broken 4"},
			{wire.LogQuery{Session: d.session, Kind: audit.Read, Fold: true}, "500+2 broken 4"},
			{wire.LogQuery{After: report.Size}, ""},
		} {
			var got []string
			c.query.Outcomes = true
			for _, e := range d.Log(c.query) {
				if name := e.Action[strings.LastIndex(e.Action, "/")+1:]; e.Shown != nil && e.Shown.Folded > 0 {
					got = append(got, fmt.Sprint(name, "+", e.Shown.Folded))
				} else if e.RequestID != "" {
					got = append(got, name)
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("%+v found %q, want %q", c.query, got, c.want)
			}
		}
		if _, err := client.Do(t.Context(), d.Admin, wire.ReadLog, wire.LogQuery{Kind: "write"}); !wire.Is(err, wire.Invalid) {
			t.Errorf("an unknown kind gave %v", err)
		}
	})

	today := wire.TrendQuery{Starts: []time.Time{time.Now().Add(-2 * time.Hour).Truncate(time.Hour), time.Now().Add(-time.Hour).Truncate(time.Hour)}}
	t.Run("trends", func(t *testing.T) {
		trends := gatewaytest.Must(t, d.Admin, wire.ReadTrends, today)
		if before, now := trends.Periods[0], trends.Periods[1]; before.Calls+before.Cards != 0 || now.Calls != 8 || now.Cards != 6 || now.Expired != 1 {
			t.Errorf("the periods are %+v", trends.Periods)
		}
		if top := trends.Rules[0]; len(trends.Rules) != 2 || top.Credential != "orders" || [4]int{top.Asked, top.Approved, top.Denied, top.Expired} != [4]int{5, 3, 1, 1} {
			t.Errorf("the rules are %+v", trends.Rules)
		}
		if slow := trends.Decisions[3:]; slow[0].Count+slow[1].Count+slow[2].Count == 0 {
			t.Errorf("the times to decide are %+v", trends.Decisions)
		}
	})

	t.Run("a stranger sees none of it", func(t *testing.T) {
		stranger := d.AddApprover("stranger")
		if _, err := client.Do(t.Context(), stranger, wire.ReportSession, wire.Named{Name: d.session}); !wire.Is(err, wire.NotFound) {
			t.Errorf("the report gave %v", err)
		}
		trends, sessions := gatewaytest.Must(t, stranger, wire.ReadTrends, today), gatewaytest.Must(t, stranger, wire.LoggedSessions, wire.LogQuery{})
		sheet := gatewaytest.Must(t, stranger, wire.ReadCSV, wire.LogQuery{})
		if trends.Periods[1].Calls+len(trends.Rules)+len(sessions.Sessions) > 0 || strings.Contains(sheet.Text, d.session) {
			t.Errorf("they saw %+v, %+v and %s", trends, sessions, sheet.Text)
		}
	})
}

func TestAChangeIsRecordedInTheWordsOfItsCard(t *testing.T) {
	t.Parallel()
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(target.Close)
	n := gatewaytest.Start(t)
	n.AddCredential(credential.Credential{Name: "forge", Profile: "github", URLs: []string{target.URL}}, "sk-0123456789abcdef")
	agent := n.Local.Session(wire.MCP, 0)
	t.Cleanup(agent.Close)
	call := gatewaytest.Ask(t, agent, gatewaytest.HTTP("PUT", target.URL+"/api/v3/repos/acme/app/pulls/42/merge", ""))
	sentence := strings.TrimSuffix(n.ApproveNext().Document.Title, "?")
	call.Result(t)
	found := n.Log(wire.LogQuery{Search: "merge pull request 42", Outcomes: true, Shown: true})
	if len(found) != 1 || found[0].RequestID != call.ID || !strings.HasSuffix(found[0].Shown.Says, sentence) {
		t.Errorf("a search for %q found %+v", sentence, found)
	}
}

func TestNoCellOfCSVIsAFormula(t *testing.T) {
	for given, want := range map[string]string{
		"GET /a?b=-1":         "GET /a?b=-1",
		`=HYPERLINK("x","y")`: `'=HYPERLINK("x","y")`,
		"  +1":                "'  +1",
		"@SUM(A1)":            "'@SUM(A1)",
		"-2":                  "'-2",
		"＝1":                  "'＝1",
		"ls;=cmd":             "ls;'=cmd",
		"\t=1":                `\x09=1`,
		"a\r\n=1":             `a\x0d\n=1`,
	} {
		lines, err := csv.NewReader(strings.NewReader(activity.CSVHeader + activity.CSVLine(audit.Entry{Event: audit.ActionFinished, Action: given}))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		if got := lines[1][slices.Index(lines[0], "action")]; got != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}
