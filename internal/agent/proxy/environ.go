package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/yett/internal/cli/dotenv"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/wire"
)

// Environ returns the NAME=VALUE variables that lead a command's tools to the proxy.
func (p *Proxy) Environ() ([]string, error) {
	env, err := p.trusted.Extend(p.authority, p.dir.path)
	if err != nil {
		return nil, err
	}
	address, socket := p.address(), p.unix.Addr().String()
	for name, value := range map[string]string{"http_proxy": address, "https_proxy": address, "no_proxy": ""} {
		env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	env = append(env, "NODE_USE_ENV_PROXY=1", SocketVariable+"="+socket)
	git, err := p.configureGit(address)
	if err != nil {
		return nil, err
	}
	npm, err := configureNpm(p.dir.path, p.routes.last.Load().hints.Hints)
	if err != nil {
		return nil, err
	}
	kube, err := p.configureKubernetes(env)
	if err != nil {
		return nil, err
	}
	env = slices.Concat(env, p.databaseEnviron(), git, npm, kube)
	gh := filepath.Join(p.dir.path, "gh")
	if err := configureGH(gh, socket); err != nil {
		p.person.Tell("gh will use the proxy, and not its socket: " + err.Error())
	} else {
		env = append(env, "GH_CONFIG_DIR="+gh)
	}
	return env, nil
}

func (p *Proxy) address() string { return "http://" + p.tcp.Addr().String() }

// configureGit has git use the proxy for bound URLs even where http.proxy, which
// outranks the environment, names another. The file follows the hints.
func (p *Proxy) configureGit(address string) (env []string, err error) {
	file := filepath.Join(p.dir.path, "gitconfig")
	write := func(t *table) error {
		var config []byte
		for _, hint := range t.hints.Hints {
			for _, prefix := range hint.URLs {
				config = fmt.Appendf(config, "[http %q]\n\tproxy = %s\n", prefix, address)
			}
		}
		return errors.Join(os.WriteFile(file+".new", config, 0o600), os.Rename(file+".new", file))
	}
	first := p.routes.last.Load()
	if err := write(first); err != nil {
		return nil, err
	}
	go p.routes.watch(p.life, func(t *table) bool { return t == first || write(t) == nil })
	n := gitConfigCount()
	return []string{
		fmt.Sprintf("GIT_CONFIG_KEY_%d=include.path", n), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, file), fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1),
	}, nil
}

// gitConfigCount is how many settings the user gives git in variables.
func gitConfigCount() int {
	n, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	return n
}

// configureGH makes dir a configuration of gh that is the user's own, except that
// it sends requests to socket, a route that needs no CA.
func configureGH(dir, socket string) error {
	home, _ := os.UserHomeDir()
	own, err := filepath.Abs(cmp.Or(os.Getenv("GH_CONFIG_DIR"), filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "gh")))
	if err != nil {
		return err
	}
	file := filepath.Join(own, "config.yml")
	content, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var theirs map[string]yaml.Node
	if yaml.Unmarshal(content, &theirs) != nil {
		return fmt.Errorf("%s is not a YAML mapping", file)
	}
	settings := map[string]yaml.Node{}
	maps.Copy(settings, theirs)
	settings["http_unix_socket"] = yaml.Node{Kind: yaml.ScalarNode, Value: socket}
	if content, err = yaml.Marshal(settings); err != nil {
		return err
	}
	return errors.Join(
		os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "config.yml"), content, 0o600),
		linkIfPossible(filepath.Join(own, "hosts.yml"), filepath.Join(dir, "hosts.yml")),
	)
}

// linkIfPossible links to a file that exists or can be made.
func linkIfPossible(file, link string) error {
	if _, err := os.Stat(filepath.Dir(file)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.Symlink(file, link)
}

// shortestSecret keeps a value such as "test" from being sought in other variables.
const shortestSecret = 12

// WithPlaceholders returns env with a placeholder in each variable that a hint
// names, and wherever another variable repeats the value that it had.
func WithPlaceholders(env []string, hints []wire.Hint) (_ []string, hadReal bool) {
	env, hadReal = withoutPasswords(env, hints)
	var names, replacements []string
	for _, hint := range hints {
		names = append(names, hint.Env...)
	}
	slices.Sort(names)
	env = slices.DeleteFunc(env, func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		_, named := slices.BinarySearch(names, name)
		if named && value != "" && !credential.IsPlaceholder(value) {
			if hadReal = true; len(value) >= shortestSecret && dotenv.IsSecret(value) {
				replacements = append(replacements, value, profile.Placeholder(name))
			}
		}
		return named
	})
	replacer := strings.NewReplacer(replacements...)
	for i, variable := range env {
		if name, value, ok := strings.Cut(variable, "="); ok {
			env[i] = name + "=" + replacer.Replace(value)
		}
	}
	for _, name := range slices.Compact(names) {
		env = append(env, name+"="+profile.Placeholder(name))
	}
	return env, hadReal
}
