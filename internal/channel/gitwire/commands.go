package gitwire

import (
	"bufio"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/lazyregexp"
)

const (
	maxRefs    = 10_000
	maxOptions = 100
	// maxCommands bounds everything that comes before the pack, in bytes.
	maxCommands = 4 << 20
)

// ReadCommands reads a push up to its pack: the ref commands and, if the client
// announces them, its push options. raw is every byte consumed. A lone flush
// gives no refs. PossiblyForced is set on each ref that would move, since only
// the pack can show otherwise.
//
// It accepts only what git itself sends, and so nothing that a server might
// read as other commands than those returned.
func ReadCommands(r *bufio.Reader) (raw []byte, refs []action.RefUpdate, capabilities []string, err error) {
	c, err := readCommands(r)
	return c.raw, c.refs, c.capabilities, err
}

func readCommands(r *bufio.Reader) (commandReader, error) {
	c := commandReader{r: r, seen: map[string]bool{}}
	if err := c.read(); err != nil {
		return commandReader{}, fmt.Errorf("reading the push's ref commands: %w", err)
	}
	return c, nil
}

type commandReader struct {
	r            *bufio.Reader
	raw          []byte
	refs         []action.RefUpdate
	capabilities []string
	options      []string
	seen         map[string]bool
}

// next returns the payload of a packet, or "" for a flush.
func (c *commandReader) next() (string, error) {
	p, err := readPacket(c.r)
	if err != nil {
		return "", cutShort(err)
	}
	if c.raw = append(c.raw, p...); len(c.raw) > maxCommands {
		return "", fmt.Errorf("they are larger than %d MiB; push fewer refs at a time", maxCommands>>20)
	}
	return p[len(flush):], nil
}

// Both hashes that git knows, in the lower case that it writes.
const objectID = `(?:[0-9a-f]{40}|[0-9a-f]{64})`

var (
	shallowLine = lazyregexp.New(`^shallow ` + objectID + `$`)
	commandLine = lazyregexp.New(`^(` + objectID + `) (` + objectID + `) (refs/[^\x00-\x20\x7f~^:?*\[\\]+)$`)
	// badRefName is the rest of git-check-ref-format's rules.
	badRefName = regexp.MustCompile(`\.\.|//|/\.|@\{|\.lock(/|$)|[./]$`)
)

func (c *commandReader) read() error {
	for signed := false; ; {
		payload, err := c.next()
		if err != nil {
			return err
		}
		if payload == "" {
			return c.readOptions()
		}
		line, capabilities, announces := strings.Cut(strings.TrimSuffix(payload, "\n"), "\x00")
		first := len(c.refs) == 0
		if announces {
			c.capabilities = strings.Fields(capabilities)
		}
		switch {
		case signed, announces && (!first || strings.ContainsAny(capabilities, "\x00\n")):
			return errors.New("a packet is out of place")
		case first && !announces && shallowLine().MatchString(line):
		case first && line == "push-cert":
			signed, err = true, c.readCertificate()
		default:
			err = c.add(line)
		}
		if err != nil {
			return err
		}
	}
}

func (c *commandReader) add(line string) error {
	digits := 40
	if slices.Contains(c.capabilities, "object-format=sha256") {
		digits = 64
	}
	parts := commandLine().FindStringSubmatch(line)
	switch {
	case parts == nil || len(parts[1]) != digits || len(parts[2]) != digits:
		return errors.New("one is not of the form OLD NEW refs/NAME")
	case badRefName.MatchString(parts[3]) || len(parts[3]) > 4096:
		return errors.New("one names a ref that git does not allow")
	case c.seen[parts[3]]:
		return errors.New("two name the same ref")
	case len(c.refs) == maxRefs:
		return fmt.Errorf("there are more than %d; push fewer refs at a time", maxRefs)
	}
	c.seen[parts[3]] = true
	orNone := func(id string) string {
		if strings.Trim(id, "0") == "" {
			return ""
		}
		return id
	}
	ref := action.RefUpdate{Name: parts[3], Old: orNone(parts[1]), New: orNone(parts[2])}
	ref.PossiblyForced = ref.Old != "" && ref.New != "" && ref.Old != ref.New
	c.refs = append(c.refs, ref)
	return nil
}

var signatureStart = regexp.MustCompile(`^-----BEGIN (PGP SIGNATURE|PGP MESSAGE|SIGNED MESSAGE|SSH SIGNATURE)-----$`)

// readCertificate reads a signed push. git takes as commands the lines between
// the first blank one and the last that starts a signature, however they are
// cut into packets. So each packet must be one line, and there one signature.
func (c *commandReader) readCertificate() error {
	const header, commands, signature = 0, 1, 2
	for part := header; ; {
		payload, err := c.next()
		if err != nil {
			return err
		}
		line, whole := strings.CutSuffix(payload, "\n")
		switch {
		case line == "push-cert-end" && whole && part == signature && len(c.refs) > 0:
			return nil
		case !whole, len(payload) >= 4096, strings.ContainsAny(line, "\x00\n"), line == "push-cert-end",
			part != commands && strings.HasPrefix(line, "-----BEGIN"):
			return errors.New("the push certificate is malformed")
		case part == header && line == "", part == commands && signatureStart.MatchString(line):
			part++
		case part == commands:
			if err := c.add(line); err != nil {
				return err
			}
		}
	}
}

func (c *commandReader) readOptions() error {
	for slices.Contains(c.capabilities, "push-options") {
		option, err := c.next()
		if err != nil || option == "" {
			return err
		}
		if c.options = append(c.options, strings.TrimSuffix(option, "\n")); len(c.options) > maxOptions {
			return fmt.Errorf("there are more than %d push options", maxOptions)
		}
	}
	return nil
}
