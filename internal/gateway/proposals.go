package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/wire"
)

// A proposal is a change that anyone may ask for, and an admin confirms on a card.
type proposal struct {
	// title and details are the card. They hold all of the change but its secret.
	title, details string
	make           func(context.Context, Caller) error
}

// propose reads a route's input, and pairs the route with the words for its card.
func propose[In, Out any](
	input []byte, route func(context.Context, Caller, In) (Out, error), describe func(In) (title, details string, err error),
) (p proposal, err error) {
	var in In
	if json.Unmarshal(input, &in) != nil {
		return p, errors.New("the change could not be read")
	}
	p.title, p.details, err = describe(in)
	p.make = func(ctx context.Context, c Caller) error {
		if !c.admin {
			return errors.New("its approver is no longer an admin")
		}
		_, err := route(ctx, c, in)
		return err
	}
	return p, err
}

// readProposal turns a call on the Change channel into what its card shows. The
// input itself, which may hold a secret, stays in c.proposal and is never stored.
func (g *Gateway) readProposal(c *call) error {
	p, err := g.proposalOf(c.ask.Action.Target, c.content)
	c.proposal, c.content = p.make, []byte(p.details)
	c.ask.Action = action.Action{Channel: action.Change, Target: clip(c.ask.Action.Target, 64), Operation: p.title, Body: action.BodyOf(c.content)}
	return err
}

func (g *Gateway) proposalOf(route string, input []byte) (proposal, error) {
	removal := func(what string) func(wire.Named) (string, string, error) {
		return func(in wire.Named) (string, string, error) {
			return "remove the " + what + " " + clip(strings.TrimSpace(in.Name), 100), "", nil
		}
	}
	switch route {
	case wire.AddCredential.Name:
		return propose(input, g.AddCredential, func(in wire.NewCredential) (string, string, error) {
			held, err := withSecret(in.Credential, in.Secret, in.Generate)
			if in.Generate && err == nil {
				held.SSH.PublicKey = ""
			}
			return "add the credential " + held.Name, showCredential(held.Credential) + "\n\n" + secretSource(in.Generate), err
		})
	case wire.EditCredential.Name:
		return propose(input, g.EditCredential, func(in credential.Credential) (string, string, error) {
			err := in.Normalize()
			old, _ := credentials.Get(g.store.View(), in.Name)
			return "edit the credential " + clip(in.Name, 100) + ", which keeps its secret",
				"It becomes:\n" + showCredential(in) + "\n\nIt is now:\n" + showCredential(old.Credential), err
		})
	case wire.RotateCredential.Name:
		return propose(input, g.RotateCredential, func(in wire.Rotation) (string, string, error) {
			return "replace the secret of " + clip(in.Name, 100), secretSource(in.Generate), nil
		})
	case wire.RemoveCredential.Name:
		return propose(input, g.RemoveCredential, removal("credential"))
	case wire.RemoveApprover.Name:
		return propose(input, g.RemoveApprover, removal("approver"))
	case wire.RemoveSlot.Name:
		return propose(input, g.RemoveSlot, removal("vault slot"))
	case wire.ApplyServices.Name:
		return propose(input, g.ApplyServices, g.describeApplication)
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
func (g *Gateway) describeApplication(in wire.Application) (title, details string, err error) {
	plan, err := g.view().checkApplication(in)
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
