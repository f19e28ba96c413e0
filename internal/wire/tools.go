package wire

import "example.com/yett/internal/rules/credential"

// ListTools has the gateway ask a credential's MCP server for its tools. It changes
// nothing: giving the listing's credential to EditCredential pins them.
var ListTools = Route[Named, ToolListing]{"credentials/tools", Admins}

// A ToolListing is a credential as it would be with the tools that its server offers now.
type ToolListing struct {
	Credential credential.Credential `json:"credential"`
	// Notes say what else the person is agreeing to.
	Notes []string `json:"notes,omitempty"`
}
