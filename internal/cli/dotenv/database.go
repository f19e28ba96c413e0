package dotenv

import (
	"net/url"
	"slices"
	"strings"

	"example.com/yett/internal/platform/lazyregexp"
	"example.com/yett/internal/rules/credential"
)

// databaseURL matches as far as the end of a password, whatever odd characters that has.
var databaseURL = lazyregexp.New(`^(postgres(?:ql)?://[^:/]*:)(.*)@`)

// passwordIn gives the password of a PostgreSQL URL as it is written, and for any other text "".
func passwordIn(value string) string {
	if parts := databaseURL().FindStringSubmatch(value); parts != nil {
		return parts[2]
	}
	return ""
}

// WithoutPassword returns a PostgreSQL URL with a placeholder for its password.
func WithoutPassword(value string) string {
	return databaseURL().ReplaceAllString(value, "${1}"+credential.Placeholder+"@")
}

var notInNames = lazyregexp.New(`[^A-Za-z0-9_-]+`)

// proposeDatabase reads a PostgreSQL URL. A stock password on this machine is a
// developer's own database, which would only be harder to use through Yett.
func proposeDatabase(name, value string) (_ Proposal, ok bool, err error) {
	rest, password := credential.CutPassword(value)
	d, err := credential.ParseDatabase(rest)
	if err != nil || d.Cleartext && password.Guessable(credential.Postgres) {
		return Proposal{}, false, err
	}
	c := credential.Credential{Name: strings.Trim(notInNames().ReplaceAllString(d.Name, "-"), "-_"), Kind: credential.Postgres, Target: rest, Env: []string{name}}
	if err := c.Normalize(); err != nil {
		return Proposal{}, false, err
	}
	password, err = c.CheckSecret(password)
	return Proposal{Credential: c, Secret: password, Vars: []string{name}}, err == nil, err
}

// noteDatabase says why a database's URL must be left alone, if it must.
func (f *File) noteDatabase(name, value, doubt string) {
	if _, err := url.Parse(value); err != nil && doubt == "" {
		doubt = "it is not a valid URL; percent-encode any /, ? or % in the password"
	} else if _, _, err := proposeDatabase(name, value); err != nil && doubt == "" {
		doubt = err.Error()
	}
	if doubt != "" {
		f.skipped = append(f.skipped, Skipped{f.line, name, doubt})
	}
}

// addDatabase adds the database whose URL a variable holds to proposals. Variables
// with the same account share a credential, which is named after its database, or
// where that name is taken, after its variable.
func (f *File) addDatabase(proposals []Proposal, name string) []Proposal {
	p, ok, _ := proposeDatabase(name, f.values[name])
	if !ok || slices.ContainsFunc(f.skipped, func(s Skipped) bool { return s.Name == name }) {
		return proposals
	}
	for i, earlier := range proposals {
		if earlier.Credential.Target == p.Credential.Target && earlier.Secret == p.Secret {
			proposals[i].Vars = append(proposals[i].Vars, name)
			proposals[i].Credential.Env = append(proposals[i].Credential.Env, name)
			return proposals
		}
		if earlier.Credential.Name == p.Credential.Name {
			p.Credential.Name = strings.Trim(strings.ToLower(name), "_")
		}
	}
	return append(proposals, p)
}
