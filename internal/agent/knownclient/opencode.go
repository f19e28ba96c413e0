package knownclient

import (
	"fmt"
	"os"
	"path/filepath"
)

var opencode = &Client{
	Name: "opencode", Title: "OpenCode", format: opencodeFormat(nil), launch: launchOpenCode,
	settings: func(home string) string {
		path := filepath.Join(folder("XDG_CONFIG_HOME", home, ".config"), "opencode", "opencode.json")
		if exists(path + "c") {
			return path + "c"
		}
		return path
	},
}

func opencodeFormat(env map[string]string) jsonFormat {
	return jsonFormat{section: "mcp", blank: "{}\n", entry: func(command []string) any {
		server := object{"type": "local", "command": command}
		if env != nil {
			server["environment"] = env
		}
		return server
	}}
}

// launchOpenCode adds to the settings that OpenCode lays over its files.
func launchOpenCode(r Run) (Launch, error) {
	const variable = "OPENCODE_CONFIG_CONTENT"
	content, _, err := opencodeFormat(r.env()).add(os.Getenv(variable), r.command())
	if err != nil {
		return Launch{}, fmt.Errorf("$%s: %w", variable, err)
	}
	return Launch{Env: []string{variable + "=" + content}}, nil
}
