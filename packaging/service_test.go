package packaging_test

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
	"example.com/yett/packaging"
)

const awkward = `--tls-cert=/a b/"c" \ $HOME %h <&>;'`

var service = packaging.Service{
	Command: []string{"/bin/sh", "serve", awkward}, Home: "/var/lib/100% yett", Path: "/usr/bin",
	Private: map[string]string{"YETT_DATABASE": `postgres://yett:pass"word@db/yett`}, LowPort: true, Writes: []string{"/srv/check points"},
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("systemd is Linux's")
	}
	analyze := testenv.Program(t, "systemd-analyze", "systemd")
	user, userErr := service.UserUnit("/home/sre-one/.config")
	system, systemErr := service.SystemUnit()
	if userErr != nil || systemErr != nil {
		t.Fatal(userErr, systemErr)
	}
	for _, setup := range []packaging.Setup{user, system} {
		unit, env := setup.Files[0], setup.Files[1]
		if !strings.Contains(unit.Text, `ExecStart="/bin/sh" "serve" "--tls-cert=/a b/\"c\" \\ $$HOME %%h <&>;'"`+"\n") {
			t.Errorf("the command is not quoted:\n%s", unit.Text)
		}
		if strings.Contains(unit.Text, "pass") || env.Mode != 0o600 || env.Text != `YETT_DATABASE="postgres://yett:pass\"word@db/yett"`+"\n" {
			t.Errorf("the database's URL is not kept apart: %+v", setup.Files)
		}
		path := filepath.Join(t.TempDir(), "yett.service")
		if err := os.WriteFile(path, []byte(unit.Text), 0o644); err != nil {
			t.Fatal(err)
		}
		if out, err := exec.Command(analyze, "verify", "--man=no", path).CombinedOutput(); err != nil || strings.Contains(string(out), "yett.service") {
			t.Errorf("%v: %s", err, out)
		}
	}
}

func TestTheLaunchAgentKeepsItsArguments(t *testing.T) {
	setup, err := service.LaunchAgent("/Users/sre-one", 501)
	var plist struct {
		Arguments []string `xml:"dict>array>string"`
	}
	if err != nil || xml.Unmarshal([]byte(setup.Files[0].Text), &plist) != nil || !slices.Equal(plist.Arguments, service.Command) || setup.Files[0].Mode != 0o600 {
		t.Errorf("%v: %+v", err, setup.Files)
	}
}

func TestALineBreakCannotAddASetting(t *testing.T) {
	s := service
	s.Home = "/tmp\nUser=root"
	if _, err := s.SystemUnit(); err == nil {
		t.Error("it was accepted")
	}
}
