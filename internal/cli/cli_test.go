package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPassphraseFilesAsPeopleSaveThem(t *testing.T) {
	for content, want := range map[string]string{
		"two words": "two words", "two words\r": "two words", "\ufeff\r\ntwo words\r\n \r\n": "two words", " \n\ntwo words\n\n\n": "two words",
		"two\nlines\n": "two\nlines", "two words \n": "two words ", "": "", " \n": "",
	} {
		path := filepath.Join(t.TempDir(), "passphrase")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		var notes strings.Builder
		got, err := (&app{stderr: &notes}).readPassphrase(path)
		if got != want || (err != nil) != (want == "") || (notes.Len() > 0) != strings.HasSuffix(want, " ") {
			t.Errorf("%q gave %q, %v and the note %q; want %q", content, got, err, notes.String(), want)
		}
	}
}

func TestAStrayArgumentIsNotQuoted(t *testing.T) {
	const stray = "hunter2hunter2"
	for _, line := range []string{"unlock", "init", "credential rotate api", "credential add api --url https://api.example.com", "approver join invite"} {
		root := (&app{stdout: io.Discard, stderr: io.Discard}).root()
		root.SetArgs(append(strings.Fields(line), stray))
		if err := root.Execute(); err == nil || !strings.Contains(err.Error(), "argument") || strings.Contains(err.Error(), stray) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestOutputOnATerminalEndsItsLine(t *testing.T) {
	for sent, want := range map[string]string{"": "", "{}": "{}\n", "{}\n": "{}\n", "{}\r": "{}\n"} {
		var shown strings.Builder
		terminal := &visibleWriter{to: &shown}
		_, _ = io.WriteString(terminal, sent)
		if endLine(terminal); shown.String() != want {
			t.Errorf("%q showed as %q, want %q", sent, shown.String(), want)
		}
	}
}
