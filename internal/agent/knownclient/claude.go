package knownclient

import "path/filepath"

var claude = &Client{
	Name: "claude", Title: "Claude Code", format: mcpServers, launch: launchClaude,
	settings: func(home string) string { return filepath.Join(folder("CLAUDE_CONFIG_DIR", home, "."), ".claude.json") },
}

// launchClaude lets Yett's tools be called without Claude's own question, since
// Yett asks its own. Claude's sandbox allows no Unix socket, so commands in it
// reach the run by its host name.
func launchClaude(r Run) (Launch, error) {
	server := stdioServer(r.command())
	server["env"] = r.env()
	settings := object{
		"permissions": object{"allow": []string{"mcp__" + serverName}},
		"sandbox":     object{"network": object{"allowedDomains": []string{r.Host}}},
	}
	return Launch{
		Flags: []string{"--mcp-config=" + compact(object{"mcpServers": object{serverName: server}}), "--settings=" + compact(settings)},
		Env:   []string{"CLAUDE_ENV_FILE=" + r.ShellFile},
	}, nil
}
