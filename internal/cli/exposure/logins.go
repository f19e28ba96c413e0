package exposure

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/yett/internal/cli/dotenv"
)

func (f *finder) config(name string) string {
	return filepath.Join(f.path("XDG_CONFIG_HOME", ".config"), name)
}

type ghHost struct {
	User  string `yaml:"user"`
	Token string `yaml:"oauth_token"`
}

func (f *finder) ghHosts() (hosts map[string]ghHost) {
	dir := cmp.Or(f.getenv("GH_CONFIG_DIR"), f.config("gh"))
	_ = yaml.Unmarshal([]byte(read(filepath.Join(dir, "hosts.yml"))), &hosts) // gh cannot use what does not parse
	return hosts
}

// ghLogin counts a login whose token is in the keyring too: `gh auth token`
// prints that for anyone who asks.
func (f *finder) ghLogin() {
	hosts := f.ghHosts()
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		if login := hosts[host]; dotenv.IsSecret(login.Token) || login.User != "" && login.Token == "" {
			f.add("gh is logged in to "+host, fmt.Sprintf("store a token with `yett credential add NAME --kind github`, then run `gh auth logout --hostname %s`", host))
		}
	}
}

var hostName = regexp.MustCompile(`^(localhost|[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+)(:\d+)?$`)

// addLogins reports a file that holds secrets for hosts. A damaged line can put
// a secret where a host belongs, so only what looks like a host is printed.
func (f *finder) addLogins(path string, hosts []string, kind string) {
	if len(hosts) == 0 {
		return
	}
	what := f.shown(path) + " holds a password or token"
	slices.Sort(hosts)
	if hosts = slices.DeleteFunc(slices.Compact(hosts), func(h string) bool { return !hostName.MatchString(h) }); len(hosts) > 0 {
		what += " for " + strings.Join(hosts, ", ")
	}
	f.add(what, fmt.Sprintf("store each with `yett credential add NAME --kind %s --url PREFIX`, then remove it from the file", kind))
}

func (f *finder) gitCredentials() {
	for _, path := range []string{filepath.Join(f.home, ".git-credentials"), f.config("git/credentials")} {
		var hosts []string
		for line := range strings.FieldsSeq(strings.TrimPrefix(read(path), "\ufeff")) {
			if u, err := url.Parse(line); err == nil && u.User != nil {
				if password, _ := u.User.Password(); dotenv.IsSecret(cmp.Or(password, u.User.Username())) {
					hosts = append(hosts, u.Host)
				}
			}
		}
		f.addLogins(path, hosts, "basic")
	}
}

var commentLine = regexp.MustCompile(`(?m)^[ \t]*[#;].*`)

// settings returns a file without its comment lines.
func settings(path string) string {
	return commentLine.ReplaceAllString(strings.TrimPrefix(read(path), "\ufeff"), "")
}

func (f *finder) netrc() {
	path := f.path("NETRC", ".netrc")
	var hosts []string
	host, words := "", strings.Fields(settings(path))
	for i := 0; i+1 < len(words); i++ {
		switch words[i] {
		case "machine":
			host = words[i+1]
		case "password":
			if dotenv.IsSecret(words[i+1]) {
				hosts = append(hosts, host)
			}
		case "login", "account":
		default:
			continue
		}
		i++ // past the value, which may itself be a keyword
	}
	f.addLogins(path, hosts, "basic")
}

var awsKey = regexp.MustCompile(`(?mi)^[ \t]*aws_secret_access_key[ \t]*[=:][ \t]*(\S*)`)

func (f *finder) aws() {
	for _, path := range []string{f.path("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), f.path("AWS_CONFIG_FILE", ".aws/config")} {
		if slices.ContainsFunc(awsKey.FindAllStringSubmatch(settings(path), -1), func(m []string) bool { return dotenv.IsSecret(m[1]) }) {
			f.add(f.shown(path)+" holds an AWS secret key", "store each pair with `yett credential add NAME --kind sigv4 --url PREFIX`, then remove it from the file")
		}
	}
}

var npmToken = regexp.MustCompile(`(?m)^[ \t]*(?://([^/\s]+)/\S*:)?(?:_authToken|_auth|_password)[ \t]*=[ \t]*["']?([^\s"']*)`)

func (f *finder) npm() {
	path := f.path("NPM_CONFIG_USERCONFIG", ".npmrc")
	var hosts []string
	for _, m := range npmToken.FindAllStringSubmatch(settings(path), -1) {
		if dotenv.IsSecret(m[2]) {
			hosts = append(hosts, m[1])
		}
	}
	f.addLogins(path, hosts, "bearer")
}
