package e2e_test

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"encoding/binary"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/testenv"
)

const notesProto = `syntax = "proto3";
package shop;
message Note { string text = 1; }
service Notes {
  rpc GetNote(Note) returns (Note);
  rpc GetPacked(Note) returns (Note);
  rpc GetMissing(Note) returns (Note);
  rpc GetBroken(Note) returns (stream Note);
  rpc CreateNote(Note) returns (Note);
  rpc DeleteNote(Note) returns (Note);
  rpc Chat(stream Note) returns (stream Note);
  rpc DeleteMany(stream Note) returns (Note);
}
service Public { rpc GetNote(Note) returns (Note); rpc GetMissing(Note) returns (Note); }`

// serveNotes answers each note with its text and the Authorization that came with it.
func serveNotes(w http.ResponseWriter, r *http.Request) {
	method, authorization := path.Base(r.URL.Path), r.Header.Get("Authorization")
	if r.ProtoMajor != 2 || r.Header.Get("Te") != "trailers" {
		_, _ = io.WriteString(w, r.Proto+" "+authorization)
		return
	}
	w.Header().Set("Content-Type", "application/grpc")
	if method == "GetMissing" {
		w.Header().Set("Grpc-Status", "5")
		w.Header().Set("Grpc-Message", "no note for "+authorization)
		return
	}
	for prefix := make([]byte, 5); ; {
		if _, err := io.ReadFull(r.Body, prefix); err != nil {
			break
		}
		note, _ := io.ReadAll(io.LimitReader(r.Body, int64(binary.BigEndian.Uint32(prefix[1:]))))
		text := string(note[min(2, len(note)):]) + " for " + authorization
		answer, flag := append([]byte{0x0a, byte(len(text))}, text...), byte(0)
		if method == "GetPacked" {
			var packed bytes.Buffer
			z := gzip.NewWriter(&packed)
			_, _ = z.Write(answer)
			_ = z.Close()
			answer, flag = packed.Bytes(), 1
			w.Header().Set("Grpc-Encoding", "gzip")
		}
		_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(answer))), answer...))
		if w.(http.Flusher).Flush(); method == "GetBroken" {
			panic(http.ErrAbortHandler)
		}
	}
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	w.Header().Set(http.TrailerPrefix+"X-Echo", authorization)
}

// notesHome binds a path of a server that speaks only HTTP/2. It gives the server's
// URL, and a shell in which `rpc METHOD` calls it with the notes on standard input.
func notesHome(t *testing.T, secure bool, under string) (*home, string, *agentShell) {
	testenv.Program(t, "grpcurl", "conda-forge's grpcurl")
	h, ca := newHome(t), testenv.NewCA(t)
	server, plaintext := httptest.NewUnstartedServer(http.HandlerFunc(serveNotes)), "-plaintext"
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	if secure {
		cert, err := tls.LoadX509KeyPair(ca.CertFile, ca.KeyFile)
		if err != nil {
			t.Fatal(err)
		}
		server.EnableHTTP2, plaintext = true, ""
		server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if hello.SupportedProtos[0] != "h2" { // Go would let HTTP/1.1 in. Others send an alert, as it does for this.
				return &tls.Config{NextProtos: []string{"none"}}, nil
			}
			return nil, nil
		}}
		server.StartTLS()
	} else {
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
	}
	url := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	h.env = []string{"SSL_CERT_FILE=" + h.write("ca.pem", ca.PEM)}
	h.feed(runToken, "credential", "add", "notes", "--url", url+under, "--ca", ca.File)
	h.write("notes.proto", notesProto)
	sh := h.agentShell()
	// Go programs go round the proxy for localhost, unless it has its dot.
	sh.ok(`rpc() { grpcurl -v %s -proto notes.proto -d @ localhost.:%s "shop.$1"; }`, plaintext, url[strings.LastIndexByte(url, ':')+1:])
	sh.ok(`say() { echo "{\"text\": \"$1\"}"; }`)
	return h, url, sh
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	h, url, sh := notesHome(t, true, "")
	masked := " for Bearer ***" + mask.Marker
	output, card := sh.decides(h, "say first | rpc Notes/GetNote")
	mentions(t, output, "first"+masked, "x-echo: Bearer ***"+mask.Marker)
	mentions(t, card, "gRPC")
	mentions(t, sh.ok("say packed | rpc Notes/GetPacked"), "packed"+masked)
	mentions(t, sh.fails("say | rpc Notes/GetMissing"), "Code: NotFound", "no note"+masked)
	mentions(t, sh.fails("say | rpc Notes/GetBroken"), "Code: FailedPrecondition", "outcome_unknown")
	mentions(t, sh.ok("curl -sS %s/plain", url), "HTTP/2.0 Bearer ***")

	_, card = sh.decides(h, "say new | rpc Notes/CreateNote")
	mentions(t, card, "shop.Notes/CreateNote", `{1: "new"}`)
	wait := sh.begin("say old | rpc Notes/DeleteNote")
	id := h.cards(1)[0].RequestID
	h.turnsDown(h.person("approve", "--similar", id), "", 1, "")
	h.ok("deny", id)
	mentions(t, sh.expect(false, wait), "Code: PermissionDenied", "A person refused this")
	mentions(t, sh.fails("say %s | rpc Notes/CreateNote", mask.Marker), "holds a mask")

	// The second note is sent only once the first has been answered.
	const until = "{ say one; until grep -qs '%s' heard; do sleep 0.05; done; say two; } | rpc Notes/%s >heard 2>&1; cat heard; rm heard"
	output, card = sh.decides(h, until, "one for", "Chat")
	mentions(t, output, "one"+masked, "two"+masked, "received 2 responses")
	mentions(t, card, "stream")
	h.wantNowhere(runToken, sh.stdout.String(), h.ok("audit", "log", "--json"))
	mentions(t, h.ok("audit", "log", "--json"), "gRPC status was 5")
}

func TestGRPCInCleartextAndByPattern(t *testing.T) {
	t.Parallel()
	h, url, sh := notesHome(t, false, "/shop.Notes")
	h.ok("service", "apply", h.write("service.yaml", `
service: shop
active_owner: admin
credentials: [notes]
approval_rules: {write: session, delete: prohibited}
actions:
  write: {match: ["grpc shop.Notes/Create*"]}
  delete: {match: ["grpc shop.Notes/Delete*"]}
`))
	output, _ := sh.decides(h, "say a | rpc Notes/CreateNote && say b | rpc Notes/CreateNote")
	mentions(t, output, "b for Bearer ***")
	mentions(t, sh.fails("say | rpc Notes/DeleteNote"), "prohibited")
	mentions(t, sh.ok("curl -sS -H 'Content-Type: application/json' -d {} %s/shop.Notes/DeleteNote", url), "prohibited")
	mentions(t, sh.ok("say unbound | rpc Public/GetNote"), `"unbound for "`)
	mentions(t, sh.fails("say | rpc Public/GetMissing"), "Code: NotFound")
}
