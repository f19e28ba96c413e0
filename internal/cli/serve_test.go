package cli

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStopEndsThoughTheDatabaseHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const unitsPatience = 50 * time.Second
		start := time.Now()
		err := shutDown(t.Context(), func(context.Context) error { <-t.Context().Done(); return nil }, nil)
		if took := time.Since(start); err == nil || took < shutdownGrace || took >= unitsPatience {
			t.Errorf("after %s: %v", took, err)
		}
	})
}
