package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/knownclient"
	"example.com/yett/internal/server"
)

// savedFlags are the flags of `yett serve` that setup takes and saves.
var savedFlags = []string{"listen", "approval-timeout", "auto-lock", "lock-with-screen"}

// savedSetup is setup.json in Yett's home, which a sandboxed agent cannot reach.
type savedSetup struct {
	// Gateway is nil unless `yett run` may start one.
	Gateway *savedGateway `json:"gateway,omitempty"`
	// Clients says, by name, what was added to each client's settings.
	Clients map[string]knownclient.Extent `json:"clients,omitempty"`

	home string
}

type savedGateway struct {
	Flags map[string]string `json:"flags"`
	// Env has the variables that decide what the gateway trusts and where it
	// connects, so that a later shell cannot change them.
	Env map[string]string `json:"env"`
}

func (s *savedSetup) path() string { return filepath.Join(s.home, "setup.json") }

// loadSetup gives an empty savedSetup if setup has not been run.
func loadSetup() (s *savedSetup, err error) {
	s = &savedSetup{Clients: map[string]knownclient.Extent{}}
	if s.home, err = client.Home(); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil && json.Unmarshal(content, s) != nil {
		err = fmt.Errorf("%s is damaged: delete it, and run `yett setup` again", s.path())
	}
	return s, err
}

// write removes the file once it has nothing to say.
func (s *savedSetup) write() error {
	if s.Gateway == nil && len(s.Clients) == 0 {
		return os.RemoveAll(s.path())
	}
	if err := os.MkdirAll(s.home, 0o700); err != nil {
		return err
	}
	return replaceFile(s.path(), 0o600, func(file *os.File) error {
		encoder := json.NewEncoder(file)
		encoder.SetIndent("", "  ")
		return encoder.Encode(s)
	})
}

// addSaved adds the savedFlags to another command than serve.
func (f *serveFlags) addSaved(flags *pflag.FlagSet) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.add(all)
	for _, name := range savedFlags {
		flags.AddFlag(all.Lookup(name))
	}
	// Those of serve speak of flags that only it has.
	flags.Lookup("listen").Usage = "serve the console on `ADDRESS` (default " + server.DefaultListen + ")"
	flags.Lookup("auto-lock").Usage = "lock this long after each unlock; 0 for never"
}

// arguments gives the saved flags as `yett serve` takes them.
func (g *savedGateway) arguments() (args []string) {
	for _, name := range savedFlags {
		if value, set := g.Flags[name]; set {
			args = append(args, "--"+name+"="+value)
		}
	}
	return args
}

// takeFlags lays the flags that were given over the saved ones, and reports
// whether any of those changed.
func (s *savedSetup) takeFlags(flags *pflag.FlagSet) (changed bool) {
	if s.Gateway == nil {
		s.Gateway = new(savedGateway)
	}
	now := map[string]string{}
	maps.Copy(now, s.Gateway.Flags)
	for _, name := range savedFlags {
		if flags.Changed(name) {
			now[name] = flags.Lookup(name).Value.String()
		}
	}
	changed = !maps.Equal(now, s.Gateway.Flags)
	s.Gateway.Flags = now
	return changed
}

// keepGateway saves the flags, and this shell's variables for the gateway.
func (s *savedSetup) keepGateway() error {
	at, err := location()
	if err != nil {
		return err
	}
	s.Gateway.Env = privateVariables(at)
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if value := os.Getenv(name); value != "" {
			s.Gateway.Env[name] = value
		}
	}
	s.Gateway.Env["PATH"] = pathOutsideProject()
	return s.write()
}

// pathOutsideProject is PATH without the folders of the project that this shell is in,
// such as a virtual environment's. An agent could put a program there for the gateway to run.
func pathOutsideProject() string {
	inside := func(dir, path string) bool {
		rel, err := filepath.Rel(dir, path)
		return err == nil && filepath.IsLocal(rel)
	}
	home, _ := os.UserHomeDir()
	here, _ := os.Getwd()
	return strings.Join(slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || inside(here, dir) && !inside(here, home) ||
			strings.HasSuffix(dir, "/node_modules/.bin") || dir == filepath.Join(os.Getenv("VIRTUAL_ENV"), "bin")
	}), string(filepath.ListSeparator))
}
