package link

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A network joins a client and a server by pipes, which it can cut or silence.
type network struct {
	client, server *Conn
	silent         atomic.Bool
	dials          atomic.Int32
	// lifetime, if set, says how many bytes each end of a new pipe may write.
	lifetime func() int
}

type wire struct {
	net.Conn
	network *network
	left    int
	dead    bool
}

func (w *wire) Write(p []byte) (int, error) {
	// A connection that has lost bytes never delivers later ones.
	if w.dead = w.dead || w.network.silent.Load(); w.dead {
		return len(p), nil
	}
	if w.left -= len(p); w.left < 0 {
		_, _ = w.Conn.Write(p[:max(len(p)+w.left, 0)])
		return len(p), w.Close() // the writer cannot tell what arrived
	}
	return w.Conn.Write(p)
}

func (n *network) pipe() (a, b *wire) {
	x, y := net.Pipe()
	a, b = &wire{Conn: x, network: n, left: 1 << 30}, &wire{Conn: y, network: n, left: 1 << 30}
	if n.lifetime != nil {
		a.left, b.left = n.lifetime(), n.lifetime()
	}
	return a, b
}

func (n *network) redial(ctx context.Context) (io.ReadWriteCloser, error) {
	if n.dials.Add(1); n.silent.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	a, b := n.pipe()
	return a, n.server.Resume(b)
}

// simulate runs test on a fake clock. It fails if a goroutine outlives the link.
func simulate(t *testing.T, lifetime func() int, test func(*testing.T, *network)) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{lifetime: lifetime}
		a, b := n.pipe()
		ctx, cancel := context.WithCancel(t.Context())
		n.server = Accept(b, Options{})
		n.client = Dial(ctx, a, n.redial, Options{})
		cancel()
		defer time.Sleep(time.Minute)
		defer n.server.Close()
		defer n.client.Close()
		test(t, n)
	})
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func expectRead(t *testing.T, c *Conn, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c, got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d of %d bytes, or the wrong ones: %v", n, len(want), err)
	}
}

func TestRandomCutsLoseAndRepeatNothing(t *testing.T) {
	for seed := range byte(24) {
		random, size := rand.New(rand.NewPCG(uint64(seed), 0)), []int{300, 100_000, 2*window + 1}[seed%3]
		simulate(t, func() int { return random.IntN(size/4 + 50) }, func(t *testing.T, n *network) {
			up, down := noise(seed, size), noise(^seed, size)
			var writers sync.WaitGroup
			writers.Go(func() { _, _ = n.client.Write(up) })
			writers.Go(func() { _, _ = n.server.Write(down) })
			expectRead(t, n.client, down)
			go func() {
				writers.Wait()
				n.client.Close()
			}()
			if got, err := io.ReadAll(n.server); err != nil || !bytes.Equal(got, up) || n.dials.Load() == 0 {
				t.Errorf("seed %d: %d of %d bytes over %d cuts: %v", seed, len(got), size, n.dials.Load(), err)
			}
		})
	}
}

func TestAShortSilenceIsSurvived(t *testing.T) {
	simulate(t, nil, func(t *testing.T, n *network) {
		for range 3 {
			n.silent.Store(true)
			_, _ = n.client.Write([]byte("ask"))
			_, _ = n.server.Write([]byte("answer"))
			time.Sleep(22 * time.Second)
			n.silent.Store(false)
			expectRead(t, n.server, []byte("ask"))
			expectRead(t, n.client, []byte("answer"))
		}
	})
}

func TestThirtySecondsOfSilenceEndIt(t *testing.T) {
	simulate(t, nil, func(t *testing.T, n *network) {
		synctest.Wait()
		n.silent.Store(true)
		start := time.Now()
		_, errWrite := n.client.Write(make([]byte, window+1))
		_, errRead := n.server.Read(make([]byte, 1))
		<-n.server.Done()
		if !errors.Is(errWrite, ErrLost) || !errors.Is(errRead, ErrLost) || time.Since(start) != 30*time.Second {
			t.Errorf("after %v: %v, %v", time.Since(start), errWrite, errRead)
		}
		if _, b := n.pipe(); !errors.Is(n.server.Resume(b), ErrLost) {
			t.Error("a lost link was resumed")
		}
	})
}

func TestRedialCanEndTheLinkAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := net.Pipe()
		b.Close()
		start := time.Now()
		c := Dial(t.Context(), a, func(context.Context) (io.ReadWriteCloser, error) { return nil, ErrLost }, Options{})
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, ErrLost) || time.Since(start) > time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
		time.Sleep(time.Minute)
	})
}

func TestAnIdleReaderHoldsBackTheWriterButKeepsTheLink(t *testing.T) {
	simulate(t, nil, func(t *testing.T, n *network) {
		data := noise(1, 3*window)
		_ = n.client.SetWriteDeadline(time.Now().Add(10 * time.Minute))
		written, err := n.client.Write(data)
		if written != window || !errors.Is(err, os.ErrDeadlineExceeded) || n.dials.Load() != 0 {
			t.Fatalf("wrote %d bytes over %d breaks: %v", written, n.dials.Load(), err)
		}
		_ = n.client.SetDeadline(time.Time{})
		go func() { _, _ = n.client.Write(data[written:]) }()
		start := time.Now()
		if expectRead(t, n.server, data); time.Since(start) > 0 {
			t.Error("the transfer waited for a keepalive")
		}
	})
}

func TestCloseIsPromptAndFollowsTheData(t *testing.T) {
	simulate(t, nil, func(t *testing.T, n *network) {
		data, start := noise(2, window), time.Now()
		_, _ = n.server.Write(data)
		n.server.Close()
		if <-n.client.Done(); time.Since(start) > 0 { // though the client has read nothing
			t.Errorf("Close took %v", time.Since(start))
		}
		time.Sleep(time.Hour)
		if got, err := io.ReadAll(n.client); err != nil || !bytes.Equal(got, data) {
			t.Errorf("read %d bytes: %v", len(got), err)
		}
		_, errClient := n.client.Write(data)
		_, errServer := n.server.Read(data)
		if !errors.Is(errClient, io.ErrClosedPipe) || !errors.Is(errServer, net.ErrClosed) {
			t.Error(errClient, errServer)
		}
	})
}

func TestCloseDuringABreakIsDeliveredAfterIt(t *testing.T) {
	simulate(t, nil, func(t *testing.T, n *network) {
		n.silent.Store(true)
		_, _ = n.client.Write([]byte("last words"))
		n.client.Close()
		time.Sleep(10 * time.Second)
		n.silent.Store(false)
		if got, err := io.ReadAll(n.server); err != nil || string(got) != "last words" {
			t.Errorf("read %q: %v", got, err)
		}
	})
}

func TestADeadlineInterruptsARead(t *testing.T) {
	simulate(t, nil, func(t *testing.T, n *network) {
		time.AfterFunc(time.Second, func() { _ = n.server.SetReadDeadline(time.Unix(1, 0)) })
		if _, err := n.server.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error(err)
		}
		_ = n.server.SetReadDeadline(time.Time{})
		_, _ = n.client.Write([]byte("on"))
		expectRead(t, n.server, []byte("on"))
	})
}

func TestBadFramesEndTheLink(t *testing.T) {
	frame := func(h header) []byte {
		head, _ := binary.Append(nil, binary.BigEndian, h)
		return append(head, make([]byte, h.Size)...)
	}
	var flood []byte
	for offset := uint64(0); offset <= window; offset += maxFrame {
		flood = append(flood, frame(header{Offset: offset, Size: maxFrame})...)
	}
	for what, input := range map[string][]byte{
		"a gap":                   frame(header{Offset: 1, Size: 1}),
		"an ack of unsent bytes":  frame(header{Consumed: 1}),
		"an unasked confirmation": frame(header{Flags: flagConfirmed}),
		"an unknown flag":         frame(header{Flags: 0x80}),
		"more than the window":    flood,
		"another protocol":        []byte("HTTP/1.1 502 Bad Gateway\r\n\r\n"),
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := net.Pipe()
			c := Accept(b, Options{})
			_, _ = a.Write(input)
			<-c.Done()
			if _, err := c.Read(make([]byte, 1)); !errors.Is(err, errProtocol) {
				t.Errorf("%s: %v", what, err)
			}
			time.Sleep(time.Minute)
		})
	}
}

func BenchmarkLoopback(b *testing.B) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer l.Close()
	near, errNear := net.Dial("tcp", l.Addr().String())
	far, errFar := l.Accept()
	if err := errors.Join(errNear, errFar); err != nil {
		b.Fatal(err)
	}
	from, to, chunk := Accept(near, Options{}), Accept(far, Options{}), make([]byte, 32<<10)
	defer from.Close()
	go func() { _, _ = io.Copy(io.Discard, to) }()
	b.SetBytes(int64(len(chunk)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := from.Write(chunk); err != nil {
			b.Fatal(err)
		}
	}
}
