package knownclient

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

var codex = &Client{
	Name: "codex", Title: "Codex", format: codexFormat{}, settings: codexSettings, launch: launchCodex,
	Public: []string{"https://github.com/openai/plugins.git", "https://api.github.com/repos/openai/plugins"},
}

func codexSettings(home string) string {
	return filepath.Join(folder("CODEX_HOME", home, ".codex"), "config.toml")
}

// codexConfig is what Yett reads of Codex's settings.
type codexConfig struct {
	Servers map[string]any `toml:"mcp_servers"`
	Sandbox struct {
		Network *bool `toml:"network_access"`
	} `toml:"sandbox_workspace_write"`
	Screen struct {
		Title any `toml:"terminal_title"`
	} `toml:"tui"`
}

func parseCodex(content string) (config codexConfig, err error) {
	err = toml.Unmarshal([]byte(strings.TrimPrefix(content, bom)), &config)
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := at.Position()
		return config, fmt.Errorf("line %d is not valid TOML", line) // The parser's words may quote a key.
	}
	return config, err
}

// codexServer gives Yett's entry, as lines of TOML. Without the approval mode
// Codex would ask on top of Yett's card, and `codex exec` would refuse the tools.
func codexServer(command []string) []string {
	return []string{"command = " + compact(command[0]), "args = " + compact(command[1:]), `default_tools_approval_mode = "approve"`}
}

// launchCodex also sets two things, unless the person has decided on them. Its commands
// get the network, without which they could not reach the run. And its window's title
// loses the spinner, which would wipe out the notice of a card.
func launchCodex(r Run) (launch Launch, _ error) {
	for _, line := range append(codexServer(r.command()), "env."+r.SocketVariable+" = "+compact(r.Socket)) {
		launch.Flags = append(launch.Flags, "-c", "mcp_servers."+serverName+"."+line)
	}
	content, _ := os.ReadFile(codexSettings(r.Home)) // Codex itself reports a fault in it.
	config, _ := parseCodex(string(content))
	if config.Screen.Title == nil {
		launch.Flags = append(launch.Flags, "-c", `tui.terminal_title=["project"]`)
	}
	if config.Sandbox.Network == nil {
		launch.Flags = append(launch.Flags, "-c", "sandbox_workspace_write.network_access=true")
		launch.Notice = "Codex's commands may use the network, through `yett run`. To decide that yourself, set sandbox_workspace_write.network_access in " + codexSettings(r.Home)
	}
	return launch, nil
}

// codexFormat keeps Yett's entry as one table at the file's end.
type codexFormat struct{}

func (codexFormat) add(content string, command []string) (string, Extent, error) {
	config, err := parseCodex(content)
	if err != nil || config.Servers[serverName] != nil {
		return content, "", err
	}
	table := "\n[mcp_servers." + serverName + "]\n" + strings.Join(codexServer(command), "\n") + "\n"
	content += withLineEndsOf(content, table)
	_, err = parseCodex(content)
	return content, Entry, err
}

var (
	tableHeader = regexp.MustCompile(`^\s*\[.*\]\s*(#.*\s*)?$`)
	noKey       = regexp.MustCompile(`^\s*(#|$)`)
)

func (codexFormat) remove(content string, _ Extent) (rest string, blank bool, err error) {
	rest, err = removeTables(content, serverName)
	return rest, rest == "", err
}

// removeTables takes out a server's table and those within it, each with the line end before
// it. The blank lines and comments that follow a table belong to the next.
func removeTables(content, server string) (rest string, err error) {
	ourHeader := regexp.MustCompile(`^\s*\[mcp_servers\.["']?` + regexp.QuoteMeta(server) + `["']?[.\]]`)
	var ours bool
	var following string
	lineEnd := withLineEndsOf(content, "\n")
	for line := range strings.Lines(content) {
		switch {
		case ourHeader.MatchString(line):
			if !ours {
				rest = strings.TrimSuffix(rest, lineEnd)
			}
			ours, following = true, ""
		case !ours:
			rest += line
		case tableHeader.MatchString(line):
			if rest != "" && !strings.HasSuffix(rest, "\n") {
				rest += lineEnd
			}
			ours, rest, following = false, rest+following+line, ""
		case noKey.MatchString(line):
			following += line
		default:
			following = ""
		}
	}
	rest += following
	_, err = parseCodex(rest)
	return rest, err
}
