package admin

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// propose reads a route's input, and pairs the route with the words for its card.
func propose[In, Out any](
	input []byte, route func(context.Context, state.Caller, In) (Out, error), describe func(In) (title, details string, err error),
) (p proposal, err error) {
	var in In
	if json.Unmarshal(input, &in) != nil {
		return p, errors.New("the change could not be read")
	}
	p.Title, p.Details, err = describe(in)
	p.make = func(ctx context.Context, c state.Caller) error {
		if !c.Admin {
			return errors.New("its approver is no longer an admin")
		}
		_, err := route(ctx, c, in)
		return err
	}
	return p, err
}

// A proposal is a channel.Proposal whose approver has yet to be looked up.
type proposal struct {
	channel.Proposal
	make func(context.Context, state.Caller) error
}

// Propose reads a change that is to be confirmed on a card.
func (adm *Admin) Propose(route string, input []byte) (channel.Proposal, error) {
	p, err := adm.readProposal(route, input)
	p.Make = func(ctx context.Context, approver string) error { return p.make(ctx, adm.View().CallerFor(approver)) }
	return p.Proposal, err
}

func (adm *Admin) readProposal(route string, input []byte) (proposal, error) {
	removal := func(what string) func(wire.Named) (string, string, error) {
		return func(in wire.Named) (string, string, error) {
			return "remove the " + what + " " + action.Clip(strings.TrimSpace(in.Name), 100), "", nil
		}
	}
	switch route {
	case wire.AddCredential.Name:
		return propose(input, adm.AddCredential, func(in wire.NewCredential) (string, string, error) {
			held, err := withSecret(in.Credential, in.Secret, in.Generate)
			if in.Generate && err == nil {
				held.SSH.PublicKey = ""
			}
			return "add the credential " + held.Name, showCredential(held.Credential) + "\n\n" + secretSource(in.Generate), err
		})
	case wire.EditCredential.Name:
		return propose(input, adm.EditCredential, func(in credential.Credential) (string, string, error) {
			err := in.Normalize()
			old, _ := state.Credentials.Get(adm.Store.View(), in.Name)
			return "edit the credential " + action.Clip(in.Name, 100) + ", which keeps its secret",
				"It becomes:\n" + showCredential(in) + "\n\nIt is now:\n" + showCredential(old.Credential), err
		})
	case wire.RotateCredential.Name:
		return propose(input, adm.RotateCredential, func(in wire.Rotation) (string, string, error) {
			return "replace the secret of " + action.Clip(in.Name, 100), secretSource(in.Generate), nil
		})
	case wire.RemoveCredential.Name:
		return propose(input, adm.RemoveCredential, removal("credential"))
	case wire.RemoveApprover.Name:
		return propose(input, adm.RemoveApprover, func(in wire.Named) (title, details string, err error) {
			title, _, err = removal("approver")(in)
			if duties := oncall.DutiesByPerson(adm.View())[state.TypedName(in.Name)]; len(duties) > 0 {
				details = "They are on call, as " + strings.Join(duties, ", ") + "."
			}
			return title, details, err
		})
	case wire.RemoveSlot.Name:
		return propose(input, adm.RemoveSlot, removal("vault slot"))
	case wire.ApplyServices.Name:
		return propose(input, adm.ApplyServices, adm.describeApplication)
	default:
		return proposal{}, errors.New("that change cannot be confirmed on a card")
	}
}

func secretSource(generated bool) string {
	if generated {
		return "The gateway will generate the key."
	}
	return "The secret comes from the process that asks, and is not shown."
}

// showCredential leaves out the two fields that the gateway sets for itself.
func showCredential(c credential.Credential) string {
	return indented(struct {
		credential.Credential
		Version any `json:"version,omitempty"`
		Binding any `json:"binding,omitempty"`
	}{Credential: c})
}

func indented(plainData any) string {
	text, _ := json.MarshalIndent(plainData, "", "  ")
	return string(text)
}

// describeApplication shows the changes, and then all that the file holds, which
// they only sum up. Apply refuses unless they are the ones that the proposer
// sent, then and now.
func (adm *Admin) describeApplication(in wire.Application) (title, details string, err error) {
	plan, err := checkApplication(adm.View(), in)
	var text strings.Builder
	for _, change := range plan.Changes {
		if change.Looser {
			text.WriteString("LOOSER  ")
		}
		text.WriteString(change.Subject + ": " + change.Text + "\n")
	}
	whole := service.File{Services: in.File.Services, Roles: in.File.Roles}
	return "apply a service file", text.String() + "\nThe whole file:\n" + indented(whole), err
}
