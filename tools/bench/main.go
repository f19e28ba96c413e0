//go:build linux

// Bench measures the real binary, with audit and masking at their defaults.
//
//	go run ./tools/bench          calls under `yett run`, in turns with a bare reverse proxy
//	go run ./tools/bench -scale   a million records, against a tenth of that
//
// The target, the floor and the load are this program again, each in a process
// of its own. Everything stays on loopback, and every loop is bounded.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"time"
)

var (
	scale  = flag.Bool("scale", false, "measure how costs grow with the store")
	yettAt = flag.String("yett", "", "measure this binary, and do not build one")
	only   = flag.String("only", "", "measure only throughput, latency or download, as for a profile")
	rounds = flag.Int("rounds", 5, "how many turns each side takes")
	length = flag.Duration("length", 2*time.Second, "how long a turn lasts")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	switch flag.Arg(0) {
	case "target":
		serveTarget(flag.Arg(1))
	case "floor":
		serveFloor(flag.Arg(1), flag.Arg(2))
	case "load":
		obey(flag.Arg(1))
	default:
		dir := must(os.MkdirTemp("/var/tmp", "yett-bench-")) // /tmp may be memory, which no sync waits for.
		defer os.RemoveAll(dir)
		if *scale {
			compareScales(dir)
		} else {
			compareWithFloor(dir)
		}
	}
}

// check panics rather than exits, so that deferred clean-up stops the children.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// timed gives the median time of fn, in milliseconds.
func timed(times int, fn func()) float64 {
	var took []float64
	for range times {
		start := time.Now()
		fn()
		took = append(took, time.Since(start).Seconds()*1000)
	}
	return median(took)
}

func row(name, format string, args ...any) {
	fmt.Printf("%-34s"+format+"\n", append([]any{name}, args...)...)
}
