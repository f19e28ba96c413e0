// Package server puts one node together: its store, gateway, socket and port.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/admin"
	"example.com/yett/internal/channel"
	_ "example.com/yett/internal/channel/builtin" // The node's channels.
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/gateway/inbox"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/server/api"
	"example.com/yett/internal/server/console"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
)

// Options say where a node keeps its state and how it is reached.
type Options struct {
	Location store.Location
	Store    store.Options
	// Gateway's Home and URL are filled in.
	Gateway state.Config
	Socket  string
	// Listen is the console's address. If it is empty the usual port is used,
	// or on localhost a free one when that is taken.
	Listen string
	Public Public
	// Metrics is the address for Prometheus, if there is to be one.
	Metrics     string
	Checkpoints Checkpoints
	Streams     Streams
	// Retain is how long records stay in the log before they are archived; zero is for ever.
	Retain time.Duration
}

// A Server is a running node.
type Server struct {
	api.Parts
	// URL is the console's.
	URL string

	log     *slog.Logger
	store   *store.Store
	servers []*http.Server
	witness *witness
	streams *streamer
	// stopWatching ends watchStore.
	stopWatching context.CancelFunc
	// busy counts the requests under way, with the streams that net/http forgets.
	busy atomic.Int64
}

// Start starts a node, locked. It is listening when Start returns.
func Start(ctx context.Context, o Options) (_ *Server, err error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	s := &Server{log: cmp.Or(o.Gateway.Log, slog.New(slog.DiscardHandler))}
	secure, err := o.Public.tlsConfig(s.log)
	if err != nil {
		return nil, err
	}
	// The store's lock comes first: it is what makes an old socket safe to replace.
	if s.store, err = store.Open(ctx, o.Location, o.Store); err != nil {
		return nil, err
	}
	var on listeners
	defer func() {
		if err != nil {
			on.close()
			_ = s.store.Close()
		}
	}()
	if err := on.listen(o); err != nil {
		return nil, err
	}
	if s.witness, err = newWitness(o.Checkpoints, s.store.Log(), s.log); err != nil {
		return nil, err
	}
	if s.streams, err = newStreamer(o.Streams, s.store, o.Location.Home, s.log); err != nil {
		return nil, err
	}
	cfg := o.Gateway
	s.URL = on.origin.String()
	cfg.Home, cfg.URL, cfg.Log = o.Location.Home, s.URL, s.log
	if s.Parts, err = assemble(s.store, cfg); err != nil {
		return nil, err
	}
	s.Admin.StreamProblems = s.streams.problems
	network := api.Network(s.Parts, api.Site{URL: on.origin, Proxies: o.Public.Proxies, Console: console.Handler()}, s.log)
	network.TLSConfig = secure
	s.serve(api.Socket(s.Parts, s.log), on.socket)
	s.serve(network, on.ports)
	s.serve(api.Metrics(s.Gateway, s.log), on.metrics)
	s.witness.start()
	s.streams.start()
	if o.Retain > 0 {
		s.Admin.Retain(o.Retain, s.streams.copied)
	}
	var watching context.Context
	watching, s.stopWatching = context.WithCancel(context.Background())
	go s.watchStore(watching)
	s.log.Info("listening", "url", s.URL, "address", on.ports[0].Addr().String(), "socket", o.Socket, "node", s.Gateway.RunID()[:6])
	return s, nil
}

// assemble wires the parts of a node together, and starts their background work.
func assemble(s *store.Store, cfg state.Config) (p api.Parts, err error) {
	node, err := state.NewNode(s, cfg)
	if err != nil {
		return p, err
	}
	p.Gateway = gateway.New(node, func(route string, input []byte) (channel.Proposal, error) { return p.Admin.Propose(route, input) })
	p.People = identity.New(node)
	p.Roster = oncall.New(node, p.Gateway.Channel(action.HTTP).(*httpcall.Client))
	p.Inbox = inbox.New(p.Gateway, p.People)
	p.Admin = admin.New(p.Gateway, p.People, p.Roster)
	p.Pairings = new(api.Pairings)
	return p, nil
}

func (s *Server) serve(server *http.Server, listeners []net.Listener) {
	s.servers = append(s.servers, server)
	handler, serve := server.Handler, server.Serve
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.busy.Add(1)
		defer s.busy.Add(-1)
		handler.ServeHTTP(w, r)
	})
	if server.TLSConfig != nil {
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	for _, l := range listeners {
		go func() {
			if err := serve(l); !errors.Is(err, http.ErrServerClosed) {
				s.log.Error("stopped listening", "address", l.Addr().String(), "error", err)
			}
		}()
	}
}

// watchStore logs the start and the end of each stretch in which nothing can be recorded.
func (s *Server) watchStore(ctx context.Context) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(250 * time.Millisecond):
		}
		err := s.store.Healthy()
		if err != nil && !failing {
			s.log.Error("actions are refused, since they cannot be recorded", "error", err)
		} else if err == nil && failing {
			s.log.Warn("actions can be recorded again")
		}
		failing = err != nil
	}
}

// Close cancels the node's cards, lets running actions go on until ctx ends,
// and stops.
func (s *Server) Close(ctx context.Context) error {
	s.log.Info("stopping")
	s.stopWatching()
	s.streams.stop()
	err := s.Admin.Close(ctx)
	answers, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	for _, server := range s.servers {
		if server.Shutdown(answers) != nil {
			_ = server.Close()
		}
	}
	// Agents have yet to hear that their cards were cancelled.
	for deadline := time.Now().Add(3 * time.Second); s.busy.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	s.witness.stop()
	return errors.Join(err, s.store.Close())
}
