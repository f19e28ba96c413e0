package grammar

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// The parser is WebAssembly that takes much memory, and that deep nesting can
// crash. So it runs in a helper: this same program, started under helperName.
const (
	helperName = "yett-sql-parser"
	// interpretFlag is the argument of a helper that is not to compile the parser.
	interpretFlag = "--interpret"
	// patience bounds one parse, the first of which includes starting the parser.
	patience = time.Minute
)

func init() {
	if len(os.Args) > 0 && os.Args[0] == helperName {
		if os.Args[len(os.Args)-1] == interpretFlag {
			forbidCompiling()
		}
		serve()
		os.Exit(0)
	}
}

// serve answers scripts until its input ends, as it does with its parent.
func serve() {
	classify("")
	debug.FreeOSMemory()
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var sql string
		if in.Decode(&sql) != nil || out.Encode(classify(sql)) != nil {
			return
		}
	}
}

// A helper starts its process when it is asked, and again after a failure.
type helper struct {
	// answered is set while the process is known to be past its start.
	answered atomic.Bool
	process  atomic.Pointer[os.Process]

	mu  sync.Mutex
	cmd *exec.Cmd
	in  *json.Encoder
	out *json.Decoder
}

func (h *helper) ask(sql string, args ...string) (statements []Statement, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.cmd == nil {
		if err := h.start(args); err != nil {
			return nil, err
		}
	}
	defer time.AfterFunc(patience, h.kill).Stop()
	if err = h.in.Encode(sql); err == nil {
		err = h.out.Decode(&statements)
	}
	if h.answered.Store(err == nil); err != nil {
		h.stop()
	}
	return statements, err
}

func (h *helper) start(args []string) error {
	self := "/proc/self/exe" // This still works once an upgrade has replaced the file.
	if runtime.GOOS != "linux" {
		self, _ = os.Executable() // Start reports an empty path.
	}
	cmd := &exec.Cmd{Path: self, Args: append([]string{helperName}, args...), Env: []string{}}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	h.cmd, h.in, h.out = cmd, json.NewEncoder(in), json.NewDecoder(out)
	h.process.Store(cmd.Process)
	return nil
}

func (h *helper) kill() {
	if process := h.process.Load(); process != nil {
		_ = process.Kill() // It may have ended.
	}
}

// stop needs h.mu.
func (h *helper) stop() {
	if h.answered.Store(false); h.cmd != nil {
		h.kill()
		_ = h.cmd.Wait() // It reports the kill.
		h.cmd = nil
	}
}

// retire stops the process once it has given any answer that it owes.
func (h *helper) retire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stop()
}
