// Package server puts one node together: its store, gateway, socket and port.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"example.com/yett/internal/api"
	"example.com/yett/internal/console"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/store"
)

// Options say where a node keeps its state and how it is reached.
type Options struct {
	Location store.Location
	Store    store.Options
	// Gateway's Home and URL are filled in.
	Gateway gateway.Config
	Socket  string
	// Listen is the console's address. If it is empty the usual port is used,
	// or a free one when that is taken.
	Listen string
}

// A Server is a running node.
type Server struct {
	Gateway *gateway.Gateway
	// URL is the console's.
	URL string

	store   *store.Store
	servers []*http.Server
}

// Start starts a node, locked. It is listening when Start returns.
func Start(ctx context.Context, o Options) (_ *Server, err error) {
	s := new(Server)
	// The store's lock comes first: it is what makes an old socket safe to replace.
	if s.store, err = store.Open(ctx, o.Location, o.Store); err != nil {
		return nil, err
	}
	var listeners []net.Listener
	defer func() {
		if err != nil {
			for _, l := range listeners {
				_ = l.Close()
			}
			_ = s.store.Close()
		}
	}()
	if listeners, err = listenLoopback(o.Listen); err != nil {
		return nil, err
	}
	origin := &url.URL{Scheme: "http", Host: "localhost:" + strconv.Itoa(listeners[0].Addr().(*net.TCPAddr).Port)}
	ports := listeners
	socket, err := listenSocket(o.Socket, o.Location.Home)
	if err != nil {
		return nil, err
	}
	listeners = append(listeners, socket)

	s.URL = origin.String()
	cfg := o.Gateway
	cfg.Home, cfg.URL, cfg.Log = o.Location.Home, s.URL, cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	if s.Gateway, err = gateway.New(s.store, cfg); err != nil {
		return nil, err
	}
	s.serve(api.Socket(s.Gateway, cfg.Log), cfg.Log, socket)
	s.serve(api.Network(s.Gateway, api.Site{URL: origin, Console: console.Handler()}, cfg.Log), cfg.Log, ports...)
	return s, nil
}

func (s *Server) serve(server *http.Server, log *slog.Logger, listeners ...net.Listener) {
	s.servers = append(s.servers, server)
	for _, l := range listeners {
		go func() {
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				log.Error("stopped listening", "address", l.Addr().String(), "error", err)
			}
		}()
	}
}

// Close cancels the node's cards, lets running actions go on until ctx ends,
// and stops.
func (s *Server) Close(ctx context.Context) error {
	err := s.Gateway.Close(ctx)
	answers, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	for _, server := range s.servers {
		if server.Shutdown(answers) != nil {
			_ = server.Close()
		}
	}
	return errors.Join(err, s.store.Close())
}
