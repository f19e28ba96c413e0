package exposure

import (
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/cli/dotenv"
	"example.com/yett/internal/rules/profile"
)

const exportedToken = "ghp_Zr8Kq2Lw9XbT4vNc7HsDZr8Kq2Lw9XbT4vNc"

var exportedKeys = []string{
	"GH_TOKEN=" + exportedToken, "REMOTE=https://x:" + exportedToken + "@github.com", "EDITOR=vi",
	"AWS_ACCESS_KEY_ID=ASIAIOSFODNN7EXAMPLE", "AWS_SECRET_ACCESS_KEY=Zr8Kq2Lw9XbT4vNc7HsDaaaa", "AWS_SESSION_TOKEN=Zr8Kq2Lw9XbT4vNc7HsDbbbb",
	"OPENAI_API_KEY=sk-Zr8Kq2Lw9XbT4vNc7HsDcccc", "NPM_TOKEN=" + profile.Placeholder("NPM_TOKEN"), "VERCEL_TOKEN=",
}

func TestKeyVariables(t *testing.T) {
	for allowed, want := range map[string]string{
		"":         "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GH_TOKEN REMOTE",
		"GH_TOKEN": "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN",
		"AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN REMOTE": "GH_TOKEN",
	} {
		if got := KeyVariables(exportedKeys, strings.Fields(allowed)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("allowing %q left %q", allowed, got)
		}
	}
	for _, name := range dotenv.SecretVars() {
		if len(KeyVariables([]string{name + "=" + exportedToken}, nil)) != 1 {
			t.Errorf("%s is not found", name)
		}
	}
}

func TestOnlyLastingKeysOfTargetsAreOfferedFromTheEnvironment(t *testing.T) {
	if got := Exported(exportedKeys); len(got) != 1 || got[0].Credential.Name != "github" || got[0].From != "this shell's GH_TOKEN" {
		t.Errorf("got %v", got)
	}
}
