//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"example.com/yett/internal/testenv"
)

// A rig is what the groups share. It has enough of testing.TB to start the servers of
// package testenv.
type rig struct {
	testing.TB
	cleanups []func()
	faults   int

	// dir holds everything. work, inside it, is where tools run, and has the binaries.
	dir, work  string
	yett, self string
	ca         *testenv.CA
	// env is a clean environment that trusts ca.
	env []string
	// target wants token, and floor is a bare proxy that adds it.
	target, floor string
	// watched are the processes whose CPU time -cpu prints.
	watched []*child
}

func (r *rig) prepare() {
	r.dir = must(os.MkdirTemp("/var/tmp", "yett-bench-")) // /tmp may be memory, which no sync waits for.
	r.Cleanup(func() { _ = os.RemoveAll(r.dir) })
	r.work = r.TempDir()
	r.yett, r.self = filepath.Join(r.work, "yett"), r.copyToWork(must(os.Executable()), "bench")
	if *yettAt != "" {
		check(os.Symlink(must(filepath.Abs(*yettAt)), r.yett))
	} else {
		build := exec.Command("go", "build", "-o", r.yett, "example.com/yett/cmd/yett")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		check(build.Run())
	}
	r.ca = testenv.NewCA(r)
	r.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.TempDir(), "TOKEN=" + token}
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"} {
		r.env = append(r.env, name+"="+r.copyToWork(r.ca.File, "ca.pem"))
	}
	r.target = r.startTarget()
	r.floor = r.start(nil, r.self, "-floor", r.ca.CertFile, r.ca.KeyFile, r.target).line()
}

func (r *rig) startTarget() (url string) {
	return r.start(nil, r.self, "-target", r.ca.CertFile, r.ca.KeyFile, r.work).line()
}

// copyToWork puts a file where the sandbox, whose temporary folders are private, can see it.
func (r *rig) copyToWork(from, name string) (path string) {
	path = filepath.Join(r.work, name)
	check(os.WriteFile(path, must(os.ReadFile(from)), 0o700))
	return path
}

type skipped string

// within runs fn, reports how it failed if it did, and undoes what it started.
func (r *rig) within(name string, fn func()) {
	outer := r.cleanups
	r.cleanups = nil
	defer func() {
		switch why := recover().(type) {
		case nil:
		case skipped:
			log.Printf("%s was skipped: %s", name, why)
		default:
			r.faults++
			log.Printf("%s failed: %v", name, why)
		}
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
		r.cleanups, r.watched = outer, nil
	}()
	fn()
}

func (r *rig) Cleanup(fn func())                 { r.cleanups = append(r.cleanups, fn) }
func (r *rig) TempDir() string                   { return must(os.MkdirTemp(r.dir, "")) }
func (r *rig) Context() context.Context          { return context.Background() }
func (r *rig) Failed() bool                      { return false }
func (r *rig) Helper()                           {}
func (r *rig) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (r *rig) Skip(args ...any)                  { panic(skipped(fmt.Sprint(args...))) }
func (r *rig) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (r *rig) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
