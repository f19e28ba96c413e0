package gateway_test

import (
	"strings"
	"sync"
	"testing"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

func TestAGuardsRefusalsLeaveRoomForWhatItAllows(t *testing.T) {
	t.Parallel()
	n := gatewaytest.Start(t)
	record := func(outcome string) error {
		data := `{"outcome": "` + outcome + `", "enforced": true, "path": "` + strings.Repeat("a", 8000) + `"}`
		_, err := client.Do(t.Context(), n.Local, wire.RecordGuard, wire.GuardRecord{Data: []byte(data)})
		return err
	}
	var flood sync.WaitGroup
	for range 32 { // to share commits
		flood.Go(func() {
			err := record("refused")
			for err == nil {
				err = record("refused")
			}
			if !wire.Is(err, wire.TooMany) {
				t.Error(err)
			}
		})
	}
	flood.Wait()
	for range 3 {
		if err := record("allowed"); err != nil {
			t.Fatal(err)
		}
	}
}
