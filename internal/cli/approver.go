package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/wire"
)

func approverCommand(a *app) *cobra.Command {
	return parent("approver", "Invite and list the people who decide",
		inviteCommand(a), joinCommand(a), listApproversCommand(a), editApproverCommand(a), emailCommand(a), a.offerConsole(removeApproverCommand(a)), notifyCommand(a))
}

func inviteCommand(a *app) *cobra.Command {
	var in wire.NewApprover
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Print an invite that is good once", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Name = args[0]
			invite, err := call(cmd.Context(), a, wire.AddApprover, in)
			if err != nil {
				return err
			}
			if !a.json {
				a.note("Give this invite to %s alone, for `yett approver join` or the console. It is good once, until %s.", in.Name, clock(invite.ExpiresAt))
			}
			return a.say(invite, "%s", invite.Invite)
		},
	}
	addPersonFlags(cmd, &in)
	return cmd
}

func addPersonFlags(cmd *cobra.Command, in *wire.NewApprover) {
	cmd.Flags().StringVar(&in.Email, "email", "", "the `ADDRESS` by which on-call calendars name them")
	cmd.Flags().BoolVar(&in.Admin, "admin", false, "let them change credentials, services and people")
	cmd.Flags().BoolVar(&in.Auditor, "auditor", false, "let them read and verify everything, and decide nothing")
	cmd.Flags().BoolVar(&in.Keyholder, "keyholder", false, "let them add vault slots of their own, as an admin can")
}

func editApproverCommand(a *app) *cobra.Command {
	var flags wire.NewApprover
	cmd := &cobra.Command{
		Use: "edit NAME", Short: "Change a person's role or address", Args: cobra.ExactArgs(1),
		Long:    "Change a person's role or address. Whoever stops being an admin or a keyholder,\nand is left as neither, loses their vault slots.",
		Example: "  yett approver edit sre-one --admin\n  yett approver edit sre-one --admin=false --keyholder",
		RunE: func(cmd *cobra.Command, args []string) error {
			in := wire.ApproverEdit{
				Name: args[0], Email: ifGiven(cmd, "email", &flags.Email),
				Admin: ifGiven(cmd, "admin", &flags.Admin), Auditor: ifGiven(cmd, "auditor", &flags.Auditor), Keyholder: ifGiven(cmd, "keyholder", &flags.Keyholder),
			}
			if in == (wire.ApproverEdit{Name: args[0]}) {
				return usagef("say what to change, such as --admin, --admin=false or --email ADDRESS")
			}
			p, err := call(cmd.Context(), a, wire.EditApprover, in)
			if err != nil {
				return err
			}
			return a.say(p, "%s", withKeyChange(p.Name+" is now: "+roleOf(p.Approver)+".", p.KeyChange))
		},
	}
	addPersonFlags(cmd, &flags)
	return cmd
}

// ifGiven returns value if the named flag is on the command line, and else nil.
func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

func roleOf(p wire.Approver) string {
	role := "approver"
	switch {
	case p.Admin:
		role = "admin"
	case p.Auditor:
		role = "auditor"
	case p.Keyholder:
		role += ", keyholder"
	}
	switch {
	case !p.Joined:
		role += ", invited"
	case p.Suspended != "":
		role += ", suspended"
	case p.SSO:
		role += ", by SSO"
	}
	return role
}

func removeApproverCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Remove a person, with their sign-ins, grants, devices and slots", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !a.onConsole { // A card carries the warning itself.
				if err := a.warnOfRemoval(cmd.Context(), args[0]); err != nil {
					return err
				}
			}
			return a.removeAndRekey(cmd.Context(), wire.RemoveApprover, args[0], "Removed "+args[0]+".")
		},
	}
}

func (a *app) warnOfRemoval(ctx context.Context, name string) error {
	people, err := call(ctx, a, wire.ListApprovers, wire.None{})
	for _, p := range people {
		if !strings.EqualFold(p.Name, strings.TrimSpace(name)) {
			continue
		}
		if p.SSO && p.Suspended == "" {
			a.note("%s can sign in again, as a new person, unless you take them out of the issuer's groups.", p.Name)
		}
		if len(p.OnCall) > 0 {
			a.note("%s is on call, as %s. Their cards go to whoever is next in line, or are denied if nobody is.", p.Name, listed(p.OnCall))
			return a.agree("Remove them?")
		}
	}
	return err
}

func emailCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "email NAME ADDRESS", Short: "Set the address by which on-call calendars name someone", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := call(cmd.Context(), a, wire.EditApprover, wire.ApproverEdit{Name: args[0], Email: &args[1]}); err != nil {
				return err
			}
			return a.say(done, "The address of %s is set.", args[0])
		},
	}
}

func joinCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "join [INVITE]", Short: "Redeem an invite, and choose your passphrase", Args: cobra.MaximumNArgs(1),
		Long: "Redeem an invite, and choose your passphrase. Leave the invite out to be asked for\nit, which keeps it out of ps and your shell's history.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := errors.Join(a.requireOpen(cmd.Context()), a.shield()); err != nil {
				return err
			}
			in := wire.Joining{Invite: strings.Join(args, "")}
			if in.Invite == "" {
				if in.Invite, err = a.secret("Invite: "); err != nil {
					return err
				}
			}
			in.Invite = strings.TrimPrefix(in.Invite, "\ufeff")
			if in.Passphrase, err = a.newPassphrase("Choose your passphrase"); err != nil {
				return err
			}
			joined, err := call(cmd.Context(), a, wire.Join, in)
			if err != nil {
				return err
			}
			return a.say(joined.Approver, "You have joined as %[1]s. Add --as %[1]s to your commands.", joined.Approver.Name)
		},
	}
}

func listApproversCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the approvers, and those invited", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			people, err := call(cmd.Context(), a, wire.ListApprovers, wire.None{})
			if err != nil {
				return err
			}
			var rows [][]string
			for _, p := range people {
				if p.RouteProblem != "" {
					p.Route += " (failing)"
				}
				rows = append(rows, []string{p.Name, roleOf(p), cell(p.Email), strconv.Itoa(len(p.Passkeys)), cell(p.Route), listed(p.OnCall)})
			}
			return a.list(people, "There are no approvers.", []string{"NAME", "IS", "EMAIL", "PASSKEYS", "NOTIFIED BY", "ON CALL AS"}, rows)
		},
	}
}
