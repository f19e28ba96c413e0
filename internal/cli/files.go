package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// open opens a file that a command was given; "-" is standard input.
func (a *app) open(path string) (*os.File, error) {
	if path == "-" {
		return a.stdin, nil
	}
	return os.Open(path)
}

// maxSmallFile bounds a passphrase, key or certificate that is read whole.
const maxSmallFile = 1 << 20

func readSmallFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readSmall(file, path)
}

func readSmall(r io.Reader, name string) (string, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxSmallFile+1))
	if len(content) > maxSmallFile {
		return "", fmt.Errorf("%s is over the limit of 1 MiB", name)
	}
	return string(content), err
}

func readNonEmpty(path string) (string, error) {
	text, err := readSmallFile(path)
	if text = strings.Trim(text, "\ufeff \t\r\n"); err == nil && text == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return text, err
}

// replaceFile makes path hold all that write gives, durably, or leaves it as it was.
func replaceFile(path string, mode os.FileMode, write func(*os.File) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.CreateTemp(dir.Name(), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}
