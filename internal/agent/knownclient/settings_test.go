package knownclient

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var command = []string{`/a "b"/yett`, "mcp"}

func homeWith(t *testing.T, c *Client, content string) string {
	for _, variable := range []string{"CODEX_HOME", "CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, "")
	}
	home := t.TempDir()
	save(t, c.settings(home), content)
	return home
}

func save(t *testing.T, path, content string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAConnectionIsUndoneByteForByte(t *testing.T) {
	for c, contents := range map[*Client][]string{
		cursor: {
			"{}", "{\n  \"mcpServers\": {}\n}\n", `{"mcpServers":{"other":{"env":{"KEY":"hush"}}},"z":1.50}`,
			"\ufeff{\r\n\t\"theme\": \"hush\"\r\n}\r\n",
		},
		opencode: {"// mine\n{\n  \"mcp\": { /* hush */\n    \"other\": {},\n  },\n}\n"},
		codex:    {"", "model = \"hush\"", "# mine\n[mcp_servers.other]\ncommand = \"hush\"\n", "\ufeffmodel = \"hush\"\r\n"},
	} {
		for _, content := range contents {
			home := homeWith(t, c, content)
			change, err := c.Connect(home, command)
			if removed, added := change.Edit(); err != nil || removed != "" || !strings.Contains(added, `/a \"b\"/yett`) || strings.Contains(added, "hush") {
				t.Fatalf("%q became %q, shown as %q: %v", content, change.After, added, err)
			}
			save(t, change.Path, change.After)
			if again, err := c.Connect(home, command); err != nil || again.After != again.Before {
				t.Errorf("connecting twice gave %q: %v", again.After, err)
			}
			if undo, err := c.Disconnect(home, change.Made); err != nil || undo.After != content || undo.Delete {
				t.Errorf("%q came back as %q: %v", content, undo.After, err)
			}
		}
	}
}

func TestUndoingKeepsWhatWasAddedSince(t *testing.T) {
	for _, tc := range []struct {
		client        *Client
		content, want string
	}{
		{cursor, `{"mcpServers": {"new": {}, "yett": {}}}`, `{"mcpServers": {"new": {}}}`},
		{codex, "a = 1\n\n[mcp_servers.yett]\ncommand = \"x\"\n\n[mcp_servers.yett.env]\nA = \"b\"\n\n# mine\n[projects]\n", "a = 1\n\n# mine\n[projects]\n"},
		{codex, "a = 1\n[mcp_servers.yett]\ncommand = \"x\"\n\nargs = [\n  \"mcp\",\n]\n[projects]\n", "a = 1\n[projects]\n"},
	} {
		if undo, err := tc.client.Disconnect(homeWith(t, tc.client, tc.content), File); err != nil || undo.After != tc.want {
			t.Errorf("%q became %q: %v", tc.content, undo.After, err)
		}
	}
}

func TestSettingsThatCannotBeReadAreNamedAndNotQuoted(t *testing.T) {
	for c, content := range map[*Client]string{claude: "{\n\"key\": hush}", codex: "\nkey = hush"} {
		if _, err := c.Connect(homeWith(t, c, content), command); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v", c.Name, err)
		}
	}
}

func TestGeminisExtensionFollowsAMovedBinary(t *testing.T) {
	t.Setenv("GEMINI_CLI_HOME", "")
	home := t.TempDir()
	first, second := filepath.Join(home, "1", "yett"), filepath.Join(home, "2", "yett")
	starts := func(yett, want string) {
		t.Helper()
		_, err := gemini.Launch(Run{Home: home, Yett: yett})
		if content, _ := os.ReadFile(geminiExtension(home)); err != nil || !strings.Contains(string(content), want) {
			t.Errorf("want %s in %s: %v", want, content, err)
		}
	}
	save(t, first, "")
	starts(first, first)
	starts(second, first)
	_ = os.Remove(first)
	starts(second, second)
}
