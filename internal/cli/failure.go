package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/yett/internal/action"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/wire"
)

// An exitStatus ends the command with that status, and no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// unanswered marks the error of a call that no gateway answered.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

// The codes of errors that no gateway gives.
const (
	misuse     wire.Code = "usage"
	otherError wire.Code = "error"
)

// fail reports why cmd failed, and gives the exit status. Standard output stays
// empty, so that no script takes an error for a result.
func (a *app) fail(cmd *cobra.Command, err error) int {
	code := codeOf(err)
	if a.json {
		_ = writeJSON(a.stderr, wire.Error{Code: code, Message: err.Error()}) // There is nowhere else to say it.
	} else if fmt.Fprintln(a.stderr, "yett:", action.VisibleLines(err.Error())); code == misuse {
		fmt.Fprintf(a.stderr, "Run `%s --help` for usage.\n", cmd.CommandPath())
	}
	if code == misuse {
		return 2
	}
	return 1
}

func codeOf(err error) wire.Code {
	_, misused := errors.AsType[usageError](err)
	_, silent := errors.AsType[unanswered](err)
	switch refusal, refused := errors.AsType[*wire.Error](err); {
	case misused:
		return misuse
	case refused:
		return refusal.Code
	case silent:
		return wire.Unavailable
	case errors.Is(err, errNoTerminal):
		return wire.Unauthenticated
	case errors.Is(err, vault.ErrWrongProof):
		return wire.WrongProof
	default:
		return otherError
	}
}

// sayUsage has a command answer the wrong number of arguments with those that it
// takes. It quotes none, since a stray one may be a secret.
func sayUsage(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) != nil {
				return usagef("wrong number of arguments for `%s %s`", cmd.Parent().CommandPath(), cmd.Use)
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		sayUsage(sub)
	}
}

// flagError leaves out what is joined to an unknown letter, as in -uUSER:PASSWORD.
func flagError(_ *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		return usagef("unknown flag: -%s", unknown.GetSpecifiedName())
	}
	return err
}

// refuseUnknownTopics has cobra's own commands, which would print help and
// succeed, refuse what they do not know.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args, cmd.RunE = nil, needsCommand
		case "help":
			cmd.PreRunE = func(_ *cobra.Command, args []string) error {
				topic, rest, err := root.Find(args)
				if err == nil && len(rest) > 0 && topic.HasSubCommands() {
					return needsCommand(topic, rest)
				}
				return err
			}
		}
	}
}
