//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

const curl = `curl -fsS -o /dev/null -H "Authorization: Bearer $TOKEN" `

// A pair is two shells: a plain one, and one under `yett run` whose cards are approved at once.
type pair struct {
	r             *rig
	without, with shell
}

// pair comes after n's credentials, since `yett run` reads some only when it starts.
func (n *node) pair() pair {
	n.approveAll()
	return pair{n.r, n.r.shell(), n.shell()}
}

// compare runs one command in both shells.
func (p pair) compare(name, target, command string) {
	p.r.compare(name, target, p.without.turn(command), p.with.turn(command))
}

func transfers(r *rig) {
	testenv.Program(r, "curl", "curl")
	n := r.node()
	n.bind(credential.Credential{Name: "each", URLs: []string{r.target + "/each"}, PerCall: true}, token)
	r.writeJSON("large.json", 200e6)
	p := n.pair()
	p.compare("curl: 1 KiB", "", curl+r.target+"/small")
	p.compare("curl: 1 KiB, on a card that is approved at once", "", curl+r.target+"/each")
	p.compare("curl: 200 MB of JSON, masked", "2.5", curl+r.target+"/files/large.json")
	p.compare("curl: 200 MB that is not bound", "1.4", curl+r.startTarget()+"/open/files/large.json")
	p.compare("curl: 200 MB uploaded", "", curl+"-T large.json "+r.target+"/upload")
	p.compare("curl: 200 MB uploaded, held for a card", "", curl+"-T large.json "+r.target+"/each")
	p.compare("curl: 100,000 server-sent events", "", curl+r.target+"/events")
	if name := "curl: a .tar.gz of Go's source"; wanted(name) {
		p.without.run("tar -czf source.tar.gz -C " + r.goSource() + " .")
		p.compare(name, "", curl+r.target+"/files/source.tar.gz")
		p.compare(name+", piped to `tar -tz`", "", strings.Replace(curl, "/dev/null", "-", 1)+r.target+"/files/source.tar.gz | tar -tz")
	}
}

// sshServer starts a server that n has the key of. It gives the server's URL, and the
// command that reaches it without Yett.
func (n *node) sshServer() (url, plain string) {
	server := testenv.SSHD(n.r, "AcceptEnv GIT_PROTOCOL")
	n.person(string(must(os.ReadFile(server.KeyFile))), "credential", "add", "host", "--ssh", server.Account, "--known-hosts", server.KnownHostsFile)
	return "ssh://" + server.Account, fmt.Sprintf("ssh -F none -o BatchMode=yes -o IdentitiesOnly=yes -i %s -o UserKnownHostsFile=%s", server.KeyFile, server.KnownHostsFile)
}

func git(r *rig) {
	testenv.Program(r, "git", "git")
	n := r.node()
	overSSH, plainSSH := n.sshServer()
	p := n.pair()
	p.without.run(fmt.Sprintf(`export GIT_SSH_COMMAND=%q; git init -q --bare -b main source.git
		git -C %s/cmd --git-dir "$PWD/source.git" --work-tree . add .
		git -C source.git update-ref HEAD "$(git -C source.git -c user.name=bench -c user.email=bench@example.com commit-tree -m Source "$(git -C source.git write-tree)")"
		git -C source.git repack -adq`, plainSSH, r.goSource()))
	const git = `git -c http.extraHeader="Authorization: Bearer $TOKEN" `
	for _, over := range [][2]string{{"HTTPS", r.target + "/git"}, {"SSH", overSSH + r.work}} {
		name, base := "git over "+over[0]+": ", over[1]
		p.compare(name+"`ls-remote`", "", git+"ls-remote "+base+"/source.git")
		fresh := func(name, preparation, command string) {
			r.compare(name, "", p.without.after(preparation, command), p.with.after(preparation, command))
		}
		fresh(name+"clone Go's `src/cmd`", "rm -rf copy.git", git+"clone -q --bare "+base+"/source.git copy.git")
		fresh(name+"push it", "rm -rf copy.git; git init -q --bare copy.git", git+"-C source.git push -q "+base+"/copy.git main:work")
	}
}

func ssh(r *rig) {
	n := r.node()
	url, plain := n.sshServer()
	r.writeJSON("large.json", 200e6)
	p := n.pair()
	compare := func(name, target, command string) {
		r.compare(name, target, p.without.turn(plain+" "+url+" "+command), p.with.turn("ssh -F none "+url+" "+command))
	}
	compare("SSH: `true`", "", "true")
	compare("SSH: 200 MB of output", "1.5", "cat "+filepath.Join(r.work, "large.json"))
	compare("SSH: 200 MB of input", "", "wc -c <large.json")
}

// starts are whole commands, from their start to their exit.
func starts(r *rig) {
	n := r.node()
	yett := func(args ...string) turn { return timed(func() { output(n.command(args...)) }) }
	r.measure("`yett version`", "", yett("version"))
	r.measure("`yett status`", "", yett("status"))
	r.measure("`yett run --no-sandbox -- true`", "", yett("run", "--no-sandbox", "--", "true"))
	r.measure("`yett run -- true`", "30 ms more", yett("run", "--", "true"))
	r.measure("`yett mcp`, to a tool list and its exit", "50 ms", timed(func() {
		server := r.start(n.env, r.yett, "mcp")
		defer server.stop()
		greet(server).ask("tools/list", nil)
	}))
	testenv.Program(r, "curl", "curl")
	p := n.pair()
	r.compare("`yett http`, against curl", "", p.without.turn(curl+r.target+"/small"), p.with.turn("./yett http GET "+r.target+"/small"))
}
