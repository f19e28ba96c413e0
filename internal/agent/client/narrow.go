package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/itchyny/gojq"
)

const filterTimeout = 5 * time.Second

// A Filter is a jq program. It can read nothing but its input.
type Filter struct{ code *gojq.Code }

// NewFilter compiles a jq program.
func NewFilter(program string) (*Filter, error) {
	query, err := gojq.Parse(program)
	if err != nil {
		return nil, err
	}
	code, err := gojq.Compile(query)
	return &Filter{code}, err
}

// Narrow returns a copy of a whose body, or standard output, is what filter makes
// of each JSON value in it, one result to a line. The copy must be closed.
func (a *Answer) Narrow(ctx context.Context, filter *Filter) (*Answer, error) {
	a.mu.Lock()
	narrowed := &Answer{head: a.head}
	input, stderr := a.stdout.read(0, MaxAnswer), a.stderr.read(0, MaxAnswer)
	a.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, filterTimeout)
	defer cancel()
	if err := filter.run(ctx, input, narrowed.into(&narrowed.stdout)); err != nil {
		narrowed.Close()
		return nil, err
	}
	_, _ = narrowed.into(&narrowed.stderr).Write(stderr) // What does not fit is reported as truncated.
	return narrowed, nil
}

func (f *Filter) run(ctx context.Context, input []byte, to io.Writer) error {
	decoder, encoder := json.NewDecoder(bytes.NewReader(input)), json.NewEncoder(to)
	decoder.UseNumber()
	encoder.SetEscapeHTML(false)
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errors.New("the output is not JSON, or not all of it is there")
		}
		results := f.code.RunWithContext(ctx, value)
		for result, more := results.Next(); more; result, more = results.Next() {
			if err, failed := result.(error); failed {
				return fmt.Errorf("the filter failed: %.200w", err)
			}
			if err := encoder.Encode(result); err != nil {
				return err
			}
		}
	}
}
