package wire

// RecordHosts takes the hosts that a sandboxed session reached with no credential.
var RecordHosts = Route[HostUses, None]{"sessions/hosts", Agents}

// ConsolePort is the console's usual port.
const ConsolePort = 9388

// MaxHostUses is the most that one call may carry.
const MaxHostUses = 100

// HostUses belong to the session that Hello would open.
type HostUses struct {
	Hello Hello     `json:"hello"`
	Uses  []HostUse `json:"uses"`
}

// A HostUse is a session's first connection to a host, or the first refusal of one.
type HostUse struct {
	Host    string `json:"host"`
	Refused bool   `json:"refused,omitempty"`
}
