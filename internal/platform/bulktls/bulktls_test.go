package bulktls_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"

	"example.com/yett/internal/platform/bulktls"
	"example.com/yett/internal/testenv"
)

type counted struct {
	net.Conn
	reads, writes atomic.Int64
}

func (c *counted) Read(p []byte) (int, error)  { c.reads.Add(1); return c.Conn.Read(p) }
func (c *counted) Write(p []byte) (int, error) { c.writes.Add(1); return c.Conn.Write(p) }

// pair is two ends of a pipe with no buffer, on which a write waits for its reader.
func pair(t *testing.T) (client, server *bulktls.Conn, near, far *counted) {
	ca, roots := testenv.NewCA(t), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.PEM))
	cert, err := tls.LoadX509KeyPair(ca.CertFile, ca.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	a, b := net.Pipe()
	t.Cleanup(func() { _, _ = a.Close(), b.Close() })
	near, far = &counted{Conn: a}, &counted{Conn: b}
	return bulktls.Client(near, &tls.Config{RootCAs: roots, ServerName: "localhost"}),
		bulktls.Server(far, &tls.Config{Certificates: []tls.Certificate{cert}, SessionTicketsDisabled: true}), near, far
}

func TestAnEchoOfAnySizeComesBackWithNothingToFollow(t *testing.T) {
	client, server, _, _ := pair(t)
	go func() {
		_, _ = io.CopyBuffer(struct{ io.Writer }{server}, struct{ io.Reader }{server}, make([]byte, 100_000))
	}()
	source := rand.NewChaCha8([32]byte{})
	for range 60 {
		sent := make([]byte, 1+source.Uint64()%(1<<(source.Uint64()%21)))
		_, _ = source.Read(sent)
		go func() { _, _ = client.Write(sent) }()
		got := make([]byte, len(sent))
		if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("%d bytes came back changed: %v", len(sent), err)
		}
	}
}

func TestALargeWriteTakesFewCalls(t *testing.T) {
	client, server, near, far := pair(t)
	const size = 4 << 20 // 256 records
	go func() {
		_, _ = client.Write(make([]byte, size))
		_ = client.Close()
	}()
	if all, err := io.ReadAll(server); err != nil || len(all) != size || near.writes.Load() > 5 || far.reads.Load() > 30 {
		t.Errorf("%d bytes took %d writes and %d reads: %v", len(all), near.writes.Load(), far.reads.Load(), err)
	}
}

func TestAnInterruptedWriteSaysThatSomeHasLeft(t *testing.T) {
	client, server, _, _ := pair(t)
	go func() {
		_, _ = server.Read(make([]byte, 1))
		_ = client.Close()
	}()
	if n, err := client.Write(make([]byte, 1<<20)); n == 0 || err == nil {
		t.Errorf("wrote %d bytes: %v", n, err)
	}
}
