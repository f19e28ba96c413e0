package credential

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"strings"
)

// CutCertificate divides s into what its kind states, and the PEM of the client
// certificate and key that may follow that.
func (s Secret) CutCertificate(kind Kind) (own, certificate Secret) {
	at := strings.Index(string(s), "-----BEGIN ")
	if at < 0 || !kind.OverHTTP() {
		return s, ""
	}
	return Secret(strings.TrimSuffix(string(s[:at]), "\n")), s[at:]
}

// WithCertificate undoes CutCertificate.
func (s Secret) WithCertificate(certificate Secret) Secret {
	if s == "" || certificate == "" {
		return s + certificate
	}
	return s + "\n" + certificate
}

// KeyPair reads a client certificate and its key.
func (s Secret) KeyPair() (tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(s), []byte(s))
	if err != nil {
		return pair, errors.New("the client certificate needs its own unencrypted private key, and both in PEM form")
	}
	return pair, nil
}

// PrivateKey returns the PEM of the key in a client certificate's secret.
func (s Secret) PrivateKey() string {
	for block, rest := pem.Decode([]byte(s)); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			return string(pem.EncodeToMemory(block))
		}
	}
	return ""
}

// checkCertificate returns a client certificate's secret as it should be stored.
func (c Credential) checkCertificate(s Secret) (Secret, error) {
	switch {
	case s == "" && c.ClientCert:
		return "", errors.New("the credential takes a client certificate: give it with --client-cert and --client-key")
	case s == "":
		return "", nil
	case !c.ClientCert:
		return "", errors.New("the secret holds a certificate or key in PEM form: give a client certificate with --client-cert")
	}
	var clean []byte
	for block, rest := pem.Decode([]byte(strings.ReplaceAll(string(s), bom, ""))); block != nil; block, rest = pem.Decode(rest) {
		clean = append(clean, pem.EncodeToMemory(block)...)
	}
	_, err := Secret(clean).KeyPair()
	return Secret(clean), err
}
