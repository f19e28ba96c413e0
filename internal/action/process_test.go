package action_test

import (
	"testing"

	"example.com/yett/internal/action"
)

func TestAProcessIsNamedAsPeopleKnowIt(t *testing.T) {
	for program, want := range map[string]string{
		"/usr/bin/curl":                                          "curl",
		"/usr/bin/python3 (inline code)":                         "python3 (inline code)",
		"/srv/triage.py":                                         "triage.py",
		"/home/sam/.local/share/claude/versions/2.1.358":         "claude",
		"/usr/lib/node_modules/@google/gemini-cli/dist/index.js": "gemini-cli",
		"/bin/main.py":                                           "main.py",
		"":                                                       "unknown",
	} {
		if got := (action.Process{Executable: program}).Name(); got != want {
			t.Errorf("%q is named %q, want %q", program, got, want)
		}
	}
}
