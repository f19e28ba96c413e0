package state

import (
	"encoding/json"
	"time"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// retiredLife is how long a secret stays masked once it has left the vault. Until someone
// revokes it at its target, it may still work.
const retiredLife = 7 * 24 * time.Hour

// RetiredSecrets is a table like those in rows.go, by a random id.
var RetiredSecrets = store.NewTable[RetiredSecret]("retired_secret", store.Config)

// A StoredCredential is a credential with its secret. Make one with Seal.
type StoredCredential struct {
	credential.Credential
	Secret secret.Sealed[credential.Secret] `json:"secret"`
	// AWSKeyHash is the credential.AWSKeyHash of a sigv4 credential's key id.
	AWSKeyHash string `json:"-"`
}

// Seal joins a credential to its secret, which only a lease can open from then on.
func Seal(c credential.Credential, text credential.Secret) StoredCredential {
	held := StoredCredential{Credential: c, Secret: secret.Seal(text)}
	if c.Kind == credential.SigV4 {
		keyID, _, _ := text.SigV4()
		held.AWSKeyHash = credential.AWSKeyHash(keyID)
	}
	return held
}

// UnmarshalJSON seals the secret of a row as it is read.
func (c *StoredCredential) UnmarshalJSON(data []byte) error {
	var row struct {
		credential.Credential
		Secret credential.Secret `json:"secret"`
	}
	err := json.Unmarshal(data, &row)
	*c = Seal(row.Credential, row.Secret)
	return err
}

// Hint is what stays readable while the vault is locked.
func (c StoredCredential) Hint() any { return c.PublicHint() }

// PublicHint is Hint with its type.
func (c StoredCredential) PublicHint() wire.Hint {
	hint := wire.Hint{
		Name: c.Name, Channel: channel.Of(c.Kind), URLs: c.URLs, Target: c.Target, Env: c.Env,
		Profile: c.Profile, Namespace: c.Namespace, AWSKeyHash: c.AWSKeyHash, Tools: c.Tools,
	}
	if c.SSH != nil {
		hint.SSH, hint.PublicKey = c.SSH.String(), c.SSH.PublicKey
	}
	return hint
}

// A RetiredSecret was rotated out or removed. Only the mask uses it.
type RetiredSecret struct {
	Kind   credential.Kind                  `json:"kind"`
	Secret secret.Sealed[credential.Secret] `json:"secret"`
	Until  time.Time                        `json:"until"`
}

// Retire keeps the secret of a credential masked, as it leaves the vault.
func (t *Txn) Retire(held StoredCredential) {
	RetiredSecrets.Put(t.Tx, NewID("old"), RetiredSecret{Kind: held.Kind, Secret: held.Secret, Until: t.Now.Add(retiredLife)})
}
