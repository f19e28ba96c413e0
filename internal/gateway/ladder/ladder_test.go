package ladder

import (
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

var routine = action.Terms{Rule: action.Session, Risk: action.Routine, Confirm: action.Click}

func TestDecide(t *testing.T) {
	denied := func(reason action.Reason) Verdict { return Verdict{Status: action.Denied, Reason: reason} }
	for name, test := range map[string]struct {
		change func(*Facts)
		want   Verdict
	}{
		"granted":                      {func(*Facts) {}, Verdict{Step: Run}},
		"no facts":                     {func(f *Facts) { *f = Facts{} }, Verdict{Status: action.AwaitingUnlock}},
		"locked":                       {func(f *Facts) { f.VaultOpen = false }, Verdict{Status: action.AwaitingUnlock}},
		"shut out":                     {func(f *Facts) { f.VaultOpen, f.NoWayToUnlock = false, true }, denied(action.VaultAuthUnavailable)},
		"revoked comes before unbound": {func(f *Facts) { f.SessionLive, f.Bound = false, false }, denied(action.SessionRevoked)},
		"unbound":                      {func(f *Facts) { f.Bound = false }, denied(action.NoCredential)},
		"prohibited though approved":   {func(f *Facts) { f.Terms.Rule, f.Approved = action.Prohibited, true }, denied(action.IsProhibited)},
		"an unknown rule":              {func(f *Facts) { f.Terms.Rule = "" }, denied(action.IsProhibited)},
		"no purpose":                   {func(f *Facts) { f.Terms.NeedsPurpose = true }, denied(action.InvalidRequest)},
		"no owner":                     {func(f *Facts) { f.Granted, f.HasOwner = false, false }, denied(action.NoOwner)},
		"an approval is no grant":      {func(f *Facts) { f.Granted, f.Approved = false, true }, Verdict{Step: AskForSession}},
		"a grant is no approval":       {func(f *Facts) { f.Terms.Rule = action.PerCall }, Verdict{Step: AskForCall}},
		"a similar call":               {func(f *Facts) { f.Terms.Rule, f.Terms.Risk, f.GrantedSimilar = action.PerCall, action.Bounded, true }, Verdict{Step: Run}},
		"high impact is never similar": {func(f *Facts) { f.Terms.Rule, f.Terms.Risk, f.GrantedSimilar = action.PerCall, action.HighImpact, true }, Verdict{Step: AskForCall}},
		"approved":                     {func(f *Facts) { f.Terms.Rule, f.Granted, f.Approved = action.PerCall, false, true }, Verdict{Step: Run}},
	} {
		facts := Facts{VaultOpen: true, SessionLive: true, Bound: true, Terms: routine, Granted: true, HasOwner: true}
		test.change(&facts)
		got := Decide(facts)
		if got.Step != test.want.Step || got.Status != test.want.Status || got.Reason != test.want.Reason ||
			got.Step == Refuse && (got.Next == "" || got.Recovery == "") {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestTighten(t *testing.T) {
	high := action.Terms{Rule: action.PerCall, Risk: action.HighImpact, Confirm: action.Click}
	passkey := action.Terms{Rule: action.PerCall, Confirm: action.Passkey}
	prohibited := action.Terms{Rule: action.Prohibited}
	perCall := credential.Credential{PerCall: true, Confirm: action.Click}
	for name, test := range map[string]struct{ got, want action.Terms }{
		"per call":            {Tighten(routine, perCall, false), high},
		"listing refs":        {Tighten(routine, perCall, true), routine},
		"prohibited stays so": {Tighten(prohibited, perCall, false), prohibited},
		"a passkey stays":     {Tighten(passkey, perCall, false), passkey},
		"a finger is added": {
			Tighten(routine, credential.Credential{Confirm: action.Biometric}, false),
			action.Terms{Rule: action.Session, Risk: action.Routine, Confirm: action.Biometric},
		},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, test.got, test.want)
		}
	}
}
