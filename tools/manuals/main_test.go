package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/yett/internal/cli"
	"example.com/yett/internal/testenv"
)

func TestEveryPageSaysWhatHelpSays(t *testing.T) {
	man, dir := testenv.Program(t, "man", "man-db"), t.TempDir()
	if err := write(dir, "1.2.3"); err != nil {
		t.Fatal(err)
	}
	squeeze := strings.NewReplacer(" ", "", "\n", "", "\t", "", "`", "", "#", "", `"`, "").Replace
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		show := exec.Command(man, filepath.Join(dir, "man1", strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1.gz"))
		show.Env = append(os.Environ(), "LC_ALL=C", "MANWIDTH=2000", "MANPAGER=cat")
		page, err := show.Output()
		if err != nil {
			t.Fatalf("%s: %v", cmd.CommandPath(), err)
		}
		texts := []string{"Yett 1.2.3", cmd.Use, cmd.Short, cmd.Long, cmd.Example}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				texts = append(texts, "--"+f.Name, f.Usage)
			}
		})
		for _, text := range texts {
			if !strings.Contains(squeeze(string(page)), squeeze(text)) {
				t.Errorf("the page of %s lacks %q", cmd.CommandPath(), text)
			}
		}
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				check(sub)
			}
		}
	}
	check(cli.Command())
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), referencePage))
	if err != nil || !bytes.Equal(page, reference(cli.Command())) {
		t.Errorf("run `go run ./tools/manuals reference`, since %s is out of date (%v)", referencePage, err)
	}
}
