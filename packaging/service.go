// Package packaging holds the units with which systemd and launchd run the
// gateway, for `yett serve --install`. It is not a stable API.
package packaging

import (
	"embed"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"unicode"
	"unicode/utf8"
)

// SystemHome is the home of a gateway that runs as its own user.
const SystemHome = "/var/lib/yett"

// A Service is a gateway to run in the background.
type Service struct {
	// Command is the program's whole path, and its arguments.
	Command []string
	// These become YETT_HOME, YETT_SOCKET and PATH, unless empty.
	Home, Socket, Path string
	// Private holds the variables that may have a password in them.
	Private map[string]string
	// LowPort and Writes are what a system unit must allow: a port below 1024,
	// and directories outside Home.
	LowPort bool
	Writes  []string
}

// A Setup installs a Service.
type Setup struct {
	// Files starts with the unit.
	Files []File
	// The commands to run, in this order. Stop may fail.
	Stop, Enable, Start [][]string
	// Stopping is a command that succeeds for as long as Stop has not taken effect.
	Stopping []string
	// Undo is what a person types to take it all back.
	Undo string
}

// A File is part of a Setup.
type File struct {
	Path, Text string
	Mode       fs.FileMode
}

//go:embed *.tmpl
var sources embed.FS

// systemd expands % in every value, $ only in a command's arguments, and neither
// in an environment file.
var (
	quoted     = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	specifiers = strings.NewReplacer("%", "%%")
	templates  = template.Must(template.New("").Funcs(template.FuncMap{
		"bare":    specifiers.Replace,
		"word":    word,
		"command": command,
		"xml":     html.EscapeString,
	}).ParseFS(sources, "*.tmpl"))
)

func word(s string) string { return `"` + specifiers.Replace(quoted.Replace(s)) + `"` }

func command(words []string) string {
	line := word(words[0])
	for _, arg := range words[1:] {
		line += " " + word(strings.ReplaceAll(arg, "$", "$$"))
	}
	return line
}

func (s Service) render(name, path string, mode fs.FileMode, extra string) (File, error) {
	for _, value := range slices.Concat(s.Command, s.Writes, []string{s.Home, s.Socket, s.Path, extra}, slices.Collect(maps.Values(s.Private))) {
		if strings.ContainsFunc(value, unicode.IsControl) || !utf8.ValidString(value) {
			return File{}, errors.New("a flag, a path or a variable holds a control character or is not UTF-8, and cannot go into a unit")
		}
	}
	var text strings.Builder
	err := templates.ExecuteTemplate(&text, name, struct {
		Service
		Extra string
	}{s, extra})
	return File{Path: path, Text: text.String(), Mode: mode}, err
}

// systemd keeps the private variables in a file of their own, since anyone may
// read a unit's environment.
func (s Service) systemd(name, dir, envFile string, systemctl ...string) (Setup, error) {
	unit, err := s.render(name, filepath.Join(dir, "yett.service"), 0o644, envFile)
	if strings.ContainsAny(s.Command[0], `"'\`) {
		err = errors.New("systemd runs no program whose path has a quote or a backslash: move yett elsewhere")
	}
	run := func(args ...string) []string { return slices.Concat(systemctl, args) }
	setup := Setup{
		Files:  []File{unit},
		Enable: [][]string{run("daemon-reload"), run("enable", "yett.service")},
		Start:  [][]string{run("restart", "yett.service")},
		Undo:   strings.Join(run("disable", "--now", "yett"), " "),
	}
	if len(s.Private) > 0 {
		var text strings.Builder
		for _, name := range slices.Sorted(maps.Keys(s.Private)) {
			fmt.Fprintf(&text, "%s=\"%s\"\n", name, quoted.Replace(s.Private[name]))
		}
		setup.Files = append(setup.Files, File{envFile, text.String(), 0o600})
	}
	return setup, err
}

// UserUnit is for systemd, as the user whose configuration directory is given.
func (s Service) UserUnit(config string) (Setup, error) {
	dir := filepath.Join(config, "systemd", "user")
	return s.systemd("user.service.tmpl", dir, filepath.Join(dir, "yett.env"), "systemctl", "--user")
}

// SystemUnit is for systemd, under a user of its own.
func (s Service) SystemUnit() (Setup, error) {
	const users = "/etc/sysusers.d/yett.conf"
	setup, err := s.systemd("system.service.tmpl", "/etc/systemd/system", "/etc/yett/yett.env", "systemctl")
	setup.Files = append(setup.Files, File{users, `u yett - "Yett gateway" ` + SystemHome + "\n", 0o644})
	setup.Enable = slices.Insert(setup.Enable, 0, []string{"systemd-sysusers", users})
	return setup, err
}

// LaunchAgent is for launchd, in the desktop session of the given user.
func (s Service) LaunchAgent(userHome string, uid int) (Setup, error) {
	const label = "com.example.yett"
	plist, err := s.render("agent.plist.tmpl", filepath.Join(userHome, "Library", "LaunchAgents", label+".plist"), 0o600, label)
	domain := fmt.Sprint("gui/", uid)
	return Setup{
		Files: []File{plist},
		// bootout returns before the job has gone, and until then bootstrap fails.
		Stopping: []string{"launchctl", "print", domain + "/" + label},
		Stop:     [][]string{{"launchctl", "bootout", domain + "/" + label}},
		Start:    [][]string{{"launchctl", "bootstrap", domain, plist.Path}},
		Undo:     "launchctl bootout " + domain + "/" + label + ", and delete that file",
	}, err
}
