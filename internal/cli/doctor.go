package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/cli/exposure"
	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// How a check went. Only a fault makes the command fail.
const (
	healthy  = "ok"
	advisory = "note"
	faulty   = "fault"
)

type healthCheck struct {
	Check  string `json:"check"`
	Status string `json:"status"`
	Detail string `json:"detail"`
}

// A diagnosis is what `yett doctor` found.
type diagnosis struct {
	OK     bool          `json:"ok"`
	Checks []healthCheck `json:"checks"`
	Setup  []clientSetup `json:"setup"`
}

type clientSetup struct {
	Client string `json:"client"`
	Line   string `json:"line"`
}

func (d *diagnosis) add(check, status, format string, args ...any) {
	d.Checks = append(d.Checks, healthCheck{check, status, fmt.Sprintf(format, args...)})
	d.OK = d.OK && status != faulty
}

func doctorCommand(a *app) *cobra.Command {
	var atDesk, notify bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the set-up, and show how to connect an agent", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if atDesk {
				return a.deskTests(cmd.Context())
			}
			if notify {
				return a.proveNotification(cmd.Context())
			}
			d, err := a.diagnose(cmd.Context())
			if err != nil {
				return err
			}
			if err := a.print(d, d.show); err != nil || d.OK {
				return err
			}
			return exitStatus(1)
		},
	}
	cmd.Flags().BoolVar(&atDesk, "desk", false, "walk through five tests of approval on this machine's own hardware")
	cmd.Flags().BoolVar(&notify, "notify", false, "prove that a notification shows on this desktop")
	cmd.MarkFlagsMutuallyExclusive("desk", "notify")
	return cmd
}

func (a *app) diagnose(ctx context.Context) (*diagnosis, error) {
	home, err := client.Home()
	if err != nil {
		return nil, err
	}
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	d := &diagnosis{OK: true, Setup: setupLines(binary)}
	if a.passphraseFile != "" && wire.Is(a.signIn(ctx, true), wire.WrongProof) {
		d.add("gateway", advisory, "The passphrase is wrong.")
	}
	ctx, cancel := context.WithTimeout(ctx, 3*askBriefly)
	defer cancel()
	gateway, err := a.client()
	if err != nil {
		return nil, err
	}
	running := d.checkGateway(ctx, gateway)
	d.checkPermissions(home)
	d.checkMacOS(ctx, binary)
	d.checkDisk()
	if running {
		d.checkHealth(ctx, gateway)
	} else {
		d.checkStoredSlots(ctx)
	}
	d.checkProxy(ctx, gateway)
	if sandbox.Inside() {
		d.add("sandbox", healthy, "This is inside the sandbox, which hides your keys: run `yett doctor` outside to check those.")
		return d, nil
	}
	d.checkSandbox()
	findings := a.exposure(ctx)
	for _, finding := range findings {
		d.add("exposure", advisory, "%s: %s", finding.What, finding.Fix)
	}
	if len(findings) == 0 {
		d.add("exposure", healthy, "None of the usual places holds a key that goes round Yett.")
	}
	return d, nil
}

// checkGateway reports whether one answers. One that was never started, or was
// stopped, is no fault.
func (d *diagnosis) checkGateway(ctx context.Context, gateway *client.Client) bool {
	status, err := client.Do(ctx, gateway, wire.Status, wire.None{})
	switch {
	case errors.Is(err, client.ErrNoGateway):
		d.add("gateway", advisory, "%v", err)
	case err != nil:
		d.add("gateway", faulty, "It does not answer: %v", err)
	case status.Vault == wire.VaultOpen:
		d.add("gateway", healthy, "The vault is open. Console: %s", status.Console)
	case status.Ways != nil && status.Ways.Advice != "":
		d.add("gateway", faulty, "%s", status.Ways.Advice)
	default:
		d.add("gateway", advisory, "The vault is locked, so agents are refused: run `yett unlock`, or open %s", status.Console)
	}
	return err == nil
}

func (d *diagnosis) checkPermissions(home string) {
	var open []string
	err := filepath.WalkDir(home+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && info.Mode()&fs.ModeSymlink == 0 && info.Mode().Perm()&0o077 != 0 {
			open = append(open, filepath.Clean(path))
		} else if entry.IsDir() && filepath.Clean(path) == filepath.Join(home, "mcp") {
			return filepath.SkipDir // Package managers choose the modes in there.
		}
		return nil
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		d.add("permissions", faulty, "%v", err)
	case len(open) > 0:
		d.add("permissions", faulty, "Other users can reach %s: run `chmod -R go-rwx %s`", listed(open[:min(len(open), 3)]), shellWord(home))
	default:
		d.add("permissions", healthy, "Only its owner can reach %s.", home)
	}
}

func (d *diagnosis) checkHealth(ctx context.Context, gateway *client.Client) {
	health, err := client.Do(ctx, gateway, wire.Doctor, wire.None{})
	if wire.Is(err, wire.Unauthenticated) {
		d.add("health", advisory, "A gateway on another machine tells only approvers more: add --passphrase-file.")
		return
	} else if err != nil {
		d.add("health", faulty, "%v", err)
		return
	}
	if slots, err := client.Do(ctx, gateway, wire.Slots, wire.None{}); err != nil {
		d.add("slots", faulty, "%v", err)
	} else {
		d.checkSlots(slots)
	}
	switch sensor := health.Sensor; {
	case sensor.Ready:
		d.add("sensor", healthy, "The fingerprint sensor is ready. `yett doctor --desk` tries it.")
	case sensor.LockedOut:
		d.add("sensor", faulty, "%s", sensor.Advice)
	default:
		d.add("sensor", advisory, "%s Only --confirm biometric needs one.", sensor.Advice)
	}
	for _, problem := range health.Problems {
		d.add("health", faulty, "%s", problem)
	}
	if len(health.Problems) == 0 && health.Vault == wire.VaultOpen {
		d.add("health", healthy, "The store, notifications and on-call schedules report no problem.")
	}
}

func (d *diagnosis) checkStoredSlots(ctx context.Context) {
	err := withLog(ctx, func(log *store.Log) error {
		stored, err := log.Slots(ctx)
		if err != nil {
			return err
		}
		var slots []wire.Slot
		for _, s := range stored {
			slots = append(slots, wire.Slot{Name: s.Name, Kind: s.Kind, Biometric: s.Biometric})
		}
		d.checkSlots(slots)
		report, err := log.Glance(ctx)
		if !report.OK() {
			d.add("store", faulty, "It will not unlock, since %s. Restore a backup, or have an admin run `yett audit adopt`.", report.Problem)
		}
		return err
	})
	if errors.Is(err, store.ErrNoVault) {
		d.add("slots", advisory, "%v", err)
	} else if err != nil {
		d.add("slots", faulty, "The store cannot be read: %v", err)
	}
}

func (d *diagnosis) checkSlots(slots []wire.Slot) {
	var names []string
	for _, s := range slots {
		names = append(names, s.Name)
	}
	switch {
	case len(slots) == 0:
		d.add("slots", faulty, "Nothing can open the vault: restore a backup.")
	case !slices.ContainsFunc(slots, func(s wire.Slot) bool { return !s.Biometric }):
		d.add("slots", advisory, "Only a finger opens the vault, so a lockout locks it. `yett vault slot add recovery` adds another way.")
	case len(slots) == 1 && slots[0].Kind != vault.Recovery:
		d.add("slots", advisory, "The vault has one slot, %s. `yett vault slot add recovery` prints a spare key.", names[0])
	default:
		d.add("slots", healthy, "The vault opens with: %s.", listed(names))
	}
}

// exposure finds what lets an agent go round Yett. It does without a gateway.
func (a *app) exposure(ctx context.Context) []exposure.Finding {
	var held []credential.Credential
	if gateway, err := a.client(); err == nil {
		stored, _ := client.Do(ctx, gateway, wire.ListCredentials, wire.None{})
		for _, c := range stored {
			held = append(held, c.Credential)
		}
	}
	home, _ := os.UserHomeDir()
	return append([]exposure.Finding{}, exposure.Find(ctx, home, os.Getenv, held)...)
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./=:@+-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func setupLines(binary string) []clientSetup {
	command := mcpCommandLine(binary)
	var cursor strings.Builder
	server := map[string]any{"command": command[0], "args": command[1:]}
	_ = writeJSON(&cursor, map[string]any{"mcpServers": map[string]any{"yett": server}}) // It is plain data.
	for i, word := range command {
		command[i] = shellWord(word)
	}
	line := strings.Join(command, " ")
	return []clientSetup{
		{"Claude Code", "claude mcp add --scope user yett -- " + line},
		{"Codex", "codex mcp add yett -- " + line},
		{"Gemini CLI", "gemini mcp add -s user yett " + line},
		{"OpenCode", "yett setup opencode"},
		{"Cursor", "in ~/.cursor/mcp.json: " + strings.TrimSpace(cursor.String())},
	}
}

func (d *diagnosis) show(w io.Writer) {
	s := sheet(w)
	for _, c := range d.Checks {
		mark := map[string]string{healthy: "ok     ", advisory: "note   ", faulty: "FAULT  "}[c.Status]
		s.Marked(c.Check, mark, c.Detail)
	}
	s.Text("")
	s.Text("Connect an agent, with `yett setup` or by hand:")
	s.Width = 0 // A line to copy is never broken.
	for _, setup := range d.Setup {
		s.Row(setup.Client, setup.Line)
	}
	s.Row("Any other", "yett run -- COMMAND")
	fmt.Fprint(w, s)
}
