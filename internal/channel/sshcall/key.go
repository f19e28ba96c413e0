package sshcall

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

const (
	bom        = "\ufeff"
	minRSABits = 2048
)

var errKeyType = errors.New("that is not an Ed25519, ECDSA or RSA private key in OpenSSH or PEM form: a key on a hardware token cannot be imported, and PuTTY's must be exported first")

// GenerateKey makes an Ed25519 key, and returns it with its authorized_keys line.
func GenerateKey() (credential.Secret, string, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", "", err
	}
	return encodeKey(key)
}

// ImportKey reads a private key file, and returns the key as it is stored with its
// authorized_keys line. It calls passphrase only if the file is encrypted.
func ImportKey(file []byte, passphrase func() (string, error)) (secret credential.Secret, publicKey string, err error) {
	if len(file) > credential.MaxSecret {
		return "", "", fmt.Errorf("the key is larger than %d KiB: check that it is the right file", credential.MaxSecret>>10)
	}
	var clean []byte
	for _, line := range lines(file) {
		if line = strings.TrimSpace(line); line != "" {
			clean = append(append(clean, line...), '\n')
		}
	}
	if len(clean) == 0 {
		return "", "", errors.New("the key is empty: give its file on standard input")
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey(clean); err == nil && !bytes.Contains(clean, []byte("PRIVATE KEY-----")) {
		return "", "", errors.New("that is a public key: give the private one, whose file has no .pub")
	}
	if bytes.Contains(clean, []byte("BEGIN ENCRYPTED PRIVATE KEY")) {
		return "", "", errors.New("an encrypted PKCS #8 key cannot be read: run `ssh-keygen -p -f FILE` on a copy, which rewrites it in OpenSSH's form")
	}
	key, err := ssh.ParseRawPrivateKey(clean)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if cipher := cipherOf(clean); cipher != "" && cipher != "aes256-ctr" && cipher != "aes256-cbc" {
			return "", "", fmt.Errorf("the key is encrypted with %s, which Yett cannot read: run `ssh-keygen -p -Z aes256-ctr -f FILE` on a copy, and import that", action.Visible(action.Clip(cipher, 40)))
		}
		if passphrase == nil {
			return "", "", errors.New("the key has a passphrase, and there is no way to ask for it: import it on a terminal")
		}
		phrase, askErr := passphrase()
		if askErr != nil {
			return "", "", askErr
		}
		key, err = ssh.ParseRawPrivateKeyWithPassphrase(clean, []byte(phrase))
		if errors.Is(err, x509.IncorrectPasswordError) || phrase == "" {
			return "", "", errors.New("the passphrase does not open the key")
		}
	}
	if err != nil {
		return "", "", errKeyType
	}
	if k, ok := key.(*rsa.PrivateKey); ok && k.N.BitLen() < minRSABits {
		return "", "", fmt.Errorf("an RSA key of under %d bits is too weak: generate a new key", minRSABits)
	}
	return encodeKey(key)
}

// cipherOf names the cipher of a key file in OpenSSH's form (its PROTOCOL.key).
func cipherOf(file []byte) string {
	var header struct {
		Cipher string
		Rest   []byte `ssh:"rest"`
	}
	if block, _ := pem.Decode(file); block != nil {
		if fields, ok := bytes.CutPrefix(block.Bytes, []byte("openssh-key-v1\x00")); ok {
			_ = ssh.Unmarshal(fields, &header) // A damaged file names none.
		}
	}
	return header.Cipher
}

// lines splits a file, whichever line ending it was saved with.
func lines(file []byte) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(file), bom)), "\n")
}

func encodeKey(key any) (credential.Secret, string, error) {
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return "", "", errKeyType
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return "", "", errKeyType
	}
	return credential.Secret(pem.EncodeToMemory(block)), credential.KeyLine(signer.PublicKey()), nil
}
