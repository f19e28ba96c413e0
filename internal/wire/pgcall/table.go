package pgcall

import (
	"encoding/binary"
	"encoding/json"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

// HeaderSize is the length of a message's type and size.
const HeaderSize = 5

// BodySize reads the header of a message.
func BodySize(header []byte) int { return int(binary.BigEndian.Uint32(header[1:])) - 4 }

// Page reads a script's output, which may be cut short. It gives the rows of the
// last statement that returned any, from the row at offset, in about size bytes of JSON.
func Page(output []byte, offset int64, size int) (columns []string, rows [][]any, nextOffset int64) {
	columns, rows = []string{}, [][]any{}
	var fields pgproto3.RowDescription
	var seen, used int64
	for len(output) >= HeaderSize && BodySize(output) >= 0 && BodySize(output) <= len(output)-HeaderSize {
		kind, body := output[0], output[HeaderSize:][:BodySize(output)]
		output = output[HeaderSize+len(body):]
		switch kind {
		case 'T', 'H':
			columns, rows, seen, used, nextOffset = []string{}, [][]any{}, 0, 0, 0
			if kind == 'H' || fields.Decode(body) != nil { // COPY TO STDOUT gives lines.
				fields.Fields = []pgproto3.FieldDescription{{Name: []byte("line")}}
			}
			for _, field := range fields.Fields {
				columns = append(columns, string(field.Name))
			}
		case 'D', 'd':
			seen++
			switch {
			case seen <= offset || nextOffset > 0:
			case used > 0 && used+int64(len(body)) > int64(size):
				nextOffset = seen - 1
			default:
				rows, used = append(rows, row(kind, body, fields.Fields)), used+int64(len(body))
			}
		}
	}
	return columns, rows, nextOffset
}

func row(kind byte, body []byte, fields []pgproto3.FieldDescription) []any {
	var r pgproto3.DataRow
	if kind == 'd' || r.Decode(body) != nil || len(r.Values) != len(fields) {
		return []any{strings.TrimSuffix(string(body), "\n")}
	}
	values := make([]any, len(r.Values))
	for i, text := range r.Values {
		values[i] = value(text, fields[i].DataTypeOID)
	}
	return values
}

// The types that have a JSON form of their own.
const (
	boolType, int8Type, int2Type, int4Type      = 16, 20, 21, 23
	jsonType, float4Type, float8Type, jsonbType = 114, 700, 701, 3802
)

// value gives a string for whatever a reader of JSON might round.
func value(text []byte, oid uint32) any {
	const exactDigits = 15
	switch {
	case text == nil:
		return nil
	case oid == boolType:
		return string(text) == "t"
	case oid == int2Type, oid == int4Type, oid == int8Type && len(text) <= exactDigits,
		oid == float4Type, oid == float8Type, oid == jsonType, oid == jsonbType:
		if json.Valid(text) {
			return json.RawMessage(text)
		}
	}
	return string(text)
}
