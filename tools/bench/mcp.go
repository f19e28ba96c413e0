//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"example.com/yett/internal/testenv"
)

type object = map[string]any

// An mcpClient asks a server one thing at a time, on its standard input.
type mcpClient struct {
	server *child
	id     int
}

func greet(server *child) *mcpClient {
	c := &mcpClient{server: server}
	c.ask("initialize", object{"protocolVersion": "2025-11-25", "capabilities": object{}, "clientInfo": object{"name": "bench", "version": "1"}})
	must(fmt.Fprintln(server.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	return c
}

// ask passes over notifications.
func (c *mcpClient) ask(method string, params object) (answer string) {
	c.id++
	answer = c.server.tell(string(must(json.Marshal(object{"jsonrpc": "2.0", "id": c.id, "method": method, "params": params}))))
	for strings.Contains(answer[:min(len(answer), 60)], `"method"`) {
		answer = c.server.line()
	}
	return answer
}

// turn calls a tool, whose answer must contain want.
func (c *mcpClient) turn(tool string, arguments object, want string) turn {
	return timed(func() {
		if answer := c.ask("tools/call", object{"name": tool, "arguments": arguments}); !strings.Contains(answer, want) {
			panic(fmt.Sprintf("%s answered %.500s", tool, answer))
		}
	})
}

func mcp(r *rig) {
	n := r.node()
	n.approveAll()
	yett := greet(n.start("mcp"))
	const completed = `"status":"completed"`
	r.compare("MCP `http_request`: 1 KiB, against the floor plus one sync", "", r.plusSync(r.floorLoad().turn("latency")),
		repeated(yett.turn("http_request", object{"method": "GET", "url": r.target + "/small"}, completed)))
	testenv.Program(r, "curl", "curl")
	testenv.Program(r, "jq", "jq")
	r.writeJSON("medium.json", 10e6)
	url, filter := r.target+"/files/medium.json", "map(.id) | max"
	r.compare("MCP `http_request`: 10 MB through a filter, against curl and jq", "",
		r.shell().turn(strings.Replace(curl, "/dev/null", "-", 1)+url+" | jq '"+filter+"'"),
		yett.turn("http_request", object{"method": "GET", "url": url, "jq": filter}, `"body":"99`))
}
