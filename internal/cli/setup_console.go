package cli

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"example.com/yett/internal/wire"
)

// openConsole opens the console in the person's browser, and signs it in once
// they have typed the code that it shows. Failing that, they sign in there.
func (a *app) openConsole(ctx context.Context, console string) {
	tty, err := terminal()
	if err != nil {
		return
	}
	defer tty.Close()
	// With no passphrase at hand, it is as quick to type it into the page.
	if a.given == "" {
		browse(console)
		return
	}
	if !browse(console + "/#/pair") {
		return
	}
	a.note("\nThe console is opening in your browser.")
	for {
		code := ask(tty, "To sign it in, type the code that it shows (or press Enter to skip):")
		if code == "" {
			return
		}
		err := a.confirmPairing(ctx, code)
		if err == nil {
			return
		}
		if a.note("%v", err); !wire.Is(err, wire.NotFound) {
			return
		}
	}
}

func (a *app) confirmPairing(ctx context.Context, code string) error {
	in, err := a.prove(ctx, wire.SignInProof{Approver: a.as, Passphrase: a.given})
	if err != nil {
		return err
	}
	page := a.gateway.As(in.Token)
	if _, err = do(ctx, page, wire.ConfirmPairing, wire.Pairing{Code: code, Token: in.Token}); err != nil {
		_, _ = do(ctx, page, wire.SignOut, wire.None{}) // Nobody has the token, and it ends by itself.
	}
	return err
}

// browse reports whether there was a browser to give url to.
func browse(url string) bool {
	var usual string
	if runtime.GOOS == "darwin" {
		usual = "open"
	} else if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
		usual = "xdg-open"
	}
	browser := exec.Command(cmp.Or(os.Getenv("BROWSER"), usual), url)
	browser.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return browser.Start() == nil
}
