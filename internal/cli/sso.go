package cli

import (
	"github.com/spf13/cobra"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

func ssoCommand(a *app) *cobra.Command {
	show := &cobra.Command{
		Use: "show", Short: "Show the issuer, and the groups that give each role", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sso, err := call(cmd.Context(), a, wire.ShowSSO, wire.None{})
			if err != nil {
				return err
			}
			return a.saySSO(sso)
		},
	}
	remove := &cobra.Command{
		Use: "remove", Short: "Turn single sign-on off. People keep their roles, passkeys and passphrases", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := call(cmd.Context(), a, wire.RemoveSSO, wire.None{}); err != nil {
				return err
			}
			return a.say(done, "Single sign-on is off. Its people are now yours to remove: see `yett approver list`.")
		},
	}
	return withDefault(parent("sso", "Let people sign in through your OpenID Connect issuer", setSSOCommand(a), show, remove), show)
}

func setSSOCommand(a *app) *cobra.Command {
	var in wire.NewSSO
	cmd := &cobra.Command{
		Use: "set ISSUER", Short: "Name the issuer, and map its groups to roles", Args: cobra.ExactArgs(1),
		Long:    "Name the issuer, and map its groups to roles. The client's secret comes from standard\ninput or is asked for. Give none for a public client, or to keep the one that is stored.",
		Example: "  yett sso set https://id.example.com --client-id yett --admins platform --approvers sre < secret",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.signIn(cmd.Context(), true); err != nil {
				return err
			}
			secret, err := a.secret("The client's secret: ")
			if err != nil {
				return err
			}
			in.Issuer, in.ClientSecret = args[0], credential.Secret(secret)
			sso, err := call(cmd.Context(), a, wire.SetSSO, in)
			if err != nil {
				return err
			}
			return a.saySSO(sso)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&in.ClientID, "client-id", "", "Yett's `ID` at the issuer")
	flags.StringArrayVar(&in.Admins, "admins", nil, "members of this `GROUP` are admins")
	flags.StringArrayVar(&in.Auditors, "auditors", nil, "members of this `GROUP` are auditors")
	flags.StringArrayVar(&in.Approvers, "approvers", nil, "members of this `GROUP` are approvers")
	flags.StringVar(&in.GroupsClaim, "groups-claim", "groups", "the `CLAIM` that lists a person's groups")
	require(cmd, "client-id")
	return cmd
}

func (a *app) saySSO(sso wire.SSO) error {
	if sso.Issuer == "" {
		return a.say(sso, "Single sign-on is off. Register a client with the redirect URL %s, then run `yett sso set`.", sso.RedirectURL)
	}
	return a.say(sso, "Issuer:        %s\nClient:        %s\nRedirect URL:  %s\nGroups claim:  %s\nAdmins:        %s\nAuditors:      %s\nApprovers:     %s",
		sso.Issuer, sso.ClientID, sso.RedirectURL, sso.GroupsClaim, listed(sso.Admins), listed(sso.Auditors), listed(sso.Approvers))
}
