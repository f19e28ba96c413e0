package layout

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// The paths in this file start with ~ or with a variable. defaults gives each
// variable's value where it is not set, and a path with neither is left out.
var defaults = map[string]string{
	"XDG_CACHE_HOME": "~/.cache", "XDG_CONFIG_HOME": "~/.config", "XDG_DATA_HOME": "~/.local/share", "XDG_STATE_HOME": "~/.local/state",
	"CARGO_HOME": "~/.cargo", "GOPATH": "~/go", "GRADLE_USER_HOME": "~/.gradle", "GNUPGHOME": "~/.gnupg", "ZDOTDIR": "~",
	"CLAUDE_CONFIG_DIR": "~/.claude", "CODEX_HOME": "~/.codex",
}

// expand gives the absolute paths in a list of them, which spaces separate.
func (l *Layout) expand(list string) (paths []string) {
	for path := range strings.FieldsSeq(list) {
		first, rest, _ := strings.Cut(path, "/")
		roots := []string{first}
		if name, ok := strings.CutPrefix(first, "$"); ok {
			if roots = filepath.SplitList(l.getenv(name)); len(roots) == 0 {
				roots = l.expand(defaults[name])
			}
		} else if first == "~" {
			roots = []string{l.home}
		} else if first == "" {
			roots = []string{"/"}
		}
		for _, root := range roots {
			if filepath.IsAbs(root) {
				paths = append(paths, filepath.Join(root, rest))
			}
		}
	}
	return paths
}

// A tool keeps files in folders of its own. They are made if it is installed,
// since it could not make them in a read-only home.
type tool struct{ programs, folders string }

// caches leave out the folders where package managers install commands.
var caches = []tool{
	{"npm", "~/.npm $npm_config_cache $NPM_CONFIG_CACHE $XDG_CACHE_HOME/node-gyp"},
	{"pnpm", "$XDG_DATA_HOME/pnpm/store $XDG_CACHE_HOME/pnpm"},
	{"yarn", "$XDG_CACHE_HOME/yarn ~/.yarn/berry $YARN_CACHE_FOLDER"},
	{"bun", "~/.bun/install/cache"},
	{"deno", "$XDG_CACHE_HOME/deno $DENO_DIR"},
	{"pip pip3 python3", "$XDG_CACHE_HOME/pip $PIP_CACHE_DIR"},
	{"uv", "$XDG_CACHE_HOME/uv $UV_CACHE_DIR"},
	{"poetry", "$XDG_CACHE_HOME/pypoetry"},
	{"go", "$XDG_CACHE_HOME/go-build $GOPATH/pkg $GOCACHE $GOMODCACHE"},
	{"cargo", "$CARGO_HOME/registry $CARGO_HOME/git"},
	{"mvn", "~/.m2/repository ~/.m2/wrapper"},
	{"gradle", "$GRADLE_USER_HOME/caches $GRADLE_USER_HOME/wrapper $GRADLE_USER_HOME/daemon $GRADLE_USER_HOME/native $GRADLE_USER_HOME/.tmp"},
	{"composer", "$XDG_CACHE_HOME/composer"},
	{"helm", "$XDG_CACHE_HOME/helm $HELM_CACHE_HOME"},
	{"dotnet", "~/.nuget/packages"},
	{"", "~/.bundle/cache $XDG_CACHE_HOME/node $XDG_CACHE_HOME/ms-playwright $XDG_CACHE_HOME/Cypress $XDG_CACHE_HOME/puppeteer $XDG_CACHE_HOME/typescript"},
	{"", "$XDG_CACHE_HOME/golangci-lint $XDG_CACHE_HOME/gopls $XDG_CACHE_HOME/staticcheck $XDG_CACHE_HOME/ccache $XDG_CACHE_HOME/sccache"},
	{"", "$XDG_CACHE_HOME/pre-commit $XDG_CACHE_HOME/bazel $XDG_CACHE_HOME/huggingface"},
}

// clients keep their logins, history and settings in these.
var clients = []tool{
	{"claude", "$CLAUDE_CONFIG_DIR $XDG_CACHE_HOME/claude-cli-nodejs $XDG_STATE_HOME/claude"},
	{"codex", "$CODEX_HOME"},
	{"gemini", "~/.gemini"},
	{"opencode", "$XDG_CONFIG_HOME/opencode $XDG_DATA_HOME/opencode $XDG_STATE_HOME/opencode $XDG_CACHE_HOME/opencode"},
	{"cursor-agent", "~/.cursor $XDG_CONFIG_HOME/cursor"},
}

const (
	// claudeState is the one file that a client keeps directly in the home.
	claudeState = "~/.claude.json"
	// clientPrograms are installed among a client's state.
	clientPrograms = "$CLAUDE_CONFIG_DIR/local $CLAUDE_CONFIG_DIR/hooks $CODEX_HOME/packages ~/.gemini/extensions ~/.cursor/extensions"
	// clientScratch holds shell code that a client's other sessions are running.
	clientScratch = "$CLAUDE_CONFIG_DIR/shell-snapshots $CLAUDE_CONFIG_DIR/session-env $CODEX_HOME/shell_snapshots $CODEX_HOME/tmp"

	scripts = "*.sh *.py *.js *.mjs *.ts "
)

// settings names, for a folder, the files in it that can make a client, an editor
// or git run a program. "." is the working directory.
var settings = map[string]string{
	"~":                         ".claude.json",
	"$CLAUDE_CONFIG_DIR":        scripts + ".claude.json settings*.json hooks/* agents/* commands/* skills/*/SKILL.md plugins/installed_plugins.json plugins/*/*/*/*/hooks/* plugins/*/*/*/*/.mcp.json local/claude",
	"$CODEX_HOME":               scripts + "*.toml hooks.json .env rules/*",
	"~/.gemini":                 scripts + "settings.json trustedFolders.json .env commands/* policies/* extensions/*/*.json",
	"$XDG_CONFIG_HOME/opencode": "opencode.json* config.json plugin*/* tool*/* command*/*",
	"~/.cursor":                 scripts + "mcp.json hooks.json hooks/* cli-config.json",
	".": ".mcp.json .claude/settings*.json .claude/hooks/* .claude/agents/* .claude/commands/* .claude/skills/*/SKILL.md .codex/*.toml .codex/hooks.json " +
		".gemini/settings.json .gemini/.env .gemini/commands/* opencode.json* .opencode/opencode.json* .opencode/plugin*/* .opencode/tool*/* " +
		".cursor/mcp.json .cursor/hooks.json .vscode/settings.json .vscode/tasks.json .vscode/mcp.json " +
		".husky/* .husky/_/* .githooks/* .pre-commit-config.yaml lefthook*.yml .envrc",
}

// impostors are the commands to which a person types a secret.
const impostors = "yett sudo su ssh git gpg"

// startup files are run, or name what is run, when the person logs in, opens a
// shell or uses an everyday tool.
const startup = `~/.profile ~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.bash_aliases ~/.bash_completion ~/.bashrc.d ~/.inputrc
	$ZDOTDIR/.zshenv $ZDOTDIR/.zshrc $ZDOTDIR/.zprofile $ZDOTDIR/.zlogin $ZDOTDIR/.zlogout ~/.zshenv ~/.cshrc ~/.tcshrc ~/.kshrc $BASH_ENV $ENV
	~/.xprofile ~/.xsession ~/.xsessionrc ~/.xinitrc ~/.pam_environment ~/.gitconfig $GIT_CONFIG_GLOBAL ~/.tmux.conf ~/.vimrc ~/.vim ~/.emacs ~/.emacs.d
	$XDG_CONFIG_HOME/fish $XDG_CONFIG_HOME/nushell $XDG_CONFIG_HOME/git $XDG_CONFIG_HOME/systemd $XDG_CONFIG_HOME/autostart $XDG_CONFIG_HOME/environment.d
	$XDG_CONFIG_HOME/direnv $XDG_DATA_HOME/direnv $XDG_DATA_HOME/systemd $XDG_DATA_HOME/applications $XDG_DATA_HOME/dbus-1 $XDG_DATA_HOME/bash-completion
	~/bin ~/.local/bin`

// system folders matter where the working directory is /.
const system = "/bin /boot /etc /lib /lib64 /opt /sbin /sys /usr /var"

const importIt = "To use a key from inside, import it: `yett doctor` says how."

// secrets are hidden. They include every place where `yett doctor` looks.
var secrets = []struct{ why, fix, paths string }{
	{"a key store", importIt, `~/.ssh ~/.aws $AWS_SHARED_CREDENTIALS_FILE ~/.netrc $NETRC ~/.git-credentials $XDG_CONFIG_HOME/git/credentials
		$XDG_CONFIG_HOME/gh/hosts.yml $GH_CONFIG_DIR/hosts.yml $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli ~/.kube $KUBECONFIG ~/.docker $DOCKER_CONFIG
		$XDG_CONFIG_HOME/containers/auth.json $XDG_CONFIG_HOME/gcloud $GOOGLE_APPLICATION_CREDENTIALS ~/.azure ~/.oci $XDG_CONFIG_HOME/doctl ~/.fly
		$XDG_CONFIG_HOME/stripe $XDG_CONFIG_HOME/rclone $XDG_CONFIG_HOME/sops $XDG_CONFIG_HOME/.wrangler ~/.vault-token ~/.terraform.d/credentials.tfrc.json
		~/.pgpass $PGPASSFILE ~/.my.cnf ~/.pypirc ~/.gem/credentials $CARGO_HOME/credentials.toml $CARGO_HOME/credentials $XDG_CACHE_HOME/huggingface/token`},
	{"a keyring", importIt, `$GNUPGHOME ~/.password-store ~/.pki $XDG_DATA_HOME/keyrings $XDG_DATA_HOME/kwalletd ~/.1password $XDG_CONFIG_HOME/op
		$XDG_CONFIG_HOME/1Password $XDG_CONFIG_HOME/Bitwarden $XAUTHORITY ~/.Xauthority`},
	{"a browser's profile", "", `~/.mozilla $XDG_CONFIG_HOME/mozilla ~/.librewolf ~/.zen ~/.thunderbird $XDG_CONFIG_HOME/google-chrome
		$XDG_CONFIG_HOME/google-chrome-beta $XDG_CONFIG_HOME/google-chrome-unstable $XDG_CONFIG_HOME/chromium $XDG_CONFIG_HOME/BraveSoftware
		$XDG_CONFIG_HOME/microsoft-edge $XDG_CONFIG_HOME/vivaldi $XDG_CONFIG_HOME/opera $XDG_DATA_HOME/epiphany $XDG_CONFIG_HOME/Slack
		~/snap/firefox ~/snap/chromium ~/snap/brave ~/.var/app $XDG_CACHE_HOME/mozilla $XDG_CACHE_HOME/google-chrome $XDG_CACHE_HOME/chromium`},
	{"a shell's history, where keys get pasted", "", "~/.bash_history $ZDOTDIR/.zsh_history $XDG_DATA_HOME/fish/fish_history"},
	{"a way to run programs outside the sandbox", "", "~/.colima ~/.lima ~/.rd/docker.sock $XDG_CACHE_HOME/git/credential ~/.git-credential-cache /mnt/wslg"},
}

// mixed files hold settings that tools need, beside keys. They are shown without
// the lines that match secretLine.
const mixed = "~/.npmrc $NPM_CONFIG_USERCONFIG ~/.yarnrc.yml ~/.aws/config $AWS_CONFIG_FILE"

var secretLine = regexp.MustCompile(`(?mi)^.*(_auth|authtoken|authident|password|secret|session_token|access_key).*$`)

// sshPublic are the files in ~/.ssh that hold no secret.
const sshPublic = "config config.d/* conf.d/* known_hosts* allowed_signers *.pub"

// runKept are the parts of /run that programs need, and that start nothing.
const runKept = `/run/postgresql /run/mysqld /run/redis /run/valkey /run/memcached /run/mongodb /run/systemd/userdb
	/run/current-system /run/opengl-driver /run/media`

// serviceSocket matches the sockets of local databases, and of the service that
// names users.
var serviceSocket = regexp.MustCompile(`/(\.s\.PGSQL\.\d+|mysqld?x?\.sock|(redis|valkey)[^/]*\.sock|mongodb-\d+\.sock|sss/pipes/nss)$`)

// installed reports whether one of t's programs is the command, or is on PATH.
func (l *Layout) installed(t tool, command string) bool {
	for program := range strings.FieldsSeq(t.programs) {
		if program == filepath.Base(command) {
			return true
		}
		for _, dir := range l.expand("$PATH") {
			if _, err := os.Stat(filepath.Join(dir, program)); err == nil {
				return true
			}
		}
	}
	return false
}
