package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestARekeyWaitsForTheSlotsOfFormat1(t *testing.T) {
	f := loadFixture(t, "v1")
	serveFixtureTarget(t)
	h := f.home(t)
	h.serve()
	local := client.Local(client.Socket(h.state))
	defer local.Close()
	gatewaytest.Must(t, local, wire.Unlock, wire.UnlockProof{Passphrase: passphrase})
	admin := signIn(t, local, "admin")
	unconverted := func() (names []string) {
		for _, slot := range gatewaytest.Must(t, local, wire.Slots, wire.None{}) {
			if slot.Unconverted {
				names = append(names, slot.Name)
			}
		}
		return names
	}
	waitsFor := func() string {
		problems := gatewaytest.Must(t, local, wire.Doctor, wire.None{}).Problems
		return strings.Join(slices.DeleteFunc(problems, func(p string) bool { return !strings.Contains(p, "--end-slot") }), "")
	}
	if len(unconverted()) == 0 || waitsFor() != "" {
		t.Fatalf("before any removal, %q are unconverted and doctor says %q", unconverted(), waitsFor())
	}

	gatewaytest.Must(t, admin, wire.AddSlot, wire.NewSlot{Kind: "recovery", Name: "spare"})
	key := gatewaytest.Must(t, admin, wire.RemoveSlot, wire.Named{Name: "spare"})
	if key.Rekeyed || !slices.Equal(key.WaitsFor, unconverted()) || waitsFor() != key.Message {
		t.Fatalf("the removal gave %+v, and doctor says %q", key, waitsFor())
	}
	for _, file := range []string{"yett.db", "yett.db-wal"} {
		if content, err := os.ReadFile(filepath.Join(h.state, file)); err != nil || strings.Contains(string(content), `"name":"spare"`) {
			t.Errorf("%s still has the removed slot: %v", file, err)
		}
	}
	h.turnsDown(h.person("vault", "rekey"), "", 1, key.WaitsFor[0])
	// Each slot still opens the vault, and the last to be used lets the rekey go ahead.
	for _, proof := range f.Unlocks {
		gatewaytest.Must(t, local, wire.Unlock, proof)
	}
	if status := gatewaytest.Must(t, local, wire.Status, wire.None{}); status.RekeyDue || waitsFor() != "" {
		t.Fatalf("with every slot used, doctor says %q", waitsFor())
	}
	for _, proof := range f.Unlocks {
		gatewaytest.Must(t, local, wire.Lock, wire.None{})
		gatewaytest.Must(t, local, wire.Unlock, proof)
	}
	checkAnswers(t, local, f.Lasting)
	checkKept(t, "log", f.Log, plain(t, h.log()[:len(f.Log)]))
	h.ok("audit", "verify", "--checkpoint", f.path("checkpoint.json"))
	checkpoint := h.write("checkpoint.json", h.ok("audit", "checkpoint"))
	h.ok("audit", "verify", "--checkpoint", checkpoint, f.path("receipt.json"))
}

func TestAnUnconvertedSlotEndsOnlyWhenItIsNamed(t *testing.T) {
	f := fixture{dir: filepath.Join(testenv.Root(), "e2e", fixturesDir, "v1")}
	serveFixtureTarget(t)
	h := f.home(t)
	h.serve()
	h.ok("unlock")
	rekey := []string{"vault", "rekey"}
	for _, slot := range decode[[]wire.Slot](t, h.ok("vault", "slot", "list", "--json")) {
		if slot.Unconverted {
			rekey = append(rekey, "--end-slot", slot.Name)
		}
	}
	mentions(t, h.ok(rekey...), "Removed: ", "has a new key")
	if left := decode[[]wire.Slot](t, h.ok("vault", "slot", "list", "--json")); len(left) != 1 {
		t.Errorf("the slots are %+v", left)
	}
}
