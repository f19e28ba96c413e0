package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// An Account is an ordinary user of a Postgres, and the database that it owns.
type Account struct {
	// URL has no password. The database has the user's name.
	URL, User, Password string
	// Admin is the superuser's URL for the same database.
	Admin string

	server *Postgres
}

// NewAccount makes a user and its database, and runs setup there as that user.
func (p *Postgres) NewAccount(t testing.TB, setup string) Account {
	t.Helper()
	a := Account{Admin: p.NewDatabase(t), Password: "pw" + rand.Text(), server: p}
	a.User, _, _ = strings.Cut(path.Base(a.Admin), "?")
	a.URL = "postgres://" + a.User + "@" + p.addr + "/" + a.User
	a.Exec(t, fmt.Sprintf("CREATE USER %[1]s PASSWORD '%s'; ALTER DATABASE %[1]s OWNER TO %[1]s; SET ROLE %[1]s; %[3]s", a.User, a.Password, setup))
	return a
}

// Exec runs a script as the superuser, and gives the first value of its last row.
func (a Account) Exec(t testing.TB, sql string) (value string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, a.Admin)
	must(t, err)
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	must(t, err)
	for _, result := range results {
		for _, row := range result.Rows {
			value = string(row[0])
		}
	}
	return value
}

// OfferTLS has a's server offer TLS from now on, with the certificate of ca.
func (a Account) OfferTLS(t testing.TB, ca *CA) {
	t.Helper()
	for name, from := range map[string]string{"server.crt": ca.CertFile, "server.key": ca.KeyFile} {
		content, err := os.ReadFile(from)
		must(t, err)
		a.server.writeFile(t, filepath.Join("data", name), string(content))
	}
	a.Exec(t, "ALTER SYSTEM SET ssl = on")
	a.Exec(t, "SELECT pg_reload_conf()")
	Eventually(t, "the server to offer TLS", func() bool { return a.Exec(t, "SHOW ssl") == "on" })
}

// writeFile makes a private file of the server's own user.
func (p *Postgres) writeFile(t testing.TB, name, content string) string {
	t.Helper()
	file := writeFile(t, p.keeper.Dir, name, content)
	if owner := p.keeper.SysProcAttr.Credential; owner != nil {
		must(t, os.Chown(file, int(owner.Uid), int(owner.Gid)))
	}
	return file
}

// BehindPgBouncer returns a as it is reached through a PgBouncer that pools by
// transaction, and gives each transaction the next of its server connections.
func (a Account) BehindPgBouncer(t testing.TB) Account {
	t.Helper()
	program, addr := Program(t, "pgbouncer", "pgbouncer"), FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	_, serverPort, _ := net.SplitHostPort(a.server.addr)
	users := a.server.writeFile(t, "users"+port, fmt.Sprintf("%q %q\n", a.User, a.Password))
	config := a.server.writeFile(t, "pgbouncer"+port, strings.Join([]string{
		"[databases]", "* = host=127.0.0.1 port=" + serverPort,
		"[pgbouncer]", "listen_addr = 127.0.0.1", "listen_port = " + port, "unix_socket_dir =", "auth_type = scram-sha-256", "auth_file = " + users,
		"pool_mode = transaction", "server_round_robin = 1", "",
	}, "\n"))
	cmd := exec.Command(program, config)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.server.keeper.SysProcAttr.Credential}
	Serve(t, cmd, addr)
	a.URL = strings.Replace(a.URL, a.server.addr, addr, 1)
	return a
}
