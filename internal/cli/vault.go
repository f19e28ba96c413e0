package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/admin"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

func initCommand(a *app) *cobra.Command {
	var founder admin.Founder
	cmd := &cobra.Command{
		Use: "init", Short: "Create the vault and its first admin", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			at, err := location()
			if err != nil {
				return err
			}
			if founder.Name, err = a.createVault(cmd.Context(), at, founder); err != nil {
				return err
			}
			return a.say(map[string]string{"home": at.Home, "admin": founder.Name},
				"Created a vault in %s, with %s as its admin.\nNext: yett setup (or, to run it in this terminal, yett serve)", placeOf(at), founder.Name)
		},
	}
	cmd.Flags().StringVar(&founder.Name, "name", "", "name the first `APPROVER` (default: your user name)")
	cmd.Flags().StringVar(&founder.Email, "email", "", "their `ADDRESS`, by which on-call calendars name them")
	return cmd
}

// placeOf names a vault's place without the database's URL, which may hold a password.
func placeOf(at store.Location) string {
	if at.DatabaseURL != "" {
		return "$YETT_DATABASE"
	}
	return at.Home
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// createVault returns the first admin's name.
func (a *app) createVault(ctx context.Context, at store.Location, f admin.Founder) (name string, err error) {
	if log, err := store.OpenLog(ctx, at); err == nil {
		return "", errors.Join(fmt.Errorf("there is already a vault in %s: `yett serve` starts it", placeOf(at)), log.Close())
	}
	if account, err := user.Current(); err == nil {
		f.Account = account.Username
	}
	f.Name = cmp.Or(f.Name, a.as, strings.Trim(notInNames.ReplaceAllString(strings.ToLower(f.Account), "-"), "-"), "admin")
	if f.Passphrase, err = a.newPassphrase("Choose a passphrase for the vault"); err != nil {
		return "", err
	}
	// A script has nowhere safe to show a recovery key.
	if a.passphraseFile == "" {
		f.RecoveryKey = vault.NewRecoveryKey()
	}
	if err = admin.Init(ctx, at, f, 0); err == nil && f.RecoveryKey != "" {
		err = showOnce("If you forget the passphrase, `yett recover` takes this recovery key. It is shown\nonly now: keep it on paper, away from any agent.", f.RecoveryKey)
	}
	return strings.ToLower(f.Name), err
}

// slotFlags choose the slot that a command opens, if not a passphrase's.
type slotFlags struct {
	identityFile string
	plugin       bool
}

func (f *slotFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.identityFile, "identity", "", "open the vault with the age identity or plugin in `FILE`")
	cmd.Flags().BoolVar(&f.plugin, "biometric", false, "open the vault with its biometric slot")
}

func (a *app) slotProof(f slotFlags) (proof wire.UnlockProof, err error) {
	switch {
	case f.plugin:
		proof.Plugin = true
	case f.identityFile != "":
		if err = a.shield(); err == nil {
			proof.Identity, err = readSmallFile(f.identityFile)
		}
	default:
		proof.Passphrase, err = a.passphrase("Passphrase or recovery key: ")
	}
	return proof, err
}

func unlockCommand(a *app) *cobra.Command {
	var slot slotFlags
	var offer bool
	cmd := &cobra.Command{
		Use: "unlock", Short: "Open the vault", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if offer {
				return a.offerToOpen(cmd.Context())
			}
			status, err := call(cmd.Context(), a, wire.Status, wire.None{})
			if err != nil {
				return err
			}
			// The socket reaches only its own node.
			converts := status.RekeyDue
			if status.Vault == wire.VaultOpen && !converts && (status.LockedNodes == 0 || !a.gateway.IsRemote()) {
				return a.say(status, "The vault is already open.%s", lockedNodes(status))
			} else if converts {
				a.note("The vault is open, and a change of its key waits for slots from an older Yett. Using one converts it.")
			}
			if status.Ways != nil && !status.Ways.Passphrase && slot.identityFile == "" {
				if slot.plugin = status.Ways.Plugin; !slot.plugin {
					return fmt.Errorf("no passphrase opens this vault: use a passkey at %s, or --identity FILE", status.Console)
				}
			}
			proof, err := a.slotProof(slot)
			if err != nil {
				return err
			}
			if _, err := call(cmd.Context(), a, wire.Unlock, proof); err != nil {
				return err
			}
			if status, err = call(cmd.Context(), a, wire.Status, wire.None{}); err != nil {
				return err
			}
			if vault.IsRecoveryKey(proof.Passphrase) {
				a.note("A recovery key approves nothing. If you have forgotten your passphrase, `yett recover` sets a new one.")
			}
			status.Ways = nil
			var key string
			if status.RekeyDue {
				key = "\n" + rekeyStillDue
			} else if converts {
				key = " It has a new key."
			}
			return a.say(status, "The vault is %s.%s%s", status.Vault, key, lockedNodes(status))
		},
	}
	slot.add(cmd)
	cmd.Flags().BoolVar(&offer, "offer", false, "ask as `yett run` does")
	cmd.Flag("offer").Hidden = true
	return cmd
}

func lockedNodes(status wire.VaultStatus) string {
	if status.LockedNodes == 0 {
		return ""
	}
	return "\nStill locked: " + plural(status.LockedNodes, "other node") + "."
}

func lockCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "lock", Short: "Lock the vault, ending every grant and card", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := call(cmd.Context(), a, wire.Lock, wire.None{}); err != nil && !wire.Is(err, wire.Locked) {
				return err
			}
			return a.say(map[string]string{"vault": wire.VaultLocked}, "The vault is locked.")
		},
	}
}

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Say whether the gateway runs and the vault is open", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := call(cmd.Context(), a, wire.Status, wire.None{})
			if err != nil {
				return err
			}
			status.Ways = nil
			return a.say(status, "The vault is %s. Console: %s%s", status.Vault, status.Console, lockedNodes(status))
		},
	}
}
