package cli

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

func approverCommand(a *app) *cobra.Command {
	remove := a.byName("remove NAME", "Remove a person, with their sign-ins, grants, devices and slots", wire.RemoveApprover, "Removed %s.")
	return parent("approver", "Invite and list the people who decide",
		inviteCommand(a), joinCommand(a), listApproversCommand(a), editApproverCommand(a), emailCommand(a), a.offerConsole(remove), notifyCommand(a))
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
				Admin: ifGiven(cmd, "admin", &flags.Admin), Keyholder: ifGiven(cmd, "keyholder", &flags.Keyholder),
			}
			if in == (wire.ApproverEdit{Name: args[0]}) {
				return usagef("say what to change, such as --admin, --admin=false or --email ADDRESS")
			}
			p, err := call(cmd.Context(), a, wire.EditApprover, in)
			if err != nil {
				return err
			}
			return a.say(p, "%s is now: %s.", p.Name, roleOf(p))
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
	if p.Admin {
		role = "admin"
	} else if p.Keyholder {
		role += ", keyholder"
	}
	if !p.Joined {
		role += ", invited"
	}
	return role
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
				rows = append(rows, []string{p.Name, roleOf(p), cell(p.Email), strconv.Itoa(len(p.Passkeys)), cell(p.Route)})
			}
			return a.list(people, "There are no approvers.", []string{"NAME", "IS", "EMAIL", "PASSKEYS", "NOTIFIED BY"}, rows)
		},
	}
}

func notifyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "notify [slack | ntfy | webhook | off]", Short: "Set and test where you are told of cards",
		Long: `Set and test where you are told of cards. The URL is a secret, so it comes from
standard input or is asked for; an ntfy access token may follow it, after a space.
With no argument, this tests the route that you have.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch kind := notify.Kind(strings.ToLower(strings.Join(args, ""))); kind {
			case "":
				return a.confirmRoute(cmd.Context())
			case "off":
				if _, err := call(cmd.Context(), a, wire.SetRoute, notify.Route{}); err != nil {
					return err
				}
				return a.say(done, "You get no more notifications.")
			case notify.Slack, notify.Ntfy, notify.Webhook:
				return a.setRoute(cmd.Context(), kind)
			default:
				return usagef("the argument is slack, ntfy, webhook or off; the URL comes from standard input")
			}
		},
	}
}

func (a *app) confirmRoute(ctx context.Context) error {
	if _, err := call(ctx, a, wire.ConfirmRoute, wire.None{}); err != nil {
		return err
	}
	return a.say(done, "A test notification went through.")
}

func (a *app) setRoute(ctx context.Context, kind notify.Kind) error {
	if err := a.signIn(ctx, true); err != nil {
		return err
	}
	typed, err := a.secret(fmt.Sprintf("The %s URL: ", kind))
	if err != nil {
		return err
	}
	fields := strings.Fields(typed)
	if len(fields) == 0 || len(fields) > 2 || len(fields) == 2 && kind != notify.Ntfy {
		return errors.New("give one URL, and for ntfy its access token if it needs one")
	}
	route := notify.Route{Kind: kind, URL: credential.Secret(fields[0]), Key: credential.Secret(strings.Join(fields[1:], ""))}
	result := struct {
		Route      string `json:"route"`
		Confirmed  bool   `json:"confirmed"`
		SigningKey string `json:"signing_key,omitempty"`
	}{Route: route.String()}
	if kind == notify.Webhook {
		key := make([]byte, 32)
		_, _ = rand.Read(key) // It never fails.
		result.SigningKey = "whsec_" + base64.StdEncoding.EncodeToString(key)
		route.Key = credential.Secret(result.SigningKey)
	}
	if _, err := call(ctx, a, wire.SetRoute, route); err != nil {
		return err
	}
	_, err = call(ctx, a, wire.ConfirmRoute, wire.None{})
	switch result.Confirmed = err == nil; {
	case kind == notify.Webhook:
		// Its receiver may well refuse the test, since it cannot have the key yet.
		if err != nil {
			a.note("The route is set, but %v.", err)
		}
		if !a.json {
			a.note("This signing key is shown only now. Give it to the receiver, then test with `yett approver notify`.")
		}
		return a.say(result, "%s", result.SigningKey)
	case err != nil:
		return fmt.Errorf("the route is set, but %w", err)
	default:
		return a.say(result, "Cards will be announced by %s. A test notification went through.", route)
	}
}
