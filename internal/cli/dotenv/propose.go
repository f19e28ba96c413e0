package dotenv

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
)

// A Proposal is a credential that could be stored, already normalised.
type Proposal struct {
	Credential credential.Credential
	Secret     credential.Secret
	// Vars are the variables from which the secret came, as the file spells them.
	Vars []string
	// ModelProvider marks a key that the agent itself may be thinking with.
	ModelProvider bool
}

// Propose returns, in the order of the file, a credential for each well-known
// provider and each PostgreSQL URL, and the names of all other variables that have a real value. A
// well-known one is among those if it is unclear where its secret should go.
func (f *File) Propose() (proposals []Proposal, unrecognised []string) {
	var names []string
	seen := map[string]bool{}
	for _, a := range f.assignments {
		if !seen[a.name] {
			seen[a.name], names = true, append(names, a.name)
		}
	}
	tried, used := map[*provider]bool{}, map[string]bool{}
	for _, s := range f.skipped {
		used[s.Name] = true // It is reported as skipped.
	}
	for _, name := range names {
		if value := f.values[name]; passwordIn(value) != "" && IsSecret(value) {
			proposals = f.addDatabase(proposals, name)
			continue
		}
		p := providerOf(name)
		if p == nil || tried[p] {
			continue
		}
		tried[p] = true
		if f.inDoubt(p) {
			continue
		}
		if proposal, ok := f.propose(p, names); ok {
			proposals = append(proposals, proposal)
		}
	}
	for _, proposal := range proposals {
		for _, name := range proposal.Vars {
			used[name] = true
		}
	}
	return proposals, slices.DeleteFunc(names, func(name string) bool { return used[name] || !IsSecret(f.values[name]) })
}

func (f *File) propose(p *provider, names []string) (proposal Proposal, ok bool) {
	c := credential.Credential{Name: p.name, Profile: p.Name, URLs: f.destination(p, names)}
	if len(c.URLs) == 0 || profile.Complete(&c) != nil {
		return Proposal{}, false
	}
	var secret string
	if c.Kind == credential.SigV4 {
		secret, c.Env = f.awsSecret(&c, names)
	} else {
		secret, c.Env = f.secret(p.vars, names)
	}
	if secret == "" || slices.Equal(c.URLs, p.urls) && !p.issued(secret) {
		return Proposal{}, false
	}
	if second, holders := f.secret(p.SecondEnv, names); second != "" {
		secret, c.Env = secret+"\n"+second, append(c.Env, holders...)
	}
	if c.Normalize() != nil {
		return Proposal{}, false
	}
	checked, err := c.CheckSecret(profile.WithScheme(c, credential.Secret(secret)))
	return Proposal{c, checked, slices.Clone(c.Env), p.Model}, err == nil
}

// secret returns the value of the first of vars that has one, and those of vars
// that share it. One target takes one credential, so another value is left.
func (f *File) secret(vars, names []string) (value string, holders []string) {
	for _, known := range vars {
		for _, name := range names {
			if v := f.values[name]; strings.EqualFold(name, known) && IsSecret(v) && v == cmp.Or(value, v) {
				value, holders = v, append(holders, name)
			}
		}
	}
	return value, holders
}

func (f *File) awsSecret(c *credential.Credential, names []string) (secret string, holders []string) {
	id, idVars := f.secret([]string{awsKeyID}, names)
	key, keyVars := f.secret([]string{awsKey}, names)
	session, sessionVars := f.secret([]string{awsSession}, names)
	if id == "" || key == "" {
		return "", nil
	}
	// On AWS's own hosts the region is read from the name.
	switch region, _ := f.secret([]string{"AWS_REGION", "AWS_DEFAULT_REGION"}, names); {
	case !strings.Contains(c.URLs[0], "*"):
		c.AWSRegion = region
	case strings.HasPrefix(region, "cn-"):
		c.URLs = []string{"https://*.amazonaws.com.cn"}
	}
	return strings.TrimSuffix(id+":"+key+":"+session, ":"), slices.Concat(idVars, keyVars, sessionVars)
}

var companionEnd = regexp.MustCompile(`^_(API_)?(HOST|HOSTNAME|URL|URI|BASE|BASE_URL|BASEURL|BASE_PATH|ENDPOINT|ENDPOINT_URL|SERVER|SERVER_URL|REGISTRY|REGISTRY_URL|URL_OVERRIDE|DOMAIN)$`)

func (p *provider) companion(name string) bool {
	name = strings.ToUpper(name)
	return slices.Contains(p.Import.Companions, name) || slices.ContainsFunc(p.Import.Stems, func(stem string) bool {
		end, ok := strings.CutPrefix(name, stem)
		return ok && companionEnd.MatchString(end)
	})
}

// destination returns the prefixes for p's secret, or nil if the file's
// companion variables leave any doubt about whose it is.
func (f *File) destination(p *provider, names []string) (urls []string) {
	for _, name := range names {
		server := f.values[name]
		if server == "" || !p.companion(name) {
			continue
		}
		named := p.at(server)
		if named == nil || urls != nil && !slices.Equal(urls, named) {
			return nil
		}
		urls = named
	}
	if urls == nil {
		return slices.Clone(p.urls)
	}
	return urls
}

// at returns the prefixes for p's secret on a server, given as a URL or a host.
func (p *provider) at(server string) []string {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	prefix, err := credential.ParsePrefix(server)
	if server = prefix.String(); err != nil || strings.ContainsAny(server, "$*") {
		return nil
	}
	if slices.ContainsFunc(p.urls, func(usual string) bool { return origin(usual) == origin(server) }) {
		return slices.Clone(p.urls)
	}
	// Azure takes an OpenAI key in another header than OpenAI does.
	if p.elsewhere == nil || len(p.Headers) == 0 && strings.HasSuffix(origin(server), ".azure.com") {
		return nil
	}
	if url := p.elsewhere(server); url != "" {
		return []string{url}
	}
	return nil
}
