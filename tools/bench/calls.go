//go:build linux

package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

// calls are session-covered ones under `yett run`, against the floor.
func calls(r *rig) {
	n := r.node()
	floor, yett := r.floorLoad(), n.load(n)
	r.compareRates("Calls a second on 32 connections, against the floor", "0.45 or more", floor.turn("throughput"), yett.turn("throughput"))
	if name := "The gateway's memory after that"; wanted(name) {
		row(name, "", fmt.Sprint(n.serving.memory(), " MiB"), "", "64 MiB")
	}
	r.compare("One call, against the floor plus one sync", "2.0", r.plusSync(floor.turn("latency")), yett.turn("latency"))
	r.compareRates("MiB a second of a 256 MiB download, against the floor", "0.9 or more", floor.turn("download"), yett.turn("download"))

	const manyCalls, manyBytes = "Calls a second with 1,000 secrets, against Yett with one", "MiB a second with 1,000 secrets, against Yett with one"
	if wanted(manyCalls) || wanted(manyBytes) {
		full := r.node()
		full.addKeys(1, 1000)
		many := full.load(full)
		r.compareRates(manyCalls, "0.85 or more", yett.turn("throughput"), many.turn("throughput"))
		r.compareRates(manyBytes, "0.85 or more", yett.turn("download"), many.turn("download"))
	}
}

// addKeys adds the credentials key-FROM up to key-TO, each with a secret of its own.
func (n *node) addKeys(from, to int) {
	for i := from; i < to; i++ {
		n.bind(credential.Credential{Name: fmt.Sprint("key-", i), URLs: []string{fmt.Sprint(n.r.target, "/keys/", i)}}, rand.Text())
	}
}

// plusSync adds the time to overwrite one page in place: the cheapest durable write there is.
func (r *rig) plusSync(call turn) turn {
	file, page := must(os.Create(filepath.Join(r.TempDir(), "sync"))), make([]byte, 4096)
	r.Cleanup(func() { _ = file.Close() })
	write := timed(func() {
		page[0]++
		must(file.WriteAt(page, 0))
		check(syscall.Fdatasync(int(file.Fd())))
	})
	return func() time.Duration { return call() + repeated(write)() }
}

// remote is an agent on another machine, whose calls cross TLS to the gateway.
func remote(r *rig) {
	address := testenv.FreeAddr(r)
	url := "https://" + strings.Replace(address, "127.0.0.1", "localhost", 1)
	n := r.node("--url", url, "--listen", address, "--tls-cert", r.ca.CertFile, "--tls-key", r.ca.KeyFile)
	var runner struct{ Token string }
	check(json.Unmarshal(n.person("", "device", "token", "bench", "--json"), &runner))
	laptop := r.home()
	laptop.person(runner.Token, "login", url, "--ca", r.ca.File, "--token-file", "/dev/stdin")
	floor, yett := r.floorLoad(), laptop.load(n)
	r.compareRates("A remote agent: calls a second, against the floor", "", floor.turn("throughput"), yett.turn("throughput"))
	r.compare("A remote agent: one call, against the floor plus one sync", "", r.plusSync(floor.turn("latency")), yett.turn("latency"))
	r.compareRates("A remote agent: MiB a second, against the floor", "", floor.turn("download"), yett.turn("download"))
}

// nodes are two gateways on one PostgreSQL, which does not sync.
func nodes(r *rig) {
	database := "YETT_DATABASE=" + testenv.StartPostgres(r).NewDatabase(r)
	first := r.home(database).found()
	second := r.home(database).serve()
	floors, loads := [2]load{r.floorLoad(), r.floorLoad()}, [2]load{first.load(first), second.load(second)}
	r.compareRates("Two nodes on PostgreSQL: calls a second, against the floor", "", together(floors), together(loads))
	r.compare("Two nodes on PostgreSQL: one call, against the floor", "", floors[0].turn("latency"), loads[0].turn("latency"))
}

// together runs both loads at once, and gives the time for one call of either.
func together(loads [2]load) turn {
	return func() time.Duration {
		must(fmt.Fprintln(loads[0].in, "throughput"))
		a, b := loads[1].turn("throughput")(), must(time.ParseDuration(loads[0].line()))
		return a * b / (a + b)
	}
}
