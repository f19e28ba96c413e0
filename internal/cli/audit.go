package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/platform/progress"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/activity"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

func auditCommand(a *app) *cobra.Command {
	return parent("audit", "Read and verify the record",
		logCommand(a), loggedSessionsCommand(a), sessionReportCommand(a), storyCommand(a), verifyCommand(a), checkpointCommand(a), exportCommand(a),
		receiptCommand(a), adoptLogCommand(a), archiveCommand(a))
}

// withLog opens this home's store for reading, gateway or not.
func withLog(ctx context.Context, use func(*store.Log) error) error {
	at, err := location()
	if err != nil {
		return err
	}
	log, err := store.OpenLog(ctx, at)
	if errors.Is(err, store.ErrNoVault) {
		return fmt.Errorf("%w, or run this where the gateway keeps its state", err)
	} else if err != nil {
		return err
	}
	return errors.Join(use(log), log.Close())
}

// A logReader reads through an open gateway, or else straight from the store.
type logReader struct {
	*app
	direct *activity.Reader
}

// readLog calls use with whichever reader works now.
func (a *app) readLog(ctx context.Context, slot slotFlags, use func(logReader) error) error {
	closed := a.requireOpen(ctx)
	if closed == nil && slot == (slotFlags{}) {
		return use(logReader{app: a})
	}
	err := withLog(ctx, func(log *store.Log) error {
		key, err := a.unwrap(ctx, log, slot)
		if err != nil {
			return err
		}
		defer key.Wipe()
		return use(logReader{app: a, direct: &activity.Reader{Log: log.WithKey(key)}})
	})
	if errors.Is(err, store.ErrNoVault) && closed != nil && !errors.Is(closed, client.ErrNoGateway) {
		return closed
	}
	return err
}

// unwrap opens one of the store's slots in this process.
func (a *app) unwrap(ctx context.Context, log *store.Log, f slotFlags) (*vault.Key, error) {
	slots, err := log.Slots(ctx)
	if err != nil {
		return nil, err
	}
	given, err := a.slotProof(f)
	if err = errors.Join(err, a.shield()); err != nil {
		return nil, err
	}
	proof, failure := vault.Proof{Passphrase: given.Passphrase, Identity: given.Identity, Plugin: given.Plugin}, vault.ErrWrongProof
	for _, slot := range slots {
		if !slot.Fits(proof) {
			continue
		}
		key, err := slot.Unwrap(ctx, proof)
		if err == nil {
			return key, nil
		} else if !errors.Is(err, vault.ErrWrongProof) {
			failure = err
		}
	}
	return nil, fmt.Errorf("%w: reading the log without the gateway takes one of the vault's slots", failure)
}

// pages passes every page that q selects to each.
func (r logReader) pages(ctx context.Context, q wire.LogQuery, each func([]audit.Entry) error) error {
	for {
		page, err := askLog(ctx, r, wire.ReadLog, activity.Reader.Page, q)
		if err != nil {
			return err
		}
		if err := each(page.Entries); err != nil || page.Next == 0 {
			return err
		}
		q.From = page.Next
	}
}

func checkpointCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "checkpoint", Short: "Print the log's key and signed head, to keep elsewhere", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var cp audit.Checkpoint
			err := withLog(cmd.Context(), func(log *store.Log) (err error) {
				cp, err = log.Checkpoint(cmd.Context())
				return err
			})
			if errors.Is(err, store.ErrNoVault) {
				cp, err = call(cmd.Context(), a, wire.Checkpoint, wire.None{})
			}
			if err != nil {
				return err
			}
			if _, err := cp.Open(); err != nil {
				return fmt.Errorf("the stored head is no checkpoint (%w): `yett audit verify` says more", err)
			}
			return writeJSON(a.stdout, cp)
		},
	}
}

func exportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "export", Short: "Print the sealed log, which verifies anywhere and reveals nothing", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := bufio.NewWriter(a.stdout)
			return withLog(cmd.Context(), func(log *store.Log) error { return errors.Join(log.Export(cmd.Context(), out), out.Flush()) })
		},
	}
}

func receiptCommand(a *app) *cobra.Command {
	var slot slotFlags
	var path, whose string
	cmd := &cobra.Command{
		Use: "receipt ID", Short: "Write the proof that a passkey approved a request", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.readLog(ctx, slot, func(r logReader) error {
				receipt, err := askLog(ctx, r, wire.Receipt, activity.Reader.Receipt, wire.ReceiptQuery{Name: args[0], Approver: whose})
				switch {
				case err != nil:
					return err
				case path == "-":
					return writeJSON(a.stdout, receipt)
				case path == "" && whose != "":
					path = args[0] + "." + whose + ".receipt.json"
				case path == "":
					path = args[0] + ".receipt.json"
				}
				content, _ := json.MarshalIndent(receipt, "", "  ") // A receipt is plain data.
				if err := os.WriteFile(path, append(content, '\n'), 0o600); err != nil {
					return err
				}
				return a.say(map[string]string{"file": path}, "Wrote %[1]s. Anyone can check it with `yett audit verify %[1]s`.", path)
			})
		},
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "write to `FILE`, or - for standard output (default ID.receipt.json)")
	cmd.Flags().StringVar(&whose, "approver", "", "where two people approved, the `NAME` of the one whose proof to write")
	slot.add(cmd)
	return cmd
}

func adoptLogCommand(a *app) *cobra.Command {
	var slot slotFlags
	var slotPassphraseFile string
	var in wire.LogAdoption
	cmd := &cobra.Command{
		Use: "adopt", Short: "Accept a damaged log, on the record, so that the vault can open again", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if _, err := call(cmd.Context(), a, wire.Status, wire.None{}); err != nil {
				return err
			}
			if err := a.agree("The damage stays in the log for good, with your name beside it. Adopt it?"); err != nil {
				return err
			}
			if in.Slot, in.Passphrase, err = a.adoptionProofs(slot, slotPassphraseFile); err != nil {
				return err
			}
			in.Approver = a.as
			adopted, err := call(cmd.Context(), a, wire.AdoptLog, in)
			if err != nil {
				return err
			}
			if adopted.Advice != "" {
				a.note("%s", adopted.Advice)
			}
			return a.say(adopted, "Adopted the log as it stands: %s.\nNext: yett unlock", adopted.Problem)
		},
	}
	slot.add(cmd)
	cmd.Flags().StringVar(&slotPassphraseFile, "vault-passphrase-file", "", "read the vault's passphrase or recovery key from `FILE`, if it is not your own")
	cmd.Flags().BoolVar(&in.Configuration, "configuration", false, "also keep configuration that differs from what was signed; every credential becomes per-call")
	return cmd
}

// adoptionProofs gives a proof for a slot, and an admin's own passphrase. For the
// first admin they are often the same.
func (a *app) adoptionProofs(slot slotFlags, slotFile string) (proof wire.UnlockProof, own string, err error) {
	if own, err = a.passphrase("Your passphrase, as an admin: "); err != nil {
		return proof, "", err
	}
	switch {
	case slot != (slotFlags{}):
		proof, err = a.slotProof(slot)
		return proof, own, err
	case slotFile != "":
		proof.Passphrase, err = a.readPassphrase(slotFile)
	case a.passphraseFile == "":
		proof.Passphrase, err = hidden("The vault's passphrase or recovery key (Enter if it is the same): ")
	}
	if proof.Passphrase == "" {
		proof.Passphrase = own
	}
	return proof, own, err
}

func archiveCommand(a *app) *cobra.Command {
	before := when{past: true}
	cmd := &cobra.Command{
		Use: "archive --before TIME", Short: "Move old records to a file that verifies on its own", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.signIn(cmd.Context(), true); err != nil {
				return err
			}
			if err := a.agree("Records from before " + clock(before.Time) + " will leave the console, and be read with `yett audit log FILE`. Archive them?"); err != nil {
				return err
			}
			task := progress.Start(cmd.Context(), "Archiving", 0)
			archived, err := call(cmd.Context(), a, wire.Archive, wire.Archiving{Before: before.Time})
			task.End()
			if err != nil {
				return err
			}
			return a.say(archived, "Moved records %d to %d to %s.", archived.Records.First, archived.Records.Last, archived.File)
		},
	}
	cmd.Flags().Var(&before, "before", "archive what was written before `TIME`, at least a day ago")
	require(cmd, "before")
	return cmd
}
