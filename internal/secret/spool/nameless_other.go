//go:build !linux

package spool

import "os"

func createNameless(dir string) (*os.File, error) { return createUnlinked(dir) }
