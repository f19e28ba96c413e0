package sshtools

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

// keygen has the gateway make the signature that git asks for, as
// `ssh-keygen -Y sign -n git -f KEY FILE`, where Yett holds that key.
func (s *standin) keygen(ctx context.Context, own string, args []string) (int, error) {
	given, files, _ := getopt(args, keygenValued)
	name := ""
	if given.value('Y') == "sign" && given.value('n') == "git" && len(files) == 1 && files[0] != "-" {
		name = s.holderOf(given.value('f'))
	}
	if name == "" {
		return 0, become(own, args)
	}
	object, err := os.ReadFile(files[0])
	if err != nil {
		return 0, err
	}
	ctx, cancel := whileParentLives(ctx)
	defer cancel()
	r := s.remote("git", name, "git")
	defer r.session.Close()
	var signature bytes.Buffer
	call := r.call(&signature)
	call.Action.Channel, call.Content = action.Sign, object
	if result := r.session.Do(ctx, call); result.Status != action.Completed {
		return 0, errors.New(result.Summary())
	}
	return 0, os.WriteFile(files[0]+".sig", signature.Bytes(), 0o644)
}

// holderOf names the credential whose public key is in file, or beside it in
// file.pub. Of several that share the key, it prefers a forge's.
func (s *standin) holderOf(file string) (name string) {
	for _, path := range []string{file, file + ".pub"} {
		content, _ := os.ReadFile(path) // The private key's file may be gone, or hidden.
		key, _, _, _, err := ssh.ParseAuthorizedKey(content)
		if err != nil {
			continue
		}
		for _, h := range s.keys {
			if h.PublicKey == credential.KeyLine(key) && (name == "" || strings.HasPrefix(h.SSH, "git@")) {
				name = h.Name
			}
		}
		return name
	}
	return ""
}
