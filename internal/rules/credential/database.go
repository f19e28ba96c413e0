package credential

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A Database is the PostgreSQL account that a password opens.
type Database struct {
	User, Host, Name string
	Port             int
	// Cleartext is possible only on loopback. Otherwise TLS is required and verified.
	Cleartext bool
}

// clientOptions only tune a client, so a URL means the same without them.
var clientOptions = strings.Fields("application_name channel_binding connect_timeout connection_limit pgbouncer pool_timeout sslmode")

// ParseDatabase reads postgres://USER@HOST[:PORT]/NAME[?sslmode=MODE]. Its errors
// quote nothing, since such a URL often holds a password.
func ParseDatabase(s string) (Database, error) {
	u, err := url.Parse(strings.TrimSpace(s))
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || u.User.Username() == "" || u.Host == "" {
		return Database{}, errors.New("a database is written postgres://USER@HOST:PORT/NAME")
	}
	if _, given := u.User.Password(); given {
		return Database{}, errors.New("the database's URL holds its password: leave that out, and give it as the secret")
	}
	host, port, err := splitHostPort(u.Host)
	if err != nil {
		return Database{}, err
	}
	d := Database{User: u.User.Username(), Host: host, Name: cmp.Or(strings.TrimPrefix(u.Path, "/"), u.User.Username())}
	d.Port, _ = strconv.Atoi(cmp.Or(port, "5432")) // splitHostPort has checked it.
	if len(d.User) > 128 || len(d.Name) > 128 || strings.ContainsFunc(d.User+d.Name, isControl) {
		return Database{}, errors.New("the name of the database or its user is too long, or has a control character")
	}
	if err := d.setOptions(u.Query()); err != nil {
		return Database{}, err
	}
	return d, checkHost(host, false)
}

func (d *Database) setOptions(options url.Values) error {
	switch mode := options.Get("sslmode"); mode {
	case "require", "verify-ca", "verify-full":
	case "", "allow", "prefer", "disable":
		if d.Cleartext = d.onLoopback(); mode == "disable" && !d.Cleartext {
			return errors.New("a database is reached without TLS only on loopback: leave out sslmode, and give its CA if it has its own")
		}
	default:
		return errors.New("the sslmode must be disable, prefer, require or verify-full")
	}
	for name := range options {
		if !slices.Contains(clientOptions, name) && name+"="+options.Get(name) != "schema=public" {
			return errors.New("the database's URL has an option that Yett would not apply: keep only sslmode, and give any CA by itself")
		}
	}
	return nil
}

func (d Database) onLoopback() bool { return checkHost(d.Host, true) == nil }

// CutPassword splits a database's URL into its password, if it has one, and the rest.
func CutPassword(databaseURL string) (rest string, password Secret) {
	u, err := url.Parse(databaseURL)
	if err != nil || u.User == nil {
		return databaseURL, ""
	}
	given, _ := u.User.Password()
	u.User = url.User(u.User.Username())
	return u.String(), Secret(given)
}

// Addr is d's HOST:PORT.
func (d Database) Addr() string { return net.JoinHostPort(d.Host, strconv.Itoa(d.Port)) }

// String is the target of an action on d.
func (d Database) String() string {
	return (&url.URL{Scheme: "postgres", User: url.User(d.User), Host: d.Addr(), Path: "/" + d.Name}).String()
}

// NormalizeDatabase gives c's Target its one spelling, and requires TLS if c has a CA.
func NormalizeDatabase(c *Credential) error {
	d, err := ParseDatabase(c.Target)
	if c.Target = d.String(); d.onLoopback() && (!d.Cleartext || c.CA != "") {
		c.Target += "?sslmode=verify-full"
	}
	return err
}

// DatabaseVariable is the one in which `yett run` gives the URL of a database credential.
func DatabaseVariable(name string) string {
	return "YETT_POSTGRES_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(name))
}
