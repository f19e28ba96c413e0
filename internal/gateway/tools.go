package gateway

import (
	"context"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// ListTools asks a credential's server for its tools, for an admin to look at. That uses
// its secret, so it is on the record first.
func (g *Gateway) ListTools(ctx context.Context, c state.Caller, in wire.Named) (listing wire.ToolListing, _ error) {
	var held state.StoredCredential
	var lister channel.ToolLister
	err := g.Change(c, func(t *state.Txn) (err error) {
		if held, err = t.FindCredential(in.Name); err != nil {
			return err
		}
		if lister, _ = g.channels[channel.Of(held.Kind)].(channel.ToolLister); lister == nil {
			return wire.Errorf(wire.Invalid, "%s is not an MCP server, so it has no tools", held.Name)
		}
		t.Note("vault.tools_requested", held.Name, "")
		return nil
	})
	if err != nil {
		return listing, err
	}
	masker, err := g.masker()
	if err != nil {
		return listing, err
	}
	call := &channel.Call{Secret: secret.ForListing(held.Secret), Mask: masker}
	defer call.Secret.End()
	call.Credential = held.Credential
	if listing, err = lister.ListTools(ctx, call); err != nil {
		return wire.ToolListing{}, wire.Errorf(wire.Invalid, "%s could not be asked for its tools: %s", held.Name, action.Visible(masker.Error(err).Error()))
	}
	return listing, nil
}

// Forget lets the channels drop what they keep for a credential that has been removed.
func (g *Gateway) Forget(name string) {
	for _, ch := range g.channels {
		if f, ok := ch.(channel.Forgetter); ok {
			f.Forget(name)
		}
	}
}
