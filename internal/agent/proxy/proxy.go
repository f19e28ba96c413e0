// Package proxy is the front door of `yett run`: a loopback proxy, and a private
// socket, for one command's process tree. It holds no secret. What is bound to a
// credential goes to the gateway, and the rest leaves from this machine.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/knownclient"
	"example.com/yett/internal/agent/proxy/pgserver"
	"example.com/yett/internal/agent/proxy/trust"
	"example.com/yett/internal/platform/egress"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// SocketVariable names the private socket in the command's environment.
const SocketVariable = egress.RunVariable

// A Person is whoever started the command. The text may hold an agent's words.
type Person interface {
	// Await says that a card is open, until the function it returns is called.
	Await(text string) (over func())
	// Tell reports a refusal or a fault.
	Tell(text string)
	// TellAlso is for whoever reads the errors of one of the command's processes,
	// if that is someone else, and if the system allows.
	TellAlso(id process.ID, text string)
	// TellAgent is for the agent that started the shell command of which a process
	// is part. Captured says that the agent is known to read its commands' output.
	TellAgent(id process.ID, captured bool, text string)
}

// Config is what a Proxy needs.
type Config struct {
	Gateway *client.Client
	// Hints are the gateway's, as of the start.
	Hints wire.RoutingHints
	// Purpose goes with each request that states none of its own.
	Purpose string
	Person  Person
}

// A Proxy serves this process's descendants, as one session.
type Proxy struct {
	purpose   string
	person    Person
	gateway   *client.Client
	session   *client.Session
	routes    *routes
	outside   *outside
	authority *trust.Authority
	trusted   trust.Settings
	// client and public are set if the command is a known client.
	client *knownclient.Client
	public *credential.Index
	// kubeconfigs are the files in KUBECONFIG, if any cluster has a credential.
	kubeconfigs []string
	fallback    spdyFallback

	// dir holds the socket, and the files that the environment names.
	dir       tempDir
	tcp, unix net.Listener
	// sql is the port on which databases answers.
	sql       net.Listener
	databases pgserver.Server
	// opened takes the tunnels whose requests the proxy reads itself.
	opened *handover
	server *http.Server
	life   context.Context
	end    context.CancelFunc
}

// Listen opens the proxy's port and socket. Connections wait there until Serve.
func Listen(c Config) (_ *Proxy, err error) {
	p := &Proxy{purpose: c.Purpose, person: c.Person, gateway: c.Gateway, trusted: trust.UserSettings()}
	p.life, p.end = context.WithCancel(context.Background())
	p.routes, p.outside = newRoutes(c.Gateway, c.Hints), newOutside(p.trusted, c.Person)
	p.server = &http.Server{
		Handler: p, ErrorLog: silent, DisableGeneralOptionsHandler: true, ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return p.life }, ConnContext: withCaller,
	}
	// The server never sees TLS, which ends before a tunnel is handed to it.
	p.server.Protocols = new(http.Protocols)
	p.server.Protocols.SetHTTP1(true)
	p.server.Protocols.SetUnencryptedHTTP2(true)
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	if p.authority, err = trust.NewAuthority(); err != nil {
		return nil, err
	}
	if p.dir, err = newTempDir(); err != nil {
		return nil, err
	}
	if p.unix, err = net.Listen("unix", filepath.Join(p.dir.path, "run.sock")); err != nil {
		return nil, err
	}
	if p.tcp, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	if p.sql, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	p.databases.Do = p.askDatabase
	p.opened = newHandover(p.tcp.Addr())
	return p, nil
}

// silent keeps net/http, whose errors may quote a request, off the terminal.
var silent = log.New(io.Discard, "", 0)

// Serve starts serving, in a session whose card describes the process child.
func (p *Proxy) Serve(child int) {
	if c := p.outside.confined; c != nil {
		p.session = p.gateway.SandboxedSession(child)
		go c.hosts.follow(p.life, p.session)
		close(c.serving)
	} else {
		p.session = p.gateway.Session(wire.Run, child)
	}
	go p.routes.follow(p.life)
	go p.acceptDatabases()
	for _, l := range []net.Listener{p.tcp, p.unix, p.opened} {
		go func() {
			if err := p.server.Serve(l); !errors.Is(err, http.ErrServerClosed) && p.life.Err() == nil {
				p.person.Tell("the proxy has stopped: " + err.Error())
			}
		}()
	}
}

// Close cancels every request, and removes the proxy's files.
func (p *Proxy) Close() {
	p.end()
	_ = p.server.Close()
	for _, l := range []net.Listener{p.tcp, p.unix, p.sql} {
		if l != nil {
			_ = l.Close()
		}
	}
	if p.session != nil {
		if c := p.outside.confined; c != nil {
			_ = c.hosts.flush(p.session) // A gateway that is locked or down takes none.
		}
		p.session.Close()
	}
	p.dir.remove()
}

// ServeHTTP takes a request from the port, the socket or an opened tunnel.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := callerOf(r)
	// An orphan, or a process that hides its connections, cannot be shown to be in the tree,
	// so it gets no credential. It keeps what any process has: its own unbound traffic.
	if err := c.admitted(); err != nil && !errors.Is(err, process.ErrOrphan) && (!errors.Is(err, process.ErrHidden) || p.outside.hasLogin) {
		p.turnAway(w, r, err)
		return
	}
	switch {
	case c.origin != nil:
		p.route(w, r, c.origin.Scheme, c.origin.Host)
	case r.Method == http.MethodConnect:
		p.connect(w, r)
	case r.URL.IsAbs():
		p.route(w, r, r.URL.Scheme, r.URL.Host)
	case c.onSocket():
		p.serveSocket(w, r)
	default:
		http.Error(w, "yett: this is the proxy of `yett run`, and serves no pages of its own", http.StatusBadRequest)
	}
}
