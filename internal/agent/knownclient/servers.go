package knownclient

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A Server is an MCP server in a client's settings.
type Server struct {
	Name string
	// Project is the folder that it is set up for, if it is not for all.
	Project string
	// A server has a Command, or else a URL that speaks streamable HTTP.
	Command      []string
	URL          string
	Env, Headers map[string]string
}

// An entry has what any of the clients may say of a server.
type entry struct {
	Type            string
	Command         any
	Args            []string
	URL, HTTPURL    string
	Cwd             string
	Env             map[string]string
	Environment     map[string]string
	Headers         map[string]string
	HTTPHeaders     map[string]string `json:"http_headers"`
	Enabled         *bool
	Disabled        bool
	EnvVars         []any `json:"env_vars"`
	EnabledTools    []any `json:"enabled_tools"`
	DisabledTools   []any `json:"disabled_tools"`
	IncludeTools    []any
	ExcludeTools    []any
	EnvFile         string
	EnvHTTPHeaders  map[string]any `json:"env_http_headers"`
	HeadersProvider string         `json:"headersHelper"`
}

// isPlain reports whether Yett could run the server just as the client does.
func (e entry) isPlain() bool {
	narrowed := len(e.EnabledTools)+len(e.DisabledTools)+len(e.IncludeTools)+len(e.ExcludeTools) > 0
	fedElsewhere := len(e.EnvVars)+len(e.EnvHTTPHeaders) > 0 || e.EnvFile+e.HeadersProvider != ""
	return !narrowed && !fedElsewhere && e.Cwd == "" && e.Type != "sse" && !e.Disabled && (e.Enabled == nil || *e.Enabled)
}

// serversFile is where c keeps the person's own servers. Gemini CLI has Yett's elsewhere.
func (c *Client) serversFile(home string) string {
	if c == gemini {
		return filepath.Join(folder("GEMINI_CLI_HOME", home, "."), ".gemini", "settings.json")
	}
	return c.settings(home)
}

// Servers lists the MCP servers in c's settings that Yett could take over. A file that
// cannot be read has none: connecting the client reports that.
func (c *Client) Servers(home string) (servers []Server) {
	content, _ := os.ReadFile(c.serversFile(home))
	byProject := c.format.servers(string(content))
	for _, project := range slices.Sorted(maps.Keys(byProject)) {
		for _, name := range slices.Sorted(maps.Keys(byProject[project])) {
			var e entry
			if json.Unmarshal([]byte(compact(byProject[project][name])), &e) != nil || !e.isPlain() || name == serverName {
				continue
			}
			s := Server{Name: name, Project: project, URL: cmp.Or(e.HTTPURL, e.URL), Env: e.Env, Headers: e.Headers}
			if e.Environment != nil {
				s.Env = e.Environment
			}
			if e.HTTPHeaders != nil {
				s.Headers = e.HTTPHeaders
			}
			if program, isOne := e.Command.(string); isOne {
				s.Command = append([]string{program}, e.Args...)
			} else {
				_ = json.Unmarshal([]byte(compact(e.Command)), &s.Command) // OpenCode has one list.
			}
			servers = append(servers, s)
		}
	}
	return servers
}

// RemoveServer plans to take one of Servers out of c's settings.
func (c *Client) RemoveServer(home string, s Server) (change Change, _ error) {
	change.Path = c.serversFile(home)
	content, err := os.ReadFile(change.Path)
	if err != nil {
		return change, err
	}
	change.Before = string(content)
	change.After, err = c.format.removeServer(change.Before, s)
	if _, stays := c.format.servers(change.After)[s.Project][s.Name]; err != nil || stays {
		return change, fmt.Errorf("%s: %s is written in a way that Yett cannot take out: remove it yourself", change.Path, s.Name)
	}
	return change, nil
}

// servers also reads Claude Code's "projects", where its `mcp add` puts one by default.
func (f jsonFormat) servers(content string) map[string]object {
	plain, _ := hujson.Standardize([]byte(strings.TrimPrefix(content, bom)))
	var root object
	_ = json.Unmarshal(plain, &root)
	found := map[string]object{}
	found[""], _ = root[f.section].(object)
	projects, _ := root["projects"].(object)
	for dir, settings := range projects {
		if settings, ok := settings.(object); ok && dir != "" {
			found[dir], _ = settings[f.section].(object)
		}
	}
	return found
}

func (f jsonFormat) removeServer(content string, s Server) (string, error) {
	tree, within, _, err := f.parse(content)
	if err != nil {
		return content, err
	}
	path := []string{f.section}
	if s.Project != "" {
		path = []string{"projects", s.Project, f.section}
	}
	for _, name := range path {
		at, isObject := indexOf(within, name), false
		if at >= 0 {
			within, isObject = within.Members[at].Value.Value.(*hujson.Object)
		}
		if !isObject {
			return content, nil
		}
	}
	last := len(within.Members) - 1
	if last > 0 && indexOf(within, s.Name) == last {
		// Any space after a last member would be packed as a comma, which plain JSON forbids.
		within.Members[last-1].Value.AfterExtra = nil
	}
	removeMember(within, s.Name)
	return pack(content, tree), nil
}

func (codexFormat) servers(content string) map[string]object {
	config, _ := parseCodex(content)
	return map[string]object{"": config.Servers}
}

func (codexFormat) removeServer(content string, s Server) (string, error) {
	return removeTables(content, s.Name)
}
