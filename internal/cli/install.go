package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/platform/egress"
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
		err = cmp.Or(needRoot(), onlyRootWrites(s.Command[0]), outsideHiddenFolders(f))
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
		if err := prepareSystemUser(ctx, f); err != nil {
			return fmt.Errorf("%s is written, but not started: %w", unit.Path, err)
		}
		if errors.Is(hasVault(ctx, s.Home), store.ErrNoVault) {
			return a.say(result, "Installed %s. It has no vault yet. Next:\n  %s\n  sudo systemctl start yett\n%s", unit.Path, initAsSystemUser(s), joinGroup)
		}
		defer a.note(joinGroup)
	} else if _, err := stopGateway(ctx, s.Home); err != nil { // One that `yett setup` started holds the home.
		return fmt.Errorf("%s is written, but not started: %w", unit.Path, err)
	}
	if err := runAll(ctx, setup.Start); err != nil {
		return fmt.Errorf("%s is written, but did not start: %w", unit.Path, err)
	}
	result["started"] = true
	return a.say(result, "Installed and started %s. `yett status` says whether it needs unlocking.\nTo remove it: %s", unit.Path, setup.Undo)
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
	s.Home, s.Socket, s.Path, s.Private = at.Home, os.Getenv("YETT_SOCKET"), pathOutsideProject(), privateVariables(at)
	if f.system {
		s.Home, s.Socket, s.Path = packaging.SystemHome, client.SystemSocket, ""
	} else if s.Socket != "" && err == nil {
		s.Socket, err = filepath.Abs(s.Socket)
	}
	_, port, _ := net.SplitHostPort(f.options.Address())
	number, _ := strconv.Atoi(port)
	s.LowPort = number > 0 && number < 1024
	for _, file := range f.writtenFiles() {
		dir, dirErr := filepath.Abs(filepath.Dir(file))
		s.Writes, err = append(s.Writes, dir), cmp.Or(err, dirErr)
	}
	return s, cmp.Or(err, homeErr)
}

// privateVariables carries over the database and the proxy, but not the proxy of
// a `yett run`, which ends with it.
func privateVariables(at store.Location) map[string]string {
	private := map[string]string{"YETT_DATABASE": at.DatabaseURL}
	if via := egress.Settings(); via.HTTPSProxy != "" && !egress.UnderRun() {
		private["https_proxy"], private["no_proxy"] = via.HTTPSProxy, via.NoProxy
	}
	maps.DeleteFunc(private, func(_, value string) bool { return value == "" })
	return private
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
		for deadline := time.Now().Add(2 * shutdownGrace); runAll(ctx, [][]string{setup.Stopping}) == nil && time.Now().Before(deadline); {
			time.Sleep(100 * time.Millisecond)
		}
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
