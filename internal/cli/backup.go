package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/yett/internal/admin"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
)

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Copy the vault and the log, still encrypted", Args: cobra.ExactArgs(1),
		Long: "Copy the vault and the log as they are at one moment, still encrypted. Run it where\nthe gateway runs; it needs no person, and does not hold up the gateway.",
		RunE: func(cmd *cobra.Command, args []string) error {
			// An interrupt must not leave half a copy behind.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			path := args[0]
			if err := mayHoldBackup(path); err != nil {
				return err
			}
			err := withLog(ctx, func(log *store.Log) error {
				return replaceFile(path, 0o600, func(file *os.File) error { return log.Backup(ctx, file) })
			})
			if err != nil {
				return err
			}
			return a.say(map[string]string{"file": path}, "Wrote %s. It opens with any slot that the vault has now.", path)
		},
	}
}

// mayHoldBackup keeps a slip of the hand from replacing the vault itself, or
// anything else but an older backup.
func mayHoldBackup(path string) error {
	if path == "-" {
		return usagef("a backup does not go to standard output: name a file")
	}
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return nil
	}
	if err == nil && info.Mode().IsRegular() {
		if file, err := os.Open(path); err == nil {
			defer file.Close()
			if store.IsBackup(file) {
				return nil
			}
		}
	}
	return errors.Join(err, fmt.Errorf("%s is not a backup, and will not be replaced: name another file", path))
}

func restoreCommand(a *app) *cobra.Command {
	var slot slotFlags
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Fill an empty home or database from a backup", Args: cobra.ExactArgs(1),
		Long: `Fill an empty home, or the empty database in $YETT_DATABASE, from a backup. The
restore is recorded. Sessions, cards, incidents, exceptions and invites in the
backup are ended.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := location()
			if err != nil {
				return err
			}
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			records, err := admin.Restore(cmd.Context(), at, file, func() (vault.Proof, error) {
				proof, err := a.slotProof(slot)
				return vault.Proof{Passphrase: proof.Passphrase, Identity: proof.Identity, Plugin: proof.Plugin}, err
			})
			if errors.Is(err, store.ErrExists) {
				if at.DatabaseURL != "" {
					return fmt.Errorf("%w, and a restore replaces none: set YETT_DATABASE to an empty database", err)
				}
				return fmt.Errorf("%w, and a restore replaces none: run `yett stop` and move %s aside, or set YETT_HOME to an empty folder", err, at.Home)
			} else if err != nil {
				return err
			}
			return a.say(map[string]any{"home": at.Home, "records": records},
				"Restored the vault, with %s.\nApprovers, devices, slots and credentials are as they were then: remove again any that were removed since.\nNext: yett setup (or, to run it in this terminal, yett serve)", plural(records, "record"))
		},
	}
	slot.add(cmd)
	return cmd
}
