package knownclient

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

const bom = "\ufeff"

// An Extent says how much had to be made for Yett's entry, so that taking it out
// can leave the file as it was.
type Extent string

// The extents, each of which includes the one before.
const (
	Entry   Extent = "entry"
	Section Extent = "section"
	File    Extent = "file"
)

// A format edits one kind of settings, and leaves every other byte alone.
type format interface {
	// add gives no Extent if the content already has a server of Yett's name.
	add(content string, command []string) (string, Extent, error)
	// remove also reports whether what is left says nothing.
	remove(content string, made Extent) (rest string, blank bool, err error)
	// servers gives each server's entry, by its project, which is "" for all, and its name.
	servers(content string) map[string]object
	removeServer(content string, s Server) (string, error)
}

// A Change is one to a client's settings that has not been made yet.
type Change struct {
	Path string
	// Before and After are the same if there is nothing to do.
	Before, After string
	// Made is what a connection adds. Delete says that the file is to go.
	Made   Extent
	Delete bool
}

// Connect plans to have c start command as an MCP server. A server that already
// has Yett's name is left as it is.
func (c *Client) Connect(home string, command []string) (Change, error) {
	change, found, err := c.read(home)
	if err == nil {
		change.After, change.Made, err = c.format.add(change.Before, command)
	}
	if err != nil {
		return change, fmt.Errorf("%s: %w", change.Path, err)
	}
	if !found {
		change.Made = File
	}
	return change, nil
}

// Disconnect plans to take out what Connect made.
func (c *Client) Disconnect(home string, made Extent) (Change, error) {
	if c == gemini {
		made = File // It is Yett's own, whether setup or run wrote it.
	}
	change, found, err := c.read(home)
	var blank bool
	if err == nil && found && made != "" {
		change.After, blank, err = c.format.remove(change.Before, made)
	}
	if err != nil {
		return change, fmt.Errorf("%s: %w", change.Path, err)
	}
	if blank && made == File {
		change.After, change.Delete = "", true
	}
	return change, nil
}

func (c *Client) read(home string) (change Change, found bool, err error) {
	change.Path = c.settings(home)
	content, err := os.ReadFile(change.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return change, false, nil
	}
	change.Before, change.After = string(content), string(content)
	return change, true, err
}

// Names reports whether the settings, as they stand, have each word of command.
func (c Change) Names(command []string) bool {
	return !slices.ContainsFunc(command, func(word string) bool { return !strings.Contains(c.Before, compact(word)) })
}

// Edit gives the text that the change takes out and puts in. It has nothing of
// the rest of the file, which may hold another server's key.
func (c Change) Edit() (removed, added string) {
	before, after := c.Before, c.After
	shared := min(len(before), len(after))
	var start, end int
	for start < shared && before[start] == after[start] {
		start++
	}
	for end < shared && before[len(before)-1-end] == after[len(after)-1-end] {
		end++
	}
	// Where the two overlap the change could be placed anywhere in between: prefer a line's start.
	if earliest := shared - end; earliest < start {
		start = max(earliest, strings.LastIndexByte(before[:start], '\n')+1)
		end = shared - start
	}
	return before[start : len(before)-end], after[start : len(after)-end]
}

// withLineEndsOf gives text the line ends that content has.
func withLineEndsOf(content, text string) string {
	if strings.Contains(content, "\r\n") {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}
