// Package cli is the yett command. Each file holds one group of commands.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/store"
)

// An app is one run of the command: its common flags, and who has signed in.
type app struct {
	stdin          *os.File
	stdout, stderr io.Writer

	json           bool
	as             string
	passphraseFile string
	// onConsole has a change confirmed on a card, and not by passphrase.
	onConsole bool

	// given is the passphrase, once the person has given it.
	given    string
	gateway  *client.Client
	signedIn bool
}

// Main runs the command and returns its exit status.
func Main(args []string) int {
	if os.Getenv("GOGC") == "" {
		// The heap is a few MiB, so collecting it is a tenth of a busy gateway's work.
		debug.SetGCPercent(200)
	}
	return (&app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}).main(args)
}

func (a *app) main(args []string) int {
	root := a.root()
	root.SetArgs(args)
	// Whatever cobra refuses before a command has begun is a mistake of usage.
	began := false
	markBegun(root, &began)
	cmd, err := root.ExecuteContextC(a.showingProgress(context.Background()))
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if !began {
		// The mistake may have come before --json was read.
		err, a.json = usageError{err}, a.json || slices.Contains(args, "--json")
	}
	return a.fail(cmd, err)
}

// Command returns the tree of commands, from which manuals are made.
func Command() *cobra.Command { return new(app).root() }

func (a *app) root() *cobra.Command {
	var showVersion bool
	root := &cobra.Command{
		Use:   "yett",
		Short: "Let AI agents act with credentials they never see",
		Long: `Yett holds the keys, asks the person who answers for the target, performs the
action itself, and keeps a record that anyone can verify.

Start with "yett demo", or "yett setup".`,
		SilenceErrors: true, SilenceUsage: true, DisableAutoGenTag: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if showVersion {
				return a.printVersion()
			}
			cmd.SetOut(a.stderr)
			return errors.Join(cmd.Help(), exitStatus(2))
		},
	}
	root.Flags().BoolVar(&showVersion, "version", false, "print Yett's version")
	root.SetFlagErrorFunc(flagError)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print JSON")
	flags.StringVar(&a.as, "as", "", "act as this `APPROVER` (default: the first admin)")
	flags.StringVar(&a.passphraseFile, "passphrase-file", "", "read the passphrase from `FILE`, and answer yes to confirmations")
	addGroup(root, "Gateway and vault:",
		setupCommand(a), demoCommand(a), initCommand(a), serveCommand(a), stopCommand(a), unlockCommand(a), lockCommand(a), statusCommand(a), doctorCommand(a),
		credentialCommand(a), profileCommand(a), passphraseCommand(a), recoverCommand(a), vaultCommand(a), backupCommand(a), restoreCommand(a))
	addGroup(root, "Deciding and reviewing:",
		watchCommand(a), pendingCommand(a), approveCommand(a), denyCommand(a), passCommand(a),
		sessionsCommand(a), revokeCommand(a), sensorCommand(a), auditCommand(a))
	addGroup(root, "For agents:", mcpCommand(a), runCommand(a), sandboxCommand(a), httpCommand(a), sshCommand(a))
	addGroup(root, "Teams:",
		approverCommand(a), ssoCommand(a), serviceCommand(a), shiftCommand(a), incidentCommand(a), exceptionCommand(a),
		loginCommand(a), logoutCommand(a), deviceCommand(a), guardCommand(a))
	root.AddCommand(versionCommand(a), standInCommand(a))
	refuseUnknownTopics(root)
	sayUsage(root)
	return root
}

// addGroup adds commands under one heading of `yett help`.
func addGroup(root *cobra.Command, heading string, cmds ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, cmd := range cmds {
		cmd.GroupID = heading
	}
	root.AddCommand(cmds...)
}

func markBegun(cmd *cobra.Command, began *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*began = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		markBegun(sub, began)
	}
}

// parent makes a command that only holds others.
func parent(use, short string, subs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: needsCommand}
	cmd.AddCommand(subs...)
	return cmd
}

func needsCommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if len(args) > 0 {
		return usagef("%s has no command %q: it has %s", cmd.Name(), args[0], strings.Join(names, ", "))
	}
	return usagef("%s needs a command: %s", cmd.Name(), strings.Join(names, ", "))
}

// withDefault has a parent that is given no command act as def does.
func withDefault(cmd, def *cobra.Command) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return needsCommand(cmd, args)
		}
		return def.RunE(cmd, nil)
	}
	return cmd
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = cmd.MarkFlagRequired(name) // It fails only for a flag that was never declared.
	}
}

// location is where this home keeps its state.
func location() (store.Location, error) {
	home, err := client.Home()
	return store.Location{Home: home, DatabaseURL: os.Getenv("YETT_DATABASE")}, err
}
