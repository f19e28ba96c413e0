package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"example.com/yett/internal/client"
	"example.com/yett/internal/store"
	"example.com/yett/packaging"
)

// install has the system's service manager run `yett serve` with the given flags.
func (a *app) install(ctx context.Context, f serveFlags, flags *pflag.FlagSet) error {
	if err := f.readFiles(); err != nil {
		return err
	}
	s, err := serviceOf(f, flags)
	if err != nil {
		return err
	}
	setup, err := setupOf(s, f.system)
	if err != nil {
		return err
	}
	unit := setup.Files[0]
	if f.print {
		return a.print(map[string]string{"file": unit.Path, "text": unit.Text}, func(w io.Writer) { fmt.Fprint(w, unit.Text) })
	}
	if f.system {
		err = cmp.Or(needRoot(), onlyRootWrites(s.Command[0]))
	} else {
		err = hasVault(ctx, s.Home)
	}
	if err != nil {
		return err
	}
	if err := apply(ctx, setup); err != nil {
		return err
	}
	result := map[string]any{"file": unit.Path, "started": false}
	if f.system {
		if err := makeSystemHome(); err != nil {
			return err
		}
		if errors.Is(hasVault(ctx, s.Home), store.ErrNoVault) {
			return a.say(result, "Installed %s. It has no vault yet. Next:\n  %s\n  sudo systemctl start yett\n%s", unit.Path, initAsSystemUser(s), joinGroup)
		}
		defer a.note(joinGroup)
	}
	if err := runAll(ctx, setup.Start); err != nil {
		return fmt.Errorf("%s is written, but did not start: %w", unit.Path, err)
	}
	result["started"] = true
	return a.say(result, "Installed and started %s. `yett status` says whether it needs unlocking.\nTo remove it: %s", unit.Path, setup.Undo)
}

const joinGroup = "Let each user's agents reach it with `sudo usermod -aG yett USER`, which holds from their next login."

// initAsSystemUser is a command to show, so it leaves out the database's password.
func initAsSystemUser(s packaging.Service) string {
	env := "YETT_HOME=" + s.Home
	if s.Database != "" {
		env += " YETT_DATABASE=URL"
	}
	return "sudo -u yett " + env + " " + s.Command[0] + " init --name YOUR-USER-NAME"
}

// serviceOf carries over the flags that were given, with whole paths for files.
func serviceOf(f serveFlags, flags *pflag.FlagSet) (s packaging.Service, err error) {
	program, err := stablePath()
	if err != nil {
		return s, err
	}
	s.Command = []string{program, "serve"}
	flags.Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		switch placeholder, _ := pflag.UnquoteUsage(flag); {
		case slices.Contains([]string{"install", "system", "print", "json", "as", "passphrase-file"}, flag.Name):
			return
		case flag.Name == "trusted-proxy":
			value = strings.Join(f.proxies, ",")
		case placeholder == "FILE" && value != "" && err == nil:
			value, err = filepath.Abs(value)
		}
		s.Command = append(s.Command, "--"+flag.Name+"="+value)
	})
	at, homeErr := location()
	s.Home, s.Socket, s.Path, s.Database = at.Home, os.Getenv("YETT_SOCKET"), os.Getenv("PATH"), at.DatabaseURL
	if f.system {
		s.Home, s.Socket, s.Path = packaging.SystemHome, client.SystemSocket, ""
	}
	_, port, _ := net.SplitHostPort(f.options.Address())
	number, _ := strconv.Atoi(port)
	s.LowPort = number > 0 && number < 1024
	if file := f.options.Checkpoints.File; file != "" && err == nil {
		s.Writes, err = filepath.Abs(filepath.Dir(file))
	}
	return s, cmp.Or(err, homeErr)
}

// stablePath prefers the name on PATH, which a package manager's upgrade keeps.
func stablePath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if onPath, err := exec.LookPath("yett"); err == nil && filepath.IsAbs(onPath) {
		if target, _ := filepath.EvalSymlinks(onPath); target == self {
			return onPath, nil
		}
	}
	return self, nil
}

func setupOf(s packaging.Service, system bool) (packaging.Setup, error) {
	home, err := os.UserHomeDir()
	switch {
	case system && runtime.GOOS != "linux":
		return packaging.Setup{}, errors.New("--system needs Linux and systemd")
	case system:
		return s.SystemUnit()
	case err != nil:
		return packaging.Setup{}, err
	case runtime.GOOS == "darwin":
		return s.LaunchAgent(home, os.Getuid())
	default:
		return s.UserUnit(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")))
	}
}

func hasVault(ctx context.Context, home string) error {
	if url := os.Getenv("YETT_DATABASE"); url != "" {
		return withLog(ctx, func(*store.Log) error { return nil })
	}
	// Opening it as root could leave files that its own user cannot write.
	if _, err := os.Stat(filepath.Join(home, client.VaultFile)); errors.Is(err, os.ErrNotExist) {
		return store.ErrNoVault
	}
	return nil
}

func needRoot() error {
	if os.Geteuid() != 0 {
		return errors.New("--system adds a user and a service, which takes root: run it with sudo")
	}
	return nil
}

// onlyRootWrites refuses a program that an agent could replace, and so run as
// the gateway's user.
func onlyRootWrites(program string) error {
	target, err := filepath.EvalSymlinks(program)
	if err != nil {
		return err
	}
	for _, path := range []string{program, target} {
		for ; path != "/"; path = filepath.Dir(path) {
			info, err := os.Stat(path)
			if err != nil {
				return err
			}
			if stat := info.Sys().(*syscall.Stat_t); stat.Uid != 0 || info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && stat.Gid != 0 || info.Mode()&0o001 == 0 {
				return fmt.Errorf("%s must be root's alone to change, and anyone's to run: use `sudo install %s /usr/local/bin/yett`, and run that copy", path, program)
			}
		}
	}
	return nil
}

func apply(ctx context.Context, setup packaging.Setup) error {
	for _, file := range setup.Files {
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o755); err != nil {
			return err
		}
		if err := replaceFile(file.Path, file.Mode, func(to *os.File) error { _, err := to.WriteString(file.Text); return err }); err != nil {
			return err
		}
	}
	if setup.Stop != nil {
		_ = runAll(ctx, setup.Stop) // It fails where nothing was installed before.
	}
	if err := runAll(ctx, setup.Enable); err != nil {
		return fmt.Errorf("%s is written, but not enabled: %w", setup.Files[0].Path, err)
	}
	return nil
}

func runAll(ctx context.Context, commands [][]string) error {
	for _, words := range commands {
		if out, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("`%s` failed: %s", strings.Join(words, " "), cmp.Or(strings.TrimSpace(string(out)), err.Error()))
		}
	}
	return nil
}

// makeSystemHome does early what systemd does at the first start, for `yett init`.
func makeSystemHome() error {
	account, err := user.Lookup("yett")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	return errors.Join(os.MkdirAll(packaging.SystemHome, 0o700), os.Chown(packaging.SystemHome, uid, gid))
}
