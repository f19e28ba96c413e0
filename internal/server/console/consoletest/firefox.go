package consoletest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/testenv"
)

// firefoxSettings send all but loopback to a proxy that is not there, so that
// Firefox reaches none of its own services.
const firefoxSettings = `user_pref("marionette.port", %s);
user_pref("network.proxy.type", 1);
user_pref("network.proxy.socks", "127.0.0.1");
user_pref("network.proxy.socks_port", %s);
user_pref("network.proxy.failover_direct", false);
user_pref("network.proxy.allow_bypass", false);
user_pref("security.webauth.webauthn_enable_softtoken", true);
user_pref("security.webauth.webauthn_enable_usbtoken", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("fission.autostart", false);
`

// OpenFirefox is Open in Firefox, with a virtual authenticator plugged in. Its Tab has
// no Context, and so none of the methods that need chromedp.
func OpenFirefox(t testing.TB, url string) *Tab {
	t.Helper()
	program, profile, addr := testenv.Program(t, "firefox-esr", "Debian's firefox-esr"), t.TempDir(), testenv.FreeAddr(t)
	port := func(addr string) string { return strings.TrimPrefix(addr, "127.0.0.1:") }
	tab := &Tab{URL: url, t: t}
	tab.must(os.WriteFile(filepath.Join(profile, "user.js"), fmt.Appendf(nil, firefoxSettings, port(addr), port(testenv.FreeAddr(t))), 0o600))
	cmd := exec.Command(program, "--headless", "--marionette", "--no-remote", "--profile", profile)
	cmd.Env = []string{"HOME=" + profile, "PATH=" + os.Getenv("PATH"), "MOZ_HEADLESS_WIDTH=1200", "MOZ_HEADLESS_HEIGHT=940"}
	testenv.Serve(t, cmd, addr)

	var f firefox
	// Firefox takes one connection at a time, and may still count the one that found it listening.
	testenv.Eventually(t, "Firefox's greeting", func() bool { return f.connect(addr) == nil })
	t.Cleanup(func() {
		// Its helpers write to the profile until they have quit.
		_, _ = f.command("Marionette:Quit", object{"flags": []string{"eForceQuit"}})
		_, _ = io.Copy(io.Discard, f.answers)
		_ = f.conn.Close()
	})
	command := func(name string, params object) { _, err := f.command(name, params); tab.must(err) }
	command("WebDriver:NewSession", object{"timeouts": object{"script": patience.Milliseconds()}})
	command("WebAuthn:AddVirtualAuthenticator", object{
		"protocol": "ctap2_1", "transport": "internal", "hasResidentKey": true, "hasUserVerification": true, "isUserConsenting": true, "isUserVerified": true,
	})
	command("WebDriver:Navigate", object{"url": url})
	tab.driver = &f
	Eval[bool](tab, `() => {
		window.problems = [];
		for (const kind of ['error', 'unhandledrejection', 'securitypolicyviolation'])
			addEventListener(kind, (e) => problems.push(String(e.message ?? e.reason ?? e.violatedDirective)));
	}`)
	t.Cleanup(func() {
		for _, problem := range Eval[[]string](tab, `() => problems`) {
			t.Errorf("the page reported: %s", problem)
		}
	})
	return tab
}

type object = map[string]any

// firefox speaks Marionette: WebDriver's commands, each as LENGTH:JSON over TCP.
type firefox struct {
	conn    net.Conn
	answers *bufio.Reader
}

func (f *firefox) connect(addr string) (err error) {
	if f.conn, err = net.Dial("tcp", addr); err != nil {
		return err
	}
	f.answers = bufio.NewReader(f.conn)
	if err = f.read(new(object)); err != nil {
		_ = f.conn.Close()
	}
	return err
}

func (f *firefox) read(into any) error {
	_ = f.conn.SetDeadline(time.Now().Add(2 * patience))
	var size int64
	if _, err := fmt.Fscanf(f.answers, "%d:", &size); err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(f.answers, size)).Decode(into)
}

func (f *firefox) command(name string, params object) (json.RawMessage, error) {
	message, _ := json.Marshal([]any{0, 0, name, params})
	if _, err := fmt.Fprintf(f.conn, "%d:%s", len(message), message); err != nil {
		return nil, err
	}
	var failure *struct{ Error, Message string }
	var result struct{ Value json.RawMessage }
	err := f.read(&[]any{new(int), new(int), &failure, &result})
	if failure != nil {
		err = fmt.Errorf("%s: %s: %s", name, failure.Error, failure.Message)
	}
	return result.Value, err
}

func (f *firefox) eval(expression string) (json.RawMessage, error) {
	return f.command("WebDriver:ExecuteScript", object{"script": "return " + expression, "args": []any{}})
}

func (f *firefox) perform(device string, actions ...object) error {
	_, err := f.command("WebDriver:PerformActions", object{"actions": []object{{"type": device, "id": device, "actions": actions}}})
	return err
}

func moveTo(x, y float64) object { return object{"type": "pointerMove", "x": int(x), "y": int(y)} }

func (f *firefox) point(x, y float64) error { return f.perform("pointer", moveTo(x, y)) }

func (f *firefox) click(x, y float64) error {
	return f.perform("pointer", moveTo(x, y), object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}

func (f *firefox) keys(text string, shift bool) error {
	const tabKey, enterKey, shiftKey = "\ue004", "\ue006", "\ue008"
	var actions []object
	key := func(motion, name string) { actions = append(actions, object{"type": motion, "value": name}) }
	if shift {
		key("keyDown", shiftKey)
	}
	for _, char := range strings.NewReplacer("\t", tabKey, "\r", enterKey).Replace(text) {
		key("keyDown", string(char))
		key("keyUp", string(char))
	}
	if shift {
		key("keyUp", shiftKey)
	}
	return f.perform("key", actions...)
}
