package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/channel/mcpcall"
	"example.com/yett/internal/cli/termcard"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/wire"
)

// toolChoices name the tools that the person classes for themselves.
type toolChoices map[profile.Class]*[]string

func toolsCommand(a *app) *cobra.Command {
	var pinnedOnly bool
	choices := toolChoices{}
	cmd := &cobra.Command{
		Use: "tools NAME", Short: "Review the tools of an MCP server, and accept what has changed", Args: cobra.ExactArgs(1),
		Long: `Ask an MCP server for its tools, show how they differ from those that were accepted,
and offer to accept them. Until then, agents cannot use a new or changed tool. A stdio
server's own code is copied anew, so this is also how to update it.

One card for the session covers the read-only tools. A tool that asks has a card for each
call, which can allow that tool for the session. One that always asks cannot be so allowed.`,
		Example: "  yett credential tools linear\n  yett credential tools linear --pinned\n  yett credential tools linear --read-only search,get_issue",
		RunE: func(cmd *cobra.Command, args []string) error {
			held, err := a.credential(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if pinnedOnly {
				return a.print(append([]credential.Tool{}, held.Tools...), func(w io.Writer) { showTools(w, nil, held.Tools, false) })
			}
			if held, err = a.reviewTools(cmd.Context(), held, choices); err != nil {
				return err
			}
			return a.say(held, "%s has %s, as accepted.", held.Name, plural(len(held.Tools), "tool"))
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&pinnedOnly, "pinned", false, "only list the tools as they were accepted")
	choices[profile.Routine] = flags.StringSlice("read-only", nil, "let the session's card cover `TOOL`")
	choices[profile.Bounded] = flags.StringSlice("ask", nil, "ask about calls of `TOOL`")
	choices[profile.HighImpact] = flags.StringSlice("always-ask", nil, "ask about every call of `TOOL`")
	for _, choice := range []string{"read-only", "ask", "always-ask"} {
		cmd.MarkFlagsMutuallyExclusive("pinned", choice)
	}
	return cmd
}

// reviewTools shows what a server offers now, and pins that if the person agrees.
func (a *app) reviewTools(ctx context.Context, held wire.Credential, choices toolChoices) (wire.Credential, error) {
	if err := a.signIn(ctx, true); err != nil {
		return held, err
	}
	a.note("Asking %s for its tools.", held.Name)
	listing, err := call(ctx, a, wire.ListTools, wire.Named{Name: held.Name})
	if err != nil {
		return held, err
	}
	next := listing.Credential
	if err := choices.apply(next); err != nil {
		return held, err
	}
	changed := !slices.EqualFunc(held.Tools, next.Tools, func(x, y credential.Tool) bool { return reflect.DeepEqual(x, y) })
	if !changed && maps.Equal(held.Options, next.Options) {
		return held, nil
	}
	showTools(a.stderr, held.Tools, next.Tools, len(held.Tools) > 0)
	for _, note := range listing.Notes {
		a.note("%s", note)
	}
	if changed || len(listing.Notes) > 0 {
		if err := a.agree("The server wrote these words, and your agents will read them. Accept?"); err != nil {
			return held, err
		}
	}
	return call(ctx, a, wire.EditCredential, next)
}

func (choices toolChoices) apply(c credential.Credential) error {
	chosen := map[string]bool{}
	for class, names := range choices {
		for _, name := range *names {
			at := slices.IndexFunc(c.Tools, func(t credential.Tool) bool { return t.Name == name })
			if at < 0 || chosen[name] {
				return usagef("%s has no tool %q, or it is named twice", c.Name, name)
			}
			c.Tools[at].Class, chosen[name] = string(class), true
		}
	}
	return nil
}

// showTools lists tools, each with all that it says to a model in words. Against pins, it
// lists only what differs, and how.
func showTools(w io.Writer, pinned, offered []credential.Tool, compare bool) {
	s := sheet(w)
	find := func(tools []credential.Tool, name string) int {
		return slices.IndexFunc(tools, func(t credential.Tool) bool { return t.Name == name })
	}
	for _, t := range offered {
		heading := t.Name + ": " + mcpcall.ClassWords(t)
		at := find(pinned, t.Name)
		if at < 0 {
			if compare {
				heading = "NEW " + heading
			}
			s.Text(heading)
			s.Quote("", toolText(t))
		} else if old := pinned[at]; len(old.Differences(t)) > 0 {
			s.Text("CHANGED " + heading)
			showChange(s, old, t)
		} else if old.Class != t.Class {
			s.Text(heading + " (was: " + mcpcall.ClassWords(old) + ")")
		}
	}
	for _, t := range pinned {
		if find(offered, t.Name) < 0 {
			s.Text("GONE " + t.Name)
		}
	}
	fmt.Fprint(w, s.String())
}

// toolText has a tool's description, and a line for each of its arguments.
func toolText(t credential.Tool) string {
	var schema struct {
		Properties map[string]struct{ Description string }
	}
	_ = json.Unmarshal(t.InputSchema, &schema) // What cannot be read as this is in --json.
	text := cmp.Or(strings.TrimSpace(t.Description), t.Title)
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		text += "\n" + strings.TrimSuffix("- "+name+": "+schema.Properties[name].Description, ": ")
	}
	return text
}

func showChange(s *termcard.Sheet, old, t credential.Tool) {
	before, after := definitionLines(old), definitionLines(t)
	only := func(these, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) }), "\n")
	}
	s.Row("In its", strings.Join(old.Differences(t), " and "))
	s.Quote("Was", only(before, after))
	s.Quote("Now", only(after, before))
}

// definitionLines gives all of a definition in lines that can be compared: its text, and
// each value in its schemas after the path that leads there.
func definitionLines(t credential.Tool) []string {
	lines := strings.Split(t.Title+"\n"+t.Description, "\n")
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		var members map[string]json.RawMessage
		if json.Unmarshal(value, &members) != nil || len(members) == 0 {
			lines = append(lines, path+": "+string(bytes.TrimSpace(value)))
		}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			walk(path+"."+name, members[name])
		}
	}
	walk("input", t.InputSchema)
	walk("output", t.OutputSchema)
	return lines
}
