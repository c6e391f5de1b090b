package listen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/match"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

const (
	// maxUDPSessions is for each port. The quietest session makes room for a new one.
	maxUDPSessions = 1024
	udpIdleTimeout = 30 * time.Second
	udpQueue       = 64
	maxDatagram    = 1<<16 - 1
)

// relay serves a UDP port. Each client address has a session with one endpoint.
type relay struct {
	owner    *Listeners
	socket   *net.UDPConn
	port     routing.Port
	sessions *lru.Cache[netip.AddrPort, *session]
	detach   func() bool
}

type session struct {
	queue chan []byte
	// memory is that of the queue.
	memory budget.Account
	ctx    context.Context
	end    context.CancelFunc
}

func newRelay(l *Listeners, socket *net.UDPConn, port routing.Port) *relay {
	sessions, _ := lru.NewWithEvict(maxUDPSessions, func(_ netip.AddrPort, s *session) { s.end() })
	return &relay{l, socket, port, sessions, context.AfterFunc(l.tasks.Context(), func() { _ = socket.Close() })}
}

func (r *relay) Close() error {
	r.detach()
	return r.socket.Close()
}

func (r *relay) stream() *match.Stream {
	if listener := r.owner.table.Listener(r.port, ""); listener != nil {
		return r.owner.table.Stream(listener.Scope, "")
	}
	return nil
}

func (r *relay) run(ctx context.Context) {
	defer r.sessions.Purge()
	buffer := make([]byte, maxDatagram)
	for {
		n, from, err := r.socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || r.owner.starting() {
			continue
		}
		s, ok := r.sessions.Get(from)
		if !ok || s.ctx.Err() != nil {
			s = r.open(ctx, from)
			if s == nil {
				continue
			}
		}
		s.enqueue(buffer[:n])
	}
}

// enqueue may lose the datagram, as UDP allows: one slow endpoint must not hold up the port.
func (s *session) enqueue(datagram []byte) {
	if len(s.queue) < cap(s.queue) && s.memory.Take(int64(len(datagram)), budget.Normal) {
		s.queue <- bytes.Clone(datagram)
	}
}

// open returns nil for a client that is refused, which so takes no other's place.
func (r *relay) open(ctx context.Context, client netip.AddrPort) *session {
	x, stream := newStreamExchange(ctx, client.Addr().Unmap().WithZone(""), ""), r.stream()
	b, err := r.owner.router.RouteStream(x, stream)
	if err != nil {
		return nil
	}
	s := &session{queue: make(chan []byte, udpQueue), memory: budget.Account{From: r.owner.opts.Budgets.Memory, Owner: x.Spender()}}
	s.ctx, s.end = context.WithCancel(ctx)
	x.Context = s.ctx
	r.sessions.Add(client, s)
	r.owner.tasks.Start(func(context.Context) {
		defer x.Done()
		defer r.owner.opts.AccessLog.Stream(x, "UDP")
		defer s.memory.Close()
		defer s.end()
		// A datagram that finds its endpoint gone is carried over to the next.
		for pending := r.converse(x, s, client, stream, b, nil); pending != nil; pending = r.converse(x, s, client, stream, b, pending) {
			stream = r.stream()
			b, err = r.owner.router.RouteStream(x, stream)
			if err != nil {
				return
			}
		}
	})
	return s
}

// converse relays between the client and one endpoint. It returns the next
// datagram if that endpoint should no longer get any, and nil when the session is over.
func (r *relay) converse(x *exchange.Exchange, s *session, client netip.AddrPort, stream *match.Stream, b *backend.Backend, pending []byte) []byte {
	remote, member, err := b.Dial(x, "udp", &stream.Spec.Timeouts)
	if err != nil {
		return nil
	}
	member.Begin()
	defer member.End()
	idle := cmp.Or(max(stream.Spec.Timeouts.Read, 0), udpIdleTimeout)
	timer := time.AfterFunc(idle, s.end)
	defer timer.Stop()

	var answers sync.WaitGroup
	defer answers.Wait()
	defer func() { _ = remote.Close() }()
	answers.Go(func() {
		buffer := make([]byte, maxDatagram)
		for {
			n, err := remote.Read(buffer)
			if err != nil {
				if !errors.Is(err, net.ErrClosed) {
					member.Avoid()
					s.end()
				}
				return
			}
			timer.Reset(idle)
			x.Sent += int64(n)
			_, _ = r.socket.WriteToUDPAddrPort(buffer[:n], client)
		}
	})
	for {
		if pending != nil {
			timer.Reset(idle)
			x.Received += int64(len(pending))
			_, _ = remote.Write(pending)
		}
		select {
		case <-s.ctx.Done():
			return nil
		case pending = <-s.queue:
			s.memory.Return(int64(len(pending)))
		}
		if !r.owner.router.StillLeadsTo(x, r.stream(), member) {
			return pending
		}
	}
}
