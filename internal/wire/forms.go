package wire

import "example.com/yett/internal/rules/credential"

// Routes with which the console adds and edits every kind of credential, and knows none.
var (
	CredentialForms = Route[None, []CredentialForm]{"credentials/forms", Auditors}
	// CheckCredential looks at a credential and its target, and stores nothing. For an
	// edit it takes no secret.
	CheckCredential = Route[NewCredential, CheckedCredential]{"credentials/check", Admins}
)

// A CheckedCredential is complete, and ready to store once a person has read its notes.
type CheckedCredential struct {
	Credential credential.Credential `json:"credential"`
	Notes      []string              `json:"notes,omitempty"`
}

// A CredentialForm is how a person describes a credential of one kind, or of one provider.
type CredentialForm struct {
	Label string `json:"label"`
	// Preset has the kind, and whatever a provider's profile fills in.
	Preset credential.Credential `json:"preset"`
	// Settings are named by their path in a credential's JSON, such as ssh.user.
	Settings []Input `json:"settings"`
	// Secret has the parts of the secret, in order. A tick among them sets the member
	// of that name in NewCredential and Rotation.
	Secret []Input `json:"secret"`
}

// An Input is one field of a form.
type Input struct {
	Name  string    `json:"name"`
	Label string    `json:"label"`
	Type  InputType `json:"type,omitempty"`
	// Backticks in Hint mark a command.
	Hint        string `json:"hint,omitempty"`
	Placeholder string `json:"placeholder,omitempty"`
	// Choices pair each value with its label.
	Choices  [][2]string `json:"choices,omitempty"`
	Optional bool        `json:"optional,omitempty"`
	// Folded puts a setting under More options.
	Folded bool `json:"folded,omitempty"`
	// After is what goes before a part of a secret. Public marks a part that need not be hidden.
	After  string `json:"after,omitempty"`
	Public bool   `json:"public,omitempty"`
}

// An InputType says how an Input is drawn and read. The zero InputType is a line of text.
type InputType string

// The types.
const (
	// WordsInput is a list on one line, and LinesInput a list with an item on each line.
	WordsInput InputType = "words"
	LinesInput InputType = "lines"
	// AreaInput is one text of several lines.
	AreaInput   InputType = "area"
	NumberInput InputType = "number"
	TickInput   InputType = "tick"
	ChoiceInput InputType = "choice"
	// Output is made by the gateway, and only shown.
	Output InputType = "output"
)

// Settings that several channels share.
var (
	ApprovalInputs = []Input{
		{Name: "per_call", Label: "Ask me about every call, even reads", Type: TickInput},
		{Name: "writes", Label: "Calls that change something", Type: ChoiceInput, Folded: true, Choices: [][2]string{
			{"", "Ask me"}, {string(credential.WritesSession), "Let a session’s grant cover them"}, {string(credential.WritesRefuse), "Refuse them"},
		}},
		{Name: "confirm", Label: "Approve with", Type: ChoiceInput, Folded: true, Choices: [][2]string{
			{"click", "A click, a passkey or a fingerprint"}, {"passkey", "A passkey only"}, {"biometric", "A fingerprint only"},
		}},
	}
	CAInput = Input{Name: "ca", Label: "CA certificates", Type: AreaInput, Optional: true, Folded: true, Hint: "In PEM form. They replace the system’s roots."}
)

// EnvInput is the setting for a credential's variables, in each of which `yett run` puts something.
func EnvInput(something string) Input {
	return Input{Name: "env", Label: "Environment variables", Type: WordsInput, Optional: true, Folded: true, Hint: "`yett run` puts " + something + " in each."}
}
