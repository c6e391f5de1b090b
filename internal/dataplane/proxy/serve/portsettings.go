package serve

import (
	"cmp"
	"context"
	"net"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

func (o *Options) portSettings() routing.PortSettings {
	return routing.PortSettings{
		TrustedPeers: o.TrustedPeers, ClientAddressHeader: o.RealIPHeader, MaxHeaderBytes: o.MaxHeaderBytes,
		HeaderTimeout: o.HeaderTimeout, BodyTimeout: o.BodyTimeout, IdleTimeout: o.IdleTimeout,
	}
}

// WithDefaults completes a port's settings, for [exchange.Conn.Settings]. Nil stays nil.
func (s *Server) WithDefaults(own *routing.PortSettings) *routing.PortSettings {
	if own == nil {
		return nil
	}
	all := *own
	if all.TrustedPeers == nil {
		all.TrustedPeers, all.ClientAddressHeader = s.defaults.TrustedPeers, s.defaults.ClientAddressHeader
	}
	// A Gateway's owner must not raise what one client can have the process hold.
	all.MaxHeaderBytes = min(cmp.Or(all.MaxHeaderBytes, s.defaults.MaxHeaderBytes), s.defaults.MaxHeaderBytes)
	all.HeaderTimeout = cmp.Or(all.HeaderTimeout, s.defaults.HeaderTimeout)
	all.BodyTimeout = cmp.Or(all.BodyTimeout, s.defaults.BodyTimeout)
	all.IdleTimeout = cmp.Or(all.IdleTimeout, s.defaults.IdleTimeout)
	return &all
}

func (s *Server) settingsOf(c *exchange.Conn) *routing.PortSettings {
	if c.Settings != nil {
		return c.Settings
	}
	return &s.defaults
}

// giveToHTTP2 makes a server for a connection whose port has its own time-outs, since net/http keeps those by server.
func (s *Server) giveToHTTP2(client Client, stream net.Conn, settings *routing.PortSettings) error {
	client.Multiplex()
	conn := &multiplexed{Conn: stream, client: client}
	if settings.IdleTimeout == s.defaults.IdleTimeout && settings.HeaderTimeout == s.defaults.HeaderTimeout {
		return s.handoff.give(conn)
	}
	own, listener := s.newHTTP2(settings), newHandoff()
	unwatch := context.AfterFunc(s.accepting, func() { _ = own.Shutdown(s.ctx) })
	own.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			unwatch()
			_ = listener.Close()
		}
	}
	go func() { _ = own.Serve(listener) }()
	return listener.give(conn)
}
