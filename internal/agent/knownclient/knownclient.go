// Package knownclient knows the common agent clients: how to give each Yett's
// tools for one run, and where each keeps the MCP servers that it always starts.
// It holds no secret.
package knownclient

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
)

// serverName is what every client's settings call Yett.
const serverName = "yett"

// A Client is one program.
type Client struct {
	// Name is its command, and Title what people call it.
	Name, Title string
	// Public lists the URLs that it reads for itself, and that need no credential.
	Public []string

	// settings gives the file that lists its MCP servers, for a user's home.
	settings func(home string) string
	format   format
	// launch is nil for a client that `yett run` cannot give tools to.
	launch func(Run) (Launch, error)
}

// All lists the known clients.
var All = []*Client{claude, codex, gemini, opencode, cursor}

// Find gives the client that a name or a program's path stands for, or nil.
func Find(program string) *Client {
	for _, c := range All {
		if c.Name == filepath.Base(program) {
			return c
		}
	}
	return nil
}

// Installed reports whether c is on PATH, or has been used by this user.
func (c *Client) Installed(home string) bool {
	_, err := exec.LookPath(c.Name)
	return err == nil || exists(c.settings(home)) || exists(filepath.Join(home, "."+c.Name))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// mcpServers is the format of most clients' settings.
var mcpServers = jsonFormat{section: "mcpServers", blank: "{}\n", entry: func(command []string) any { return stdioServer(command) }}

func stdioServer(command []string) map[string]any {
	return map[string]any{"command": command[0], "args": command[1:]}
}

var cursor = &Client{
	Name: "cursor", Title: "Cursor", format: mcpServers,
	settings: func(home string) string { return filepath.Join(home, ".cursor", "mcp.json") },
}

// A Run is the `yett run` that is about to start a client.
type Run struct {
	// Home is the user's, and Yett the path of the binary.
	Home, Yett string
	// SocketVariable, set to Socket, has `yett mcp` join the run's session.
	SocketVariable, Socket string
	// Host is the name at which the run's proxy serves what its socket does.
	Host string
	// ShellFile, read by a shell, suits its variables to a sandbox within the run.
	ShellFile string
}

func (r Run) command() []string { return []string{r.Yett, "mcp"} }

func (r Run) env() map[string]string { return map[string]string{r.SocketVariable: r.Socket} }

// A Launch is what a client needs in order to work with a Run.
type Launch struct {
	// Flags go before the person's own arguments. Env has NAME=VALUE.
	Flags, Env []string
	// Notice tells the person of anything that they might not expect.
	Notice string
}

// Launch prepares c for r.
func (c *Client) Launch(r Run) (Launch, error) {
	if c.launch == nil {
		return Launch{}, nil
	}
	return c.launch(r)
}

// folder gives a variable's value, or else a path under home.
func folder(variable, home, usual string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(home, usual))
}
