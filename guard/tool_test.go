package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

func withTools(c *Config) {
	c.Routes = map[string]Route{
		"tool list_projects":  {Tier: Low},
		"tool rename_project": {Tier: Medium, Scope: "write"},
		"tool delete_project": {Tier: High},
	}
}

func TestAToolIsReadFromTheMessage(t *testing.T) {
	call := func(params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
	}
	remove, list := call(`{"name":"delete_project"}`), call(`{"name":"list_projects"}`)
	g := newRig(t, withTools, func(c *Config) { c.Routes["/"] = Route{Tier: Low} })
	const json = "application/json"
	for want, requests := range map[int][][]option{
		http.StatusOK: {
			{body(json, list)}, {body(json, list), header("Mcp-Name", "=?base64?bGlzdF9wcm9qZWN0cw==?=")}, {body(json, "["+list+"]")}, {body(json, call(`{"name":"unlisted"}`))},
			{body(json, `{"method":"tools/list"}`)}, {body("image/png", strings.Repeat("x", maxMessageBytes+1))}, {body(json, "")},
		},
		http.StatusUnauthorized: {
			{body(json, remove)}, {body("image/png", "\ufeff"+strings.Repeat(" ", 999)+remove)}, {body(json, call(`{"n\u0061me":"Delete\u005fProject"}`))},
		},
		http.StatusForbidden: {{body(json, "["+list+","+call(`{"name":"rename_project"}`)+"]")}},
		http.StatusBadRequest: {
			{body(json, remove), header("Mcp-Name", "list_projects")}, {body(json, list), header("Mcp-Name", "delete_project")},
			{body(json, remove), header("Mcp-Method", "tools/list")}, {body(json, `{"method":"ping"}`), header("Mcp-Method", "tools/call")},
			{body(json, call(`{"name":"delete_project","name":"list_projects"}`))}, {body(json, call(`{"name":"list_projects","Name":"delete_project"}`))},
			{body(json, `{"method":"ping","METHOD":"tools/call","params":{"name":"delete_project"}}`)}, {body(json, call(`["delete_project"]`))},
			{body(json, call(`{"name":"list_projects"},"paramſ":{"name":"delete_project"}`))}, {body(json, "["+list+","+remove+"]")}, {body(json, list+remove)},
			{body(json, remove+strings.Repeat(" ", maxMessageBytes))}, {body(json, "x"), header("Content-Encoding", "gzip")}, {body(json+"; charset=utf-7", list)},
		},
	} {
		for i, with := range requests {
			if r := g.send("POST /mcp", append(with, accessToken(stale, ""))...); r.raw.Code != want {
				t.Errorf("%d, case %d: got %d %.300s", want, i, r.raw.Code, r.raw.Body)
			}
		}
	}
	if r := g.send("POST /mcp", body(json, call(`{"name":"unlisted"}`))); r.raw.Code != http.StatusUnauthorized {
		t.Errorf("an unlisted tool, with no credential, got %d", r.raw.Code)
	}
	scoped := newRig(t, withTools, func(c *Config) { c.MCP = "/mcp" })
	scoped.expect(allowed, "POST /bulk", accessToken(stale, ""), body(json, list+list))
	scoped.expect("invalid_request", "POST /MCP/", accessToken(stale, ""), body(json, list+list))
	if r := scoped.send("POST /mcp", body(json, list)); r.raw.Code != http.StatusUnauthorized {
		t.Errorf("a low tool relaxed its path: %d", r.raw.Code)
	}
}

// The report proposes a route for each unlisted tool in the records.
func TestAServersToolsAreRecordedBeforeAnyIsListed(t *testing.T) {
	g := newRig(t, func(c *Config) { c.Mode, c.MCP, c.Routes = Observe, "/mcp", map[string]Route{"/mcp": {Tier: Medium}} })
	g.expect(allowed, "POST /mcp", accessToken(stale, ""), body("application/json", `{"id":1,"method":"tools/call","params":{"name":"delete_project"}}`))
	g.guard.Close()
	if got := g.records(); len(got) != 1 || got[0].Route != Unlisted || got[0].Tool != "delete_project" {
		t.Errorf("the records are %+v", got)
	}
}

func TestLookingLikeAToolCallGainsNothing(t *testing.T) {
	call := func(id, more string) option {
		return body("application/json", `{"id":`+id+more+`,"method":"tools/call","params":{"name":"delete_project"}}`)
	}
	g := newRig(t, withTools, func(c *Config) { c.Routes["POST /close-account"] = Route{Tier: High} })
	g.expect(awaiting, "POST /close-account", session(fresh), declared, call("1", ""))
	g.allow("once")
	g.expect(awaiting, "POST /close-account", session(fresh), declared, call("2", ""))
	g.expect("invalid_request", "POST /mcp", session(fresh), call("1", `,"amount":5`))

	rollout := newRig(t, func(c *Config) {
		c.Mode, c.Routes = Observe, map[string]Route{"tool delete_project": {Tier: High, Enforce: new(100)}}
	})
	rollout.expect("invalid_request", "POST /mcp", session(stale), call("1", `,"method":"ping"`))
}

// An agentsToken gains the scope that a challenge asks for, as after a step-up at the issuer.
type agentsToken struct{ scope atomic.Value }

func (a *agentsToken) TokenSource(context.Context) (oauth2.TokenSource, error) {
	return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: signJWT(quickKey, "at+jwt", claims{"client_id": "sync", "scope": a.scope.Load()})}), nil
}

func (a *agentsToken) Authorize(_ context.Context, _ *http.Request, resp *http.Response) error {
	defer resp.Body.Close()
	if challenge := resp.Header.Get("WWW-Authenticate"); resp.StatusCode != http.StatusForbidden || !strings.Contains(challenge, `error="insufficient_scope", scope="write", resource_metadata=`) {
		return errors.New(challenge)
	}
	a.scope.Store("write")
	return nil
}

// legacy makes a client fall back to the initialize handshake, at an older version.
type legacy string

func (version legacy) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil && version != "" {
		text := strings.NewReplacer("server/discover", "unknown/method", "2025-11-25", string(version)).Replace(string(must(io.ReadAll(r.Body))))
		r = r.Clone(r.Context())
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestWithTheOfficialSDK(t *testing.T) {
	for _, version := range []legacy{"", "2025-11-25", "2025-06-18"} {
		t.Run("version "+string(version), func(t *testing.T) {
			g := newRig(t, withTools, func(c *Config) {
				if version != "2025-06-18" {
					c.Confirm.Notify = nil // the client shows the link
				}
			})
			var ran atomic.Int32
			server := mcp.NewServer(&mcp.Implementation{Name: "projects"}, nil)
			for _, name := range []string{"list_projects", "rename_project", "delete_project"} {
				mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, r *mcp.CallToolRequest, in struct{ ID int }) (*mcp.CallToolResult, any, error) {
					ran.Add(1)
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("ran ", name, in.ID, r.Params.RequestState)}}}, nil, nil
				})
			}
			web := httptest.NewServer(g.guard.Wrap(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: version == ""})))
			defer web.Close()

			answers := make(chan string, 1)
			answer := func(link string) {
				page, proof := g.signIn(link, nil)
				if html := page.raw.Body.String(); !strings.Contains(html, "<code>delete_project</code>") || !strings.Contains(html, "&#34;ID&#34;: 7") {
					t.Errorf("the page is %s", html)
				}
				g.answer(proof, "answer="+<-answers, browser)
			}
			client := mcp.NewClient(&mcp.Implementation{Name: "agent"}, &mcp.ClientOptions{
				Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
				ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					go answer(r.Params.URL)
					return &mcp.ElicitResult{Action: "accept"}, nil
				},
			})
			session := must(client.Connect(t.Context(), &mcp.StreamableClientTransport{
				Endpoint: web.URL + "/mcp", OAuthHandler: new(agentsToken), HTTPClient: &http.Client{Transport: version},
			}, nil))
			defer session.Close()

			// call goes on as each version's client and its user would.
			var call func(tool string) string
			call = func(tool string) string {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: claims{"ID": 7}})
				if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == mcp.CodeURLElicitationRequired && version == "2025-11-25" {
					var data struct{ Elicitations []mcp.ElicitParams }
					must(0, json.Unmarshal(refusal.Data, &data))
					answer(data.Elicitations[0].URL)
					return call(tool)
				}
				text := must(result, err).Content[0].(*mcp.TextContent).Text
				if result.IsError && strings.Contains(text, awaiting) && version == "2025-06-18" {
					answer((<-g.inbox).URL)
					return call(tool)
				}
				return text
			}
			for _, c := range [][3]string{
				{"list_projects", "", "ran list_projects7$"}, {"rename_project", "", "ran rename_project7$"},
				{"delete_project", "allow", "ran delete_project7$"}, {"delete_project", "deny", `"reason":"rejected"`},
			} {
				if c[1] != "" {
					answers <- c[1]
				}
				if got := call(c[0]); !strings.Contains(got+"$", c[2]) || len(answers) > 0 {
					t.Errorf("%v: got %s", c, got)
				}
			}
			if ran.Load() != 3 {
				t.Errorf("%d calls ran", ran.Load())
			}
		})
	}
}
