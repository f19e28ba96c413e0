package admin

import (
	"context"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// feedForm is for the one kind that no channel takes.
var feedForm = wire.CredentialForm{
	Label: "On-call calendar feed", Preset: credential.Credential{Kind: credential.Feed},
	Settings: []wire.Input{wire.CAInput}, Secret: []wire.Input{{Name: "url", Label: "The feed’s secret URL"}},
}

// CredentialForms lists the forms that the channels declare.
func (*Admin) CredentialForms(context.Context, state.Caller, wire.None) (forms []wire.CredentialForm, _ error) {
	for _, d := range channel.Registered() {
		if d.Forms != nil {
			forms = append(forms, d.Forms()...)
		}
	}
	return append(forms, feedForm), nil
}

// CheckCredential has a credential's channel look at it before it is stored.
func (*Admin) CheckCredential(ctx context.Context, _ state.Caller, in wire.NewCredential) (wire.CheckedCredential, error) {
	checked, err := channel.Check(ctx, in.Credential, in.Secret)
	return checked, state.Invalid(err)
}
