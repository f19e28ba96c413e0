//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

func compareWithFloor(dir string) {
	self, cert := must(os.Executable()), filepath.Join(dir, "cert.pem")
	writeCertificate(dir)
	trusting := []string{"SSL_CERT_FILE=" + cert}
	target := start(nil, self, "target", dir)
	defer target.stop()
	targetURL := target.line()
	floor := start(trusting, self, "floor", dir, targetURL)
	defer floor.stop()
	n := startNode(build(dir), filepath.Join(dir, "home"))
	defer n.stop()
	ca := string(must(os.ReadFile(cert)))
	n.bind(credential.Credential{Name: "target", URLs: []string{targetURL}, CA: ca})
	n.bind(credential.Credential{Name: "each", URLs: []string{targetURL + "/each"}, CA: ca, PerCall: true})

	turn := "-length=" + length.String()
	bare := start(trusting, self, turn, "load", floor.line())
	defer bare.stop()
	guarded := start(n.env, n.yett, "run", "--", self, turn, "load", targetURL)
	defer guarded.stop()
	go func() { n.nextCard()() }()
	guarded.tell("latency")
	bare.tell("latency")

	var syncs []float64
	measure := func(order string) (floor, yett float64) {
		var figures [2][]float64
		for range *rounds {
			for side, load := range []*child{bare, guarded} {
				figures[side] = append(figures[side], must(strconv.ParseFloat(load.tell(order), 64)))
			}
			if order == "latency" {
				syncs = append(syncs, syncTime(dir))
			}
		}
		return median(figures[0]), median(figures[1])
	}
	if *only != "" {
		base, yett := measure(*only)
		row(*only, "floor %.3f, Yett %.3f, fdatasync %.3f", base, yett, syncTime(dir))
		return
	}
	peak := watchMemory(n.Process.Pid)
	base, yett := measure("throughput")
	row("Requests a second, 32 connections", "floor %.0f, Yett %.0f: %.2f × floor", base, yett, yett/base)
	base, yett = measure("latency")
	row("Median latency, 1 connection", "floor %.3f ms, fdatasync %.3f ms, Yett %.3f ms: %.2f × their sum", base, median(syncs), yett, yett/(base+median(syncs)))
	base, yett = measure("download")
	row("256 MiB download", "floor %.0f MiB/s, Yett %.0f MiB/s: %.2f × floor", base, yett, yett/base)
	row("Gateway memory, highest sample", "%.0f MiB", peak())
	row("yett mcp, start to tool list", "%.1f ms", timed(21, n.listTools))
	row("Approval to the agent's hearing", "%.1f ms", n.decisionTime(targetURL+"/each"))
}

// syncTime is the median for one page that is overwritten in place: the
// cheapest durable write there is.
func syncTime(dir string) float64 {
	file := must(os.Create(filepath.Join(dir, "sync")))
	defer file.Close()
	page := make([]byte, 4096)
	return timed(501, func() {
		page[0]++
		must(file.WriteAt(page, 0))
		check(syscall.Fdatasync(int(file.Fd())))
	})
}

// watchMemory samples a process's resident memory until peak is called.
func watchMemory(pid int) (peak func() float64) {
	resident, highest := regexp.MustCompile(`VmRSS:\s+(\d+)`), make(chan float64)
	go func() {
		for most := 0.0; ; {
			kib := resident.FindSubmatch(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))))[1]
			most = max(most, must(strconv.ParseFloat(string(kib), 64))/1024)
			select {
			case highest <- most:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-highest }
}

func (n *node) listTools() {
	mcp := start(n.env, n.yett, "mcp")
	mcp.tell(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
	mcp.tell(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" + `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`)
	mcp.stop()
}

// decisionTime runs from sending an approval to the agent's hearing that its
// action has started. Two commits lie between.
func (n *node) decisionTime(url string) float64 {
	session := n.local.Session(wire.MCP, 0)
	defer session.Close()
	var took []float64
	for range 21 {
		heard, done := make(chan time.Time, 1), make(chan struct{})
		go func() {
			defer close(done)
			get(session, url, func(r action.Result) {
				if r.ActionStarted {
					heard <- time.Now()
				}
			})
		}()
		approve := n.nextCard()
		sent := time.Now()
		approve()
		took = append(took, (<-heard).Sub(sent).Seconds()*1000)
		<-done
	}
	return median(took)
}
