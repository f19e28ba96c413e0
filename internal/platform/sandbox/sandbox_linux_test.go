package sandbox

import (
	"cmp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCureFitsTheCause(t *testing.T) {
	for want, settings := range map[string]map[string]string{
		"user.max_user_namespaces=":   {"/proc/sys/user/max_user_namespaces": "0"},
		"unprivileged_userns_clone=1": {"/proc/sys/kernel/unprivileged_userns_clone": "0"},
		"AppArmor":                    {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1"},
		"container":                   {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1", "/.dockerenv": "\n"},
		"system-call filter":          nil,
	} {
		if got := cure(unix.EPERM, func(path string) string { return cmp.Or(settings[path], "absent") }); !strings.Contains(got, want) {
			t.Errorf("with %v the cure is %q", settings, got)
		}
	}
}
