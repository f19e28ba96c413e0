package knownclient

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// Gemini CLI takes no server from a flag or a variable, so Yett is an extension:
// a folder of its own, which changes none of Gemini's files.
var gemini = &Client{Name: "gemini", Title: "Gemini CLI", format: geminiFormat, settings: geminiExtension, launch: launchGemini}

var geminiFormat = jsonFormat{section: mcpServers.section, entry: mcpServers.entry, blank: "{\n  \"name\": \"yett\",\n  \"version\": \"1.0.0\"\n}\n"}

func geminiExtension(home string) string {
	return filepath.Join(folder("GEMINI_CLI_HOME", home, "."), ".gemini", "extensions", serverName, "gemini-extension.json")
}

func launchGemini(r Run) (launch Launch, _ error) {
	path := geminiExtension(r.Home)
	if exists(path) && !startsMissingProgram(path) {
		return launch, nil
	}
	content, _, err := geminiFormat.add("", r.command())
	if err != nil {
		return launch, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return launch, err
	}
	launch.Notice = "Gemini CLI now has Yett's tools, from " + filepath.Dir(path) + ". `yett setup --undo gemini` removes that."
	return launch, os.WriteFile(path, []byte(content), 0o600)
}

// startsMissingProgram reports whether the extension's yett has gone, as after an
// upgrade by a package manager that keeps each version in a folder of its own.
func startsMissingProgram(extension string) bool {
	var parsed struct {
		Servers map[string]struct{ Command string } `json:"mcpServers"`
	}
	content, _ := os.ReadFile(extension) // What cannot be read is left alone.
	return json.Unmarshal(content, &parsed) == nil && filepath.IsAbs(parsed.Servers[serverName].Command) && !exists(parsed.Servers[serverName].Command)
}
