package audit

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

const (
	exportFormat  = "yett-audit-export"
	exportVersion = 2
	// MaxLine is the longest line of an export: room for the largest block.
	MaxLine = 2 * MaxEntry
)

// exportHeader is an export's first line. The second is the signed head, as a
// Checkpoint, and each line after that is a Block.
type exportHeader struct {
	Format  string   `json:"format"`
	Version int      `json:"version"`
	End     Position `json:"end"`
}

// The fixed parts of a record's line, as Export writes it.
const (
	beforeIndex  = `{"index":`
	beforeChain  = `,"chain":"`
	beforeSealed = `","sealed":"`
	afterSealed  = `"}`
)

// Export writes the records of log after the given index as JSON Lines.
func Export(w io.Writer, log Log, after uint64) error {
	out := bufio.NewWriterSize(w, 64<<10)
	enc := json.NewEncoder(out)
	if err := errors.Join(enc.Encode(exportHeader{exportFormat, exportVersion, log.End}), enc.Encode(log.Checkpoint)); err != nil {
		return err
	}
	var line []byte
	err := log.Scan(after, func(r Block) {
		line = strconv.AppendUint(append(line[:0], beforeIndex...), r.Index, 10)
		line = base64.StdEncoding.AppendEncode(append(line, beforeChain...), r.Chain[:])
		line = base64.StdEncoding.AppendEncode(append(line, beforeSealed...), r.Sealed)
		line = append(line, afterSealed+"\n"...)
		_, _ = out.Write(line) // Flush reports the error
	})
	return errors.Join(err, out.Flush())
}

// VerifyExport is Verify for what Export wrote.
func VerifyExport(r io.Reader, cp *Checkpoint) (Report, error) {
	return scanExport(r, func(log Log) (Report, error) { return Verify(log, cp) })
}

// ReadExport passes an export's entries to each as it verifies them, so the
// report may find fault with what each has been given.
func (k *Keys) ReadExport(r io.Reader, each func(Entry)) (Report, error) {
	o := k.NewOpener(nil)
	return scanExport(r, func(log Log) (Report, error) {
		if log.Key != k.Verifier() {
			return Report{}, errors.New("this is not from this vault's log")
		}
		scan := log.Scan
		log.Scan = func(after uint64, add func(Block)) error {
			return scan(after, func(r Block) {
				add(r)
				o.Open(r, each)
			})
		}
		return Verify(log, nil)
	})
}

// scanExport gives verify the log in r, and adds to its report what is no record.
func scanExport(r io.Reader, verify func(Log) (Report, error)) (Report, error) {
	in := exportReader{lines: bufio.NewScanner(asText(r))}
	in.lines.Buffer(make([]byte, 64<<10), MaxLine)
	var header exportHeader
	if json.Unmarshal(in.next(), &header) != nil || header.Format != exportFormat {
		return Report{}, errors.Join(errors.New("this is not an audit export: make one with `yett audit export`"), in.err())
	}
	if header.Version < 1 || header.Version > exportVersion {
		return Report{}, fmt.Errorf("this export has format %d, and this Yett reads up to format %d: upgrade Yett", header.Version, exportVersion)
	}
	log := Log{End: header.End, Scan: func(_ uint64, add func(Block)) error { return ReadAhead(in.scan, add) }}
	if json.Unmarshal(in.next(), &log.Checkpoint) != nil {
		return Report{Problem: "the export's signed head is missing"}, in.err()
	}
	report, err := verify(log)
	if err == nil && in.garbled > 0 {
		problem := fmt.Sprintf("line %d is not a record", in.garbled)
		if !report.OK() {
			problem = report.Problem + "; " + problem
		}
		report.Problem, report.Proved = problem, []string{}
	}
	return report, err
}

type exportReader struct {
	lines   *bufio.Scanner
	line    int
	garbled int // the first line that should be a record and is not
}

// next returns the next line that is not blank, or nil at the end.
func (in *exportReader) next() []byte {
	for in.lines.Scan() {
		in.line++
		if line := bytes.TrimSpace(in.lines.Bytes()); len(line) > 0 {
			return line
		}
	}
	return nil
}

func (in *exportReader) err() error {
	if errors.Is(in.lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB, which no record is", in.line+1, MaxLine>>20)
	}
	return in.lines.Err()
}

func (in *exportReader) scan(add func(Block)) error {
	var r Block
	for line := in.next(); line != nil; line = in.next() {
		if parseRecord(line, &r) {
			add(r)
		} else if in.garbled == 0 {
			in.garbled = in.line
		}
	}
	return in.err()
}

// parseRecord reads a line into r, reusing r's buffer.
func parseRecord(line []byte, r *Block) bool {
	if parseAsWritten(line, r) {
		return true
	}
	*r = Block{}
	return json.Unmarshal(line, r) == nil && r.Index > 0
}

// parseAsWritten reads a line that no tool has respelled, several times faster
// than encoding/json does.
func parseAsWritten(line []byte, r *Block) bool {
	line, ok1 := bytes.CutPrefix(line, []byte(beforeIndex))
	line, ok2 := bytes.CutSuffix(line, []byte(afterSealed))
	index, line, ok3 := bytes.Cut(line, []byte(beforeChain))
	chain, sealed, ok4 := bytes.Cut(line, []byte(beforeSealed))
	if !ok1 || !ok2 || !ok3 || !ok4 || r.Chain.UnmarshalText(chain) != nil {
		return false
	}
	var err error
	if r.Index, err = strconv.ParseUint(string(index), 10, 64); err != nil || r.Index == 0 {
		return false
	}
	r.Sealed, err = base64.StdEncoding.AppendDecode(r.Sealed[:0], sealed)
	return err == nil
}
