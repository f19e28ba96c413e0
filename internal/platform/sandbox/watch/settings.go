package watch

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/platform/lazyregexp"
)

var (
	// everyday are the settings that clients write in ordinary use, and that run nothing.
	everyday = lazyregexp.New(`^(\$schema|model|model_reasoning_effort|effortLevel|theme|ui|tui|notice|personality|alwaysThinkingEnabled|` +
		`feedbackSurveyState|security\.auth\.selectedType)(\.|$)`)
	// claudeRuns are the parts that matter of ~/.claude.json, which changes all the time.
	claudeRuns = lazyregexp.New(`(^|\.)(mcpServers|enabledMcpjsonServers|enableAllProjectMcpServers|allowedTools|hooks|env|apiKeyHelper)(\.|$)`)

	tomlTable = regexp.MustCompile(`^\[+([^\]]*)\]+$`)
	tomlPlain = regexp.MustCompile(`^([\w.]+) *= *("[\w .:/-]*"|\w+)$`)
)

// settingsIn lists what a file holds that could make a client run a program.
func settingsIn(file, content string) (settings []setting) {
	var document map[string]any
	switch {
	case content == "":
		return nil
	case filepath.Ext(file) == ".toml":
		settings = tomlLines(content)
	case filepath.Ext(file) == ".json" && json.Unmarshal([]byte(content), &document) == nil:
		settings = leaves("", document)
	default:
		return []setting{{value: content}}
	}
	return slices.DeleteFunc(settings, func(s setting) bool {
		return everyday().MatchString(s.name) || filepath.Base(file) == ".claude.json" && !claudeRuns().MatchString(s.name)
	})
}

// leaves names each value in a JSON object by its path. A list is one value.
func leaves(prefix string, object map[string]any) (settings []setting) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if inner, ok := object[key].(map[string]any); ok {
			settings = append(settings, leaves(prefix+key+".", inner)...)
		} else if value, _ := json.Marshal(object[key]); string(value) != "[]" { // It was JSON a moment ago.
			settings = append(settings, setting{prefix + key, string(value)})
		}
	}
	return settings
}

// tomlLines compares by line, so that only a plain `name = word` can pass for an
// everyday setting.
func tomlLines(content string) (settings []setting) {
	table := ""
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if header := tomlTable.FindStringSubmatch(line); header != nil {
			table = header[1] + "."
			settings = append(settings, setting{header[1], line})
		} else if plain := tomlPlain.FindStringSubmatch(line); plain != nil {
			settings = append(settings, setting{table + plain[1], plain[2]})
		} else if line != "" {
			settings = append(settings, setting{value: fmt.Sprint(table, line)})
		}
	}
	return settings
}
