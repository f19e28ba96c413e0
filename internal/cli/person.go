package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/proxy"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/platform/sandbox"
)

var (
	errNoTerminal  = errors.New("this needs a person, and there is no terminal to ask on: use --passphrase-file")
	errDeclined    = errors.New("nothing was changed")
	errInterrupted = errors.New("interrupted")
)

// maxTypedLine is where Linux cuts a terminal's line short, without a word.
const maxTypedLine = 4095

// terminal opens the controlling terminal, whatever standard input is.
func terminal() (*os.File, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, errNoTerminal
	}
	return tty, nil
}

// attended reports whether a command that can do without a person has one. A
// shell's background job has none: asking would suspend it.
func (a *app) attended() bool {
	foreground, err := unix.IoctlGetInt(int(a.stdin.Fd()), unix.TIOCGPGRP)
	return a.passphraseFile == "" && err == nil && foreground == unix.Getpgrp()
}

// hidden asks on the terminal for something that must not show.
func hidden(prompt string) (string, error) {
	tty, err := terminal()
	if err != nil {
		return "", err
	}
	defer tty.Close()
	fd := int(tty.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return "", errNoTerminal
	}
	// An interrupt must not leave the terminal with its echo off.
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupted)
	fmt.Fprint(tty, prompt)
	defer fmt.Fprintln(tty)
	var typed []byte
	read := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(fd)
		read <- err
	}()
	select {
	case err := <-read:
		if len(typed) >= maxTypedLine {
			return "", errors.New("that is longer than a terminal's line, so its end was lost: give it on standard input or in a file")
		}
		return string(typed), err
	case <-interrupted:
		return "", errors.Join(errInterrupted, term.Restore(fd, before))
	}
}

// passphrase gives the person's passphrase, asking at most once. From here on
// the process holds a proof, so it shields its memory first.
func (a *app) passphrase(prompt string) (string, error) {
	if a.given != "" {
		return a.given, nil
	}
	if err := a.shield(); err != nil {
		return "", err
	}
	var typed string
	var err error
	if a.passphraseFile != "" {
		typed, err = a.readPassphrase(a.passphraseFile)
	} else {
		typed, err = hidden(prompt)
	}
	a.given = approver.CleanPassphrase(typed)
	return a.given, err
}

var blankEdges = regexp.MustCompile(`^\s*[\r\n]|[\r\n]\s*$`)

// readPassphrase drops the blank lines around a file's passphrase. Spaces on its
// own line stay, since a typed one can have them.
func (a *app) readPassphrase(path string) (string, error) {
	text, err := readSmallFile(path)
	if err != nil {
		return "", err
	}
	text = blankEdges.ReplaceAllString(approver.CleanPassphrase(text), "")
	if bare := strings.TrimSpace(text); bare == "" {
		return "", fmt.Errorf("%s holds no passphrase", path)
	} else if bare != text {
		a.note("The passphrase in %s starts or ends with a space, which counts as part of it.", path)
	}
	return text, nil
}

// shield comes before any proof or secret is read. In a sandbox none is, so that a
// prompt there is always a fake.
func (a *app) shield() error {
	if sandbox.Inside() {
		return proxy.ErrNoProof
	}
	if err := process.Shield(); err != nil {
		return fmt.Errorf("shielding this process's memory: %w", err)
	}
	return nil
}

// newPassphrase is passphrase for someone who has none yet.
func (a *app) newPassphrase(prompt string) (_ string, err error) {
	a.given, err = a.choosePassphrase(a.passphraseFile, prompt)
	return a.given, err
}

// choosePassphrase reads a new passphrase from file, or else has it typed twice.
// Typing none takes a generated one.
func (a *app) choosePassphrase(file, prompt string) (string, error) {
	if err := a.shield(); err != nil {
		return "", err
	}
	if file != "" {
		return a.readPassphrase(file)
	}
	for {
		typed, err := hidden(prompt + " (or press Enter to have one made): ")
		if err != nil {
			return "", err
		}
		if typed == "" {
			return generatedPassphrase()
		}
		if err = approver.CheckNewPassphrase(typed); err == nil {
			return approver.CleanPassphrase(typed), typedAgain(typed)
		}
		a.note("Try another: %v.", err)
	}
}

func generatedPassphrase() (string, error) {
	made := approver.GeneratePassphrase()
	if err := showOnce("Your passphrase is these words, with the spaces. Keep it where no agent can read it,\nand type it once below:", made); err != nil {
		return "", err
	}
	return made, typedAgain(made)
}

// showOnce puts a secret on the terminal, and never into output that may be logged.
func showOnce(advice, secret string) error {
	tty, err := terminal()
	if err != nil {
		return err
	}
	defer tty.Close()
	_, err = fmt.Fprintf(tty, "\n%s\n\n    %s\n\n", advice, secret)
	return err
}

// typedAgain has a new passphrase repeated, since a slip in it could not be undone.
func typedAgain(first string) error {
	again, err := hidden("The same again: ")
	if err == nil && approver.CleanPassphrase(again) != approver.CleanPassphrase(first) {
		return errors.New("the two passphrases differ, so nothing was changed: run the command again")
	}
	return err
}

// confirm asks a question whose default answer is no. --passphrase-file says yes.
func (a *app) confirm(question string) (bool, error) {
	if a.passphraseFile != "" {
		return true, nil
	}
	tty, err := terminal()
	if err != nil {
		return false, err
	}
	defer tty.Close()
	answer := ask(tty, action.VisibleLines(question)+" [y/N]")
	return answer == "y" || answer == "yes", nil
}

// agree is confirm for a question whose refusal ends the command.
func (a *app) agree(question string) error {
	yes, err := a.confirm(question)
	if err == nil && !yes {
		return errDeclined
	}
	return err
}

// secret reads a secret from standard input, or asks for it if that is a terminal.
func (a *app) secret(prompt string) (string, error) {
	if term.IsTerminal(int(a.stdin.Fd())) {
		return hidden(prompt)
	}
	return readSmall(a.stdin, "standard input")
}
