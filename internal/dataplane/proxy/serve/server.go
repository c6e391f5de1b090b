// Package serve is the stage that reads HTTP. It refuses malformed requests and finds out who the client is.
// No later stage knows which server read a request.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/rawsocket"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Options configure a Server.
type Options struct {
	// Style words the errors of requests that reach no route.
	Style *exchange.Style
	// TrustedPeers have their forwarded headers believed. RealIPHeader is where they name the client, or empty for the dialect's choice.
	TrustedPeers []netip.Prefix
	RealIPHeader string

	MaxRequestLineBytes, MaxHeaderBytes                   int
	HeaderTimeout, BodyTimeout, WriteTimeout, IdleTimeout time.Duration

	Budgets *budget.Set
	Tasks   *shared.Tasks
	Log     logr.Logger
}

// Requester is a connection that requests come from.
type Requester interface {
	Info() *exchange.Conn
	// Begin and End bracket each request.
	Begin()
	End()
}

// Client is an accepted TCP connection, beneath any TLS.
type Client interface {
	net.Conn
	Requester
	// Socket is beneath the connection.
	Socket() *rawsocket.Conn
	// Multiplex says, before any write of HTTP/2, that many streams will share the connection.
	Multiplex()
}

// Router is the next stage.
type Router interface {
	Route(x *exchange.Exchange) *message.Response
	Refuse(x *exchange.Exchange, status int) *message.Response
}

// Server reads HTTP/1 itself, and HTTP/2 with net/http's server.
type Server struct {
	ctx  context.Context
	opts Options
	// defaults are those of a port that has no settings.
	defaults routing.PortSettings
	// accepting ends when Shutdown begins.
	accepting     context.Context
	stopAccepting context.CancelFunc
	conns         connSet
	hangups       rawsocket.Hangups
	router        Router
	sender        *answer.Sender
	http          *http.Server
	handoff       *handoff
	// retiring asks clients to reconnect elsewhere. draining also closes their idle connections.
	retiring, draining atomic.Bool
}

type clientKey struct{}

// New starts no goroutine. The contexts of all requests end with ctx.
func New(ctx context.Context, router Router, sender *answer.Sender, opts Options) *Server {
	s := &Server{ctx: ctx, conns: connSet{open: map[*conn]struct{}{}}, opts: opts, router: router, sender: sender, handoff: newHandoff()}
	s.accepting, s.stopAccepting = context.WithCancel(ctx)
	s.defaults = opts.portSettings()
	s.http = s.newHTTP2(&s.defaults)
	return s
}

func (s *Server) newHTTP2(settings *routing.PortSettings) *http.Server {
	opts := &s.opts
	protocols := new(http.Protocols)
	// TLS is beneath what the server is given.
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           http.HandlerFunc(s.serveHTTP),
		Protocols:         protocols,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 250, WriteByteTimeout: opts.WriteTimeout},
		MaxHeaderBytes:    opts.MaxHeaderBytes,
		ReadHeaderTimeout: settings.HeaderTimeout,
		IdleTimeout:       settings.IdleTimeout,
		ErrorLog:          log.New(serverLog{opts.Log}, "", 0),
		BaseContext:       func(net.Listener) context.Context { return s.ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			handed, _ := conn.(*multiplexed)
			return context.WithValue(ctx, clientKey{}, handed.client)
		},
	}
}

// Take serves a connection, whose handshake is over if it has one.
func (s *Server) Take(client Client) error {
	settings := s.settingsOf(client.Info())
	c := &conn{server: s, client: client, stream: client, settings: settings, waitUntil: time.Now().Add(settings.HeaderTimeout)}
	if secured, ok := client.Info().TLS.(*tls.Conn); ok {
		c.stream = secured
		if secured.ConnectionState().NegotiatedProtocol == "h2" {
			return s.giveToHTTP2(client, secured, settings)
		}
	}
	s.conns.add(c)
	go c.start()
	return nil
}

// Run returns nil once Shutdown has begun.
func (s *Server) Run() error {
	if err := s.http.Serve(s.handoff); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// DisableKeepAlives has each later response close its connection.
func (s *Server) DisableKeepAlives() { s.retiring.Store(true) }

// Shutdown closes idle connections, and has the others close after their requests. It waits for HTTP/2's until ctx ends.
// What is left open is the caller's to wait for, or to close.
func (s *Server) Shutdown(ctx context.Context) {
	s.retiring.Store(true)
	s.draining.Store(true)
	s.conns.closeIdle()
	s.stopAccepting()
	_ = s.http.Shutdown(ctx)
	_ = s.handoff.Close()
}

// Close follows the end of all connections.
func (s *Server) Close() { s.hangups.Close() }

// serverLog keeps clients' mistakes, which anyone can cause, out of the default log.
type serverLog struct{ log logr.Logger }

func (s serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.Contains(text, "panic serving") {
		s.log.Error(errors.New(text), "A request crashed")
	} else {
		s.log.V(1).Info("A client connection failed", "error", text)
	}
	return len(line), nil
}
