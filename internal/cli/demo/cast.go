package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

// A sampleAPI stands in for GitHub, and answers only those who bring its key.
type sampleAPI struct {
	server  *http.Server
	url     string
	key     credential.Secret
	changes atomic.Int32
}

func startSampleAPI() (*sampleAPI, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	api := &sampleAPI{url: "http://" + l.Addr().String(), key: credential.Secret("ghp_" + rand.Text())}
	mux := http.NewServeMux()
	route := func(pattern string, answer func(*http.Request) string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+string(api.key) {
				http.Error(w, "wrong key", http.StatusUnauthorized)
				return
			}
			if r.Method != http.MethodGet {
				api.changes.Add(1)
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, answer(r))
		})
	}
	for pattern, answer := range map[string]string{
		"GET /repos/acme/app/issues/7":                  `{"number": 7, "title": "Payments time out"}`,
		"GET /repos/acme/app/pulls":                     `[{"number": 42, "title": "Retry on a timeout"}]`,
		"POST /repos/acme/app/issues/{number}/comments": `{"id": 1}`,
		"PUT /repos/acme/app/pulls/42/merge":            `{"merged": true}`,
		"POST /repos/acme/app/keys":                     `{"id": 1}`,
	} {
		route(pattern, func(*http.Request) string { return answer })
	}
	route("GET /debug/headers", func(r *http.Request) string {
		return fmt.Sprintf(`{"authorization": %q}`, r.Header.Get("Authorization"))
	})
	api.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = api.server.Serve(l) }() // It serves until it is closed.
	return api, nil
}

// An agent is an MCP client with its own `yett mcp`.
type agent struct {
	socket, home string
	session      *mcp.ClientSession
}

func (a *agent) restart(ctx context.Context) error {
	a.stop()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "mcp")
	cmd.Env = []string{"YETT_HOME=" + a.home, "YETT_SOCKET=" + a.socket}
	a.session, err = mcp.NewClient(&mcp.Implementation{Name: "demo agent"}, nil).Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	return err
}

func (a *agent) stop() {
	if a.session != nil {
		_ = a.session.Close() // An interrupt may have ended it already.
		a.session = nil
	}
}

func (a *agent) tool(ctx context.Context, name string, arguments map[string]any) (result action.Result, err error) {
	out, err := a.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return result, err
	}
	structured, err := json.Marshal(out.StructuredContent)
	if err != nil {
		return result, err
	}
	return result, json.Unmarshal(structured, &result)
}
