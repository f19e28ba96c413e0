package sshcall

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

func saying(phrase string) func() (string, error) {
	return func() (string, error) { return phrase, nil }
}

func fromWindows(file []byte) []byte {
	return []byte(bom + "\r\n" + strings.ReplaceAll(string(file), "\n", " \r\n"))
}

func TestImportKey(t *testing.T) {
	for _, args := range [][]string{
		{"-t", "ed25519"}, {"-t", "ed25519", "-a", "1", "-N", "open sesame"},
		{"-t", "ecdsa", "-m", "PKCS8"}, {"-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "open sesame"},
	} {
		file, want := testenv.SSHKeygen(t, args...)
		secret, public, err := ImportKey(fromWindows(read(t, file)), saying("open sesame"))
		if err != nil || public != want {
			t.Fatalf("%s: got %q, %v", args, public, err)
		}
		if checked, err := (credential.Credential{Kind: credential.SSHKey}).CheckSecret(secret); err != nil || checked != secret {
			t.Errorf("%s: the stored form is refused or changed: %v", args, err)
		}
	}
}

func TestFilesWithBareCarriageReturns(t *testing.T) {
	secret, public, _ := GenerateKey()
	both := strings.ReplaceAll(string(secret)+public+"\n", "\n", "\r")
	if _, got, err := ImportKey([]byte(both), nil); got != public {
		t.Errorf("a key followed by its public half gave %q, %v", got, err)
	}
	if got, err := KnownHostKeys([]byte("# hosts\rdb.test "+public+"\r"), credential.SSHHost{Host: "db.test", Port: 22}); !slices.Equal(got, []string{public}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestImportKeyRefuses(t *testing.T) {
	locked, _ := testenv.SSHKeygen(t, "-t", "ed25519", "-a", "1", "-N", "open sesame")
	pkcs8, _ := testenv.SSHKeygen(t, "-t", "ecdsa", "-m", "PKCS8", "-N", "open sesame")
	gcm, _ := testenv.SSHKeygen(t, "-t", "ed25519", "-a", "1", "-N", "open sesame", "-Z", "aes256-gcm@openssh.com")
	weak, _ := testenv.SSHKeygen(t, "-t", "rsa", "-b", "1024")
	for why, file := range map[string][]byte{
		"does not open": read(t, locked), "public key": read(t, locked+".pub"), "too weak": read(t, weak),
		"ssh-keygen -p": read(t, pkcs8), "not an Ed25519": []byte("hello"), "empty": []byte("\n"),
		"encrypted with aes256-gcm@openssh.com": read(t, gcm),
	} {
		if _, _, err := ImportKey(file, saying("wrong")); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
}

func TestKnownHostKeys(t *testing.T) {
	var keys [4]string
	for i := range keys {
		_, keys[i], _ = GenerateKey()
	}
	hashed := filepath.Join(t.TempDir(), "known_hosts")
	must(t, os.WriteFile(hashed, []byte("hashed.test "+keys[0]+"\n[hashed.test]:2222 "+keys[1]+"\n"), 0o600))
	must(t, exec.Command(testenv.Program(t, "ssh-keygen", "openssh-client"), "-H", "-f", hashed).Run())
	file := fromWindows(append(read(t, hashed), strings.Join([]string{
		"# a comment", "", "broken.test ssh-ed25519 !!!",
		"DB.test,10.0.0.1\t" + keys[0] + " a long comment", "db.test " + keys[0], "db.test " + keys[3], "[db.test]:2222 " + keys[1],
		"*.wild.test,!not.wild.test " + keys[2], "gone.test " + keys[3], "@revoked * " + keys[3], "@cert-authority *.signed.test " + keys[1],
	}, "\n")...))
	lookUp := func(host string) ([]string, error) {
		h, err := credential.ParseSSHHost("me@" + host)
		must(t, err)
		return KnownHostKeys(file, h)
	}
	for host, want := range map[string][]string{
		"hashed.test": keys[:1], "hashed.test:2222": keys[1:2], "db.test": keys[:1], "10.0.0.1": keys[:1], "db.test:2222": keys[1:2],
		"a.wild.test": keys[2:3], "not.wild.test": nil, "db.test:2200": nil, "other.test": nil,
		"a.signed.test": {"@cert-authority " + keys[1], "@revoked " + keys[3]}, "a.signed.test:2222": {"@cert-authority " + keys[1], "@revoked " + keys[3]},
	} {
		if got, err := lookUp(host); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", host, got, err)
		}
	}
	for host, why := range map[string]string{"gone.test": "revokes", "broken.test": "line 6"} {
		if _, err := lookUp(host); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got %v", host, err)
		}
	}
}
