package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/yett/internal/wire"
)

func deviceCommand(a *app) *cobra.Command {
	revoke := a.byName("revoke ID", "End a machine and its sessions, or a runner token and its machines", wire.RevokeDevice, "Revoked %s.")
	return parent("device", "List, confirm and revoke the machines whose agents may ask",
		listDevicesCommand(a), confirmDeviceCommand(a), renameDeviceCommand(a), revoke, runnerTokenCommand(a))
}

func listDevicesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List your machines, or as an admin everyone's and the runner tokens", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			devices, err := call(cmd.Context(), a, wire.ListDevices, wire.None{})
			if err != nil {
				return err
			}
			var rows [][]string
			for _, d := range devices {
				expires := "never"
				if !d.ExpiresAt.IsZero() {
					expires = clock(d.ExpiresAt)
				}
				rows = append(rows, []string{d.ID, d.Name, d.Requester, clock(d.Enrolled), expires})
			}
			return a.list(devices, "No machine is enrolled. On each, run `yett login URL`.", []string{"ID", "NAME", "ASKS AS", "ENROLLED", "EXPIRES"}, rows)
		},
	}
}

func confirmDeviceCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "confirm CODE", Short: "Let the machine that shows CODE ask in your name", Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := call(cmd.Context(), a, wire.ConfirmDevice, wire.DeviceCode{Code: strings.Join(args, "")})
			if err != nil {
				return err
			}
			return a.say(d, "%s (%s) now asks in the name of %s.", d.Name, d.ID, d.Requester)
		},
	}
}

func renameDeviceCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "rename ID NAME", Short: "Change the name by which cards and records show a machine", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := call(cmd.Context(), a, wire.RenameDevice, wire.DeviceName{ID: args[0], Name: args[1]})
			if err != nil {
				return err
			}
			return a.say(d, "%s is named %s from its next session on.", d.ID, d.Name)
		},
	}
}

func runnerTokenCommand(a *app) *cobra.Command {
	expires := when{wholeDay: true}
	cmd := &cobra.Command{
		Use: "token NAME", Short: "Make a token with which CI runners enrol, and ask as ci:NAME", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if expires.IsZero() {
				expires.Time = time.Now().AddDate(0, 0, 7)
			}
			token, err := call(cmd.Context(), a, wire.AddRunner, wire.NewRunner{Name: args[0], ExpiresAt: expires.Time})
			if err != nil {
				return err
			}
			if !a.json {
				a.note("This token is shown once, and works until %s. Give it to `yett login URL --token-file FILE`.\nTo end it: yett device revoke %s", clock(token.ExpiresAt), token.ID)
			}
			return a.say(token, "%s", token.Token)
		},
	}
	cmd.Flags().Var(&expires, "expires", "when the token and its runners end, within 90 days (default 7d)")
	return cmd
}
