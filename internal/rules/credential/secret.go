package credential

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/secret/strength"
)

// The limits on a secret's length, in bytes.
const (
	MinSecret = 8
	MaxSecret = 64 << 10
)

// CheckSecret returns s as it should be stored, or says why it cannot be c's
// secret. It forgives what editors and pipes add: a byte order mark, CRLF, and
// blank lines or spaces at either end.
func (c Credential) CheckSecret(s Secret) (Secret, error) {
	if len(s) > MaxSecret {
		return "", fmt.Errorf("the secret is larger than %d KiB: check that it is the right file", MaxSecret>>10)
	}
	if c.Kind == Exec {
		return checkPluginSecret(s)
	}
	if check := registeredKinds[c.Kind].CheckSecret; check != nil {
		return check(c, s)
	}
	own, certificate := s.CutCertificate(c.Kind)
	certificate, err := c.checkCertificate(certificate)
	if err != nil || c.Kind == Certificate {
		return certificate, err
	}
	own, err = c.checkOwnSecret(own)
	if err != nil {
		return "", err
	}
	return own.WithCertificate(certificate), nil
}

func (c Credential) checkOwnSecret(s Secret) (Secret, error) {
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(string(s), bom)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	s = Secret(strings.Join(lines, "\n"))
	switch {
	case s == "":
		return "", errors.New("the secret is empty: type it at the prompt or pipe it in")
	case !utf8.ValidString(string(s)) || strings.ContainsFunc(strings.Join(lines, ""), isControl):
		return "", errors.New("the secret has a control character or is not UTF-8: save it as plain text")
	case c.Kind == SSHKey:
		if _, err := ssh.ParsePrivateKey([]byte(s)); err != nil {
			return "", errors.New("the secret is not an unencrypted SSH private key: import the key, or generate one")
		}
		return s + "\n", nil
	case len(lines) <= len(c.MoreFields) && c.Profile == "": // A provider may need its second key for some calls only.
		return "", fmt.Errorf("the credential has %d headers: give the value of each on a line of its own", 1+len(c.MoreFields))
	case len(lines) > 1+len(c.MoreFields) && (len(lines) > 2 || c.Kind != OAuth2):
		return "", fmt.Errorf("the secret has %d lines, too many for kind %s: give the secret and nothing else", len(lines), c.Kind)
	}
	parts := []Secret{s}
	if c.Kind == Header {
		parts = s.Lines()
	}
	for _, part := range parts {
		if err := c.checkForm(part); err != nil {
			return "", err
		}
	}
	if slices.ContainsFunc(s.Hidden(c.Kind), func(part string) bool { return len(part) < MinSecret }) {
		return "", fmt.Errorf("the secret is too short to mask safely (under %d bytes): ordinary text would match it and give it away, so use a longer one", MinSecret)
	}
	return s, nil
}

// assignment is a whole line of a .env file.
var assignment = regexp.MustCompile(`^(export )?([A-Z][A-Z0-9]*_)+(TOKEN|KEY|SECRET|PASSWORD|URL|ID)=[^=]`)

func (c Credential) checkForm(s Secret) error {
	text := string(s)
	if assignment.MatchString(text) || c.Kind == Header && strings.HasPrefix(strings.ToLower(text), strings.ToLower(c.Field)+":") {
		return errors.New("the secret starts with the name of a variable or header: give only the value")
	}
	switch c.Kind {
	case Bearer, GitHub:
		if strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r > unicode.MaxASCII }) {
			return errors.New(`the token has a space or a character outside ASCII: give it alone, without "Bearer"`)
		}
	case Basic:
		if !strings.Contains(text, ":") {
			return errors.New("a basic secret is written USER:PASSWORD")
		}
	case OAuth2:
		client, _, _ := strings.Cut(text, "\n")
		if id, secret, refresh := s.OAuth2(); id == "" || !strings.Contains(client, ":") || secret+refresh == "" {
			return errors.New("an oauth2 secret is written CLIENT_ID:CLIENT_SECRET, with any refresh token on a second line")
		}
	case SigV4:
		if id, key, _ := s.SigV4(); id == "" || key == "" || strings.Contains(text, " ") {
			return errors.New("a sigv4 secret is written ACCESS_KEY_ID:SECRET_ACCESS_KEY, then :SESSION_TOKEN if there is one")
		}
	case Feed:
		_, err := s.FeedURL()
		return err
	}
	if len(text) > 1 && text[0] == text[len(text)-1] && strings.ContainsAny(text[:1], `"'`) {
		return errors.New("the secret is in quotes: give it without them")
	}
	return nil
}

// Lines splits a secret of kind Header into the value of each header.
func (s Secret) Lines() (values []Secret) {
	for line := range strings.SplitSeq(string(s), "\n") {
		values = append(values, Secret(line))
	}
	return values
}

// OAuth2 splits a secret of that kind. A public client has no client secret.
func (s Secret) OAuth2() (clientID, clientSecret, refreshToken string) {
	s, _ = s.CutCertificate(OAuth2)
	client, refreshToken, _ := strings.Cut(string(s), "\n")
	clientID, clientSecret, _ = strings.Cut(client, ":")
	return clientID, clientSecret, refreshToken
}

// SigV4 splits a secret of that kind.
func (s Secret) SigV4() (accessKeyID, secretKey, sessionToken string) {
	s, _ = s.CutCertificate(SigV4)
	accessKeyID, rest, _ := strings.Cut(string(s), ":")
	secretKey, sessionToken, _ = strings.Cut(rest, ":")
	return accessKeyID, secretKey, sessionToken
}

// FeedURL reads a secret of kind Feed, in which webcal means https.
func (s Secret) FeedURL() (*url.URL, error) {
	raw := string(s)
	if scheme, rest, _ := strings.Cut(raw, "://"); strings.EqualFold(scheme, "webcal") || strings.EqualFold(scheme, "webcals") {
		raw = "https://" + rest
	}
	return parseDestination(raw)
}

// Hidden lists the parts of s that are secret by themselves.
func (s Secret) Hidden(kind Kind) []string {
	if hidden := registeredKinds[kind].Hidden; hidden != nil {
		return hidden(s)
	}
	s, certificate := s.CutCertificate(kind)
	parts := []string{string(s)}
	switch kind {
	case Header:
		parts = strings.Split(string(s), "\n")
	case Exec:
		parts = strings.Fields(string(s))
		for i, setting := range parts {
			_, parts[i], _ = strings.Cut(setting, "=")
		}
	case Basic:
		user, password, _ := strings.Cut(string(s), ":")
		if parts = []string{password}; isFiller(password) {
			parts = []string{user}
		}
	case OAuth2:
		_, secret, refresh := s.OAuth2()
		parts = []string{secret, refresh}
	case SigV4:
		_, key, token := s.SigV4()
		parts = []string{key, token}
	}
	return slices.DeleteFunc(append(parts, certificate.PrivateKey()), func(part string) bool { return part == "" })
}

// isFiller reports whether password is what an API asks for when it takes its key
// as the user name.
func isFiller(password string) bool {
	return len(password) <= 1 || slices.Contains([]string{"x-oauth-basic", "api_token", "api_key", "apikey"}, password)
}

// BasicKeys lists what is masked by itself of a secret of that kind: the password
// unless it is guessable, and the user name only where that is the key.
func (s Secret) BasicKeys() []string {
	if !s.Guessable(Basic) {
		return s.Hidden(Basic)
	}
	user, _, _ := strings.Cut(string(s), ":")
	if len(user) >= 20 && !strings.Contains(user, "@") && strings.ContainsAny(user, "0123456789") {
		return []string{user}
	}
	return nil
}

// stockPasswords are those that software comes with.
var stockPasswords = strings.Fields("postgres postgresql changeme changeit minioadmin rabbitmq keycloak elastic grafana mysql redis")

// Guessable reports whether s has a password that ordinary text could hold by
// chance. To mask that everywhere would damage the text, and give it away.
func (s Secret) Guessable(kind Kind) bool {
	user, password, _ := strings.Cut(string(s), ":")
	if kind == Postgres {
		user, password = "", string(s)
	}
	if kind != Basic && kind != Postgres || isFiller(password) || len(password) > 20 {
		return false
	}
	return strength.Guesses(password, append([]string{strings.ToLower(user)}, stockPasswords...)...) < 1e5
}
