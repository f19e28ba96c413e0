package process

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/testenv"
)

// copyOfActor returns commands that run a copy of the test binary, as an
// ordinary user since nothing is hidden from root.
func copyOfActor(t *testing.T, name string) func() *exec.Cmd {
	dir := testenv.ShortDir(t)
	path := filepath.Join(dir, name)
	if err := errors.Join(os.Chmod(dir, 0o755), os.WriteFile(path, must(os.ReadFile("/proc/self/exe")), 0o755)); err != nil {
		t.Fatal(err)
	}
	return func() *exec.Cmd {
		cmd := exec.Command(path)
		if cmd.Dir = dir; os.Getuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		return cmd
	}
}

func TestShield(t *testing.T) {
	command := copyOfActor(t, "a) Z 1 (b") // a name that looks like more of /proc/PID/stat
	plain, shielded := start(t, command(), "pid"), start(t, command(), "shield")
	if !shielded.Alive() || must(shielded.Parent()) != Self() {
		t.Error("a process's name changed how its status is read")
	}
	limits := strings.Join(strings.Fields(string(must(readProc(shielded.PID, "limits")))), " ")
	if !strings.Contains(limits, "Max core file size 0 0") {
		t.Error("core dumps are allowed")
	}
	seen := start(t, command(), fmt.Sprintf("shield is-yett=%d is-yett=%d describe=%[2]d", plain.PID, shielded.PID))
	if want := "true false declared a) false"; seen.said != want {
		t.Errorf("a process of the same user saw %q, want %q", seen.said, want)
	}
}

func TestAHiddenProcessExcusesOnlyItsOwnUsersConnections(t *testing.T) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	command := copyOfActor(t, "copy")
	shielded := start(t, command(), "shield tcp="+l.Addr().String())
	its := must(l.Accept())
	defer its.Close()
	ours := must(net.Dial("tcp", l.Addr().String()))
	defer ours.Close()
	seen := start(t, command(), fmt.Sprintf("holds=%d,%s,%s holds=%[1]d,%[4]s,%[3]s", shielded.PID, its.RemoteAddr(), l.Addr(), ours.LocalAddr()))
	if want := fmt.Sprint(true, must(shielded.UID()) == os.Geteuid()); seen.said != want {
		t.Errorf("its connection and ours may be hidden in it: %s, want %s", seen.said, want)
	}
}

func TestIsYett(t *testing.T) {
	same, copied := start(t, actor(), "pid"), start(t, copyOfActor(t, "copy")(), "pid")
	if shell := start(t, throughShell(), "pid"); !Self().IsYett() || !same.IsYett() || shell.IsYett() {
		t.Error("this executable is not told from another")
	}
	if _, err := executableOf(copied.PID); err == nil && !copied.IsYett() {
		t.Error("a copy is not recognised")
	}
}

func TestOrphansStayInTheTreeAndAreReaped(t *testing.T) {
	root := start(t, actor(), "orphan")
	orphan := must(Find(must(strconv.Atoi(root.said))))
	if !orphan.DescendsFrom(root.ID) || !slices.Equal(searchChildren(root.PID), []int{orphan.PID}) {
		t.Error("the orphan left the tree")
	}
	if err := unix.Kill(orphan.PID, unix.SIGKILL); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the orphan to be reaped", func() bool {
		_, err := orphan.status()
		return errors.Is(err, ErrGone)
	})
}

func TestBothWaysOfFindingASocketAgree(t *testing.T) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	server := l.Addr().(*net.TCPAddr).AddrPort()
	// Java, among others, reaches IPv4 addresses through IPv6 sockets.
	for family, to := range map[int]unix.Sockaddr{
		unix.AF_INET:  &unix.SockaddrInet4{Addr: server.Addr().As4(), Port: int(server.Port())},
		unix.AF_INET6: &unix.SockaddrInet6{Addr: server.Addr().As16(), Port: int(server.Port())},
	} {
		fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			continue // no IPv6 here
		}
		defer unix.Close(fd)
		var stat unix.Stat_t
		if err := errors.Join(unix.Connect(fd, to), unix.Fstat(fd, &stat)); err != nil {
			t.Fatal(err)
		}
		conn := must(l.Accept())
		defer conn.Close()
		far, want := ends{unmapped(conn.RemoteAddr().(*net.TCPAddr).AddrPort()), unmapped(server)}, socket{stat.Uid, uint32(stat.Ino)}
		if got := must(searchSocket(far)); got != want {
			t.Errorf("family %d: the table gives %v, want %v", family, got, want)
		}
		if got, err := askSocket(far); err == nil && got.inode != 0 && got != want {
			t.Errorf("family %d: netlink gives %v, want %v", family, got, want)
		}
	}
	if holds, _ := holderTest(ends{unmapped(server), netip.MustParseAddrPort("127.0.0.1:1")}); holds != nil {
		t.Error("a listener is taken for a connection")
	}
}
