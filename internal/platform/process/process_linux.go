package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func readProc(pid int, name string) ([]byte, error) {
	data, err := os.ReadFile(procPath(pid, name))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return nil, ErrGone
	}
	return data, err
}

var bootID = sync.OnceValues(func() ([]byte, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return bytes.TrimSpace(id), err
})

func statusOf(pid int) (status, error) {
	boot, err := bootID()
	if err != nil {
		return status{}, err
	}
	data, err := readProc(pid, "stat")
	if err != nil {
		return status{}, err
	}
	// The name is the process's to choose, and may hold parentheses and spaces.
	_, line, _ := strings.Cut(string(data), "(")
	end := strings.LastIndexByte(line, ')')
	fields := strings.Fields(line[end+1:])
	const state, parent, threads, started = 0, 1, 17, 19
	if end < 0 || len(fields) <= started {
		return status{}, fmt.Errorf("%s has an unknown format", procPath(pid, "stat"))
	}
	s := status{ID: ID{pid, string(boot) + ":" + fields[started]}, name: line[:end]}
	// A process whose first thread alone has ended also shows as a zombie.
	s.exited = fields[state] == "X" || fields[state] == "Z" && fields[threads] == "1"
	s.parent, err = strconv.Atoi(fields[parent])
	return s, err
}

func uidOf(pid int) (int, error) {
	data, err := readProc(pid, "status")
	if err != nil {
		return 0, err
	}
	_, ids, _ := strings.Cut(string(data), "\nUid:")
	var actual, effective int
	_, err = fmt.Sscan(ids, &actual, &effective)
	return effective, err
}

func peerOf(socket int) (ID, error) {
	cred, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return ID{}, err
	}
	if cred.Pid == 0 {
		return ID{}, errors.New("it is outside this process's pid namespace")
	}
	id, err := Find(int(cred.Pid))
	if err != nil {
		return ID{}, err
	}
	pidfd, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if errors.Is(err, unix.ENOPROTOOPT) { // before Linux 6.5
		return id, nil
	}
	if err != nil {
		return ID{}, err
	}
	defer unix.Close(pidfd)
	// If the very process that connected still runs, the pid was its own above.
	if hasExited(uintptr(pidfd)) {
		return ID{}, ErrGone
	}
	return id, nil
}

func hasExited(pidfd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// awaitExit reports whether it saw the process end. It waits in the runtime's
// poller, and so holds no thread.
func awaitExit(ctx context.Context, id ID) bool {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return false
	}
	err = unix.SetNonblock(fd, true)
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	defer pidfd.Close()
	if err != nil || !id.Alive() {
		return false
	}
	defer context.AfterFunc(ctx, func() { _ = pidfd.SetReadDeadline(time.Now()) })()
	raw, err := pidfd.SyscallConn()
	return err == nil && raw.Read(hasExited) == nil
}

func denyTracing() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

func executableOf(pid int) (string, error) { return os.Readlink(procPath(pid, "exe")) }

// openExecutable opens the file that the process runs, whatever has its name now.
func openExecutable(pid int) (*os.File, error) { return os.Open(procPath(pid, "exe")) }

func directoryOf(pid int) (string, error) { return os.Readlink(procPath(pid, "cwd")) }

// rootOf returns the prefix under which paths mean what they do to the process.
func rootOf(pid int) string { return procPath(pid, "root") }

func argumentsOf(pid int) []string {
	data, _ := readProc(pid, "cmdline")
	return strings.Split(strings.TrimRight(string(data), "\x00"), "\x00")
}

// childrenOf lists a process's children. The kernel may leave one out while
// another is ending.
func childrenOf(pid int) []int {
	if !listsChildren() {
		return searchChildren(pid)
	}
	var children []int
	for _, thread := range numbered(procPath(pid, "task")) {
		data, _ := readProc(pid, "task/"+strconv.Itoa(thread)+"/children")
		children = append(children, numbers(strings.Fields(string(data)))...)
	}
	return children
}

var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// searchChildren serves kernels built without CONFIG_PROC_CHILDREN.
func searchChildren(pid int) []int {
	var children []int
	for _, other := range numbered("/proc") {
		if s, err := statusOf(other); err == nil && s.parent == pid {
			children = append(children, other)
		}
	}
	return children
}

func numbered(dir string) []int {
	names, _ := namesIn(dir)
	return numbers(names)
}

func namesIn(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(-1)
}

func numbers(words []string) []int {
	var found []int
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			found = append(found, n)
		}
	}
	return found
}

func adopt() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// ConfinedBy reports whether the process shares none of the namespaces of a
// sandbox with other. It is false where the kernel will not tell.
func (id ID) ConfinedBy(other ID) bool {
	for _, kind := range []string{"user", "mnt", "net", "pid", "ipc"} {
		ours, err := os.Readlink(procPath(id.PID, "ns/"+kind))
		theirs, theirErr := os.Readlink(procPath(other.PID, "ns/"+kind))
		if err != nil || theirErr != nil || ours == theirs {
			return false
		}
	}
	return id.Alive() && other.Alive()
}

// possibleOrphans gives none, since Adopt keeps orphans in the tree.
func possibleOrphans() []int { return nil }
