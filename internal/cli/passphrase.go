package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/wire"
)

func passphraseCommand(a *app) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "passphrase", Short: "Change your passphrase", Args: cobra.NoArgs,
		Long: "Change your passphrase, for signing in and in your slot of the vault together.\nIt signs you out everywhere. If you have forgotten it, use `yett recover`.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := a.signIn(cmd.Context(), true); err != nil {
				return err
			}
			in := wire.PassphraseChange{Proof: wire.FreshProof{Passphrase: a.given}}
			if in.Passphrase, err = a.furtherPassphrase(file, "Choose a new passphrase"); err != nil {
				return err
			}
			set, err := call(cmd.Context(), a, wire.ChangePassphrase, in)
			if err != nil {
				return err
			}
			return a.sayPassphraseSet(set)
		},
	}
	cmd.Flags().StringVar(&file, "new-passphrase-file", "", "read the new passphrase from `FILE`")
	return cmd
}

func recoverCommand(a *app) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "recover", Short: "Set a new passphrase with your recovery key", Args: cobra.NoArgs,
		Long: `Set a new passphrase with your recovery key, which --passphrase-file may hold.
It unlocks the vault, removes your passkeys, signs you out everywhere and tells
the admins. It changes nothing for anyone but the key's holder.`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if _, err := call(cmd.Context(), a, wire.Status, wire.None{}); err != nil {
				return err
			}
			in := wire.Recovery{Brief: true}
			if in.RecoveryKey, err = a.passphrase("Recovery key: "); err != nil {
				return err
			}
			if !vault.IsRecoveryKey(in.RecoveryKey) {
				return wire.Errorf(wire.WrongProof, "that is not a recovery key, which is eight groups of four letters and digits")
			}
			if in.Passphrase, err = a.furtherPassphrase(file, "Choose a new passphrase"); err != nil {
				return err
			}
			set, err := call(cmd.Context(), a, wire.Recover, in)
			if err != nil {
				return err
			}
			return a.sayPassphraseSet(set)
		},
	}
	cmd.Flags().StringVar(&file, "new-passphrase-file", "", "read the new passphrase from `FILE`")
	return cmd
}

// furtherPassphrase is choosePassphrase for a command with --new-passphrase-file.
func (a *app) furtherPassphrase(file, prompt string) (string, error) {
	passphrase, err := a.choosePassphrase(file, prompt)
	if errors.Is(err, errNoTerminal) {
		return "", usagef("give the new passphrase with --new-passphrase-file")
	}
	return passphrase, err
}

func (a *app) sayPassphraseSet(set wire.PassphraseSet) error {
	text := "The new passphrase signs " + set.Approver + " in"
	if set.Slot != "" {
		text += ", and opens the vault"
	}
	text += ". Earlier sign-ins have ended."
	if set.PasskeysRemoved > 0 {
		text += fmt.Sprintf("\nRemoved %s: add a new one in the console's Settings.", plural(set.PasskeysRemoved, "passkey"))
	}
	if len(set.OtherSlots) > 0 {
		text += "\nThese slots of yours still open with the passphrases that they had: " + strings.Join(set.OtherSlots, ", ") + "."
	}
	set.Token = ""
	return a.say(set, "%s", withKeyChange(text, set.KeyChange))
}
