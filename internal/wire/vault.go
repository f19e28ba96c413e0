package wire

import (
	"time"

	"example.com/yett/internal/secret/vault"
)

// Routes of the vault.
var (
	Status = Route[None, VaultStatus]{"status", Anyone}
	Unlock = Route[UnlockProof, None]{"unlock", Anyone}
	Lock   = Route[None, None]{"lock", Locals}
	Doctor = Route[None, Health]{"doctor", Locals}

	Slots      = Route[None, []Slot]{"slots", Locals}
	AddSlot    = Route[NewSlot, AddedSlot]{"slots/add", Approvers}
	RemoveSlot = Route[Named, KeyChange]{"slots/remove", Auditors}
	Rekey      = Route[Rekeying, KeyChange]{"rekey", Admins}
)

// The states of the vault.
const (
	VaultOpen   = "open"
	VaultLocked = "locked"
)

// VaultStatus is what anyone may know of a gateway.
type VaultStatus struct {
	Vault   string `json:"vault"`
	Console string `json:"console"`
	// LockedNodes counts the locked nodes beside the open one that answers.
	LockedNodes int `json:"locked_nodes,omitempty"`
	// Passkeys is set if someone could sign in with one, and AllHavePasskeys if everyone could.
	Passkeys        bool `json:"passkeys,omitempty"`
	AllHavePasskeys bool `json:"all_have_passkeys,omitempty"`
	// SSO is set if people can sign in through an issuer.
	SSO bool `json:"sso,omitempty"`
	// RekeyDue is set from the end of a slot until the vault has a new key.
	RekeyDue bool `json:"rekey_due,omitempty"`
	// Ways says what can open a locked vault.
	Ways *UnlockWays `json:"unlock,omitempty"`
}

// UnlockWays is what a page needs in order to offer an unlock.
type UnlockWays struct {
	// Passphrase covers recovery keys too.
	Passphrase bool `json:"passphrase"`
	// Plugin is set when the gateway can ask an age plugin on its own machine.
	Plugin   bool          `json:"plugin"`
	Passkeys []PasskeySlot `json:"passkeys,omitempty"`
	// Advice is set when no way works now, and says how to restore one.
	Advice string `json:"advice,omitempty"`
}

// A PasskeySlot names a passkey and the input for its PRF.
type PasskeySlot struct {
	ID   []byte `json:"id"`
	Salt []byte `json:"salt"`
}

// An UnlockProof opens one slot. Identity and Plugin run programs on the
// gateway's machine: only the socket may send the first, and the second is
// refused over the network.
type UnlockProof struct {
	Passphrase string `json:"passphrase,omitempty"`
	PasskeyID  []byte `json:"passkey_id,omitempty"`
	PRF        []byte `json:"prf,omitempty"`
	Identity   string `json:"identity,omitempty"`
	Plugin     bool   `json:"plugin,omitempty"`
}

// A Slot is one way to open the vault.
type Slot struct {
	Name      string         `json:"name"`
	Kind      vault.SlotKind `json:"kind"`
	Holder    string         `json:"holder"`
	Biometric bool           `json:"biometric"`
	Recipient string         `json:"recipient,omitempty"`
	Created   time.Time      `json:"created"`
	// Unconverted marks a slot of format 1, which holds up a rekey until it is next used.
	Unconverted bool `json:"unconverted,omitempty"`
}

// Rekeying asks for a new vault key, which the slots in EndSlots do not get.
type Rekeying struct {
	EndSlots []string `json:"end_slots,omitempty"`
}

// A KeyChange says what became of the vault's key after a change that may have
// ended a slot. It is empty if the key need not change.
type KeyChange struct {
	Rekeyed bool `json:"rekeyed,omitempty"`
	// WaitsFor names the unconverted slots that hold the change up.
	WaitsFor []string `json:"waits_for,omitempty"`
	// LockedNodes counts the other nodes that it locked.
	LockedNodes int `json:"locked_nodes,omitempty"`
	// Message says all that, with any remedy.
	Message string `json:"message,omitempty"`
}

// NewSlot fills the fields that its Kind needs. Name may be left out.
type NewSlot struct {
	Name string         `json:"name,omitempty"`
	Kind vault.SlotKind `json:"kind"`
	// Holder defaults to the caller. An admin may name another, for a passphrase or age slot.
	Holder string `json:"holder,omitempty"`
	// Proof is needed for a recovery key, from anyone but an admin.
	Proof      FreshProof `json:"proof,omitzero"`
	Biometric  bool       `json:"biometric,omitempty"`
	Passphrase string     `json:"passphrase,omitempty"`
	Recipient  string     `json:"recipient,omitempty"`
	// PluginIdentity is the handle with which a plugin opens the slot.
	PluginIdentity string `json:"plugin_identity,omitempty"`
	// Assertion answers a ForSlot challenge, and gave PRF for Salt.
	Assertion *Assertion `json:"assertion,omitempty"`
	Salt      []byte     `json:"salt,omitempty"`
	PRF       []byte     `json:"prf,omitempty"`
}

// AddedSlot holds a recovery key for the only time that it is shown.
type AddedSlot struct {
	Slot
	RecoveryKey string `json:"recovery_key,omitempty"`
}

// Health is the gateway's part of `yett doctor`.
type Health struct {
	Vault   string    `json:"vault"`
	LocksAt time.Time `json:"locks_at,omitzero"`
	Sensor  Sensor    `json:"sensor"`
	// Problems are sentences, each with its remedy.
	Problems []string `json:"problems"`
}

// Sensor is the state of the fingerprint reader on the gateway's machine.
type Sensor struct {
	Ready     bool   `json:"ready"`
	LockedOut bool   `json:"locked_out"`
	Advice    string `json:"advice,omitempty"`
}
