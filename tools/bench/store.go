//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
	"example.com/yett/internal/wire"
)

// A session-covered call leaves three records.
const recordsPerCall = 3

// store fills a log through real calls, and times the same things at two sizes.
func store(r *rig) {
	n := r.node()
	r.watched = nil
	// The oldest session and its call are the ones that a reader has to go furthest for.
	oldest := n.local.Session(wire.MCP, 0)
	defer oldest.Close()
	var request string
	n.granted(func() { request = get(oldest, r.target+"/small") })
	session := do(n.admin, wire.Sessions, wire.None{})[0].SessionID

	var names, targets []string
	figures := map[string][]string{}
	note := func(name, target, figure string) {
		if figures[name] == nil {
			names, targets = append(names, name), append(targets, target)
		}
		figures[name] = append(figures[name], figure)
	}
	measure := func(name, target string, fn func()) { note(name, target, duration(r.inTurns(timed(fn))[0])) }
	read := func(query wire.LogQuery) func() {
		query.Backwards, query.Outcomes, query.Limit = true, true, 50
		return func() { do(n.admin, wire.ReadLog, query) }
	}
	var made, keys int
	for _, records := range []int{*logSize / 10, *logSize} {
		n.addKeys(keys, records/1000)
		keys = records / 1000
		made += n.fill(records/recordsPerCall - made)
		measure("Activity: the first page", "", read(wire.LogQuery{}))
		measure("Activity: one session's calls", "50 ms", read(wire.LogQuery{Session: session}))
		measure("Activity: a search that finds nothing", "", read(wire.LogQuery{Search: "needle"}))
		measure("A request's story", "50 ms", func() { do(n.admin, wire.TellStory, wire.Named{Name: request}) })
		measure("The inbox", "", func() { do(n.admin, wire.Live, wire.Named{}) })
		measure("The list of credentials, one for 1,000 records", "", func() { do(n.admin, wire.ListCredentials, wire.None{}) })
		n.serving.stop()
		note("On disk, for each call", "500 bytes", fmt.Sprint(must(os.Stat(filepath.Join(n.dir, database.FileName))).Size()/int64(made), " bytes"))
		note("`yett audit verify`", "", n.verify(records))
		note("Start, unlock and sign in", "", duration(timed(func() { n = n.serve() })()))
		r.watched = nil
	}
	heading("", fmt.Sprint(*logSize/10, " records"), fmt.Sprint(*logSize, " records"), "Target")
	for i, name := range names {
		row(name, figures[name][0], figures[name][1], targets[i])
	}
}

// fill makes about that many calls in a session of their own, and says how many.
func (n *node) fill(calls int) int {
	filler := n.r.start(n.env, n.r.self, "-fill", n.dir, n.r.target+"/small", fmt.Sprint(calls/connections))
	n.granted(func() { filler.line() })
	filler.line()
	return calls / connections * connections
}

// fill takes a home, a URL, and the number of calls for each connection. It prints a
// line after its first call, and another after its last.
func fill(args []string) {
	session := client.Local(client.Socket(args[0])).Session(wire.MCP, 0)
	defer session.Close()
	fmt.Println(get(session, args[1]))
	var workers sync.WaitGroup
	for range connections {
		workers.Go(func() {
			for range must(strconv.Atoi(args[2])) {
				get(session, args[1])
			}
		})
	}
	workers.Wait()
	fmt.Println()
}

// verify gives the time and memory of the whole command.
func (n *node) verify(records int) string {
	var report audit.Report
	cmd, start := n.command("audit", "verify", "--json"), time.Now()
	if check(json.Unmarshal(output(cmd), &report)); !report.OK() {
		panic(fmt.Sprintf("the log of %d records does not verify", records))
	}
	return fmt.Sprintf("%s, %d MiB", duration(time.Since(start)), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10)
}
