// Command age-plugin-toy is an age plugin whose "hardware" is the variable
// TOY_TOKEN, which holds a native identity.
package main

import (
	"errors"
	"os"

	"filippo.io/age"
	"filippo.io/age/plugin"
)

func main() {
	p, err := plugin.New("toy")
	if err != nil {
		panic(err)
	}
	p.HandleRecipient(func(data []byte) (age.Recipient, error) { return age.ParseX25519Recipient(string(data)) })
	p.HandleIdentity(func([]byte) (age.Identity, error) {
		if os.Getenv("TOY_TOKEN") == "" {
			return nil, errors.New("the token is not plugged in")
		}
		return age.ParseX25519Identity(os.Getenv("TOY_TOKEN"))
	})
	os.Exit(p.Main())
}
