package client

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"example.com/yett/internal/wire"
)

func TestTheSystemSocketIsOnlyForAHomeWithNoGateway(t *testing.T) {
	t.Setenv("YETT_SOCKET", "")
	t.Setenv("YETT_DATABASE", "")
	holding := func(name string) (dir string) {
		dir = t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	shared := filepath.Join(holding("yett.sock"), "yett.sock")
	for name, wantShared := range map[string]bool{"notes": true, "yett.db": false, "yett.sock": false} {
		if got := ownOrShared(holding(name), shared); (got == shared) != wantShared {
			t.Errorf("a home that holds %s uses %s", name, got)
		}
	}
	if home := t.TempDir(); ownOrShared(home, shared+".absent") != Socket(home) {
		t.Error("a system socket that is not there was chosen")
	}
}

func TestStatusGivesUpOnASuspendedGateway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := Local("")
		near, far := net.Pipe()
		defer far.Close()
		c.http.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return near, nil }}
		if _, err := Do(t.Context(), c, wire.Status, wire.None{}); !errors.Is(err, errSilent) {
			t.Errorf("got %v", err)
		}
	})
}
