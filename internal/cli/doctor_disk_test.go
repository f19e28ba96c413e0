package cli

import (
	"testing"

	"example.com/yett/internal/store"
)

func TestDoctorWarnsBeforeTheDiskFills(t *testing.T) {
	const gib = 1 << 30
	for disk, want := range map[store.Disk]string{
		{Used: 1 << 20, Free: 2 * gib}:  healthy,
		{Used: 1 << 20, Free: gib / 2}:  advisory,
		{Used: 4 * gib, Free: 5 * gib}:  advisory, // It could not be archived.
		{Used: 1 << 20, Free: 10 << 20}: faulty,
	} {
		if got, detail := judgeDisk(disk); got != want {
			t.Errorf("%+v is %s, want %s: %s", disk, got, want, detail)
		}
	}
}
