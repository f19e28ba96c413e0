package dotenv

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/rules/credential"
)

func parse(t *testing.T, text string) *File {
	t.Helper()
	f, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

const written = `# a comment with an ' in it
export A=plain # a comment
  B = "say \"hi\" \$x \\ \d" # another

C='$HOME #1 \n'
D=pa$$word#1
E="first
F=second"
G=
H= # nothing
export ELSEWHERE
export I=a;b; # a script
A=later`

func savedAs(text string) map[string]string {
	return map[string]string{
		"LF":     text,
		"CRLF":   "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16": "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
	}
}

func TestParse(t *testing.T) {
	want := map[string]string{"A": "later", "B": `say \"hi\" \$x \\ \d`, "C": `$HOME #1 \n`, "D": "pa$$word#1", "E": "first\nF=second", "G": "", "H": "", "I": "a;b"}
	for name, text := range savedAs(written) {
		if got := parse(t, text).values; !maps.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestNoBreakSpacesAreBlanks(t *testing.T) {
	if got := parse(t, "A=\u00a0one\u00a0#\u00a0note").values["A"]; got != "one" {
		t.Errorf("got %q", got)
	}
}

func TestReplaceChangesOnlyTheValues(t *testing.T) {
	p := credential.Placeholder
	want := savedAs(strings.NewReplacer("later", p, "first\nF=second", p, `$HOME #1 \n`, p).Replace(written))
	for name, text := range savedAs(written) {
		if got, lingering := parse(t, text).Replace([]string{"A", "C", "E", "H"}); string(got) != want[name] || !slices.Equal(lingering, []string{"A"}) {
			t.Errorf("%s: got %q, and %q linger", name, got, lingering)
		}
	}
	if _, lingering := parse(t, "# A=secret-1\nA=secret-1\nB=secret-2\nB=secret-2").Replace([]string{"A", "B"}); !slices.Equal(lingering, []string{"A"}) {
		t.Errorf("%q linger, want the one with a copy in a comment", lingering)
	}
}

func TestNothingQuotesAValue(t *testing.T) {
	for text, want := range map[string]string{
		"#\r\nB=\"hunter2":                "line 2: a quote is opened",
		"\n\nB='hunter2'x":                "line 3: text follows",
		"hunter2+/hunter2\nhunter2==":     "line 1: expected NAME=VALUE",
		"A=\"hunter2\\":                   "line 1: a quote is opened",
		strings.Repeat("hunter2", 200000): "the file is larger",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	f := parse(t, "GH_TOKEN=hunter2hunter2")
	proposals, _ := f.Propose()
	if shown := fmt.Sprintf("%v %+v %#v %+v", f, *f, f, proposals); strings.Contains(shown, "hunter2") {
		t.Error(shown)
	}
}

func TestALineThatLoadersDisputeIsLeftAlone(t *testing.T) {
	for line, want := range map[string]string{
		`GITLAB_TOKEN=hunter2#note`:                                                  "line 2, GITLAB_TOKEN: some loaders start a comment",
		`GITLAB_TOKEN=hunter2-${ID}`:                                                 "line 2, GITLAB_TOKEN: some loaders expand",
		`GITLAB_TOKEN='hunter2-${ID}'`:                                               "line 2, GITLAB_TOKEN: some loaders expand",
		`GITLAB_TOKEN="hunter2$ID"`:                                                  "line 2, GITLAB_TOKEN: some loaders expand",
		`GITLAB_TOKEN="hunter2\n"`:                                                   "line 2, GITLAB_TOKEN: loaders differ on what a backslash",
		"GITLAB_TOKEN=`cat hunter2`":                                                 "line 2, GITLAB_TOKEN: a shell runs",
		`GITLAB_TOKEN=hunter2 note`:                                                  "line 2, GITLAB_TOKEN: loaders differ on where",
		`GITLAB_TOKEN=“hunter2”`:                                                     "line 2, GITLAB_TOKEN: loaders differ on where",
		"GITLAB_TOKEN=hunter2\nGITLAB_TOKEN: hunter3":                                "line 3, GITLAB_TOKEN: expected NAME=VALUE",
		"GITLAB_TOKEN=hunter2\nGITLAB_HOST: git.example":                             "line 3, GITLAB_HOST: expected NAME=VALUE",
		"AWS_ACCESS_KEY_ID=ID\nAWS_SECRET_ACCESS_KEY=hunter2\nAWS_SESSION_TOKEN=a#b": "line 4, AWS_SESSION_TOKEN: some loaders start",
		`MODE: dev`:    "line 2: expected NAME=VALUE",
		`NOTE='it\'s'`: "line 2: text follows",
		`NOTE="open`:   "line 2: a quote is opened",
	} {
		f := parse(t, "GH_TOKEN='secret#1$x'\r\n"+line+"\nHF_TOKEN=hf_secret-2")
		proposals, _ := f.Propose()
		if len(proposals) != 2 || proposals[0].Secret != "secret#1$x" || proposals[1].Secret != "hf_secret-2" {
			t.Errorf("%s: got %+v, want the other two lines alone", line, proposals)
		}
		if got := fmt.Sprint(f.Skipped()); !strings.HasPrefix(got, "["+want) || strings.Contains(got, "hunter") {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestPropose(t *testing.T) {
	const github = "github [https://api.github.com https://github.com https://uploads.github.com https://raw.githubusercontent.com]"
	const aws = "AWS_ACCESS_KEY_ID=ID AWS_SECRET_ACCESS_KEY=secret-1 "
	for lines, want := range map[string]string{
		"GITHUB_TOKEN=secret-1 GH_TOKEN=secret-1 PORT=80":                        github + " secret-1 [GH_TOKEN GITHUB_TOKEN]; [PORT]",
		"GITHUB_TOKEN=secret-1 GH_TOKEN=secret-2":                                github + " secret-2 [GH_TOKEN]; [GITHUB_TOKEN]",
		"github_token=secret-1 GH_HOST=GitHub.com":                               github + " secret-1 [github_token]; [GH_HOST]",
		"GH_TOKEN=secret-1 GH_HOST=git.example.com":                              "[GH_TOKEN GH_HOST]",
		"GH_ENTERPRISE_TOKEN=secret-1 GH_HOST=git.example.com":                   "github [https://git.example.com] secret-1 [GH_ENTERPRISE_TOKEN]; [GH_HOST]",
		"GH_ENTERPRISE_TOKEN=secret-1 GH_HOST=github.com":                        "[GH_ENTERPRISE_TOKEN GH_HOST]",
		"GH_ENTERPRISE_TOKEN=secret-1":                                           "[GH_ENTERPRISE_TOKEN]",
		"GITLAB_TOKEN=secret-1 GITLAB_HOST=api.example.com":                      "github [https://api.example.com] secret-1 [GITLAB_TOKEN]; [GITLAB_HOST]",
		"GL_TOKEN=secret-1 CI_API_V4_URL=https://example.com/gl/api/v4":          "github [https://example.com/gl] secret-1 [GL_TOKEN]; [CI_API_V4_URL]",
		"GITLAB_TOKEN=secret-1 GITLAB_HOST=a.example GITLAB_URL=gitlab.com":      "[GITLAB_TOKEN GITLAB_HOST GITLAB_URL]",
		"OPENAI_API_KEY=secret-1 OPENAI_BASE_URL=https://llm.example.com/v1/":    "model bearer [https://llm.example.com/v1] secret-1 [OPENAI_API_KEY]; [OPENAI_BASE_URL]",
		"OPENAI_API_KEY=secret-1 OPENAI_API_BASE=${PROXY}":                       "[OPENAI_API_KEY]",
		"OPENAI_API_KEY=secret-1 OPENAI_API_BASE=https://a.openai.azure.com":     "[OPENAI_API_KEY OPENAI_API_BASE]",
		"ANTHROPIC_API_KEY=secret-1":                                             "model headerX-Api-Key [https://api.anthropic.com] secret-1 [ANTHROPIC_API_KEY]; []",
		"DD_API_KEY=secret-1 DD_SITE=datadoghq.eu":                               "headerDd-Api-Key [https://api.datadoghq.eu] secret-1 [DD_API_KEY]; [DD_SITE]",
		"DD_APP_KEY=secret-2 DD_API_KEY=secret-1":                                "headerDd-Api-Key [https://api.datadoghq.com] secret-1\nsecret-2 [DD_API_KEY DD_APP_KEY]; []",
		"NPM_TOKEN=secret-1 NPM_CONFIG_REGISTRY=https://npm.example.com":         "[NPM_TOKEN NPM_CONFIG_REGISTRY]",
		"NODE_AUTH_TOKEN=ghp_secret-1":                                           "[NODE_AUTH_TOKEN]",
		"NPM_TOKEN=secret-1":                                                     "[NPM_TOKEN]",
		"OPENAI_API_KEY=sk-or-secret-1":                                          "[OPENAI_API_KEY]",
		"OPENAI_API_KEY=sk-or-secret-1 OPENAI_BASE_URL=llm.example.com":          "model bearer [https://llm.example.com] sk-or-secret-1 [OPENAI_API_KEY]; [OPENAI_BASE_URL]",
		"PAGERDUTY_TOKEN=secret-1":                                               "headerAuthorization [https://api.pagerduty.com https://api.eu.pagerduty.com] Token token=secret-1 [PAGERDUTY_TOKEN]; []",
		aws + "AWS_SESSION_TOKEN=secret-2 AWS_URL=https://cdn.example.com":       "sigv4 [https://*.amazonaws.com] ID:secret-1:secret-2 [AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN]; [AWS_URL]",
		aws + "AWS_ENDPOINT_URL=http://localhost:9000":                           "sigv4 [http://localhost:9000] ID:secret-1 [AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY]; [AWS_ENDPOINT_URL]",
		"AWS_SECRET_ACCESS_KEY=secret-1":                                         "[AWS_SECRET_ACCESS_KEY]",
		"GH_TOKEN= NPM_TOKEN=your-token-here HF_TOKEN=$OTHER GL_TOKEN=<a-token>": "[]",
	} {
		proposals, unrecognised := parse(t, strings.ReplaceAll(lines, " ", "\n")).Propose()
		got := ""
		for _, p := range proposals {
			if p.ModelProvider {
				got += "model "
			}
			got += fmt.Sprintf("%s%s %v %s %v; ", p.Credential.Kind, p.Credential.Field, p.Credential.URLs, string(p.Secret), p.Vars)
		}
		if got += fmt.Sprint(unrecognised); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", lines, got, want)
		}
	}
}

func TestEveryProviderIsImportedOnce(t *testing.T) {
	for _, p := range providers() {
		if len(p.vars) == 0 { // Its secret is in no variable.
			continue
		}
		value := "=" + p.Prefix + "a-real-secret\n"
		text := strings.Join(p.vars, value) + value
		if p.urls == nil {
			text += p.Import.Stems[0] + "_HOST=h.example.com"
		}
		f := parse(t, text)
		proposals, _ := f.Propose()
		if len(proposals) != 1 || len(proposals[0].Vars) != len(p.vars) || !slices.Equal(proposals[0].Credential.Env, proposals[0].Vars) {
			t.Errorf("%s: got %+v", p.name, proposals)
			continue
		}
		content, _ := f.Replace(proposals[0].Vars)
		replaced := string(content)
		if again, _ := parse(t, replaced).Propose(); len(again) > 0 || strings.Contains(replaced, "a-real-secret") {
			t.Errorf("%s: left %q", p.name, replaced)
		}
	}
}
