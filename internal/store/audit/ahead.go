package audit

const (
	handfulBytes = 256 << 10
	// handfuls are in use at once: one being filled, one waiting, one being read.
	handfuls = 3
)

// A handful is some records, and the memory that their sealed bytes share.
type handful struct {
	records []Block
	sealed  []byte
}

// ReadAhead runs fetch on another core, since fetching a record costs at least as
// much as checking it, and passes the records to add in order. Neither side may
// keep a record's Sealed.
func ReadAhead(fetch func(add func(Block)) error, add func(Block)) (err error) {
	full, empty := make(chan *handful, handfuls), make(chan *handful, handfuls)
	for range handfuls {
		empty <- new(handful)
	}
	go func() {
		defer close(full)
		h := <-empty
		err = fetch(func(r Block) {
			start := len(h.sealed)
			h.sealed = append(h.sealed, r.Sealed...)
			r.Sealed = h.sealed[start:len(h.sealed):len(h.sealed)]
			if h.records = append(h.records, r); len(h.sealed)+len(h.records)*len(r.Chain) >= handfulBytes {
				full <- h
				h = <-empty
			}
		})
		full <- h
	}()
	for h := range full {
		for _, r := range h.records {
			add(r)
		}
		h.records, h.sealed = h.records[:0], h.sealed[:0]
		empty <- h
	}
	return err
}
