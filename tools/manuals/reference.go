package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// referencePage is where the command reference is kept, from the module's root.
const referencePage = "docs/reference/commands.md"

// reference writes every command's help as one page.
func reference(root *cobra.Command) []byte {
	var page bytes.Buffer
	page.WriteString("# Commands\n\n<!-- Made by `go run ./tools/manuals reference`. Edit the commands' help, and not this page. -->\n\n" +
		"This is `yett COMMAND --help` for every command. [The command line](command-line.md) has what they share:\n" +
		"who may run each, exit statuses and JSON.\n\n")
	fmt.Fprintf(&page, "Every command takes:\n\n```\n%s```\n", root.PersistentFlags().FlagUsages())
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				describe(&page, cmd)
			}
		}
	}
	return page.Bytes()
}

// describe writes the section of cmd, and of every command below it.
func describe(page *bytes.Buffer, cmd *cobra.Command) {
	if !cmd.IsAvailableCommand() {
		return
	}
	if flags := cmd.NonInheritedFlags().FlagUsages(); !cmd.HasSubCommands() || cmd.Long != "" || flags != "" {
		fmt.Fprintf(page, "\n### %s\n\n%s\n", cmd.CommandPath(), asMarkdown(cmp.Or(cmd.Long, cmd.Short+".")))
		usage := strings.TrimSuffix(cmd.UseLine(), " [flags]")
		if usage != cmd.CommandPath() || flags != "" || cmd.Example != "" {
			fmt.Fprintf(page, "\n```\n%s\n```\n", strings.Join(nonEmpty(usage, flags, cmd.Example), "\n\n"))
		}
	}
	for _, sub := range cmd.Commands() {
		describe(page, sub)
	}
}

func nonEmpty(texts ...string) (kept []string) {
	for _, text := range texts {
		if text != "" {
			kept = append(kept, strings.TrimRight(text, "\n"))
		}
	}
	return kept
}
