package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

func TestABodyIsWhatRemainsOfStandardInput(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "input"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, _ = file.Write(make([]byte, 2*wire.MaxInline))
	_, _ = file.Seek(10, io.SeekStart)
	var call client.Call
	if err := (&app{stdin: file}).readBody(&call, "-"); err != nil || call.Length != 2*wire.MaxInline-10 {
		t.Errorf("the length is %d: %v", call.Length, err)
	}
}
