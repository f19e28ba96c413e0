package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/yett/internal/agent/knownclient"
)

// mcpCommandLine passes on the variables that locate the gateway, since clients
// start a server with little of the shell's environment.
func mcpCommandLine(binary string) []string {
	var env []string
	for _, name := range []string{"YETT_HOME", "YETT_SOCKET"} {
		if path, err := filepath.Abs(os.Getenv(name)); err == nil && os.Getenv(name) != "" {
			env = append(env, name+"="+path)
		}
	}
	if len(env) == 0 {
		return []string{binary, "mcp"}
	}
	return slices.Concat([]string{"/usr/bin/env"}, env, []string{binary, "mcp"})
}

// connectClients connects the named clients, or else those that are installed,
// and gives the names of all among them that now have Yett's tools.
func (a *app) connectClients(saved *savedSetup, clients []*knownclient.Client) (connected []string, failures error) {
	home, homeErr := os.UserHomeDir()
	binary, pathErr := stablePath()
	if err := errors.Join(homeErr, pathErr); err != nil {
		return nil, err
	}
	if len(clients) == 0 {
		clients = slices.DeleteFunc(slices.Clone(knownclient.All), func(c *knownclient.Client) bool { return !c.Installed(home) })
	}
	connected = []string{}
	for _, c := range clients {
		ok, err := a.connect(saved, c, home, mcpCommandLine(binary))
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s was not connected: %w", c.Title, err))
		} else if ok {
			connected = append(connected, c.Name)
		}
	}
	return connected, failures
}

func (a *app) connect(saved *savedSetup, c *knownclient.Client, home string, command []string) (connected bool, _ error) {
	change, err := c.Connect(home, command)
	if err == nil && saved.Clients[c.Name] != "" && change.After == change.Before && !change.Names(command) {
		a.note("\n%s was connected to a yett that is somewhere else. That entry goes first.", c.Title)
		if err = a.disconnectClients(saved, []*knownclient.Client{c}); err == nil {
			change, err = c.Connect(home, command)
		}
	}
	if err != nil {
		return false, err
	}
	if change.After == change.Before {
		a.note("%s is already connected.", c.Title)
		return true, nil
	}
	if made, err := a.makeChange(change, "Connect "+c.Title+"?"); !made {
		return false, err
	}
	saved.Clients[c.Name] = change.Made
	return true, saved.write()
}

// disconnectClients takes out what setup added to the named clients, or else to all.
func (a *app) disconnectClients(saved *savedSetup, clients []*knownclient.Client) (failures error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	if len(clients) == 0 {
		clients = knownclient.All
	}
	for _, c := range clients {
		change, err := c.Disconnect(home, saved.Clients[c.Name])
		gone := err == nil
		if gone && change.After != change.Before {
			gone, err = a.makeChange(change, "Disconnect "+c.Title+"?")
		}
		if gone {
			delete(saved.Clients, c.Name)
		}
		failures = errors.Join(failures, err)
	}
	return errors.Join(failures, saved.write())
}

// makeChange shows a change to a client's settings, and makes it if the person agrees.
func (a *app) makeChange(change knownclient.Change, question string) (made bool, _ error) {
	removed, added := change.Edit()
	a.note("\nIn %s:%s%s", change.Path, marked("-", removed), marked("+", added))
	if yes, err := a.offer("%s", question); !yes {
		return false, err
	}
	err := writeChange(change)
	return err == nil, err
}

func marked(mark, text string) (lines string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines += "\n  " + mark + " " + line
		}
	}
	return lines
}

func writeChange(change knownclient.Change) error {
	switch {
	case change.Delete:
		err := os.Remove(change.Path)
		_ = os.Remove(filepath.Dir(change.Path)) // It goes only if it is empty.
		return err
	case change.Made == knownclient.File:
		if err := os.MkdirAll(filepath.Dir(change.Path), 0o700); err != nil {
			return err
		}
		return os.WriteFile(change.Path, []byte(change.After), 0o600)
	default:
		return rewrite(change.Path, []byte(change.Before), []byte(change.After))
	}
}
