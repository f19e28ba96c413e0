package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/platform/progress"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
)

// maxReceipt leaves room for the largest body that a record keeps.
const maxReceipt = 8 << 20

func verifyCommand(a *app) *cobra.Command {
	var checkpointFile string
	cmd := &cobra.Command{
		Use: "verify [EXPORT|RECEIPT]", Short: "Verify the log, an export or a receipt, with no secret and no gateway", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var cp *audit.Checkpoint
			if cmd.Flags().Changed("checkpoint") {
				content, err := os.ReadFile(checkpointFile)
				if err != nil {
					return err
				}
				parsed, err := audit.ParseCheckpoint(content)
				if err != nil {
					return fmt.Errorf("%s: %w", checkpointFile, err)
				}
				cp = &parsed
			}
			if len(args) == 0 {
				return a.verifyStore(cmd.Context(), cp)
			}
			return a.verifyFile(cmd.Context(), args[0], cp)
		},
	}
	cmd.Flags().StringVar(&checkpointFile, "checkpoint", "", "also check against the checkpoint in `FILE`")
	return cmd
}

// A verdict is what `audit verify` prints.
type verdict struct {
	OK bool `json:"ok"`
	audit.Report
}

func (a *app) verifyStore(ctx context.Context, cp *audit.Checkpoint) error {
	return withLog(ctx, func(log *store.Log) error {
		report, err := log.Verify(ctx, cp)
		if err != nil {
			return err
		}
		return a.report("log", report)
	})
}

func (a *app) verifyFile(ctx context.Context, path string, cp *audit.Checkpoint) error {
	file, err := a.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	content := bufio.NewReaderSize(file, maxReceipt)
	start, err := content.Peek(maxReceipt)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	receipt, isReceipt, err := approver.ParseReceiptFile(start)
	if isReceipt {
		report := audit.Report{Key: receipt.LogKey}
		if err == nil {
			report.Proved, report.NotProved, err = checkReceipt(receipt, cp)
		}
		if err != nil {
			report.Problem = err.Error()
		}
		return a.report("receipt", report)
	}
	var size uint64 // A pipe has none.
	if info, err := os.Stat(path); err == nil {
		size = uint64(info.Size())
	}
	task := progress.Start(ctx, "Verifying the export", size)
	report, err := audit.VerifyExport(task.Reader(content), cp)
	task.End()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return a.report("export", report)
}

func checkReceipt(receipt approver.ReceiptFile, cp *audit.Checkpoint) (proved, notProved []string, err error) {
	if proved, err = receipt.Verify(); err != nil {
		return nil, nil, err
	}
	statement, keys, err := audit.CheckAttestation(receipt.Attestation, receipt.LogKey)
	if err != nil || statement != receipt.Statement() {
		return nil, nil, errors.New("its attestation does not say that this passkey was the approver's")
	}
	owner, notProved := receipt.Receipt.Challenge.Approver, []string{"That the action then ran, or what came of it: `yett audit explain` says."}
	if cp == nil {
		return append(proved, "The key named in this file attests that the passkey was "+owner+"'s."),
			append(notProved, "That this key is your gateway's, since anyone can make one: add --checkpoint FILE."), nil
	}
	kept, err := cp.Open()
	switch {
	case err != nil:
		return nil, nil, err
	case !keys.Extends(kept.Keys) && !kept.Keys.Extends(keys):
		return nil, nil, errors.New("it is attested by another key than the checkpoint's, so it is not from that log")
	case len(keys) < len(kept.Keys):
		notProved = append(notProved, "That it is older than the vault's last change of key, and was not made by someone who held the old one: `yett audit receipt` writes it again.")
	}
	return append(proved, "The key of the checkpoint's log attests that the passkey was "+owner+"'s."), notProved, nil
}

// report prints what verifying found, and fails if that is damage.
func (a *app) report(what string, r audit.Report) error {
	r.Proved, r.NotProved = append([]string{}, r.Proved...), append([]string{}, r.NotProved...)
	err := a.print(verdict{r.OK(), r}, func(w io.Writer) {
		s := sheet(w)
		switch {
		case !r.OK():
			s.Text("The " + what + " does NOT verify.")
		case what == "receipt":
			s.Text("The receipt verifies.")
		default:
			s.Text(fmt.Sprintf("The %s verifies: %s.", what, plural(r.Records, "record")))
		}
		if r.FirstBad != 0 {
			s.Row("First bad", fmt.Sprint("record ", r.FirstBad))
		}
		s.Row("Problem", r.Problem)
		s.Rows("Proved", r.Proved)
		s.Rows("Not proved", r.NotProved)
		s.Row("Key", r.Key)
		fmt.Fprint(w, s)
	})
	if err == nil && !r.OK() {
		return exitStatus(1)
	}
	return err
}
