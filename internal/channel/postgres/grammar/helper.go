package grammar

import (
	"encoding/gob"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// The parser is WebAssembly that takes 280 MiB to compile, and that deep nesting
// can crash. So it runs in a helper: this same program, started under helperName.
const helperName = "yett-sql-parser"

const (
	// patience bounds one parse, the first of which includes compiling the parser.
	patience = time.Minute
	// maxCached bounds the bytes of SQL whose statements are remembered.
	maxCached = 4 << 20
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == helperName {
		serve()
		os.Exit(0)
	}
}

// serve answers scripts until its input ends, as it does with its parent.
func serve() {
	classify("")
	debug.FreeOSMemory()
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var sql string
		if in.Decode(&sql) != nil || out.Encode(classify(sql)) != nil {
			return
		}
	}
}

// A Parser starts its helper when first used. The zero value is ready, and it is
// safe for concurrent use.
type Parser struct {
	// cacheMu is apart from mu so that a slow parse delays no known statement.
	cacheMu sync.Mutex
	cache   map[string][]Statement
	cached  int

	mu     sync.Mutex
	helper *exec.Cmd
	in     *gob.Encoder
	out    *gob.Decoder
}

// Parse gives a script's statements, of which there is at least one. Whatever
// goes wrong, the answer is a Write. The caller must not change the result.
func (p *Parser) Parse(sql string) []Statement {
	p.cacheMu.Lock()
	statements := p.cache[sql]
	p.cacheMu.Unlock()
	if statements != nil {
		return statements
	}
	statements, err := p.ask(sql)
	if err != nil {
		return unparsed(sql, "the parser failed")
	}
	p.cacheMu.Lock()
	defer p.cacheMu.Unlock()
	if p.cache == nil || p.cached > maxCached {
		p.cache, p.cached = map[string][]Statement{}, 0
	}
	const overhead = 200
	p.cache[sql] = statements
	p.cached += len(sql) + overhead*len(statements)
	return statements
}

// ParseAll is Parse for each of several scripts.
func (p *Parser) ParseAll(scripts []string) [][]Statement {
	all := make([][]Statement, len(scripts))
	for i, sql := range scripts {
		all[i] = p.Parse(sql)
	}
	return all
}

// Start gets the helper going ahead of need, since it takes a second or two.
func (p *Parser) Start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.helper == nil {
		_ = p.start() // Parse tries again.
	}
}

func (p *Parser) ask(sql string) (statements []Statement, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.helper == nil {
		if err := p.start(); err != nil {
			return nil, err
		}
	}
	process := p.helper.Process
	timer := time.AfterFunc(patience, func() { _ = process.Kill() })
	defer timer.Stop()
	if err = p.in.Encode(sql); err == nil {
		err = p.out.Decode(&statements)
	}
	if err != nil {
		p.stop()
	}
	return statements, err
}

func (p *Parser) start() error {
	self := "/proc/self/exe" // This still works once an upgrade has replaced the file.
	if runtime.GOOS != "linux" {
		self, _ = os.Executable() // Start reports an empty path.
	}
	helper := &exec.Cmd{Path: self, Args: []string{helperName}, Env: []string{}}
	in, inErr := helper.StdinPipe()
	out, outErr := helper.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := helper.Start(); err != nil {
		return err
	}
	p.helper, p.in, p.out = helper, gob.NewEncoder(in), gob.NewDecoder(out)
	return nil
}

func (p *Parser) stop() {
	if p.helper != nil {
		_ = p.helper.Process.Kill()
		_ = p.helper.Wait() // It reports the kill.
		p.helper = nil
	}
}

// Close stops the helper.
func (p *Parser) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
}
