package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/platform/progress"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/wire"
)

func vaultCommand(a *app) *cobra.Command {
	remove := &cobra.Command{
		Use: "remove NAME", Short: "Remove any slot but the last, and change the vault's key", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.removeAndRekey(cmd.Context(), wire.RemoveSlot, args[0], "Removed the slot "+args[0]+".")
		},
	}
	list := listSlotsCommand(a)
	slot := withDefault(parent("slot", "List and change the ways to open the vault", addSlotCommand(a), list, a.offerConsole(remove)), list)
	return parent("vault", "Choose what opens the vault", slot, rekeyCommand(a))
}

func rekeyCommand(a *app) *cobra.Command {
	var in wire.Rekeying
	cmd := &cobra.Command{
		Use: "rekey", Short: "Move the vault to a new key", Args: cobra.NoArgs,
		Long: `Move the vault to a new key, so that no older backup leads to anything written from
now on. Every slot goes on working, and other nodes lock. Removing a slot or its
holder, ` + "`yett passphrase` and `yett recover`" + ` do this by themselves.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.signIn(cmd.Context(), true); err != nil {
				return err
			}
			task := progress.Start(cmd.Context(), "Changing the vault's key", 0)
			key, err := call(cmd.Context(), a, wire.Rekey, in)
			task.End()
			if err != nil {
				return err
			}
			var ended string
			if len(in.EndSlots) > 0 {
				ended = "Removed: " + listed(in.EndSlots) + ".\n"
			}
			if err := a.say(key, "%s%s", ended, key.Message); err != nil || key.Rekeyed {
				return err
			}
			return exitStatus(1)
		},
	}
	cmd.Flags().StringArrayVar(&in.EndSlots, "end-slot", nil, "first remove the slot `NAME`, such as one from an older Yett that nobody can use now")
	return cmd
}

// removeAndRekey makes a removal that may end a slot, and says what became of the vault's key.
func (a *app) removeAndRekey(ctx context.Context, route wire.Route[wire.Named, wire.KeyChange], name, said string) (err error) {
	var key wire.KeyChange
	if !a.onConsole {
		key, err = call(ctx, a, route, wire.Named{Name: name})
	} else if err = change(ctx, a, route, wire.Named{Name: name}); err == nil {
		if status, _ := call(ctx, a, wire.Status, wire.None{}); status.RekeyDue {
			key.Message = rekeyStillDue
		}
	}
	if err != nil {
		return err
	}
	return a.say(struct {
		OK bool `json:"ok"`
		wire.KeyChange
	}{true, key}, "%s", withKeyChange(said, key))
}

const rekeyStillDue = "The vault's key is still to be changed: `yett doctor` says why."

func withKeyChange(said string, key wire.KeyChange) string {
	return strings.TrimSpace(said + "\n" + key.Message)
}

func addSlotCommand(a *app) *cobra.Command {
	var in wire.NewSlot
	var passphraseFile, identityFile string
	cmd := &cobra.Command{
		Use: "add (passphrase | recovery | age RECIPIENT | passkey)", Short: "Add a way to open the vault", Args: cobra.RangeArgs(1, 2),
		Example: `  yett vault slot add recovery
  yett vault slot add age "$(cat ~/.ssh/id_ed25519.pub)"
  yett vault slot add age age1se1... --biometric --identity enclave.txt`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			in.Kind, in.Recipient = vault.SlotKind(strings.ToLower(args[0])), strings.Join(args[1:], "")
			if err := checkSlotFlags(in, passphraseFile, identityFile); err != nil {
				return err
			}
			if in.Kind == vault.Passkey {
				status, err := call(ctx, a, wire.Status, wire.None{})
				if err != nil {
					return err
				}
				return fmt.Errorf("a passkey needs a browser: add its slot in the console, at %s", status.Console)
			}
			if identityFile != "" {
				if in.PluginIdentity, err = readSmallFile(identityFile); err != nil {
					return err
				}
			}
			if err := a.signIn(ctx, true); err != nil {
				return err
			}
			if in.Kind == vault.Passphrase {
				if in.Passphrase, err = a.furtherPassphrase(passphraseFile, "Choose the slot's passphrase"); err != nil {
					return err
				}
			}
			in.Proof.Passphrase = a.given
			added, err := call(ctx, a, wire.AddSlot, in)
			if err != nil {
				return err
			}
			if added.RecoveryKey == "" || a.json {
				return a.say(added, "Added the slot %s.", added.Name)
			}
			a.note("Added the slot %s. Its key is shown only now: keep it on paper, away from any agent.", added.Name)
			return a.say(added, "%s", added.RecoveryKey)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&in.Name, "name", "", "call the slot `NAME` (default: its kind)")
	flags.StringVar(&in.Holder, "holder", "", "the slot is this `APPROVER`'s, and ends when they are removed (default: you)")
	flags.StringVar(&passphraseFile, "new-passphrase-file", "", "read the slot's passphrase from `FILE`")
	flags.BoolVar(&in.Biometric, "biometric", false, "declare that only a fingerprint releases the plugin's key")
	flags.StringVar(&identityFile, "identity", "", "the plugin's identity `FILE`, which a biometric slot keeps")
	cmd.MarkFlagsRequiredTogether("biometric", "identity")
	return cmd
}

func checkSlotFlags(in wire.NewSlot, passphraseFile, identityFile string) error {
	switch {
	case in.Kind != vault.Passphrase && in.Kind != vault.Recovery && in.Kind != vault.Age && in.Kind != vault.Passkey:
		return usagef("a slot's kind is passphrase, recovery, age or passkey")
	case (in.Kind == vault.Age) != (in.Recipient != ""):
		return usagef("an age slot, and no other, takes a recipient: age1..., or an SSH public key")
	case in.Kind != vault.Age && identityFile != "":
		return usagef("--biometric and --identity are for an age plugin's slot")
	case in.Kind != vault.Passphrase && passphraseFile != "":
		return usagef("--new-passphrase-file is for a passphrase slot")
	}
	return nil
}

func listSlotsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List all that can open the vault", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			slots, err := call(cmd.Context(), a, wire.Slots, wire.None{})
			if err != nil {
				return err
			}
			var rows [][]string
			for _, s := range slots {
				kind := string(s.Kind)
				if s.Biometric {
					kind += ", biometric"
				}
				if s.Unconverted {
					kind += ", from an older Yett"
				}
				rows = append(rows, []string{s.Name, kind, s.Holder, clock(s.Created), cell(s.Recipient)})
			}
			return a.list(slots, "There are no slots.", []string{"NAME", "KIND", "HOLDER", "ADDED", "RECIPIENT"}, rows)
		},
	}
}
