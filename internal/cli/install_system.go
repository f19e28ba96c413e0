package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"example.com/yett/packaging"
)

const joinGroup = "Let each user's agents reach it with `sudo usermod -aG yett USER`, which holds from their next login."

// initAsSystemUser is a command to show. The database's password stays out of
// it, since sudo logs its arguments.
func initAsSystemUser(s packaging.Service) string {
	sudo := "sudo"
	if s.Private["YETT_DATABASE"] != "" {
		sudo += " --preserve-env=YETT_DATABASE"
	}
	return sudo + " -u yett YETT_HOME=" + s.Home + " " + s.Command[0] + " init --name YOUR-USER-NAME"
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

// secretFiles are those that the flags name and no agent may read. Some may be empty.
func (f serveFlags) secretFiles() []string {
	return []string{f.options.Public.KeyFile, f.unlockWith, f.notifyLocked, f.checkpointWebhook, f.auditWebhook}
}

// writtenFiles are those that the flags have the gateway add to.
func (f serveFlags) writtenFiles() []string {
	return slices.DeleteFunc([]string{f.options.Checkpoints.File, f.options.Streams.File}, func(file string) bool { return file == "" })
}

// outsideHiddenFolders refuses a file that the system unit's ProtectHome or
// PrivateTmp would keep from the gateway.
func outsideHiddenFolders(f serveFlags) error {
	for _, file := range slices.Concat(f.secretFiles(), f.writtenFiles(), []string{f.options.Public.CertFile}) {
		path, _ := filepath.Abs(file)
		target, _ := filepath.EvalSymlinks(path)
		for _, hidden := range []string{"/home/", "/root/", "/run/user/", "/tmp/", "/var/tmp/"} {
			if file != "" && (strings.HasPrefix(path, hidden) || strings.HasPrefix(target, hidden)) {
				return fmt.Errorf("the service cannot see into %s: keep %s elsewhere, such as in /etc/yett", hidden, file)
			}
		}
	}
	return nil
}

// prepareSystemUser makes the home early, for `yett init`, and checks the files
// that the flags name.
func prepareSystemUser(ctx context.Context, f serveFlags) error {
	account, err := user.Lookup("yett")
	if err != nil {
		return err
	}
	number := func(id string) uint32 { n, _ := strconv.ParseUint(id, 10, 32); return uint32(n) }
	gateway := syscall.Credential{Uid: number(account.Uid), Gid: number(account.Gid)}
	groups, err := account.GroupIds()
	for _, id := range groups {
		gateway.Groups = append(gateway.Groups, number(id))
	}
	err = errors.Join(err, os.MkdirAll(packaging.SystemHome, 0o700), os.Chown(packaging.SystemHome, int(gateway.Uid), int(gateway.Gid)))
	return cmp.Or(err, checkAccess(ctx, f, gateway))
}

// checkAccess asks the kernel whether the gateway can use its files, and whether
// an agent, being in its group, could read a secret one.
func checkAccess(ctx context.Context, f serveFlags, gateway syscall.Credential) error {
	const nobody = 65534
	agent := syscall.Credential{Uid: nobody, Gid: gateway.Gid}
	may := func(who syscall.Credential, right, file string) bool {
		path, _ := filepath.Abs(file)
		test := exec.CommandContext(ctx, "test", right, path)
		test.SysProcAttr = &syscall.SysProcAttr{Credential: &who}
		return test.Run() == nil
	}
	var faults []error
	for _, file := range append(f.secretFiles(), f.options.Public.CertFile) {
		if file != "" && !may(gateway, "-r", file) {
			faults = append(faults, fmt.Errorf("the user yett cannot read %[1]s: run `sudo chown yett %[1]s`, and let it into the folders above", file))
		}
	}
	for _, file := range f.secretFiles() {
		if file != "" && may(agent, "-r", file) {
			faults = append(faults, fmt.Errorf("agents could read %[1]s: run `sudo chown yett %[1]s && sudo chmod 600 %[1]s`", file))
		}
	}
	for _, file := range f.writtenFiles() {
		if _, err := os.Stat(file); err != nil {
			file = filepath.Dir(file)
		}
		if !may(gateway, "-w", file) {
			faults = append(faults, fmt.Errorf("the user yett cannot write %s: keep the file in a folder of its own", file))
		}
	}
	return errors.Join(faults...)
}
