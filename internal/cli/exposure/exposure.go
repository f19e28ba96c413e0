// Package exposure finds the credentials that an agent could use without
// asking Yett, because they are still within reach of its user.
package exposure

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/cli/dotenv"
	"example.com/yett/internal/rules/credential"
)

// maxFile is how much of a file is looked at.
const maxFile = 1 << 20

// A Finding is one way round Yett, and how to close it. Both are safe to print:
// they name files, hosts and variables, and never a value.
type Finding struct {
	What string `json:"what"`
	Fix  string `json:"fix"`
}

type finder struct {
	home     string
	getenv   func(string) string
	held     []credential.Credential
	findings []Finding
}

// Find looks in the usual places under home and in the environment. It changes
// nothing, and passes over what it cannot read, as an agent would have to. held
// are the credentials that Yett has.
func Find(ctx context.Context, home string, getenv func(string) string, held []credential.Credential) []Finding {
	f := &finder{home: home, getenv: getenv, held: held}
	f.sshKeys()
	f.sshAgent(ctx)
	f.ghLogin()
	f.gitCredentials()
	f.netrc()
	f.aws()
	f.npm()
	f.environment()
	return f.findings
}

func (f *finder) add(what, fix string) {
	f.findings = append(f.findings, Finding{action.Visible(what), action.Visible(fix)})
}

// path returns the value of the variable, or else a path under home.
func (f *finder) path(variable, usual string) string {
	return cmp.Or(f.getenv(variable), filepath.Join(f.home, usual))
}

// shown writes home as ~.
func (f *finder) shown(path string) string {
	if rel, err := filepath.Rel(f.home, path); err == nil && filepath.IsLocal(rel) {
		return "~/" + rel
	}
	return path
}

// read returns the start of a regular file, or "". Opening a pipe could block.
func read(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxFile))
	return string(data)
}

// environment leaves out the key of a model provider unless Yett holds it, since
// the agent needs its own.
func (f *finder) environment() {
	names := dotenv.SecretVars()
	for _, c := range f.held {
		names = append(names, c.Env...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !dotenv.IsSecret(f.getenv(name)) {
			continue
		}
		fix := fmt.Sprintf("remove it from your shell's start-up files, and run `unset %s`", name)
		if !slices.ContainsFunc(f.held, func(c credential.Credential) bool { return slices.Contains(c.Env, name) }) {
			fix = fmt.Sprintf("store it with `yett credential add NAME --url PREFIX --env %s`, %s", name, fix)
		}
		f.add(name+" is set in the environment", fix)
	}
}
