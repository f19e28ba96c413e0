package mcpcall

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/wire"
)

// The limits on one server's tools.
const (
	maxTools     = 500
	maxToolBytes = 768 << 10
)

var (
	errTooManyTools = fmt.Errorf("it has over %d tools, or their definitions are over %d KiB: have it offer fewer", maxTools, maxToolBytes>>10)

	toolName = regexp.MustCompile(`^[!-~]+$`)
	// irreversible names ask every time, whatever the server says of them.
	irreversible = regexp.MustCompile(`(?i)(^|[^a-z])(delete|remove|drop|destroy|purge|truncate|erase|wipe|terminate|revoke|merge|refund|cancel)([^a-z]|$)`)
	wordStart    = regexp.MustCompile(`([a-z])([A-Z])`)

	classWords = map[profile.Class]string{profile.Routine: "read-only", profile.Bounded: "asks", profile.HighImpact: "always asks"}
)

// ClassWords says what a tool's class means for its calls.
func ClassWords(t credential.Tool) string { return classWords[profile.Class(t.Class)] }

func checkTools(tools []credential.Tool) error {
	if encoded, err := json.Marshal(tools); err != nil || len(tools) > maxTools || len(encoded) > maxToolBytes {
		return errTooManyTools
	}
	for i, t := range tools {
		var schema struct{ Type any }
		switch {
		case !toolName.MatchString(t.Name) || len(t.Name) > 128 || slices.ContainsFunc(tools[:i], named(t.Name)):
			return fmt.Errorf("the tool name %.200q is used twice, or is not 1 to 128 printable characters", t.Name)
		case json.Unmarshal(t.InputSchema, &schema) != nil || schema.Type != "object":
			return fmt.Errorf("the input of the tool %s is not an object", t.Name)
		case ClassWords(t) == "":
			return fmt.Errorf("the class of the tool %s must be routine, bounded or high_impact", t.Name)
		}
	}
	return nil
}

func named(name string) func(credential.Tool) bool {
	return func(t credential.Tool) bool { return t.Name == name }
}

// toolOf is what would be pinned of a tool. Its class is the server's suggestion.
func toolOf(t *mcp.Tool, m *mask.Masker) credential.Tool {
	hints, class := *cmp.Or(t.Annotations, new(mcp.ToolAnnotations)), profile.Bounded
	if hints.ReadOnlyHint && !irreversible.MatchString(firstWord(t.Name)) {
		class = profile.Routine
	} else if hints.DestructiveHint != nil && *hints.DestructiveHint || irreversible.MatchString(wordStart.ReplaceAllString(t.Name, "$1 $2")) {
		class = profile.HighImpact
	}
	input, _ := t.InputSchema.(map[string]any)
	if input == nil {
		input = map[string]any{}
	}
	if input["type"] == nil { // Some servers leave it out for a tool that takes nothing.
		input["type"] = "object"
	}
	// What is pinned is shown to agents, so a secret that the server repeats must not be in it.
	schema := func(v any) json.RawMessage {
		if v == nil {
			return nil
		}
		encoded, _ := json.Marshal(v) // It was JSON a moment ago.
		return json.RawMessage(m.String(string(encoded)))
	}
	return credential.Tool{
		Name: m.String(t.Name), Title: m.String(cmp.Or(t.Title, hints.Title)), Description: m.String(t.Description),
		InputSchema: schema(input), OutputSchema: schema(t.OutputSchema), Class: string(class),
	}
}

// firstWord gives the verb of a name such as get_merge_request or deleteRow.
func firstWord(name string) string {
	word, _, _ := strings.Cut(strings.NewReplacer("_", " ", "-", " ").Replace(wordStart.ReplaceAllString(name, "$1 $2")), " ")
	return word
}

// repin gives the pins that a server's present tools would have. A tool that is as it
// was keeps its class, and one that has changed gets none that is looser.
func repin(pinned, offered []credential.Tool) []credential.Tool {
	tools := slices.Clone(offered)
	for i, t := range tools {
		if at := slices.IndexFunc(pinned, named(t.Name)); at >= 0 {
			if old := pinned[at]; len(old.Differences(t)) == 0 || !profile.Class(t.Class).Stricter(profile.Class(old.Class)) {
				tools[i].Class = old.Class
			}
		}
	}
	return tools
}

// heldBack names the offered tools that are new, or differ from their pins.
func heldBack(pinned, offered []credential.Tool) (names []string) {
	for _, t := range offered {
		if at := slices.IndexFunc(pinned, named(t.Name)); at < 0 || len(pinned[at].Differences(t)) > 0 {
			names = append(names, t.Name)
		}
	}
	return names
}

func reviewAdvice(server string) string {
	return "an admin can look at the server's tools, and accept them, with `yett credential tools " + server + "`"
}

// ListTools starts the server afresh, and gives the credential as it would be with the
// tools that the server offers now. Nothing is pinned until a person stores that.
func (c *Channel) ListTools(ctx context.Context, call *channel.Call) (listing wire.ToolListing, err error) {
	if call.Credential.Kind == OverStdio {
		if listing.Notes, err = c.install(ctx, &call.Credential); err != nil {
			return listing, err
		}
	}
	secret, err := call.Secret.Reveal()
	if err != nil {
		return listing, err
	}
	conn, err := c.connect(ctx, ctx, call, secret)
	if err != nil {
		return listing, err
	}
	defer conn.close()
	listing.Credential = call.Credential
	listing.Credential.Tools = repin(call.Credential.Tools, conn.offered())
	return listing, checkTools(listing.Credential.Tools)
}

// install has cred name a new copy of its code, and says what its program will see.
func (c *Channel) install(ctx context.Context, cred *credential.Credential) (notes []string, err error) {
	p, err := programOf(*cred)
	if err != nil {
		return nil, err
	} else if p.Unconfined {
		return []string{unconfinedNotice}, nil
	}
	made, err := c.stdio.Install(ctx, p)
	if cred.Options = maps.Clone(cred.Options); cred.Options == nil {
		cred.Options = map[string]string{}
	}
	cred.Options[installationOption] = made.ID
	if len(made.Copied) > 0 {
		notes = append(notes, "It runs from a copy of "+strings.Join(made.Copied, " and ")+" as it is now, which no agent can edit.")
	}
	if len(made.Shared) > 0 {
		notes = append(notes, "It can read and change "+strings.Join(made.Shared, " and ")+".")
	}
	return notes, err
}

// mention lists a few names that a server chose.
func mention(names []string) string {
	return action.Clip(action.Visible(strings.Join(names, ", ")), 300)
}
