package desktop

import (
	"context"
	"errors"
	"strings"

	"github.com/godbus/dbus/v5"
)

// NotifyAdvice says what to do if a notification does not show.
const NotifyAdvice = "Check that Do Not Disturb is off. On a machine with no desktop, use `yett watch` or `yett approver notify`"

// sessionBus connects to the person's bus, and never starts one.
func sessionBus(options ...dbus.ConnOption) (*dbus.Conn, error) {
	bus, err := dbus.SessionBusPrivateNoAutoStartup(options...)
	if err != nil {
		return nil, err
	}
	if err = bus.Auth(nil); err == nil {
		err = bus.Hello()
	}
	if err != nil {
		return nil, errors.Join(err, bus.Close())
	}
	return bus, nil
}

var (
	escapeMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// A title is meant to be plain, so escapes would show in it; yet some
	// servers do read it as markup.
	bluntTags = strings.NewReplacer("<", "‹", ">", "›")
)

func notify(ctx context.Context, title, body string) error {
	bus, err := sessionBus(dbus.WithContext(ctx))
	if err != nil {
		return err
	}
	defer bus.Close()
	const name, replacesNone, usualTime = "org.freedesktop.Notifications", uint32(0), int32(-1)
	return bus.Object(name, "/org/freedesktop/Notifications").CallWithContext(ctx, name+".Notify", 0,
		"Yett", replacesNone, "dialog-password", bluntTags.Replace(title), escapeMarkup.Replace(body),
		[]string{}, map[string]dbus.Variant{}, usualTime).Err
}
