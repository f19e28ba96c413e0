package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/postgres/grammar"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/wire/pgcall"
)

var syntax = match.Syntax{Usage: "sql KIND [TABLE]", Check: func(words []string) error {
	if words[0] != "*" && !slices.Contains(grammar.Kinds, words[0]) {
		return errors.New("its KIND must be " + action.OrList(append(slices.Clone(grammar.Kinds), "*")))
	}
	if len(words) > 1 && strings.ContainsAny(words[1], `"';,`) {
		return errors.New("give one TABLE or SCHEMA.TABLE, without quotes")
	}
	return nil
}}

// classes are by a job's effect.
var classes = [...]*profile.Action{
	grammar.Control:  {Class: profile.Routine},
	grammar.Read:     {Class: profile.Routine},
	grammar.Insert:   {Class: profile.Bounded},
	grammar.Write:    {Class: profile.HighImpact},
	grammar.Password: {Class: profile.Prohibited, Impact: "It sets a password, which would work without Yett."},
}

// A planner finds a database by its credential's name, its URL, or its own name.
type planner struct {
	parser  *grammar.Parser
	byName  map[string]database
	byAlias map[string][]string
}

type database struct {
	channel.Bound
	account credential.Database
}

// Bind indexes the databases.
func (ch *Channel) Bind(config channel.Config) channel.Planner {
	pl := planner{&ch.parser, map[string]database{}, map[string][]string{}}
	for name, b := range config.Credentials {
		if account, err := credential.ParseDatabase(b.Credential.Target); err == nil && b.Credential.Kind == credential.Postgres {
			pl.byName[name] = database{b, account}
			for _, alias := range []string{account.String(), account.Name} {
				pl.byAlias[alias] = append(pl.byAlias[alias], name)
			}
		}
	}
	return pl
}

func (pl planner) find(target string) (database, error) {
	if d, ok := pl.byName[target]; ok {
		return d, nil
	}
	if account, err := credential.ParseDatabase(target); err == nil {
		target = account.String()
	}
	names := pl.byAlias[target]
	if len(names) > 1 {
		return database{}, fmt.Errorf("%s fits several credentials: name one of %s", action.Visible(target), action.OrList(slices.Sorted(slices.Values(names))))
	}
	return pl.byName[strings.Join(names, "")], nil
}

// Plan binds SQL to its database, and classes it by the strictest of its statements.
func (pl planner) Plan(r channel.Request) (p channel.Plan, err error) {
	p.Action = r.Action
	p.Action.Target, _ = credential.CutPassword(r.Action.Target) // It must not reach the log.
	d, err := pl.find(cmp.Or(r.Credential, p.Action.Target))
	if p.Bound = d.Bound; p.Service == "" {
		return p, err
	}
	request, err := pgcall.Read(r.Action, r.Body)
	if err != nil {
		return p, err
	}
	texts := sqlOf(request)
	var parsed [][]grammar.Statement
	if len(texts) > 0 && !r.Found(&parsed) {
		p.Inspect = func(context.Context, io.Reader) (any, error) { return pl.parser.ParseAll(texts), nil }
		return p, nil
	}
	j, err := newJob(request, texts, parsed)
	if err != nil {
		return p, err
	}
	j.estimating = r.Lookup
	canonical, _ := request.Action(d.account.String())
	p.Action.Target, p.Action.Operation, p.Action.Header = canonical.Target, j.operation(), canonical.Header
	p.Line = "sql " + p.Credential.Name + " " + p.Action.Operation
	p.Covers = "read every table that " + d.account.User + " can"
	if p.Credential.Writes == credential.WritesSession {
		p.Covers = "read, change and drop whatever " + d.account.User + " can"
	}
	p.RecordBody, p.Detail = j.Protocol == pgcall.Extended && j.effect > grammar.Control, j
	classify(&p, j)
	if p.Terms.Rule == action.PerCall && !j.estimating && j.estimable() != nil {
		j.readEstimates(r.Fact(j.estimateKey(p.Credential.Name)))
		p.Lookup = &channel.Lookup{Action: r.Action, Body: r.Body}
	}
	return p, nil
}

func classify(p *channel.Plan, j *job) {
	effect, uses := j.effect, j.uses()
	if j.estimating { // It reads the planner's statistics of those tables.
		effect = grammar.Read
		for i := range uses {
			uses[i].Kind = "select"
		}
	}
	var scope profile.Scope
	if effect == grammar.Insert && len(uses) == 1 {
		scope = profile.Scope{Key: "insert " + uses[0].Object(), Words: "any plain INSERT into " + uses[0].Object()}
	}
	verdict := profile.VerdictOf(classes[effect], scope)
	verdict.Sentence = sentence(j, p.Credential.Name)
	sub := service.Subject{Action: p.Action}
	for _, use := range uses {
		subject, spellings := wordsOf(use)
		sub.Words, sub.Spellings = append(sub.Words, subject), append(sub.Spellings, spellings...)
	}
	p.Classify(sub, nil, verdict)
	switch {
	case effect == grammar.Control: // No pattern names these, and every client needs them.
		p.Preliminary = "connect, and begin or end transactions"
		p.Terms = action.Terms{Rule: action.Session, Risk: action.Routine, Confirm: action.Click, Timeout: p.Terms.Timeout, Reads: true}
	case effect == grammar.Password && (p.Terms.Name == "" || p.Terms.Rule != action.PerCall):
		p.Terms = classes[effect].Terms()
	}
}

// wordsOf gives a use as patterns see it. A table with a schema is also known without
// it. One without may be in any schema, since the search path decides.
func wordsOf(use grammar.Use) (subject []string, spellings [][]string) {
	bare := []string{"sql", use.Kind, use.Name}
	if use.Schema == "" {
		return bare, [][]string{{"sql", use.Kind, "public." + use.Name}}
	}
	return []string{"sql", use.Kind, use.Schema + "." + use.Name}, [][]string{bare}
}

// Advertise gives a service's rules, or else the defaults.
func (*Channel) Advertise(b channel.Bound) ([]service.Rule, action.Rule) {
	if b.Rules != nil {
		return b.Rules.Rules(), action.PerCall
	}
	reads := service.Rule{Terms: classes[grammar.Read].Terms(), Match: []string{"sql select"}}
	reads.Terms.Name = "read"
	return []service.Rule{reads}, b.Rules.Decide(service.Subject{}, b.Credential, nil, profile.VerdictOf(classes[grammar.Write], profile.Scope{})).Terms.Rule
}
