package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

// TestMain lets the test binary play other processes. It takes the steps in
// $STEPS, prints their answers on one line, and stays until its input closes.
func TestMain(m *testing.M) {
	steps := os.Getenv("STEPS")
	if steps == "" {
		os.Exit(m.Run())
	}
	var answers []any
	for step := range strings.FieldsSeq(steps) {
		verb, arg, _ := strings.Cut(step, "=")
		answers = append(answers, play(verb, arg)...)
	}
	fmt.Println(answers...)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

var dialled net.Conn

func play(verb, arg string) []any {
	var err error
	pid, _ := strconv.Atoi(arg)
	other, _ := Find(pid)
	switch verb {
	case "unix", "tcp":
		dialled, err = net.Dial(verb, arg)
	case "shield":
		err = Shield()
	case "pid":
		return []any{os.Getpid()}
	case "is-yett":
		return []any{other.IsYett()}
	case "describe":
		p := other.Describe()
		return []any{p.Basis, p.Executable, p.SHA256 != ""}
	case "holds":
		words := strings.Split(arg, ",")
		holds := must(holderTest(ends{netip.MustParseAddrPort(words[1]), netip.MustParseAddrPort(words[2])}))
		_, err = holds(must(strconv.Atoi(words[0])))
		return []any{errors.Is(err, ErrHidden)}
	case "orphan":
		err = Adopt()
		go Reap(context.Background())
		out, _ := exec.Command("sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!").Output()
		if err == nil {
			return []any{strings.TrimSpace(string(out))}
		}
	}
	if err != nil {
		return []any{err}
	}
	return nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type child struct {
	ID
	said  string // its first line
	stdin io.Closer
	cmd   *exec.Cmd
}

// start runs cmd, which must print a line once it is ready.
func start(t *testing.T, cmd *exec.Cmd, steps string) child {
	t.Helper()
	cmd.Env = append(os.Environ(), "STEPS="+steps)
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	said := strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n')))
	return child{must(Find(cmd.Process.Pid)), said, stdin, cmd}
}

func actor() *exec.Cmd { return exec.Command(must(os.Executable())) }

// throughShell makes the actor a grandchild.
func throughShell() *exec.Cmd { return exec.Command("sh", "-c", `"$0"; :`, must(os.Executable())) }

func TestPeer(t *testing.T) {
	l := must(net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(testenv.ShortDir(t), "s")}))
	defer l.Close()
	c := start(t, actor(), "unix="+l.Addr().String())
	conn := must(l.AcceptUnix())
	defer conn.Close()
	if got, err := Peer(conn); got != c.ID {
		t.Errorf("peer is %v (%v), want %v", got, err, c.ID)
	}
	_ = c.stdin.Close()
	_ = c.cmd.Wait()
	if got, err := Peer(conn); err == nil {
		t.Errorf("a peer that has ended is %v", got)
	}
}

func TestLifetime(t *testing.T) {
	for name, wait := range map[string]func(ID, context.Context) error{"told": ID.Wait, "polling": ID.poll} {
		c := start(t, actor(), "pid")
		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		if err := wait(c.ID, ctx); !errors.Is(err, context.Canceled) || !c.Alive() {
			t.Errorf("%s: waiting for a live process gave %v", name, err)
		}
		go c.stdin.Close()
		if err := wait(c.ID, t.Context()); err != nil || c.Alive() {
			t.Errorf("%s: a zombie is alive (%v)", name, err)
		}
		_ = c.cmd.Wait()
		if err := wait(c.ID, t.Context()); err != nil {
			t.Errorf("%s: waiting for a process that has gone gave %v", name, err)
		}
	}
}

func TestAReusedPIDIsAnotherProcess(t *testing.T) {
	for _, earlier := range []ID{{PID: os.Getpid(), Start: Self().Start + "0"}, {}} {
		_, errParent := earlier.Parent()
		_, errUID := earlier.UID()
		if earlier.Alive() || earlier.IsYett() || earlier.DescendsFrom(earlier) || Self().DescendsFrom(earlier) ||
			errParent == nil || errUID == nil || earlier.Describe().Executable != "" || earlier.Wait(t.Context()) != nil {
			t.Errorf("%v is taken for a running process", earlier)
		}
	}
}

func TestDescent(t *testing.T) {
	shell, sibling := start(t, throughShell(), "pid"), start(t, actor(), "pid")
	grandchild := must(Find(must(strconv.Atoi(shell.said))))
	if must(grandchild.Parent()) != shell.ID || !grandchild.DescendsFrom(Self()) || !shell.DescendsFrom(shell.ID) {
		t.Error("the line of descent is broken")
	}
	if sibling.DescendsFrom(shell.ID) || Self().DescendsFrom(shell.ID) {
		t.Error("a sibling or parent counts as a descendant")
	}
	if uid := must(grandchild.UID()); uid != os.Geteuid() {
		t.Errorf("uid is %d", uid)
	}
}

func TestOwnsTCP(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			l, err := net.Listen("tcp", address)
			if err != nil {
				t.Skip(err)
			}
			defer l.Close()
			tree, stranger := start(t, throughShell(), "tcp="+l.Addr().String()), start(t, actor(), "pid")
			conn := must(l.Accept())
			defer conn.Close()
			for root, want := range map[ID]bool{tree.ID: true, Self(): true, stranger.ID: false, {tree.PID, "earlier"}: false} {
				if got, err := OwnsTCP(root, conn); got != want || err != nil && !errors.Is(err, ErrOrphan) {
					t.Errorf("root %v: got %v, %v", root, got, err)
				}
			}
			// As on macOS, where a holder outside the tree may be its orphan.
			holder := must(HolderOfTCP(tree.ID, conn))
			for pid, want := range map[int]error{holder.PID: ErrOrphan, stranger.PID: nil} {
				if got, err := holderOfTCP(stranger.ID, conn, func() []int { return []int{pid} }); got != (ID{}) || !errors.Is(err, want) {
					t.Errorf("with %d outside the tree: got %v, %v", pid, got, err)
				}
			}
			_ = tree.stdin.Close()
			_ = tree.cmd.Wait()
			// This process still holds the near end, which must not count.
			if got, _ := OwnsTCP(Self(), conn); got {
				t.Error("a connection is owned after its far end closed")
			}
		})
	}
}

func BenchmarkOwnsTCP(b *testing.B) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	far, near := must(net.Dial("tcp", l.Addr().String())), must(l.Accept())
	defer far.Close()
	defer near.Close()
	for b.Loop() {
		if !must(OwnsTCP(Self(), near)) {
			b.Fatal("not owned")
		}
	}
}
