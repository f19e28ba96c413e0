package grpcwire

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

const maxDepth = 16

// Show puts each message of a body on a line, with its fields by number, as
// `protoc --decode_raw` does. It returns nothing if any is not plain protobuf.
func Show(body []byte) (lines []string) {
	for len(body) > 0 {
		if len(body) < PrefixSize || body[0] != 0 {
			return nil
		}
		size, rest := int(binary.BigEndian.Uint32(body[1:])), body[PrefixSize:]
		if size > len(rest) {
			return nil
		}
		line, ok := showMessage(rest[:size], 0)
		if !ok {
			return nil
		}
		lines, body = append(lines, line), rest[size:]
	}
	return lines
}

// ShowMessage is Show for one message with no prefix.
func ShowMessage(message []byte) (_ string, ok bool) { return showMessage(message, 0) }

func showMessage(message []byte, depth int) (_ string, ok bool) {
	var fields []string
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 || kind == protowire.StartGroupType || depth > maxDepth {
			return "", false
		}
		_, _, tag := protowire.ConsumeTag(message)
		fields, message = append(fields, fmt.Sprintf("%d: %s", number, showValue(kind, message[tag:size], depth))), message[size:]
	}
	return "{" + strings.Join(fields, ", ") + "}", true
}

func showValue(kind protowire.Type, value []byte, depth int) string {
	switch kind {
	case protowire.VarintType:
		n, _ := protowire.ConsumeVarint(value)
		return strconv.FormatInt(int64(n), 10)
	case protowire.BytesType:
		content, _ := protowire.ConsumeBytes(value)
		if utf8.Valid(content) && !strings.ContainsFunc(string(content), unicode.IsControl) {
			return strconv.Quote(string(content))
		}
		if inner, ok := showMessage(content, depth+1); ok {
			return inner
		}
		return strconv.Quote(string(content))
	}
	return fmt.Sprintf("bytes %x", value) // A float or a fixed integer: only the schema says which.
}
