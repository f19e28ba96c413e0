package e2e_test

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/godbus/dbus/v5"

	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestTheDesktopHearsOfCardsAndSleepLocksTheVault(t *testing.T) {
	t.Parallel()
	const notifications, logind, manager = "org.freedesktop.Notifications", "org.freedesktop.login1", "org.freedesktop.login1.Manager"
	bus, shown := testenv.StartBus(t), new(testenv.Output)
	desktop := bus.Connect(t, notifications, logind)
	testenv.Export(t, desktop, "/org/freedesktop/Notifications", notifications, map[string]any{
		"Notify": func(_ string, _ uint32, _, title, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
			_, _ = shown.Write([]byte(title + ": " + body + "\n"))
			return 1, nil
		},
	})
	var inhibited atomic.Bool
	testenv.Export(t, desktop, "/org/freedesktop/login1", manager, map[string]any{
		"Inhibit": func(_, _, _, _ string) (dbus.UnixFD, *dbus.Error) {
			inhibited.Store(true)
			return dbus.UnixFD(os.Stderr.Fd()), nil
		},
	})
	h := emptyHome(t)
	h.env = []string{"DBUS_SYSTEM_BUS_ADDRESS=" + bus.Address, "DBUS_SESSION_BUS_ADDRESS=" + bus.Address}
	h.createVault("")
	// The prompt is left unanswered, as by someone who unlocks in the console.
	terminal := h.atKeyboard("serve", "--listen", "127.0.0.1:0").sees("Passphrase to unlock")
	h.ok("unlock")
	url, _ := h.echoAPI()
	awaitShown := func(text string) {
		testenv.Eventually(t, "the notification "+text, func() bool { return strings.Contains(shown.String(), text) })
	}

	waiting := h.start(h.command("http", "GET", url+"/private-path"))
	awaitShown("Approval needed")
	testenv.Eventually(t, "the gateway to listen for sleep", inhibited.Load)
	if err := desktop.Emit("/org/freedesktop/login1", manager+".PrepareForSleep", true); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "sleep to lock the vault", func() bool { return h.vaultStatus().Vault == wire.VaultLocked })
	waiting.wait()
	mentions(t, waiting.output(), "cancelled, lock")

	for range 3 {
		h.start(h.command("http", "GET", url)).wait()
	}
	if awaitShown("Vault locked"); strings.Count(shown.String(), "\n") != 2 || strings.Contains(shown.String(), "private-path") {
		t.Errorf("the desktop showed:\n%s", shown)
	}
	h.ok("unlock")
	terminal.types("\r").sees("opened from elsewhere")

	doctor := h.atKeyboard("doctor", "--notify").sees("Type its number")
	_, number, _ := strings.Cut(shown.String(), "The number is ")
	doctor.types(number[:4] + "\r").sees("Notifications show")
	h.atKeyboard("doctor", "--notify").sees("Type its number").types("\r").sees("was not seen")
}
