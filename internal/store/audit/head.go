package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headOrigin is a head's first line. Its number is the version of the format.
const headOrigin = "yett log head 1\n"

// A Hash is a SHA-256 digest. In JSON it is base64.
type Hash [sha256.Size]byte

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return base64.StdEncoding.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	var buf [len(h) + 1]byte
	b, err := base64.StdEncoding.AppendDecode(buf[:0], text)
	if err != nil || len(b) != len(h) {
		return errors.New("malformed hash")
	}
	*h = Hash(b)
	return nil
}

// link is the chain hash of a block, given that of the one before.
func link(previous Hash, index uint64, sealed []byte) (next Hash) {
	var number [8]byte
	binary.BigEndian.PutUint64(number[:], index)
	h := sha256.New()
	h.Write(previous[:])
	h.Write(number[:])
	h.Write(sealed)
	h.Sum(next[:0])
	return next
}

// A Position is the log as it stood after record number Size.
type Position struct {
	Size  uint64 `json:"size"`
	Chain Hash   `json:"chain"`
}

// Position returns the log's position after b.
func (b Block) Position() Position { return Position{b.Index, b.Chain} }

// A Head is what the vault's key vouches for at each commit.
type Head struct {
	Position
	Epoch uint64 `json:"epoch"`
	// Archived is the position up to which records were moved to archives.
	Archived Position `json:"archived,omitzero"`
	// Config and Live are digests of the store's two sets of rows.
	Config Hash `json:"config,omitzero"`
	Live   Hash `json:"live,omitzero"`
	// Recipient is the public key to which a locked gateway seals records.
	Recipient []byte `json:"recipient"`
	// Keys ends with the one that signed. The note has it, after the JSON.
	Keys Lineage `json:"-"`
	// Adoptions counts the times that an admin accepted damage, and Adopted
	// lists the records concerned, in order.
	Adoptions uint64     `json:"adoptions,omitempty"`
	Adopted   []Adoption `json:"adopted,omitempty"`
	// Restored is when the log was last restored from a backup, in Unix milliseconds.
	Restored int64 `json:"restored,omitempty"`
}

// ofArchive reports whether h was signed for an archive, which has no rows.
func (h Head) ofArchive() bool { return h.Config == Hash{} }

// An Adoption pins damaged records as they were found: Digest covers them and
// the chain before them, and the chain goes on from Chain.
type Adoption struct {
	Range
	Digest Hash `json:"digest"`
	Chain  Hash `json:"chain"`
}

// SignHead fills in h's Recipient and Keys, and returns h as a signed note.
func (k *Keys) SignHead(h *Head) string {
	h.Recipient, h.Keys = k.public, k.lineage
	body, err := json.Marshal(h)
	check(err)
	return k.sign(headOrigin, string(body))
}

// A Checkpoint is a signed head and the key that verifies it.
type Checkpoint struct {
	Key  string `json:"key"`
	Head string `json:"head"`
	// others are those that were saved in the same file, in order of size.
	others *[]Position
}

// Open checks the signature and returns the head.
func (c Checkpoint) Open() (Head, error) {
	text, keys, err := openNote(c.Head, c.Key)
	if err != nil {
		return Head{}, err
	}
	h := Head{Keys: keys}
	body, ok := strings.CutPrefix(text, headOrigin)
	if !ok || json.Unmarshal([]byte(body), &h) != nil {
		return Head{}, errors.New("the signed note is not a head that this version of Yett can read")
	}
	return h, nil
}

// asText undoes what editors and shells do to a saved file: a byte order mark,
// or UTF-16.
func asText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ParseCheckpoint reads a saved checkpoint, bare or as a webhook's body, and
// checks its signature. Of several in one file, which must share a key, it returns
// the furthest. Verify holds the log to the others too, since a log that was
// rolled back may have grown past them again.
func ParseCheckpoint(data []byte) (Checkpoint, error) {
	var best Checkpoint
	var size uint64
	var all []Position
	for dec, n := json.NewDecoder(asText(bytes.NewReader(data))), 1; ; n++ {
		var saved struct {
			Checkpoint
			Data Checkpoint `json:"data"`
		}
		err := dec.Decode(&saved)
		if errors.Is(err, io.EOF) && n > 1 {
			if len(all) > 1 {
				slices.SortFunc(all, func(a, b Position) int { return cmp.Compare(a.Size, b.Size) })
				best.others = &all
			}
			return best, nil
		}
		c := cmp.Or(saved.Checkpoint, saved.Data)
		if err != nil || c.Key == "" || c.Head == "" {
			return Checkpoint{}, fmt.Errorf("entry %d of the file is not a checkpoint: save one with `yett audit checkpoint`", n)
		}
		h, err := c.Open()
		if err != nil {
			return Checkpoint{}, fmt.Errorf("checkpoint %d of the file was changed: %w", n, err)
		}
		if n > 1 && c.Key != best.Key {
			return Checkpoint{}, fmt.Errorf("checkpoint %d of the file is under another key than those before it: keep one log's checkpoints to a file", n)
		}
		if all = append(all, h.Position); h.Size >= size {
			best, size = c, h.Size
		}
	}
}
