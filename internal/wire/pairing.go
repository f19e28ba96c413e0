package wire

// Pairing signs a browser in from a terminal that has the passphrase. No secret
// goes through a URL, where another process could read it: the page shows a code,
// and the person types that code into the terminal.
var (
	StartPairing = Route[None, Pairing]{"pairing/start", Anyone}
	// AwaitPairing takes a Pairing's Key. It gives no Token if the wait should be repeated.
	AwaitPairing = Route[Named, Pairing]{"pairing/await", Anyone}
	// ConfirmPairing gives a Token to the page that shows a Code.
	ConfirmPairing = Route[Pairing, None]{"pairing/confirm", Approvers}
)

// A Pairing has the fields that its route names.
type Pairing struct {
	Code string `json:"code,omitempty"`
	// Key is known only to the page.
	Key   string `json:"key,omitempty"`
	Token string `json:"token,omitempty"`
}
