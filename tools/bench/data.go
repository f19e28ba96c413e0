//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// goSource is Go's own source, which serves as a real project and as real text.
func (r *rig) goSource() string {
	return filepath.Join(strings.TrimSpace(string(output(r.command(nil, "go", "env", "GOROOT")))), "src")
}

// writeJSON makes a file in the work folder, unless it is there: about size bytes of
// records like an issue tracker's, of which the first holds the secret.
func (r *rig) writeJSON(name string, size int) {
	path := filepath.Join(r.work, name)
	if _, err := os.Stat(path); err == nil {
		return
	}
	text := strings.Split(string(must(os.ReadFile(filepath.Join(r.goSource(), "net", "http", "server.go")))), "\n")
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The data must be the same in each run.
	var records []byte
	for len(records) < min(size, 5_000_000) {
		id, line := random.IntN(1e9), random.IntN(len(text)-12)
		records = append(append(records, ','), must(json.Marshal(map[string]any{
			"id": id, "sha": fmt.Sprintf("%016x%016x%08x", random.Uint64(), random.Uint64(), random.Uint32()),
			"url": fmt.Sprintf("https://example.com/repos/acme/shop/issues/%d?q=is%%3Aopen", id), "state": "open",
			"created_at": time.Unix(int64(id), 0).UTC(), "title": text[line], "body": strings.Join(text[line:line+12], "\n"),
		}))...)
	}
	file := must(os.Create(path))
	defer file.Close()
	must(fmt.Fprintf(file, `[{"echo":%q}`, token))
	for range max(1, (size+len(records)/2)/len(records)) {
		must(file.Write(records))
	}
	must(file.WriteString("]"))
}
