//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/yett/internal/testenv"
)

// A child answers a line for each line that it is told.
type child struct {
	*exec.Cmd
	in   io.WriteCloser
	out  *bufio.Reader
	said testenv.Output
}

// command runs in the work folder, with env added to the rig's.
func (r *rig) command(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = r.work, slices.Concat(r.env, env), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// output runs cmd to its end.
func output(cmd *exec.Cmd) []byte {
	var said bytes.Buffer
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", cmd, err, &said))
	}
	return out
}

// start starts a child, which lasts until the group ends.
func (r *rig) start(env []string, args ...string) *child {
	c := &child{Cmd: r.command(env, args...)}
	c.in, c.out, c.Stderr, c.WaitDelay = must(c.StdinPipe()), bufio.NewReader(must(c.StdoutPipe())), &c.said, time.Second
	check(c.Start())
	r.Cleanup(c.stop)
	return c
}

func (c *child) line() string {
	line, err := c.out.ReadString('\n')
	if err != nil {
		c.stop()
		panic(fmt.Sprintf("%s ended:\n%s", c.Cmd, &c.said))
	}
	return strings.TrimSpace(line)
}

func (c *child) tell(order string) string {
	_, _ = fmt.Fprintln(c.in, order) // If it has ended, line says how.
	return c.line()
}

func (c *child) stop() {
	_ = c.in.Close()
	_ = c.Process.Signal(syscall.SIGTERM)
	_ = c.Wait()
}

// cpuTime is what the process has used, in the kernel and out, to 10 ms.
func (c *child) cpuTime() time.Duration {
	_, stat, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.Process.Pid)))), ") ")
	fields := strings.Fields(stat)
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
}

var resident = regexp.MustCompile(`VmRSS:\s+(\d+)`)

// memory is the process's resident size in MiB.
func (c *child) memory() int {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.Pid)))
	return must(strconv.Atoi(string(resident.FindSubmatch(status)[1]))) >> 10
}

// A shell runs tools. Under `yett run`, all that it runs is one session.
type shell struct{ *child }

var bash = []string{"bash", "--norc", "-o", "pipefail"}

func (r *rig) shell() shell { return shell{r.start(nil, bash...)} }

func (s shell) run(command string) {
	if status := s.tell("{ " + command + "; } </dev/null >/dev/null; echo $?"); status != "0" {
		panic(fmt.Sprintf("%s: exit status %s\n%s", command, status, &s.said))
	}
}

func (s shell) turn(command string) turn { return timed(func() { s.run(command) }) }

// after is a turn whose preparation does not count.
func (s shell) after(preparation, command string) turn {
	return func() time.Duration {
		s.run(preparation)
		return s.turn(command)()
	}
}
