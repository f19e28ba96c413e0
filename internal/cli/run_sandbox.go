package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/proxy"
	"example.com/yett/internal/agent/proxy/child"
	"example.com/yett/internal/cli/exposure"
	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/platform/sandbox/layout"
)

// sandboxFlags are the person's word on the sandbox. They come from the command
// line and the environment alone, never from a file that an agent could write.
type sandboxFlags struct {
	off                     bool
	allow, allowEnv, egress []string
	// only is egress, once read has checked it.
	only []sandbox.Host
}

func (f *sandboxFlags) declare(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.allow, "allow", nil, "make `PATH` visible and writable in the sandbox")
	flags.StringSliceVar(&f.allowEnv, "allow-env", nil, "leave the key in the variable `NAME` visible in the sandbox")
	flags.StringSliceVar(&f.egress, "egress", nil, "reach no unbound host but this `HOST`, *.HOST or HOST:PORT")
}

// read checks the flags, and settles whether there is to be a sandbox.
func (f *sandboxFlags) read() error {
	switch value := strings.ToLower(strings.TrimSpace(os.Getenv("YETT_SANDBOX"))); value {
	case "", "on":
	case "off":
		f.off = true
	default:
		return usagef("YETT_SANDBOX is on or off, and not %q", value)
	}
	for _, text := range f.egress {
		host, err := sandbox.ParseHost(strings.TrimSpace(text))
		if err != nil {
			return usagef("--egress: %v", err)
		}
		f.only = append(f.only, host)
	}
	switch {
	case f.egress != nil && len(f.only) == 0:
		return usagef("--egress needs a host: `--egress localhost` allows none beyond this machine")
	case sandbox.Inside() && len(f.allow)+len(f.allowEnv)+len(f.only) > 0:
		return usagef("this is already inside a sandbox, which --allow, --allow-env and --egress cannot change")
	case slices.ContainsFunc(f.allowEnv, func(name string) bool { return strings.Contains(name, "=") }):
		return usagef("--allow-env takes the name of a variable, with no value")
	case (f.off || !sandbox.Supported) && len(f.only) > 0:
		return usagef("only the sandbox can enforce --egress, and this run would have none")
	}
	f.off = f.off || sandbox.Inside() || !sandbox.Supported
	return nil
}

// layout is the view of the files that command would get here.
func (f *sandboxFlags) layout(command string) (*layout.Layout, error) {
	dir, dirErr := os.Getwd()
	home, homeErr := client.Home()
	if err := errors.Join(dirErr, homeErr); err != nil {
		return nil, err
	}
	// A home that was made during the run could not be hidden.
	_ = os.MkdirAll(home, 0o700)
	o := layout.Options{Getenv: os.Getenv, Dir: dir, Command: command, Yett: []string{home, absolutePath(client.Socket(home)), absolutePath("~/.yett")}}
	for _, path := range f.allow {
		o.Allow = append(o.Allow, absolutePath(path))
	}
	return layout.ForAgent(o)
}

// sandboxInfo is what `yett sandbox` explains.
type sandboxInfo struct {
	Rules  layout.Rules `json:"rules"`
	Egress []string     `json:"egress,omitempty"`
	// Variables are those that are left out of the command's environment, for holding keys.
	Variables []string `json:"hidden_variables,omitempty"`
}

// aboutVariables says why variables are hidden, and what to do.
func (i sandboxInfo) aboutVariables() string {
	return fmt.Sprintf("the sandbox hides the keys in %s. To use them, have `yett setup` store them, or start with `yett run --allow-env %s`.",
		listed(i.Variables), strings.Join(i.Variables, ","))
}

const sandboxInfoFile = sandbox.InfoDir + "/rules.json"

// gatewaySettings lead to the gateway's own socket and database.
var gatewaySettings = []string{"YETT_SOCKET", "YETT_DATABASE"}

// startConfined starts a command in box, with p as its network.
func (f *sandboxFlags) startConfined(ctx context.Context, box *sandbox.Sandbox, p *proxy.Proxy, notices *child.Notices, args, env []string) (*child.Child, error) {
	// Each takes some milliseconds.
	var files *layout.Layout
	var laying errgroup.Group
	laying.Go(func() (err error) {
		files, err = f.layout(args[0])
		return err
	})
	var keys []string
	laying.Go(func() error {
		keys = exposure.KeyVariables(env, f.allowEnv)
		return nil
	})
	network, more, err := p.Confine(box, f.only)
	if err := errors.Join(laying.Wait(), err); err != nil {
		return nil, err
	}
	info := sandboxInfo{files.Rules, f.egress, keys}
	if len(keys) > 0 {
		notices.Tell(info.aboutVariables())
	}
	explained, _ := json.Marshal(info) // It is plain data.
	files.Replace(sandboxInfoFile, explained, "the sandbox's own")
	files.Show(p.Dir(), p.Dir(), "the folder of this `yett run`")
	more = append(more, p.ConfineKubernetes(files)...)
	// Yett's commands find this one even with an empty environment.
	files.Show(p.Socket(), client.SystemSocket, "the socket of this `yett run`")

	env = slices.DeleteFunc(slices.Concat(env, more, []string{"YETT_SANDBOX=on"}), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(gatewaySettings, name) || slices.Contains(keys, name)
	})
	command := sandbox.Command{Args: args, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Layout: files, Network: network}
	started, err := child.StartIn(ctx, box, command, notices)
	if err == nil && box.Warning() != nil {
		notices.Tell(fmt.Sprintf("this kernel cannot redirect connections (%v), so tools that ignore proxy variables reach only this machine.", box.Warning()))
	}
	return started, err
}

// goUnconfined turns the sandbox off only if the person, told why there is no sandbox, says
// to start without one. Nothing else may say that for them.
func (a *app) goUnconfined(f *sandboxFlags, why error) error {
	if len(f.only) > 0 {
		return fmt.Errorf("%w --egress needs one", why)
	}
	tty, err := terminal()
	if err != nil || !a.attended() {
		return fmt.Errorf("%w To start without one, use --no-sandbox or set YETT_SANDBOX=off", why)
	}
	defer tty.Close()
	a.note("yett: %v", why)
	if answer := ask(tty, "Start without one? The command could then read your keys and edit your start-up files. [y/N]"); answer != "y" && answer != "yes" {
		return errors.New("nothing was started")
	}
	f.off = true
	return nil
}
