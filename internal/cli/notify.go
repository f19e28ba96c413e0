package cli

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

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
