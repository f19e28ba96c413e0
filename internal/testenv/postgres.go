package testenv

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres is a real PostgreSQL server on loopback.
type Postgres struct {
	addr      string
	keeper    *exec.Cmd
	orders    io.WriteCloser
	replies   *bufio.Reader
	mu        sync.Mutex
	databases atomic.Int64
}

// keeperScript runs pg_ctl for each line that it reads. When its input closes,
// as it does however the test binary ends, it stops the server and cleans up.
// Every user but yett needs a password. The server skips fsync: only a crash of the machine would tell.
const keeperScript = `bin=$1 dir=$2 port=$3
trap '' PIPE
"$bin/initdb" -D "$dir/data" -U yett -A trust -E UTF8 --locale=C --no-sync >"$dir/log" 2>&1
printf 'host all yett all trust\nhost all all all scram-sha-256\n' >"$dir/data/pg_hba.conf"
while read -r order; do
	if "$bin/pg_ctl" $order -w -t 90 -D "$dir/data" -l "$dir/log" </dev/null >/dev/null 2>&1 \
		-o "-p $port -h 127.0.0.1 -k $dir -c fsync=off -c shared_buffers=32MB -c max_connections=300"
	then echo ok; else tail -n 5 "$dir/log" | tr '\n' ' '; echo; fi
done
"$bin/pg_ctl" stop -m immediate -w -D "$dir/data" >/dev/null 2>&1
rm -rf "$dir"`

// StartPostgres starts a server of the test's own, which it may stop and start.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := newPostgres(t)
	t.Cleanup(func() {
		p.orders.Close()
		_ = p.keeper.Wait()
	})
	p.Start(t)
	return p
}

var shared struct {
	sync.Mutex
	server *Postgres
}

// SharedPostgres returns a server that lasts as long as the test binary.
func SharedPostgres(t testing.TB) *Postgres {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		p := newPostgres(t)
		p.Start(t)
		shared.server = p
	}
	return shared.server
}

func newPostgres(t testing.TB) *Postgres {
	t.Helper()
	initdb, err := filepath.EvalSymlinks(Program(t, "initdb", "postgresql"))
	must(t, err)
	dir, err := os.MkdirTemp("/tmp", "yettpg")
	must(t, err)
	p := &Postgres{addr: FreeAddr(t)}
	_, port, _ := net.SplitHostPort(p.addr)
	p.keeper = exec.Command("/bin/sh", "-c", keeperScript, "sh", filepath.Dir(initdb), dir, port)
	// In a group of its own, the keeper survives a Ctrl-C long enough to clean up.
	p.keeper.Dir, p.keeper.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		owner, err := user.Lookup("postgres")
		if err != nil {
			owner, err = user.Lookup("nobody")
		}
		must(t, err)
		uid, _ := strconv.Atoi(owner.Uid)
		gid, _ := strconv.Atoi(owner.Gid)
		must(t, os.Chown(dir, uid, gid))
		p.keeper.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	p.orders, err = p.keeper.StdinPipe()
	must(t, err)
	replies, err := p.keeper.StdoutPipe()
	must(t, err)
	p.replies = bufio.NewReader(replies)
	must(t, p.keeper.Start())
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *Postgres) order(t testing.TB, order string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := fmt.Fprintln(p.orders, order)
	must(t, err)
	if reply, _ := p.replies.ReadString('\n'); strings.TrimSpace(reply) != "ok" {
		t.Fatalf("pg_ctl %s failed: %s", order, reply)
	}
}

// Start starts the stopped server, on the same port, and waits until it is ready.
func (p *Postgres) Start(t testing.TB) {
	t.Helper()
	p.order(t, "start")
}

// Stop ends the server as a crash would.
func (p *Postgres) Stop(t testing.TB) {
	t.Helper()
	p.order(t, "stop -m immediate")
}

// Restart is Stop and then Start.
func (p *Postgres) Restart(t testing.TB) {
	t.Helper()
	p.Stop(t)
	p.Start(t)
}

// NewDatabase makes an empty database and returns its URL.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	url := func(name string) string { return "postgres://yett@" + p.addr + "/" + name + "?sslmode=disable" }
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url("postgres"))
	must(t, err)
	defer conn.Close(ctx)
	name := fmt.Sprint("test", p.databases.Add(1))
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name+" TEMPLATE template0")
	must(t, err)
	return url(name)
}
