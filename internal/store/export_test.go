package store

import "example.com/yett/internal/secret/vault"

// Key lets tests see that a lock drops and wipes the key.
func (s *Store) Key() *vault.Key { return s.key() }
