package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/knownclient"
	"example.com/yett/internal/agent/proxy/sshtools"
	"example.com/yett/internal/rules/credential"
)

// Adapt puts Yett's stand-ins before ssh and its kin, and gives a known client Yett's
// tools. It returns the command to start, and more variables for it. Yett is this
// binary's path. It goes before Serve.
func (p *Proxy) Adapt(yett string, args []string) (command, env []string, err error) {
	args, path, err := sshtools.Install(filepath.Join(p.dir.path, "bin"), yett, args)
	if err != nil {
		return nil, nil, err
	}
	env = []string{path, sshtools.GitVariable(yett)}
	if p.client = knownclient.Find(args[0]); p.client == nil {
		return args, env, nil
	}
	p.public = credential.NewIndex(map[string][]string{p.client.Name: p.client.Public})
	run := knownclient.Run{Yett: yett, SocketVariable: SocketVariable, Socket: p.unix.Addr().String(), Host: client.RunHost}
	if run.Home, err = os.UserHomeDir(); err != nil {
		return nil, nil, err
	}
	if run.ShellFile, err = p.writeShellFile(yett); err != nil {
		return nil, nil, err
	}
	launch, err := p.client.Launch(run)
	if err != nil {
		return nil, nil, fmt.Errorf("giving %s Yett's tools: %w", p.client.Title, err)
	}
	if launch.Notice != "" {
		p.person.Tell(launch.Notice)
	}
	return slices.Concat(args[:1], launch.Flags, args[1:]), append(env, launch.Env...), nil
}

// isPublic reports whether the client reads a URL for itself, with no credential.
func (p *Proxy) isPublic(target string) bool {
	if p.public == nil {
		return false
	}
	u, err := credential.ParseURL(target)
	if err != nil {
		return false
	}
	_, public := p.public.Match(u)
	return public
}

// shellFile is read before each of the client's commands. In the client's own
// sandbox they have the client's proxy, which leads to the run's, and can reach
// neither the run's port nor its socket. So git and gh must use that proxy, and
// git's SSH command, which the sandbox has replaced, must be put back in front.
const shellFile = `if [ "$https_proxy" != %s ]; then
	export %s=/dev/null GH_CONFIG_DIR=%s
	export YETT_OWN_SSH_COMMAND="${YETT_OWN_SSH_COMMAND-$GIT_SSH_COMMAND}"
	export GIT_SSH_COMMAND=%s
fi
`

func (p *Proxy) writeShellFile(yett string) (path string, err error) {
	gh := filepath.Join(p.dir.path, "gh-by-proxy")
	_ = configureGH(gh, "") // Environ has told the person of any fault in gh's settings.
	quote := sshtools.Quote
	text := fmt.Sprintf(shellFile, quote(p.address()), fmt.Sprint("GIT_CONFIG_VALUE_", gitConfigCount()), quote(gh), quote(sshtools.GitCommand(yett, `"$YETT_OWN_SSH_COMMAND"`)))
	if own := os.Getenv("CLAUDE_ENV_FILE"); own != "" {
		text += ". " + quote(own) + "\n"
	}
	path = filepath.Join(p.dir.path, "env.sh")
	return path, os.WriteFile(path, []byte(text), 0o600)
}
