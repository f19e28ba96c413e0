package grammar

import (
	"sync"
	"sync/atomic"
)

const (
	// maxCached bounds the bytes of SQL whose statements are remembered.
	maxCached = 4 << 20
	// Compiling pays once worthCompiling bytes have been parsed, and a script of
	// worthWaiting bytes is quicker even with the wait for that.
	worthCompiling, worthWaiting = 8 << 10, 64 << 10
)

// A Parser has two helpers. One interprets the parser, and starts in a moment. The other
// takes seconds to compile it, and is then over ten times as fast, so it takes over once
// there is much to parse. The zero Parser is ready, and it is safe for concurrent use.
type Parser struct {
	interpreted, compiled helper
	parsedBytes           atomic.Int64
	compiling             atomic.Bool

	mu     sync.Mutex
	cache  map[string][]Statement
	cached int
}

// Parse gives a script's statements, of which there is at least one. Whatever
// goes wrong, the answer is a Write. The caller must not change the result.
func (p *Parser) Parse(sql string) []Statement {
	p.mu.Lock()
	statements := p.cache[sql]
	p.mu.Unlock()
	if statements != nil {
		return statements
	}
	statements, err := p.ask(sql)
	if err != nil {
		return unparsed(sql, "it is nested too deeply, or the parser failed")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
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

func (p *Parser) ask(sql string) ([]Statement, error) {
	if !canInterpret || p.compiled.answered.Load() || len(sql) >= worthWaiting {
		return p.compiled.ask(sql)
	}
	if p.parsedBytes.Add(int64(len(sql))) >= worthCompiling && !p.compiling.Swap(true) {
		go p.compile()
	}
	statements, err := p.interpreted.ask(sql, interpretFlag)
	if p.compiled.answered.Load() { // The question may have started it anew.
		p.interpreted.retire()
	}
	return statements, err
}

func (p *Parser) compile() {
	if _, err := p.compiled.ask(""); err == nil {
		p.interpreted.retire()
	}
	p.parsedBytes.Store(0)
	p.compiling.Store(false)
}

// Close stops the helpers at once. The Parser can still be used.
func (p *Parser) Close() {
	for _, h := range []*helper{&p.interpreted, &p.compiled} {
		h.kill()
		h.retire()
	}
}
