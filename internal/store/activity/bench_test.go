package activity_test

import (
	"fmt"
	"testing"
	"time"

	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// BenchmarkQuestions asks each through the API, of logs of two sizes.
func BenchmarkQuestions(b *testing.B) {
	for _, records := range []int{100_000, 1_000_000} {
		n := gatewaytest.Start(b)
		var session string
		for i := range 20 {
			if n.RecordReads("busy", records/3/20); i == 10 {
				session = n.RecordReads("rare", 121)
			}
		}
		request := n.Log(wire.LogQuery{Session: session, Outcome: audit.Succeeded})[0].RequestID
		page := func(q wire.LogQuery) func() {
			q.Outcomes, q.Backwards, q.Shown, q.Limit = true, true, true, 50
			return func() { gatewaytest.Must(b, n.Admin, wire.ReadLog, q) }
		}
		for name, ask := range map[string]func(){
			"story":    func() { gatewaytest.Must(b, n.Admin, wire.TellStory, wire.Named{Name: request}) },
			"session":  func() { gatewaytest.Must(b, n.Admin, wire.ReportSession, wire.Named{Name: session}) },
			"sessions": func() { gatewaytest.Must(b, n.Admin, wire.LoggedSessions, wire.LogQuery{Limit: 20}) },
			"trends": func() {
				gatewaytest.Must(b, n.Admin, wire.ReadTrends, wire.TrendQuery{Starts: []time.Time{time.Now().Truncate(24 * time.Hour)}})
			},
			"agent":  page(wire.LogQuery{Agent: "rare"}),
			"search": page(wire.LogQuery{Search: "nowhere"}),
		} {
			b.Run(fmt.Sprint(name, "/", records), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					ask()
				}
			})
		}
	}
}
