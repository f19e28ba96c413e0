package gateway_test

import (
	"strings"
	"testing"

	"example.com/yett/internal/client"
	"example.com/yett/internal/gatewaytest"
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
	err := record("refused")
	for err == nil {
		err = record("refused")
	}
	if !wire.Is(err, wire.TooMany) {
		t.Fatal(err)
	}
	for range 3 {
		if err := record("allowed"); err != nil {
			t.Fatal(err)
		}
	}
}
