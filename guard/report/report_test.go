package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"example.com/yett/guard"
)

func TestReport(t *testing.T) {
	var lines []string
	add := func(minute int, class, subject, need, outcome, more string) {
		lines = append(lines, fmt.Sprintf(`{"time":"2027-01-01T%02d:%02d:00Z","route":"POST /exports","tier":"high","actor":{"class":%q,"basis":"declared"},`+
			`"subject":%q,"requirement":%q,"outcome":%q,"enforced":true%s}`, minute/60, minute%60, class, subject, need, outcome, more))
	}
	add(0, "human", "a", "reauth", "challenged", `,"request_id":"1"`)
	add(1, "human", "a", "reauth", "challenged", `,"request_id":"2"`)
	add(2, "human", "a", "reauth", "allowed", "")
	add(3, "human", "b", "reauth", "challenged", "")
	add(4, "agent", "c", "user_confirmation", "pending", `,"request_id":"3"`)
	add(5, "agent", "c", "user_confirmation", "pending", `,"request_id":"4"`)
	add(6, "agent", "c", "user_confirmation", "pending", `,"request_id":"3"`)
	add(7, "agent", "c", "user_confirmation", "rejected", `,"request_id":"3"`)
	add(8, "agent", "c", "user_confirmation", "allowed", `,"request_id":"4"`)
	add(9, "agent", "d", "user_confirmation", "pending", `,"enforced":false,"credential":"session","actor":{"name":"x\u001b"}`)
	lines = append(lines, "", `{"time":"2027-01`)
	add(90, "human", "b", "reauth", "allowed", "") // too late to be that challenge's completion

	r, err := Read(strings.NewReader("\ufeff" + strings.Join(lines, "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	const want = `Requests: 10, from 2027-01-01T00:00:00Z to 2027-01-01T01:30:00Z

ROUTE          TIER  ACTOR  REQUESTS  WOULD STOP  COMPLETED  REQUIREMENTS
POST /exports  high  agent  5         1           1/2 (50%)  user_confirmation 5
POST /exports  high  human  5         0           1/2 (50%)  reauth 5

Agents that use users' sessions, and need credentials of their own:

ROUTE          AGENT  BASIS     REQUESTS  USERS
POST /exports  x\x1b  declared  1         1

Lines left out as unreadable: 1, the first being line 12.
`
	if r.String() != want {
		t.Error(r)
	}
}

func TestNoRecords(t *testing.T) {
	if _, err := Read(strings.NewReader("listen: 127.0.0.1:8080\n")); err == nil {
		t.Error("a guard file passed for records")
	}
	r, _ := Read(strings.NewReader(""))
	if got, _ := json.Marshal(r); string(got) != `{"requests":0,"routes":[],"session_reuse":[],"proposed_routes":[],"unreadable_lines":0}` {
		t.Errorf("%s", got)
	}
}

func TestOnlyAnAnsweredConfirmationIsCompleted(t *testing.T) {
	var lines string
	for _, rest := range []string{
		`"pending","request_id":"unanswered"`, `"pending","request_id":"also"`, `"pending","request_id":"granted"`, `"allowed"`,
		`"approved","request_id":"granted","grant":true`, `"allowed","grant":true`, `"allowed","grant":true`, `"allowed","request_id":"other"`,
	} {
		lines += `{"route":"POST /exports","subject":"a","enforced":true,"outcome":` + rest + "}\n"
	}
	if r, _ := Read(strings.NewReader(lines)); r.Rows[0].Asked != 3 || r.Rows[0].Completed != 1 {
		t.Errorf("got %+v", r.Rows[0])
	}
}

func TestProposedRoutesMakeAGuardFile(t *testing.T) {
	var lines string
	for _, request := range []string{
		"GET /projects/1", "HEAD /projects/22", "DELETE /projects/3f2b8c1e-0000-4000-8000-1234567890ab", "GET /", "GET /assets/app.4f3a.js", "GET /assets/a/b.css",
		"POST /login", "POST /users/owner/password", "GET /v2/customers/cus_9s6XKzkNRiz8i3/cards/7", "GET /7/latest", "GET /a/../b", "GET /*", "BREW /pot",
		"POST /api/resetPassword", "POST /api/auth/login", "GET /auth/google/callback", "POST /payments/callback", "GET /styles.css", "POST /mcp deleteUser",
		"POST /mcp delete_project", "POST /mcp list_projects", "POST /mcp x\x1b",
	} {
		words := append(strings.Fields(request), "")
		line, _ := json.Marshal(guard.Record{Route: guard.Unlisted, Method: words[0], Path: words[1], Tool: words[2], Subject: "owner", Outcome: guard.Allowed})
		lines += string(line) + "\n"
	}
	r, _ := Read(strings.NewReader(lines))
	table, block, _ := strings.Cut(r.String(), "routes:\n")
	var file map[string]guard.Tier
	if err := yaml.Unmarshal([]byte(block), &file); err != nil {
		t.Fatal(err, block)
	}
	want := map[string]guard.Tier{
		"GET /projects/{id}": "medium", "DELETE /projects/{id}": "high", "GET /{$}": "medium", "GET /assets/": "low", "POST /login": "low",
		"POST /users/{id}/password": "high", "GET /v2/customers/{id}/cards/{id2}": "medium", "tool delete_project": "high", "tool list_projects": "medium",
		"POST /api/resetPassword": "high", "POST /api/auth/login": "low", "GET /auth/google/callback": "low", "POST /payments/callback": "high",
		"GET /styles.css": "low", "tool deleteUser": "high",
	}
	routes := map[string]guard.Route{}
	for route, tier := range file {
		routes[route] = guard.Route{Tier: tier}
	}
	if _, err := guard.New(guard.Config{Mode: guard.Enforce, Routes: routes}); err != nil || !maps.Equal(file, want) ||
		!strings.Contains(block, "# overlaps") || !strings.Contains(table, "GET /projects/{id} (unlisted)") {
		t.Errorf("%v\n%s", err, r)
	}
}
