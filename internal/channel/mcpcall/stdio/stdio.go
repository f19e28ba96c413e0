// Package stdio runs an MCP server's program for the gateway, out of agents' reach.
//
// Each program has a supervisor: this binary, started again. The supervisor makes the
// sandbox, which the gateway cannot do since its memory is shielded, and serves the
// sandbox's network. It ends the program when the gateway lets go of it, or dies.
package stdio

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"example.com/yett/internal/platform/sandbox/layout"
)

// A Program is a server's command, and what it is given.
type Program struct {
	// Name is its credential's.
	Name string
	Args []string
	// Path is the PATH on which Args[0] is found, and Env has more NAME=VALUE.
	Path string
	Env  []string
	// Allow has the paths that the person named for it to work on.
	Allow []string
	// Unconfined is the person's word that it is to have no sandbox.
	Unconfined bool
	// Installation names what Install made.
	Installation string
}

// A Host is the gateway that runs programs.
type Host struct {
	// Home is the gateway's own folder, and Console its origin.
	Home, Console string
}

// folder holds a server's cache and its installations. Agents' sandboxes hide it.
func (h Host) folder(name string) string { return filepath.Join(h.Home, "mcp", name) }

// Remove deletes all that is kept for a server.
func (h Host) Remove(name string) { removeAll(h.folder(name)) }

// removeAll also takes folders that are read-only, as Go's module cache has them.
// What it cannot remove only takes up room.
func removeAll(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}

// options say what a server's sandbox hides, in the gateway's own environment.
func (h Host) options(p Program) layout.Options {
	getenv := func(name string) string {
		if name == "PATH" {
			return p.Path
		}
		return os.Getenv(name)
	}
	own := []string{h.Home, filepath.Join(os.Getenv("HOME"), ".yett")}
	if socket, err := filepath.Abs(os.Getenv("YETT_SOCKET")); err == nil && os.Getenv("YETT_SOCKET") != "" {
		own = append(own, socket)
	}
	return layout.Options{Getenv: getenv, Yett: own}
}

// inherited are the gateway's variables that a server gets.
var inherited = strings.Fields(`HOME USER LOGNAME LANG LC_ALL TZ http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE`)

// caches are the variables that lead package managers to a folder of the server's own.
var caches = map[string]string{
	"XDG_CACHE_HOME": "", "npm_config_cache": "npm", "UV_TOOL_DIR": "uv-tools", "UV_PYTHON_INSTALL_DIR": "uv-python", "PIPX_HOME": "pipx",
	"GOMODCACHE": "go-mod", "BUN_INSTALL_CACHE_DIR": "bun",
}

func (p Program) environment(cache string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(inherited, name)
	})
	for name, dir := range caches {
		env = append(env, name+"="+filepath.Join(cache, dir))
	}
	return slices.Concat(env, []string{"PATH=" + p.Path}, p.Env)
}

// A Process is a running program. Its pipes take deadlines.
type Process struct {
	Stdin, Stdout, Stderr *os.File
	// Ended is closed when the program has gone. Status then says how.
	Ended  chan struct{}
	Status string
	// lifeline ends the supervisor when it is closed.
	lifeline *os.File
}

// Start starts p. If it cannot run, it ends at once, and its standard error says why.
func (h Host) Start(p Program) (_ *Process, err error) {
	// On Linux this is the running binary, even after an upgrade.
	self := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	var reads, writes [4]*os.File
	for i := range reads {
		var failure error
		reads[i], writes[i], failure = os.Pipe()
		err = errors.Join(err, failure)
	}
	process := &Process{Stdin: writes[0], Stdout: reads[1], Stderr: reads[2], lifeline: writes[3], Ended: make(chan struct{})}
	defer closeAll(reads[0], writes[1], writes[2], reads[3])
	supervisor := &exec.Cmd{
		Path: self, Args: []string{supervisorName, p.Name}, Dir: "/", Env: append(os.Environ(), "GOMAXPROCS=2"),
		Stdin: reads[0], Stdout: writes[1], Stderr: writes[2], ExtraFiles: reads[3:], SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	// The gateway's own settings may hold its database's password.
	supervisor.Env = slices.DeleteFunc(supervisor.Env, func(variable string) bool {
		return strings.HasPrefix(variable, "YETT_") && !strings.HasPrefix(variable, "YETT_SOCKET=") || strings.HasPrefix(variable, "PGPASSWORD=")
	})
	if err == nil {
		err = supervisor.Start()
	}
	if err != nil {
		process.Close()
		return nil, err
	}
	go func() {
		defer close(process.Ended)
		// The order goes by pipe, since it holds the secret. If it does not arrive, the supervisor ends.
		_ = json.NewEncoder(process.lifeline).Encode(order{h, p})
		_ = supervisor.Wait()
		process.Status = supervisor.ProcessState.String()
	}()
	return process, nil
}

// Close has the program end, by force if it does not within a moment. It does not wait.
func (p *Process) Close() { closeAll(p.Stdin, p.lifeline, p.Stdout, p.Stderr) }

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
