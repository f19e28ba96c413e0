package sshcall

import (
	"errors"
	"strings"
	"testing"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

func (h *host) login() Login { return Login{Name: h.cred.Name, Host: *h.cred.SSH, Key: h.secret} }

// signsIn checks that a route works, if why is empty, or else fails for that reason.
func signsIn(t *testing.T, why string, route ...Login) {
	t.Helper()
	client, err := signIn(t.Context(), route)
	if err == nil {
		_ = client.Close()
	}
	if why == "" && err != nil || why != "" && (err == nil || !strings.Contains(err.Error(), why)) {
		t.Errorf("got %v, want %q", err, why)
	}
	if posing := err != nil && strings.Contains(err.Error(), "posing"); posing != (why == "posing") || posing != errors.Is(err, ErrHostKeyChanged) {
		t.Errorf("the alarm is wrong in %v", err)
	}
}

func TestKeyExchanges(t *testing.T) {
	t.Parallel()
	for only, why := range map[string]string{
		"diffie-hellman-group16-sha512": "", "diffie-hellman-group-exchange-sha256": "",
		"diffie-hellman-group1-sha1": `no key exchange that Yett has. It has ["diffie-hellman-group1-sha1"]`,
	} {
		signsIn(t, why, start(t, "KexAlgorithms "+only).login())
	}
}

func TestAnUnchangedKeyRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	file, public := testenv.SSHKeygen(t, "-t", "rsa", "-b", "2048")
	l := start(t, "HostKey "+file, "HostKeyAlgorithms ssh-rsa").login()
	signsIn(t, "posing", l) // It was known by its ECDSA key.
	l.Host.HostKeys = []string{public}
	signsIn(t, "SHA-1", l)
	if _, _, err := ScanHostKey(t.Context(), l.Host); err == nil || !strings.Contains(err.Error(), "SHA-1") {
		t.Errorf("got %v", err)
	}
}

func TestUserCertificates(t *testing.T) {
	t.Parallel()
	authority, _ := testenv.SSHKeygen(t, "-t", "ed25519")
	l := start(t, "TrustedUserCAKeys "+authority+".pub").login()
	file, _ := testenv.SSHKeygen(t, "-t", "ed25519")
	l.Key, l.Host.PublicKey, _ = ImportKey(read(t, file), nil)
	signsIn(t, "authorized_keys", l)
	for why, args := range map[string][]string{
		"": {"-n", l.Host.User}, `principals are ["someone-else"]`: {"-n", "someone-else"},
		"expired at 2020-01-02 00:00 UTC": {"-n", l.Host.User, "-V", "20200101Z:20200102Z"},
		"a host's certificate":            {"-h"},
	} {
		l.Host.Certificate = string(read(t, testenv.SSHCertify(t, authority, file, args...)))
		signsIn(t, why, l)
	}
	other, _ := testenv.SSHKeygen(t, "-t", "ed25519")
	l.Host.Certificate = string(read(t, testenv.SSHCertify(t, authority, other)))
	signsIn(t, "another key", l)
}

func TestHostCertificates(t *testing.T) {
	t.Parallel()
	authority, trusted := testenv.SSHKeygen(t, "-t", "ed25519")
	_, stranger := testenv.SSHKeygen(t, "-t", "ed25519")
	file, own := testenv.SSHKeygen(t, "-t", "ed25519")
	serve := func(args ...string) Login {
		cert := testenv.SSHCertify(t, authority, file, append(args, "-h")...)
		l := start(t, "HostKey "+file, "HostCertificate "+cert).login()
		l.Host.HostKeys = []string{"@cert-authority " + trusted}
		signsIn(t, "", pinning(l, own)) // sshd has now read its files, which the next one overwrites.
		return l
	}
	l := serve("-n", "db.test,127.0.0.*")
	signsIn(t, "", l)
	signsIn(t, "posing", pinning(l, "@cert-authority "+stranger))
	signsIn(t, "posing", pinning(l, trusted)) // An authority's key is not a host's.
	signsIn(t, "", pinning(l, "@cert-authority "+stranger, own))
	signsIn(t, "is revoked", pinning(l, l.Host.HostKeys[0], "@revoked "+own))
	signsIn(t, "is revoked", pinning(l, l.Host.HostKeys[0], "@revoked "+trusted))
	signsIn(t, "and not for 127.0.0.1", serve("-n", "db.test"))
	signsIn(t, "host certificate expired", serve("-n", "127.0.0.1", "-V", "20200101Z:20200102Z"))
	signsIn(t, "shows no host certificate", pinning(start(t).login(), l.Host.HostKeys...))
}

func pinning(l Login, keys ...string) Login {
	l.Host.HostKeys = keys
	return l
}

func TestAJumpHost(t *testing.T) {
	t.Parallel()
	inner, closed := start(t), start(t, "AllowTcpForwarding no")
	jump := start(t, "PermitOpen "+inner.cred.SSH.Addr())
	signsIn(t, "", jump.login(), inner.login())
	pin, _ := credential.ParsePin(inner.HostKeys[0])
	signsIn(t, "", jump.login(), pinning(inner.login(), pin.Fingerprint))
	signsIn(t, "posing", jump.login(), pinning(inner.login(), jump.HostKeys...))
	signsIn(t, "posing", pinning(jump.login(), inner.HostKeys...), inner.login())
	signsIn(t, "AllowTcpForwarding", closed.login(), inner.login())
}
