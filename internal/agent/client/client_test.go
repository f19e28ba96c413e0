package client

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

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

// balancer reaches only an open node, until it tries the restarted one again.
type balancer struct {
	retriesAt time.Time
	reached   bool
}

func (b *balancer) RoundTrip(*http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	var answer any = wire.None{}
	if b.reached = time.Now().After(b.retriesAt); !b.reached {
		w.WriteHeader(http.StatusConflict)
		answer = wire.Error{Code: wire.Elsewhere}
	}
	err := json.NewEncoder(w).Encode(answer)
	return w.Result(), err
}

func TestAnUnlockOutlastsABalancersDistrustOfARestartedNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &balancer{retriesAt: time.Now().Add(3 * time.Second)}
		c := &Client{base: "https://yett.example.com", login: new(Login), http: &http.Client{Transport: b}}
		if _, err := Do(t.Context(), c, wire.Unlock, wire.UnlockProof{}); !b.reached {
			t.Errorf("the node stayed locked: %v", err)
		}
	})
}
