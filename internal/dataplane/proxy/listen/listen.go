// Package listen is the first stage: sockets, the PROXY protocol, TLS, TCP and UDP streams, and the limits on connections.
package listen

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/match"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/observe"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/serve"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Options configure Listeners.
type Options struct {
	// An address that is empty or "0" is off.
	Addresses Addresses
	// HTTP3 also binds the HTTPS address for UDP.
	HTTP3 bool
	// ListenerHost is where the ports of routing.Listeners bind. Empty is every interface.
	ListenerHost string
	// TrustedPeers have their forwarded headers believed. ProxyProtocolPeers must start each connection with a PROXY header.
	TrustedPeers, ProxyProtocolPeers []netip.Prefix

	MaxConnections int
	// MemoryLimit is zero for none. MemoryInUse is nil for the Go runtime's figure.
	MemoryLimit                         int64
	MemoryInUse                         func(collect bool) int64
	HandshakeTimeout, StreamIdleTimeout time.Duration

	// HasRoutes may be nil. While it is false, no client is served.
	HasRoutes func() bool
	// Reconsider is told of the objects whose ports have come free. It and AccessLog may be nil.
	Reconsider func(ids ...report.ID)
	AccessLog  *observe.AccessLog
	Budgets    *budget.Set
	Log        logr.Logger
}

// Addresses are the fixed addresses.
type Addresses struct{ HTTP, HTTPS, ClusterLocal string }

// Listeners are the fixed addresses and the ports that the table asks for, with their connections.
type Listeners struct {
	opts   Options
	table  *match.Table
	router *match.Router
	server *serve.Server
	tasks  *shared.Tasks

	bound       Addresses
	fixed       []net.Listener
	quic        *quicPort
	ports       ports
	conns       connSet
	overloadLog rate.Sometimes
	serverTLS   *tls.Config
	// Each is made when it is first needed.
	selfSignedECDSA, selfSignedRSA func() (*tls.Certificate, error)
}

// New opens no socket and starts no goroutine.
func New(table *match.Table, router *match.Router, server *serve.Server, tasks *shared.Tasks, opts Options) *Listeners {
	l := &Listeners{
		opts: opts, table: table, router: router, server: server, tasks: tasks,
		conns:           connSet{limit: opts.MaxConnections, memoryLimit: opts.MemoryLimit},
		overloadLog:     rate.Sometimes{Interval: time.Minute},
		selfSignedECDSA: sync.OnceValues(newSelfSignedECDSA),
		selfSignedRSA:   sync.OnceValues(newSelfSignedRSA),
	}
	l.serverTLS = l.newServerTLS()
	l.ports.init(l)
	return l
}

// Listen binds the fixed addresses, and from then on the ports of listeners. Connections are accepted once the tasks are open.
func (l *Listeners) Listen() error {
	for _, fixed := range []struct {
		flag, address string
		bound         *string
		port          *tcpPort
	}{
		{"http-address", l.opts.Addresses.HTTP, &l.bound.HTTP, &tcpPort{}},
		{"https-address", l.opts.Addresses.HTTPS, &l.bound.HTTPS, &tcpPort{secure: true}},
		{"cluster-local-address", l.opts.Addresses.ClusterLocal, &l.bound.ClusterLocal, &tcpPort{Port: exchange.Port{Scope: routing.ClusterLocal}}},
	} {
		if fixed.address == "" || fixed.address == "0" {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(l.tasks.Context(), "tcp", fixed.address)
		if err != nil {
			l.closeFixed()
			return fmt.Errorf("--%s: %w", fixed.flag, err)
		}
		l.fixed = append(l.fixed, listener)
		*fixed.bound, fixed.port.listener = listener.Addr().String(), listener
		l.tasks.StartWhenOpen(func(context.Context) { l.accept(fixed.port) })
	}
	if l.opts.HTTP3 {
		if err := l.listenQUIC(); err != nil {
			l.closeFixed()
			return err
		}
	}
	l.ports.start()
	if l.opts.MemoryLimit > 0 {
		l.tasks.StartWhenOpen(func(ctx context.Context) { l.conns.watchMemory(ctx, l.opts.MemoryInUse, l.opts.Log) })
	}
	return nil
}

func (l *Listeners) closeFixed() {
	for _, listener := range l.fixed {
		_ = listener.Close()
	}
}

// Addresses returns what Listen bound. One that is off is empty.
func (l *Listeners) Addresses() Addresses { return l.bound }

// Follow opens and closes ports to suit the table.
func (l *Listeners) Follow() { l.ports.follow(l.table) }

// Drain stops accepting, and waits for requests, upgraded connections and streams. It returns ctx's error if that ends first.
func (l *Listeners) Drain(ctx context.Context) error {
	l.server.DisableKeepAlives()
	l.closeFixed()
	l.quic.drain()
	l.ports.stop()
	l.conns.awaitFirstRequests(ctx)
	l.server.Shutdown(ctx)
	return l.conns.awaitNone(ctx)
}

// Close ends the connections that Drain has left.
func (l *Listeners) Close() {
	l.conns.closeAll()
	l.quic.close()
	l.ports.closeQUIC()
}

// Connections counts the open TCP connections of clients.
func (l *Listeners) Connections() int { return l.conns.count() }

// Collectors count connections.
func (l *Listeners) Collectors() []prometheus.Collector {
	counter := func(name, help string, of *atomic.Uint64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(of.Load()) })
	}
	return []prometheus.Collector{
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "signalbox_proxy_open_connections", Help: "Open TCP and QUIC connections of clients."},
			func() float64 { return float64(l.conns.count()) }),
		counter("signalbox_proxy_refused_connections_total", "Connections closed for being over --max-client-connections, or arriving while memory is short.", &l.conns.refused),
		counter("signalbox_proxy_shed_connections_total", "Open connections that were closed to stay within the memory limit.", &l.conns.shed),
	}
}
