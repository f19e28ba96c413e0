package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

const (
	// enrolPoll is how often a login asks whether it has been confirmed, and
	// enrolPatience how long it goes on without an answer.
	enrolPoll     = 500 * time.Millisecond
	enrolPatience = 30 * time.Second
)

func loginCommand(a *app) *cobra.Command {
	var caFile, tokenFile, name string
	cmd := &cobra.Command{
		Use: "login URL", Short: "Enrol this machine with a team's gateway", Args: cobra.ExactArgs(1),
		Long: `Enrol this machine with a team's gateway. It shows a code, which you type into the
console. From then on this machine's agents ask there, in your name. Its key gives
the right to ask, and never to approve.`,
		Example: "  yett login https://yett.example.com\n  yett login https://yett.example.com --token-file runner-token",
		RunE: func(cmd *cobra.Command, args []string) error {
			origin, err := wire.Origin(args[0])
			if err != nil {
				return usageError{err}
			}
			login, enrolling := client.Login{URL: origin.String()}, wire.Enrolling{Name: name}
			if caFile != "" {
				if login.CA, err = readNonEmpty(caFile); err != nil {
					return err
				}
			}
			if tokenFile != "" {
				if enrolling.Token, err = readNonEmpty(tokenFile); err != nil {
					return err
				}
			}
			return a.login(cmd.Context(), login, enrolling)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&caFile, "ca", "", "trust the certificate authority in `FILE`, in place of the system's")
	flags.StringVar(&tokenFile, "token-file", "", "enrol a CI runner with the admin's token in `FILE`")
	flags.StringVar(&name, "name", "", "call this machine `NAME` on cards (default: its host name)")
	return cmd
}

// login changes nothing on this machine until the gateway has enrolled it.
func (a *app) login(ctx context.Context, login client.Login, enrolling wire.Enrolling) error {
	home, err := client.Home()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	if enrolling.Name == "" {
		enrolling.Name, _ = os.Hostname() // The gateway has a name for a machine with none.
	}
	if login.Device, login.Key, err = a.enrol(ctx, login, enrolling); err != nil {
		return err
	}
	old, noOld := client.ReadLogin(home)
	if err := replaceFile(client.LoginFile(home), 0o600, func(file *os.File) error { return json.NewEncoder(file).Encode(login) }); err != nil {
		return err
	}
	if noOld == nil {
		if err := revokeKey(ctx, old); err != nil {
			a.note("From the earlier login, %v", err)
		}
	}
	if os.Getenv("YETT_SOCKET") != "" {
		a.note("YETT_SOCKET is set, and commands go there until it is unset.")
	}
	return a.say(map[string]any{"url": login.URL, "device": login.Device},
		"This machine is %s (%s) at %s, and its agents ask in the name of %s.", login.Device.Name, login.Device.ID, login.URL, login.Device.Requester)
}

// enrol waits for the machine to be confirmed, and gives its device and key.
func (a *app) enrol(ctx context.Context, login client.Login, enrolling wire.Enrolling) (wire.Device, string, error) {
	// A key that was revoked is never offered again: someone else may have it.
	login.Key = rand.Text()
	enrolling.Key = login.Key
	c, err := client.Remote(login)
	if err != nil {
		return wire.Device{}, "", err
	}
	defer c.Close()
	first, err := do(ctx, c, wire.Enrol, enrolling)
	if wire.Is(err, wire.Locked) {
		return wire.Device{}, "", wire.Errorf(wire.Locked, "the vault is locked: have it opened at %s, and run `yett login` again", login.URL)
	} else if err != nil {
		return wire.Device{}, "", err
	}
	if first.Device == nil {
		a.note("Sign in at %s and enter this code:\n\n    %s\n\nWaiting for that, until %s.", first.URL, first.Code, clock(first.ExpiresAt))
	}
	now := first
	for heard := time.Now(); now.Device == nil; {
		time.Sleep(enrolPoll)
		switch now, err = do(ctx, c, wire.Enrol, enrolling); {
		case err != nil && time.Since(heard) > enrolPatience:
			return wire.Device{}, "", err
		case err != nil:
		case now.Device == nil && now.Code != first.Code:
			return wire.Device{}, "", errors.New("nobody entered the code in time: run `yett login` again")
		default:
			heard = time.Now()
		}
	}
	return *now.Device, login.Key, nil
}

func logoutCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "Revoke and delete this machine's device key", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := client.Home()
			if err != nil {
				return err
			}
			login, unreadable := client.ReadLogin(home)
			if errors.Is(unreadable, client.ErrNoLogin) {
				return a.say(done, "This machine is not logged in.")
			}
			if err := os.Remove(client.LoginFile(home)); err != nil {
				return err
			}
			if unreadable != nil {
				return a.say(done, "The damaged login is deleted.")
			}
			if err := revokeKey(cmd.Context(), login); err != nil {
				return err
			}
			return a.say(done, "This machine's key is revoked and deleted.")
		},
	}
}

// revokeKey ends a login that was deleted here, at its own gateway, whichever
// one this home's commands go to.
func revokeKey(ctx context.Context, login client.Login) error {
	c, err := client.Remote(login)
	if err == nil {
		defer c.Close()
		_, err = client.Do(ctx, c, wire.LeaveDevice, wire.None{})
	}
	if err != nil && !wire.Is(err, wire.Unauthenticated) {
		return fmt.Errorf("the device key is deleted, but could not be revoked (%w): revoke %s at %s/#/devices", err, login.Device.ID, login.URL)
	}
	return nil
}
