//go:build linux

package main

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

// A turn does a row's work once, and says how long one unit of it took.
type turn func() time.Duration

// timed is the turn that runs fn.
func timed(fn func()) turn {
	return func() time.Duration {
		start := time.Now()
		fn()
		return time.Since(start)
	}
}

func median(values []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// repeated is the turn that gives the median of many short ones, back to back.
func repeated(short turn) turn {
	return func() time.Duration {
		var took []time.Duration
		for range 301 {
			took = append(took, short())
		}
		return median(took)
	}
}

// inTurns gives each side's median, after a first turn that does not count. Quick
// work gets more turns, and slow work fewer.
func (r *rig) inTurns(sides ...turn) []time.Duration {
	const quick, slow, fewest = time.Second, 8 * time.Second, 3
	for _, side := range sides {
		side()
	}
	took, start, before := make([][]time.Duration, len(sides)), time.Now(), r.cpuTimes()
	for n := 0; n < fewest || time.Since(start) < quick || n < *rounds && (time.Since(start) < slow || *only != ""); n++ {
		for i, side := range sides {
			took[i] = append(took[i], side())
		}
	}
	if *cpu {
		for i, after := range r.cpuTimes() {
			log.Printf("yett %s: %s of CPU a turn", r.watched[i].Args[1], duration((after-before[i])/time.Duration(len(took[0]))))
		}
	}
	var medians []time.Duration
	for _, side := range took {
		medians = append(medians, median(side))
	}
	return medians
}

func (r *rig) cpuTimes() (times []time.Duration) {
	for _, c := range r.watched {
		times = append(times, c.cpuTime())
	}
	return times
}

func wanted(name string) bool { return strings.Contains(name, *only) }

// compare prints a row of times. Target is the ratio aimed at, if there is one.
func (r *rig) compare(name, target string, without, with turn) {
	if wanted(name) {
		took := r.inTurns(without, with)
		row(name, duration(took[0]), duration(took[1]), ratio(took[1], took[0]), target)
	}
}

// compareRates prints a row of units a second.
func (r *rig) compareRates(name, target string, without, with turn) {
	if wanted(name) {
		took := r.inTurns(without, with)
		row(name, rate(took[0]), rate(took[1]), ratio(took[0], took[1]), target)
	}
}

// measure prints a row for something that only Yett does.
func (r *rig) measure(name, target string, with turn) {
	if wanted(name) {
		row(name, "", duration(r.inTurns(with)[0]), "", target)
	}
}

func duration(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms < 10:
		return fmt.Sprintf("%.2f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	default:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
}

func rate(each time.Duration) string { return fmt.Sprintf("%.0f", 1/each.Seconds()) }

func ratio(a, b time.Duration) string { return fmt.Sprintf("%.2f", float64(a)/float64(b)) }

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func heading(cells ...string) {
	fmt.Println()
	row(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}
