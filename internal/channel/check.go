package channel

import (
	"context"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// Check has a credential that a person is about to store completed and tried by its
// channel. The secret is the one that they have just given, or empty for an edit.
func Check(ctx context.Context, c credential.Credential, secret credential.Secret) (checked wire.CheckedCredential, err error) {
	i := slices.IndexFunc(registered, func(d Definition) bool { return d.Check != nil && slices.Contains(d.Kinds, c.Kind) })
	if i >= 0 {
		if checked.Notes, err = registered[i].Check(ctx, &c, secret); err != nil {
			return checked, err
		}
	}
	for i, note := range checked.Notes { // A target's own words may be among them.
		checked.Notes[i] = action.Visible(note)
	}
	if credential.Secret(strings.TrimSpace(string(secret))).Guessable(c.Kind) {
		checked.Notes = append(checked.Notes, "That password is easy to guess, so it is masked only as it is sent, together with the user name. "+
			"An answer that has it alone shows it to the agent. A stronger one is masked everywhere.")
	}
	err = c.Normalize()
	checked.Credential = c
	return checked, err
}
