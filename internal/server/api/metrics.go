package api

import (
	"fmt"
	"log/slog"
	"net/http"
	"runtime"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
)

var finalStatuses = []action.Status{
	action.Completed, action.Denied, action.Expired, action.Cancelled, action.Failed,
	action.OutcomeUnknown, action.PathUnavailable, action.AwaitingUnlock,
}

// Metrics returns the server for Prometheus. Its figures name no person,
// credential or target.
func Metrics(g *gateway.Gateway, log *slog.Logger) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		stats, number := g.Stats(), map[bool]int{true: 1}
		gauge := func(name, help string, value any) {
			fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s gauge\n%[1]s %[3]d\n", name, help, value)
		}
		gauge("yett_vault_open", "Whether this node is unlocked.", number[stats.Open])
		gauge("yett_ready", "Whether this node can act.", number[g.Ready() == nil])
		gauge("yett_audit_records", "Records in the log. It falls only after a rollback or a restore.", stats.Records)
		gauge("yett_sessions", "Sessions on all nodes.", stats.Sessions)
		gauge("yett_cards_open", "Cards that wait for a person, on all nodes.", stats.Cards)
		gauge("yett_actions_running", "Actions under way on all nodes.", stats.Running)
		gauge("go_goroutines", "Number of goroutines that currently exist.", runtime.NumGoroutine())
		fmt.Fprint(w, "# HELP yett_requests_total This node's requests, by how they ended.\n# TYPE yett_requests_total counter\n")
		for _, status := range finalStatuses {
			fmt.Fprintf(w, "yett_requests_total{status=%q} %d\n", status, stats.Results[status])
		}
	})
	server := httpServer(mux, log)
	server.ReadTimeout, server.WriteTimeout = bodyTimeout, bodyTimeout
	return server
}
