package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func (l *Layout) hideSecrets() {
	for _, group := range secrets {
		for _, path := range l.expand(group.paths) {
			l.hide(path, group.why, group.fix)
		}
	}
	for _, path := range l.expand(mixed) {
		content, err := os.ReadFile(path)
		rule := l.Rules.For(path)
		switch {
		case rule.Why == whyAllowed && rule.Path != l.home:
		case err != nil:
			l.hide(path, "a key store", importIt)
		case rule.Access == Hidden || secretLine.Match(content):
			content = secretLine.ReplaceAllLiteral(content, []byte("# A line is hidden by Yett's sandbox: `yett sandbox "+path+"` says why."))
			l.add(path, Rule{Access: ReadOnly, Why: "shown without the lines that hold a key", Fix: importIt, content: append(content, '\n')})
		}
	}
	if ssh := filepath.Join(l.home, ".ssh"); l.Rules.For(ssh).Access == Hidden {
		for glob := range strings.FieldsSeq(sshPublic) {
			for _, file := range (Pattern{ssh, glob}).Find() {
				l.add(file, Rule{Access: ReadOnly, Why: "one of ssh's settings"})
			}
		}
	}
}

// hide passes over a variable that names a device, such as /dev/null.
func (l *Layout) hide(path, why, fix string) {
	if resolved, _ := resolve(path); !Within(resolved, "/dev") && !Within(resolved, "/proc") {
		l.add(path, Rule{Access: Hidden, Why: why, Fix: fix})
	}
}

// hideSockets covers every socket that something listens on, since a read-only
// mount does not stop a connection. Databases stay, and so do the project's own.
func (l *Layout) hideSockets() {
	const why = "the socket of a program outside the sandbox"
	home, _ := resolve(l.home)
	for _, path := range listeningSockets() {
		rule := l.Rules.For(path)
		chosen := rule.Why == whyAllowed || rule.Path == l.Dir
		switch {
		case serviceSocket.MatchString(path) && rule.Access == Private:
			l.add(path, Rule{Access: ReadOnly, Why: "a local database"})
		case serviceSocket.MatchString(path), rule.Access == Hidden, rule.Access == Private, Within(rule.Path, "/run") && rule.Access == ReadOnly:
		case !chosen || Within(home, rule.Path):
			l.hide(path, why, "")
		}
	}
	tmux, _, _ := strings.Cut(l.getenv("TMUX"), ",")
	bus, _, _ := strings.Cut(strings.TrimPrefix(l.getenv("DBUS_SESSION_BUS_ADDRESS"), "unix:path="), ",")
	for _, path := range []string{l.getenv("SSH_AUTH_SOCK"), strings.TrimPrefix(l.getenv("DOCKER_HOST"), "unix://"), tmux, bus} {
		if filepath.IsAbs(path) && isSocket(path) {
			l.hide(path, why, "")
		}
	}
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

// listeningSockets lists the sockets that were bound to an absolute path.
func listeningSockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		_, path, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if path = "/" + path; named && !seen[path] {
			if seen[path] = true; isSocket(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
