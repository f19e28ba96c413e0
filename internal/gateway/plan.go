package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/gateway/ladder"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

const (
	maxPurpose = 2000
	// questionTimeout gives a person time to fetch a secret or read a change.
	questionTimeout = 10 * time.Minute
)

// A plan is what the configuration says about an action, whoever asks.
type plan struct {
	stamp uint64
	// action is in the one form that is digested, shown and sent.
	action action.Action
	git    *action.Git
	// body is the whole body, if it is at hand.
	body []byte
	// bound is set when a credential, or for a question a service, fits.
	bound   bool
	held    state.StoredCredential
	service string
	terms   action.Terms
	// rules gave the terms for subject. They are nil for the personal service.
	rules   *service.Service
	subject service.Subject
	// needless marks a question whose answer is already there.
	needless bool
	invalid  error
}

// makePlan reads an ask. Content is as much of its body as is at hand, and git what
// was read from a push's body, once it has been.
func makePlan(snap state.Snapshot, ask wire.Ask, content []byte, git *action.Git) plan {
	p := plan{stamp: snap.ConfigStamp(), action: ask.Action, git: git}
	if int64(len(content)) == ask.Action.Body.Size {
		p.body = content
	}
	p.action.Header = canonical(ask.Action.Header)
	switch ask.Action.Channel {
	case action.HTTP:
		p.invalid = planHTTP(snap, &p, ask.FromTool)
	case action.SSH:
		p.invalid = planSSH(snap, &p)
	case action.Provide, action.Change, action.Review:
		p.invalid = planQuestion(snap, &p, ask.Service)
	default:
		p.invalid = errors.New("the channel is not one that Yett has")
	}
	if len(ask.Purpose) > maxPurpose {
		p.invalid = fmt.Errorf("the purpose is over the limit of %d bytes", maxPurpose)
	}
	return p
}

// canonical merges the spellings of each name, always in the same order, and
// drops a name with no value, which neither a card nor the digest would show.
func canonical(h http.Header) http.Header {
	if len(h) == 0 {
		return nil
	}
	out := make(http.Header, len(h))
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			out.Add(name, value)
		}
	}
	return out
}

func planHTTP(snap state.Snapshot, p *plan, fromTool bool) error {
	u, err := credential.ParseURL(p.action.Target)
	if err != nil {
		return err
	}
	p.action.Target, p.action.Operation = u.String(), strings.ToUpper(p.action.Operation)
	index := snap.Catalog().Urls
	name, ok := index.Match(u)
	if !ok {
		return nil
	}
	if others := index.Lookalikes(u); len(others) > 0 {
		return fmt.Errorf("a server could read this path as one that belongs to the credential %s: spell it plainly", others[0])
	}
	p.held, p.bound = state.Credentials.Get(snap.State, name)
	if err := httpcall.CheckSigner(p.held.Credential, p.held.PublicHint().AWSKeyHash, p.action); err != nil {
		return err
	}
	if fromTool {
		p.action = httpcall.Strip(p.held.Credential, p.action)
	}
	if err := httpcall.Check(p.held.Credential, p.action); err != nil {
		return err
	}
	planTerms(snap, p, u)
	if p.terms.Rule == action.PerCall && httpcall.IsUpgrade(p.action) {
		return errors.New("a WebSocket cannot be approved per call, since no card can show what it will carry")
	}
	return nil
}

func planSSH(snap state.Snapshot, p *plan) (err error) {
	if err := sshcall.Check(p.action); err != nil {
		return err
	}
	if p.held, p.bound, err = snap.SshCredential(p.action.Target); p.bound {
		p.action.Target = p.held.SSH.String()
		planTerms(snap, p, nil)
	}
	return err
}

func planTerms(snap state.Snapshot, p *plan, u *url.URL) {
	if p.git == nil {
		p.git = gitwire.Recognise(p.action)
	}
	p.service = snap.ServiceOf(p.held.Name)
	terms := ladder.Personal(p.git)
	if s, ok := state.Services.Get(snap.State, p.service); ok {
		p.rules, p.subject = s, service.Subject{Action: p.action, URL: u, Git: p.git, Body: p.body}
		terms = s.Terms(p.subject)
	}
	p.terms = ladder.Tighten(terms, p.held.Credential, p.git)
}

// planQuestion plans what asks a person something and uses no credential.
func planQuestion(snap state.Snapshot, p *plan, reviewer string) error {
	p.bound, p.service = true, service.Personal
	p.terms = action.Terms{Rule: action.PerCall, Risk: action.Routine, Confirm: action.Click, Timeout: questionTimeout}
	if len(p.action.Target)+len(p.action.Operation) > 16<<10 || len(p.action.Header) > 0 || p.action.Body.Streamed {
		return errors.New("a question takes no headers, a target of 16 KiB and a body of 1 MiB at most")
	}
	switch p.action.Channel {
	case action.Provide:
		if p.action.Body.Size > 0 {
			return errors.New("a request for a credential takes no body")
		}
		u, err := credential.ParseURL(p.action.Target)
		if err != nil {
			return err
		}
		p.action.Target, p.action.Operation, p.terms.NeedsPurpose = u.String(), "", true
		_, p.needless = snap.Catalog().Urls.Match(u)
	case action.Review:
		p.service, p.terms.Risk, p.terms.Timeout = cmp.Or(reviewer, service.Personal), action.HighImpact, 0
		if p.service != service.Personal && !state.Services.Has(snap.State, p.service) {
			return fmt.Errorf("there is no service named %s", action.Visible(action.Clip(p.service, 100)))
		}
	}
	return nil
}

// watched holds a body to the plan's terms while it is sent.
func (p plan) watched(body io.Reader, length int64) io.Reader {
	if p.rules == nil {
		return body
	}
	return p.rules.Watch(p.subject, body, length)
}

// line is the plan's action on one line.
func (p plan) line() string {
	if p.git != nil && p.git.Step == action.GitPush && len(p.git.Refs) > 0 {
		return action.Clip(gitwire.Describe(p.git), 1000)
	}
	return action.Clip(p.action.Line(), 1000)
}

func (p plan) listing() bool { return p.git != nil && p.git.Step == action.GitListing }

// needsBody reports whether the body must be read before anyone decides: for a
// push, whose refs are in it, and for whatever gets a call card. The exception
// is a fetch over SSH, which is a conversation, and moves nothing.
func (p plan) needsBody() bool {
	if !p.action.Body.Streamed || !p.bound || p.invalid != nil {
		return false
	}
	if p.git != nil && p.git.Step == action.GitPush {
		return true
	}
	return p.terms.Rule == action.PerCall && (p.git == nil || p.action.Channel != action.SSH)
}

// asAsked reports whether p is still what r's card showed.
func asAsked(r state.Request, p plan) bool {
	return p.invalid == nil && p.bound && p.held.Name == r.Credential && p.held.Version == r.Card.Version &&
		p.service == r.Service && p.terms == r.Terms
}
