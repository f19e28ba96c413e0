package sqlstore

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"example.com/yett/guard"
	"example.com/yett/internal/testenv"
)

func TestTwoNodesShareAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a ?#%.db")
	behaves(t, path)
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 || info.Size() == 0 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func TestTwoNodesSharePostgreSQL(t *testing.T) {
	server := testenv.StartPostgres(t)
	url := server.NewDatabase(t)
	behaves(t, url)

	server.Stop(t)
	s, err := Open(url)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if _, err := s.Get(t.Context(), "count"); err == nil {
		t.Error("a database that is down passed for an empty one")
	}
	server.Start(t)
	if value, err := s.Get(t.Context(), "count"); string(value) != "c" {
		t.Errorf("once it is back, got %q, %v", value, err)
	}
}

func behaves(t *testing.T, location string) {
	var nodes []guard.Store
	for range 2 {
		s, err := Open(location)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.Close() })
		nodes = append(nodes, s)
	}
	ctx, later := t.Context(), time.Now().Add(time.Hour)
	var counting sync.WaitGroup
	for i := range 8 {
		counting.Go(func() {
			for added := 0; added < 5; {
				old, getErr := nodes[i%2].Get(ctx, "count")
				n, _ := strconv.Atoi(string(old))
				swapped, err := nodes[i%2].Swap(ctx, "count", old, fmt.Append(nil, n+1), later)
				if getErr != nil || err != nil {
					t.Error(getErr, err)
					return
				} else if swapped {
					added++
				}
			}
		})
	}
	counting.Wait()
	for i, c := range []struct {
		old, value []byte
		expires    time.Time
		want       string
	}{
		{nil, []byte("a"), later, "false 40"}, {[]byte("39"), []byte("a"), later, "false 40"}, {[]byte("40"), []byte("a"), time.Time{}, "true "},
		{[]byte("a"), []byte("b"), later, "false "}, {nil, []byte("c"), later, "true c"},
	} {
		swapped, err := nodes[0].Swap(ctx, "count", c.old, c.value, c.expires)
		value, getErr := nodes[1].Get(ctx, "count")
		if got := fmt.Sprintf("%v %s", swapped, value); got != c.want || err != nil || getErr != nil {
			t.Errorf("%d: got %q, %v, %v", i, got, err, getErr)
		}
	}
}
