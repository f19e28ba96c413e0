package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/plugin"
	"filippo.io/age/tag"
	"golang.org/x/text/unicode/norm"
)

// maxWorkFactor holds scrypt to 1 GiB, whatever an edited slot asks for.
const maxWorkFactor = 20

const pluginPrefix = "AGE-PLUGIN-"

// unattendedPlugins are known to open with their identity alone.
var unattendedPlugins = []string{"batchpass", "pq", "tpm"}

// scryptTurn is held while scrypt runs: each run takes 256 MiB by default.
var scryptTurn = make(chan struct{}, 1)

// pluginUI lets a plugin talk to its hardware but ask nothing: the gateway has
// no terminal.
var pluginUI = &plugin.ClientUI{DisplayMessage: func(_, _ string) error { return nil }}

func endScrypt() {
	debug.FreeOSMemory()
	<-scryptTurn
}

// WrapPassphrase wraps k under a passphrase, with scrypt at a cost of
// 2^workFactor. A workFactor of 0 means age's default.
func WrapPassphrase(k *Key, passphrase string, workFactor int) (Slot, error) {
	if workFactor < 0 || workFactor > maxWorkFactor {
		return Slot{}, fmt.Errorf("the scrypt work factor must be at most %d", maxWorkFactor)
	}
	// Keyboards differ in how they compose an accented letter.
	r, err := age.NewScryptRecipient(norm.NFC.String(passphrase))
	if err != nil {
		return Slot{}, err
	}
	if workFactor != 0 {
		r.SetWorkFactor(workFactor)
	}
	scryptTurn <- struct{}{}
	defer endScrypt()
	return newSlot(k, func(seed *Key) (Slot, error) { return Slot{Kind: Passphrase}.encrypt(seed, r) })
}

func (s Slot) unwrapPassphrase(ctx context.Context, passphrase string) (*Key, error) {
	id, err := age.NewScryptIdentity(norm.NFC.String(passphrase))
	if err != nil {
		return nil, err
	}
	id.SetMaxWorkFactor(maxWorkFactor)
	select {
	case scryptTurn <- struct{}{}:
		defer endScrypt()
		return s.decrypt(id)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// WrapAge wraps k to a native, SSH or plugin recipient. pluginIdentity, if
// given, is the text of a plugin's identity file; its handle is kept in the
// slot, in the clear, so it must be useless without the plugin's hardware.
func WrapAge(k *Key, recipient, pluginIdentity string) (Slot, error) {
	s := Slot{Kind: Age}
	recipients := keyLines(recipient)
	if len(recipients) != 1 {
		return Slot{}, errors.New("a slot takes exactly one age recipient")
	}
	s.Recipient = recipients[0]
	r, err := parseRecipient(s.Recipient)
	if err != nil {
		return Slot{}, errors.New("that is not an age recipient: give a public key that starts with age1 or ssh-")
	}
	if pluginIdentity != "" {
		lines := keyLines(pluginIdentity)
		if len(lines) != 1 || !isPluginIdentity(lines[0]) {
			return Slot{}, errors.New("a slot is public, so it can keep only one plugin identity (" + pluginPrefix + "...), never a secret key")
		}
		if name, _, _ := plugin.ParseIdentity(lines[0]); slices.Contains(unattendedPlugins, name) {
			return Slot{}, fmt.Errorf("age-plugin-%s asks for no finger, so whoever read the slot could open the vault: leave out --biometric, and name the identity file when you unlock", name)
		}
		s.Identity = lines[0]
	}
	return newSlot(k, func(seed *Key) (Slot, error) { return s.encrypt(seed, r) })
}

func isPluginIdentity(line string) bool {
	_, _, err := plugin.ParseIdentity(line)
	return err == nil
}

func parseRecipient(s string) (age.Recipient, error) {
	switch {
	case strings.HasPrefix(s, "ssh-"):
		return agessh.ParseRecipient(s)
	case strings.HasPrefix(s, "age1pq1"):
		return age.ParseHybridRecipient(s)
	case strings.HasPrefix(s, "age1tag1"), strings.HasPrefix(s, "age1tagpq1"):
		return tag.ParseRecipient(s)
	case strings.Count(s, "1") > 1: // age1NAME1...: the data itself never has a 1
		return plugin.NewRecipient(s, pluginUI)
	default:
		return age.ParseX25519Recipient(s)
	}
}

// keyLines returns the lines of a key file that are neither blank nor comments.
func keyLines(text string) []string {
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

// parseIdentities never passes a parser's error on: it might quote the key.
func parseIdentities(text string) ([]age.Identity, error) {
	lines := keyLines(text)
	if len(lines) == 0 {
		return nil, errors.New("the identity file holds no key")
	}
	if strings.HasPrefix(lines[0], "-----BEGIN") {
		id, err := agessh.ParseIdentity([]byte(strings.Join(lines, "\n")))
		if err != nil {
			return nil, errors.New("the identity file is not a usable SSH key: give an Ed25519 or RSA key with no passphrase")
		}
		return []age.Identity{id}, nil
	}
	ids := make([]age.Identity, len(lines))
	for i, line := range lines {
		var err error
		if ids[i], err = parseIdentity(strings.ToUpper(line)); err != nil {
			return nil, fmt.Errorf("key %d of the identity file is not an age identity: it should start with AGE-SECRET-KEY- or %s", i+1, pluginPrefix)
		}
	}
	return ids, nil
}

func parseIdentity(line string) (age.Identity, error) {
	switch {
	case strings.HasPrefix(line, pluginPrefix):
		return plugin.NewIdentity(line, pluginUI)
	case strings.HasPrefix(line, "AGE-SECRET-KEY-PQ-"):
		return age.ParseHybridIdentity(line)
	default:
		return age.ParseX25519Identity(line)
	}
}

func (s Slot) unwrapAge(ctx context.Context, p Proof) (*Key, error) {
	text := p.Identity
	if text == "" {
		if text = s.Identity; !isPluginIdentity(text) {
			return nil, ErrWrongProof
		}
	}
	ids, err := parseIdentities(text)
	if err != nil {
		return nil, err
	}
	// A plugin may wait for a touch that never comes, and age cannot interrupt it.
	type result struct {
		key *Key
		err error
	}
	done := make(chan result, 1)
	go func() {
		key, err := s.decrypt(ids...)
		done <- result{key, err}
	}()
	select {
	case r := <-done:
		return r.key, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s Slot) encrypt(k *Key, r age.Recipient) (Slot, error) {
	var buf bytes.Buffer
	w, err := age.Encrypt(&buf, r)
	if err != nil {
		return Slot{}, fmt.Errorf("cannot wrap the vault key: %w", err)
	}
	root := k.bytes()
	defer clear(root)
	_, err = w.Write(root)
	if err := errors.Join(err, w.Close()); err != nil {
		return Slot{}, err
	}
	s.Wrapped = buf.Bytes()
	return s, nil
}

func (s Slot) decrypt(ids ...age.Identity) (*Key, error) {
	r, err := age.Decrypt(bytes.NewReader(s.Wrapped), ids...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, ErrWrongProof
	}
	root := make([]byte, keySize)
	if err == nil {
		_, err = io.ReadFull(r, root)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the slot %q: %w", s.Name, err)
	}
	return keyFrom(root), nil
}
