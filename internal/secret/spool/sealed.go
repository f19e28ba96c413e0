package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"filippo.io/age"
)

// A sealedFile is an age file whose key is wrapped for nobody: it exists only
// here, in memory.
type sealedFile struct {
	file *os.File
	size int64
	key  []byte
}

// seal encrypts all of r into a new file in dir.
func seal(dir string, r io.Reader) (*sealedFile, error) {
	file, err := createNameless(dir)
	if err != nil {
		return nil, diskError(err)
	}
	s := &sealedFile{file: file}
	if err := s.fill(r); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *sealedFile) fill(r io.Reader) error {
	w, err := age.Encrypt(s, s)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, r); err != nil {
		return err
	}
	return w.Close()
}

// Wrap makes s an age.Recipient that keeps the file key to itself.
func (s *sealedFile) Wrap(fileKey []byte) ([]*age.Stanza, error) {
	s.key = slices.Clone(fileKey)
	return []*age.Stanza{{Type: "yett-spool"}}, nil
}

// Write appends ciphertext.
func (s *sealedFile) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	s.size += int64(n)
	if err != nil {
		return n, diskError(err)
	}
	return n, nil
}

func (s *sealedFile) close() error {
	if err := s.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

func diskError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w: the gateway's disk is full (%w); free some space and ask again", ErrDisk, err)
	}
	return fmt.Errorf("%w: %w", ErrDisk, err)
}

// An unsealer decrypts a sealedFile, starting on its first Read.
type unsealer struct {
	from  *sealedFile
	plain io.Reader
}

func (u *unsealer) Read(p []byte) (int, error) {
	if u.plain == nil {
		plain, err := age.Decrypt(io.NewSectionReader(u.from.file, 0, u.from.size), age.NewInjectedFileKeyIdentity(u.from.key))
		if err != nil {
			return 0, ErrDamaged
		}
		u.plain = plain
	}
	n, err := u.plain.Read(p)
	// age's own errors are dropped: they may wrap io.EOF, or quote the edit.
	if err != nil && err != io.EOF { //nolint:errorlint // Only a bare EOF is the true end.
		return n, ErrDamaged
	}
	return n, err
}

// createUnlinked makes a 0600 file in dir and takes its name away.
func createUnlinked(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
