package sshtools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/filecopy"
)

// remotePath matches the operands of scp and rsync that name a host: its colon comes
// before any slash, and an IPv6 address is in brackets.
var remotePath = regexp.MustCompile(`(?s)^([^:/\[]*@)?(?:\[([^\]/]+)\]|([^:/\[]+)):(.*)$`)

// cutRemote splits an operand into ssh's destination and a path. The destination
// of a local file is empty.
func cutRemote(operand string) (destination, path string) {
	if rest, ok := strings.CutPrefix(operand, "scp://"); ok {
		authority, path, _ := strings.Cut(rest, "/")
		return "ssh://" + authority, path
	}
	if parts := remotePath.FindStringSubmatch(operand); parts != nil {
		return parts[1] + parts[2] + parts[3], parts[4]
	}
	return "", operand
}

// scpArgs has scp reach a bound account through the stand-in for ssh, and by its
// original protocol: with SFTP, no card could say beforehand what would be done.
func (s *standin) scpArgs(own string, args []string) []string {
	given, operands, _ := getopt(args, scpValued)
	var toSSH []string
	for _, o := range given {
		if flag := map[byte]string{'F': "-F", 'o': "-o", 'P': "-p"}[o.letter]; flag != "" {
			toSSH = append(toSSH, flag, o.value)
		}
	}
	bound := func(operand string) bool {
		destination, _ := cutRemote(operand)
		return destination != "" && s.boundAccount("ssh", slices.Concat(toSSH, []string{"--", destination})) != ""
	}
	ssh, err := exec.LookPath("ssh")
	if err != nil || given.has("SDft") || !slices.ContainsFunc(operands, bound) {
		return args
	}
	// Before OpenSSH 8.7 there was no other protocol, and no -O.
	usage, _ := exec.Command(own, "-O").CombinedOutput()
	if given.has("O") || bytes.Contains(usage, []byte("option")) && bytes.Contains(usage, []byte("-- O")) {
		return append([]string{"-S", ssh}, args...)
	}
	out := slices.Concat([]string{"-S", ssh, "-O"}, args[:len(args)-len(operands)])
	for _, operand := range operands {
		if destination, path := cutRemote(operand); destination != "" && !strings.HasPrefix(operand, "scp://") {
			operand = strings.TrimSuffix(operand, path) + filecopy.Escape(path)
		}
		out = append(out, operand)
	}
	return out
}

// sftpArgs has sftp start the stand-in for ssh, which tells why a bound account has no
// SFTP. The real one would only report that it found no key. A later -S wins.
func sftpArgs(args []string) []string {
	ssh, err := exec.LookPath("ssh")
	if err != nil {
		return args
	}
	return append([]string{"-S", ssh}, args...)
}

// upload takes down all that scp sends, as the command's input. The card can then
// name each file, and the approval covers their content.
func (r remote) upload(ctx context.Context) (int, error) {
	records, taken := io.Pipe()
	failed := make(chan error, 1)
	go func() {
		err := filecopy.Transfer{Source: os.Stdin, SourceAcks: os.Stdout, Sink: taken}.Run()
		failed <- err
		taken.CloseWithError(err)
	}()
	call := r.call(io.Discard)
	call.Body, call.Length = records, -1
	result := r.session.Do(ctx, call)
	select {
	case err := <-failed:
		if err != nil && !result.ActionStarted {
			return 0, fmt.Errorf("nothing was copied: %w", err)
		}
	default:
	}
	return status(result)
}

// download plays to scp what the host sends. The gateway acknowledges that itself.
func (r remote) download(ctx context.Context) (int, error) {
	records, sent := io.Pipe()
	played := make(chan error, 1)
	go func() {
		played <- filecopy.Transfer{Source: records, Sink: os.Stdout, SinkAcks: os.Stdin}.Run()
		_ = records.Close() // If scp has refused a file, this cancels the call.
	}()
	result := r.session.Do(ctx, r.call(sent))
	_ = sent.Close()
	err := <-played
	if _, refused := errors.AsType[filecopy.Refusal](err); refused {
		return 1, nil // scp has said why.
	} else if err != nil && result.Status == action.Completed {
		return 0, err
	}
	return status(result)
}

var (
	// A cluster of rsync's short options ends with the first that takes a value.
	rsyncShell    = regexp.MustCompile(`(?s)^(?:-[^-eBfMT@]*e|--rsh(?:=|$))(.*)$`)
	rsyncCompress = regexp.MustCompile(`^(?:-[^-eBfMT@]*z|--compress$)`)
)

// rsyncArgs turns compression off for a bound account, since it would carry a secret
// past the mask, or a mask back to the host. rsync finds the stand-in for ssh itself.
func (s *standin) rsyncArgs(args []string) []string {
	end := len(args)
	if i := slices.Index(args, "--"); i >= 0 {
		end = i
	}
	if !slices.ContainsFunc(args[:end], rsyncCompress.MatchString) {
		return args
	}
	shell := cmp.Or(os.Getenv("RSYNC_RSH"), "ssh")
	for i, arg := range args[:end] {
		if option := rsyncShell.FindStringSubmatch(arg); option != nil && i+1 < len(args) {
			shell = cmp.Or(option[1], args[i+1])
		}
	}
	bound := func(arg string) bool {
		destination, _ := cutRemote(arg)
		return destination != "" && arg != shell && arg[0] != '-' && s.boundAccount(sshCommand(shell), []string{destination}) != ""
	}
	if !slices.ContainsFunc(args, bound) {
		return args
	}
	return slices.Insert(slices.Clone(args), end, "--no-compress")
}
