package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/proxy/pgserver"
	"example.com/yett/internal/cli/dotenv"
	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// A database is a hint of one, with its URL read.
type database struct {
	wire.Hint
	account credential.Database
}

func databasesOf(hints []wire.Hint) (all []database) {
	for _, hint := range hints {
		if account, err := credential.ParseDatabase(hint.Target); err == nil {
			all = append(all, database{hint, account})
		}
	}
	return all
}

// databaseAt returns the one of all that a PostgreSQL URL leads to.
func databaseAt(all []database, text string) (database, bool) {
	rest, _ := credential.CutPassword(text)
	rest, _, _ = strings.Cut(rest, "?")
	account, err := credential.ParseDatabase(rest)
	i := slices.IndexFunc(all, func(d database) bool { return err == nil && d.account.String() == account.String() })
	if i < 0 {
		return database{}, false
	}
	return all[i], true
}

// withoutPasswords takes the password out of each variable that holds the URL of a bound database.
func withoutPasswords(env []string, hints []wire.Hint) (_ []string, hadReal bool) {
	all, env := databasesOf(hints), slices.Clone(env)
	for i, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if _, bound := databaseAt(all, value); bound && dotenv.WithoutPassword(value) != value {
			env[i], hadReal = name+"="+dotenv.WithoutPassword(value), true
		}
	}
	return env, hadReal
}

// databaseEnviron leads clients to the proxy's port for databases. There the user's
// name is the credential's, which tells apart two databases of one name.
func (p *Proxy) databaseEnviron() (env []string) {
	all, at := databasesOf(p.routes.last.Load().hints.Hints), p.sql.Addr().String()
	link := func(d database, query string) string {
		options, _ := url.ParseQuery(query) // What cannot be read is left out.
		maps.DeleteFunc(options, func(name string, _ []string) bool { return strings.HasPrefix(name, "ssl") || name == "channel_binding" })
		options.Set("sslmode", "disable")
		return (&url.URL{Scheme: "postgresql", User: url.User(d.Name), Host: at, Path: "/" + d.account.Name, RawQuery: options.Encode()}).String()
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if d, bound := databaseAt(all, value); bound {
			_, query, _ := strings.Cut(value, "?")
			env = append(env, name+"="+link(d, query))
		}
	}
	for _, d := range all {
		env = append(env, credential.DatabaseVariable(d.Name)+"="+link(d, ""))
		for _, name := range d.Env {
			switch name {
			case "PGPASSWORD": // It keeps its placeholder.
			case "PGHOST", "PGPORT", "PGUSER", "PGDATABASE":
				host, port, _ := net.SplitHostPort(at)
				env = append(env, "PGHOST="+host, "PGPORT="+port, "PGUSER="+d.Name, "PGDATABASE="+d.account.Name, "PGSSLMODE=disable")
			default:
				env = append(env, name+"="+link(d, ""))
			}
		}
	}
	return env
}

// acceptDatabases serves the proxy's port for databases, until that is closed.
func (p *Proxy) acceptDatabases() {
	for {
		conn, err := p.sql.Accept()
		if err != nil {
			return
		}
		go p.serveDatabase(conn, (&caller{socket: conn}).inTree)
	}
}

// serveDatabase answers a client that dialled the proxy's port for databases.
func (p *Proxy) serveDatabase(conn net.Conn, admitted func() error) {
	p.databases.Serve(p.life, conn, pgserver.Address{
		Certificate: func() (*tls.Certificate, error) { return p.authority.Certificate("127.0.0.1") },
		Find: func(user, name string) (string, error) {
			if err := admitted(); err != nil {
				return "", err
			}
			all := databasesOf(p.routes.fresh().hints.Hints)
			if i := slices.IndexFunc(all, func(d database) bool { return d.Name == user && d.account.Name == name }); i >= 0 {
				return user, nil
			}
			return findAccount(all, user, name)
		},
	})
}

// findAccount names the one credential among all that is for a user and a database.
func findAccount(all []database, user, name string) (string, error) {
	var found, others []string
	for _, d := range all {
		if d.account.User == user && d.account.Name == name {
			found = append(found, d.Name)
		}
		others = append(others, d.account.String()+" (in $"+credential.DatabaseVariable(d.Name)+")")
	}
	if len(found) != 1 {
		return "", fmt.Errorf("%d credentials fit the user %.64q and the database %.64q. Use one of: %s", len(found), user, name, strings.Join(others, ", "))
	}
	return found[0], nil
}

// databasesAt lists the databases on a host, by any of its names.
func (t *table) databasesAt(names ...sandbox.Host) []database {
	return slices.DeleteFunc(databasesOf(t.hints.Hints), func(d database) bool {
		return !slices.ContainsFunc(names, sandbox.Host{Name: d.account.Host, Port: uint16(d.account.Port)}.Matches)
	})
}

// serveBoundDatabase answers a client in the sandbox that dialled the server of some
// bound databases. One that wants another account is passed on, unless it has chosen
// TLS: the account is then known only once the proxy has answered for the server.
func (p *Proxy) serveBoundDatabase(conn net.Conn, bound []database, passOn func(startup []byte)) {
	at := pgserver.Address{PassOn: passOn, Find: func(user, name string) (string, error) { return findAccount(bound, user, name) }}
	if slices.ContainsFunc(bound, func(d database) bool { return !d.account.Cleartext }) {
		at.Certificate = func() (*tls.Certificate, error) { return p.authority.Certificate(bound[0].account.Host) }
	}
	p.databases.Serve(p.life, conn, at)
}

// askDatabase makes a database client's call, and keeps the person told of its card.
func (p *Proxy) askDatabase(ctx context.Context, call client.Call) action.Result {
	v, tellClient := vigil{person: p.person}, call.Progress
	defer v.end()
	call.Purpose, call.Progress = p.purpose, func(result action.Result) {
		if v.see("the database "+call.Action.Target, result); tellClient != nil {
			tellClient(result)
		}
	}
	return p.session.Do(ctx, call)
}
