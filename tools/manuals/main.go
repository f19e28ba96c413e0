// Manuals writes what is made from yett's commands: man pages and shell completions for
// a release, or the manual's command reference.
//
//	go run ./tools/manuals DIR VERSION
//	go run ./tools/manuals reference
//
// $SOURCE_DATE_EPOCH, if set, is the pages' date.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"example.com/yett/internal/cli"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "reference":
		err = os.WriteFile(referencePage, reference(cli.Command()), 0o644)
	case len(args) == 2:
		err = write(args[0], args[1])
	default:
		fmt.Fprintln(os.Stderr, "usage: manuals DIR VERSION, or manuals reference")
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "manuals:", err)
		os.Exit(1)
	}
}

// write replaces the folders man1 and completions in dir.
func write(dir, version string) error {
	pages, completions := filepath.Join(dir, "man1"), filepath.Join(dir, "completions")
	for _, folder := range []string{pages, completions} {
		if err := errors.Join(os.RemoveAll(folder), os.MkdirAll(folder, 0o755)); err != nil {
			return err
		}
	}
	root := cli.Command()
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(completions, "yett.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_yett")),
		root.GenFishCompletionFile(filepath.Join(completions, "yett.fish"), true),
		writePages(pages, version, root),
	)
}

// writePages writes the page of cmd, and of every command below it.
func writePages(dir, version string, cmd *cobra.Command) error {
	cmd.Long = asMarkdown(cmd.Long)
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { f.Usage = markup.Replace(strings.ReplaceAll(f.Usage, "`", "")) })
	var page bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&page, gzip.BestCompression) // The level is a valid one.
	header := &doc.GenManHeader{Section: "1", Source: "Yett " + version, Manual: "Yett manual"}
	if err := errors.Join(doc.GenMan(cmd, header, zip), zip.Close()); err != nil {
		return err
	}
	name := strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1.gz"
	err := os.WriteFile(filepath.Join(dir, name), page.Bytes(), 0o644)
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			err = errors.Join(err, writePages(dir, version, sub))
		}
	}
	return err
}

var markup = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`)

// asMarkdown keeps help text as it is typed, since cobra reads it as Markdown.
// A paragraph with an indented line is a table or an example.
func asMarkdown(help string) string {
	paragraphs := strings.Split(help, "\n\n")
	for i, p := range paragraphs {
		if strings.HasPrefix(p, " ") || strings.HasPrefix(p, "\t") || strings.Contains(p, "\n ") {
			paragraphs[i] = "```\n" + p + "\n```"
		} else {
			paragraphs[i] = markup.Replace(strings.ReplaceAll(p, "`", `"`))
		}
	}
	return strings.Join(paragraphs, "\n\n")
}
