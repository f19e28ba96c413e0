package proxy

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// A tempDir is a private folder that goes when this process does, even by SIGKILL.
type tempDir struct {
	path string
	// cleaner is the input of a shell that removes the folder if that input ends
	// without a line. It is nil where there is no shell.
	cleaner io.WriteCloser
}

func newTempDir() (dir tempDir, err error) {
	if dir.path, err = os.MkdirTemp(shortTempDir(), "yett-run-"); err != nil {
		return dir, err
	}
	shell := exec.Command("/bin/sh", "-c", `read -r line || command -p rm -rf -- "$0"`, dir.path)
	// In a session of its own, it is spared what is sent to the job.
	shell.Dir, shell.Env, shell.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Setsid: true}
	if input, err := shell.StdinPipe(); err == nil && shell.Start() == nil {
		dir.cleaner = input
	}
	return dir, nil
}

// shortTempDir leaves room for a socket's name within macOS's 104 bytes.
func shortTempDir() string {
	if dir := os.TempDir(); len(dir) <= 70 && filepath.IsAbs(dir) {
		return dir
	}
	return "/tmp"
}

func (d tempDir) remove() {
	_ = os.RemoveAll(d.path)
	if d.cleaner != nil {
		_, _ = io.WriteString(d.cleaner, "\n")
		_ = d.cleaner.Close()
	}
}
