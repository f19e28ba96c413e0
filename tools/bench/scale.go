//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
	"example.com/yett/internal/wire"
)

// compareScales fills two homes through real calls, and times the same things in each.
func compareScales(dir string) {
	yett := build(dir)
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer target.Close()
	for _, records := range []int{100_000, 1_000_000} {
		fmt.Printf("\n%d records, %d credentials, %d services\n", records, records/1000, records/5000)
		measureScale(startNode(yett, filepath.Join(dir, fmt.Sprint("home", records))), target.URL, records)
	}
}

func measureScale(n *node, target string, records int) {
	defer n.stop()
	n.configure(target, records/1000, records/5000)
	session, url := n.local.Session(wire.MCP, 0), target+"/0/v1/customers/42"
	defer session.Close()
	go func() { n.nextCard()() }()
	get(session, url, nil)
	var workers sync.WaitGroup
	calls := records / 3 / connections * connections
	for range connections {
		workers.Go(func() {
			for range calls / connections {
				get(session, url, nil)
			}
		})
	}
	workers.Wait()

	row("A call", "%.3f ms", timed(1001, func() { get(session, url, nil) }))
	row("First page of Activity", "%.1f ms", timed(21, func() { do(n.admin, wire.ReadLog, wire.LogQuery{Backwards: true, Outcomes: true, Limit: 50}) }))
	var unlocks []float64
	for range 3 {
		do(n.local, wire.Lock, wire.None{})
		unlocks = append(unlocks, timed(1, n.unlock))
		time.Sleep(4 * time.Second) // The older records are being verified.
	}
	row("Unlock and sign in", "%.0f ms", median(unlocks))
	n.stop()

	row("Disk", "%d bytes a call", must(os.Stat(filepath.Join(n.home, database.FileName))).Size()/int64(calls))
	export := filepath.Join(n.home, "export.jsonl")
	save := exec.Command(n.yett, "audit", "export")
	save.Env, save.Stdout = n.env, must(os.Create(export))
	check(save.Run())
	n.timeVerify("Verify the database")
	n.timeVerify("Verify an export", export)
}

// configure gives each service five credentials, and two named actions.
func (n *node) configure(target string, credentials, services int) {
	for i := range credentials {
		n.bind(credential.Credential{Name: fmt.Sprint("key-", i), URLs: []string{fmt.Sprint(target, "/", i)}})
	}
	var documents []string
	for i := range services {
		first := i * 5
		documents = append(documents, fmt.Sprintf(`service: service-%d
active_owner: admin
credentials: [key-%d, key-%d, key-%d, key-%d, key-%d]
approval_rules: {read: session, change: per_call}
actions:
  read: {match: ["GET /%[2]d/v1/customers/{id}"]}
  change: {match: ["PATCH /%[2]d/v1/routing/{name}"]}
`, i, first, first+1, first+2, first+3, first+4))
	}
	path := filepath.Join(n.home, "services.yaml")
	check(os.WriteFile(path, []byte(strings.Join(documents, "---\n")), 0o600))
	file, problems := service.Load(path)
	if len(problems) > 0 {
		panic(problems[0].String())
	}
	do(n.admin, wire.ApplyServices, wire.Application{File: file, Changes: do(n.admin, wire.PlanServices, file).Changes})
}

// timeVerify times the whole command, start-up included.
func (n *node) timeVerify(name string, args ...string) {
	var report audit.Report
	var peak int64
	took := timed(3, func() {
		cmd := exec.Command(n.yett, append([]string{"audit", "verify", "--json"}, args...)...)
		cmd.Env = n.env
		check(json.Unmarshal(must(cmd.Output()), &report))
		peak = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	})
	row(name, "%.0f records a second, in %d MiB", float64(report.Records)/took*1000, peak>>10)
}
