//go:build linux

// Bench times the real binary, with audit, masking and the sandbox at their defaults,
// beside the same tools without it. It prints the tables of docs/performance.md.
//
//	go run ./tools/bench             everything
//	go run ./tools/bench git ssh     some groups
//
// Everything stays on loopback. A group whose programs are missing is skipped.
package main

import (
	"flag"
	"log"
	"os"
	"slices"
	"time"
)

var (
	yettAt  = flag.String("yett", "", "measure this binary, and do not build one")
	only    = flag.String("only", "", "measure only the rows that contain this text, as for a profile")
	rounds  = flag.Int("rounds", 5, "the least number of turns that each side takes")
	length  = flag.Duration("length", time.Second, "how long a turn under load lasts")
	logSize = flag.Int("records", 1_000_000, "how large the log grows")
	cpu     = flag.Bool("cpu", false, "also print the CPU time of the gateway and of `yett run`")
)

type group struct {
	name    string
	measure func(*rig)
}

var groups = []group{
	{"calls", calls}, {"transfers", transfers}, {"git", git}, {"ssh", ssh}, {"sql", sql}, {"kubectl", kubectl}, {"mcp", mcp}, {"upstream", upstream},
	{"remote", remote}, {"nodes", nodes}, {"start", starts}, {"store", store},
}

// roles are what this program is when it starts itself, each in a process of its own.
var roles = map[string]func(args []string){"-target": serveTarget, "-floor": serveFloor, "-load": obey, "-fill": fill, "-sql": querySQL, "-mcp": serveMCP}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(groups, func(g group) bool { return g.name == name }) {
			log.Fatalf("there is no group %q: see tools/bench/main.go", name)
		}
	}
	began, r := time.Now(), new(rig)
	r.within("setting up", func() {
		r.prepare()
		heading("", "Without Yett", "With Yett", "Ratio", "Target")
		for _, g := range groups {
			if flag.NArg() == 0 || slices.Contains(flag.Args(), g.name) {
				r.within(g.name, func() { g.measure(r) })
			}
		}
	})
	log.Printf("\nThat took %s.", time.Since(began).Round(time.Second))
	if r.faults > 0 {
		os.Exit(1)
	}
}

// check panics rather than exits, so that clean-up stops the children.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
