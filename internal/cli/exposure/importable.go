package exposure

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/cli/dotenv"
	"example.com/yett/internal/rules/credential"
)

// toolTimeout bounds the wait for gh or ssh.
const toolTimeout = 20 * time.Second

// A Login is a secret that another tool keeps, as a credential that could be stored.
type Login struct {
	dotenv.Proposal
	// From says where it was found, and is safe to print.
	From string
}

// Logins gives the tokens of gh, and the key of the AWS profile in use.
func Logins(ctx context.Context, home string, getenv func(string) string) (logins []Login) {
	f := &finder{home: home, getenv: getenv}
	add := func(from string, variables map[string]string) {
		for _, p := range dotenv.FromVariables(variables) {
			logins = append(logins, Login{p, from})
		}
	}
	hosts := f.ghHosts()
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		token := hosts[host].Token
		if token == "" { // It is in the keyring.
			token = strings.TrimSpace(output(ctx, "gh", "auth", "token", "--hostname", host))
		}
		if host == "github.com" {
			add("gh's login", map[string]string{"GH_TOKEN": token})
		} else {
			add("gh's login to "+host, map[string]string{"GH_ENTERPRISE_TOKEN": token, "GH_HOST": host})
		}
	}
	profile := cmp.Or(getenv("AWS_PROFILE"), "default")
	add("the key of the AWS profile "+profile, f.awsVariables(profile))
	return logins
}

func output(ctx context.Context, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	out, _ := exec.CommandContext(ctx, program, args...).Output() // A tool that fails has nothing to offer.
	return string(out)
}

var (
	iniSection = regexp.MustCompile(`^\[\s*(?:profile\s+)?(.*?)\s*\]`)
	awsSetting = regexp.MustCompile(`(?i)^(?:aws_)?(access_key_id|secret_access_key|session_token|region|endpoint_url)\s*[=:]\s*(\S+)`)
)

// awsVariables gives a profile's settings under the names of their variables. It
// gives none for a temporary key, which would soon be of no use.
func (f *finder) awsVariables(profile string) map[string]string {
	variables := map[string]string{}
	if endpoint := f.getenv("AWS_ENDPOINT_URL"); endpoint != "" {
		variables["AWS_ENDPOINT_URL"] = endpoint
	}
	for _, path := range []string{f.path("AWS_CONFIG_FILE", ".aws/config"), f.path("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")} {
		var section string
		for line := range strings.Lines(settings(path)) {
			line = strings.TrimSpace(line)
			if m := iniSection.FindStringSubmatch(line); m != nil {
				section = m[1]
			} else if m := awsSetting.FindStringSubmatch(line); m != nil && section == profile {
				variables["AWS_"+strings.ToUpper(m[1])] = m[2]
			}
		}
	}
	if variables["AWS_SESSION_TOKEN"] != "" {
		return nil
	}
	return variables
}

// An SSHAccount is one that the user's ssh would open with a key file.
type SSHAccount struct {
	// Name suits a credential.
	Name       string
	Host       credential.SSHHost
	KeyFile    string
	Encrypted  bool
	KnownHosts []string
}

var (
	forges      = []string{"git@github.com", "git@gitlab.com", "git@bitbucket.org", "git@codeberg.org"}
	sshHostLine = regexp.MustCompile(`(?mi)^[ \t]*Host[ \t=]+(.*)`)
	plainAlias  = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,59}$`)
)

// SSHAccounts gives the accounts at the usual forges and those in ~/.ssh/config.
// It asks ssh what each name means, which connects to nothing.
func SSHAccounts(ctx context.Context, home string) (accounts []SSHAccount) {
	path, destinations := filepath.Join(home, ".ssh", "config"), slices.Clone(forges)
	config := settings(path)
	if config == "" {
		path = "none"
	}
	for _, m := range sshHostLine.FindAllStringSubmatch(config, -1) {
		for _, alias := range strings.Fields(m[1]) {
			if plainAlias.MatchString(alias) && !slices.Contains(forges, "git@"+alias) {
				destinations = append(destinations, alias)
			}
		}
	}
	for _, destination := range destinations {
		if account, ok := sshAccount(home, output(ctx, "ssh", "-G", "-F", path, destination)); ok {
			account.Name = destination
			if forge, isForge := strings.CutPrefix(destination, "git@"); isForge {
				account.Name = strings.TrimSuffix(forge, filepath.Ext(forge)) + "-ssh"
			}
			accounts = append(accounts, account)
		}
	}
	return accounts
}

// sshAccount reads what `ssh -G` prints. It passes over a server behind a jump host.
func sshAccount(home, resolved string) (account SSHAccount, ok bool) {
	inHome := func(path string) string {
		if rest, cut := strings.CutPrefix(path, "~/"); cut {
			return filepath.Join(home, rest)
		}
		return path
	}
	options := map[string]string{}
	for line := range strings.Lines(resolved) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		options[name] = value
		if name != "identityfile" || account.KeyFile != "" {
			continue
		}
		_, err := ssh.ParsePrivateKey([]byte(read(inHome(value))))
		if _, account.Encrypted = errors.AsType[*ssh.PassphraseMissingError](err); err == nil || account.Encrypted {
			account.KeyFile = inHome(value)
		}
	}
	account.KnownHosts = slices.Compact(append([]string{filepath.Join(home, ".ssh", "known_hosts")}, strings.Fields(options["userknownhostsfile"])...))
	host, err := credential.ParseSSHHost(options["user"] + "@" + net.JoinHostPort(options["hostname"], options["port"]))
	account.Host = host
	return account, err == nil && account.KeyFile != "" && options["proxyjump"]+options["proxycommand"] == ""
}
