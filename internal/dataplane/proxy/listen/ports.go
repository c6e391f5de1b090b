package listen

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/match"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonPortUnavailable is the reason of a finding about a listener whose port is not open for it.
const ReasonPortUnavailable = "PortUnavailable"

// ReasonNoHTTP3 is that of a finding about a listener that is served only over TCP.
const ReasonNoHTTP3 = "HTTP3Unavailable"

const bindRetry = time.Second

// ports keeps the ports of routing.Listeners open. Requests never take its lock.
type ports struct {
	owner *Listeners
	// wake starts a round of retries and of Reconsider, off the Model's goroutine.
	wake chan struct{}

	mu     sync.Mutex
	wanted map[routing.Port]*port
	// waiting are the objects that were told that a port of theirs is not open.
	waiting          map[report.ID]struct{}
	started, changed bool
}

// purpose is what the table asks of a port.
type purpose struct {
	protocol routing.ListenerProtocol
	settings *routing.PortSettings
	// quicFor is the TCP port whose listeners a UDP port serves over HTTP/3, or zero.
	quicFor int32
}

type port struct {
	purpose
	// socket is nil while the port is not open, and tcp for a UDP relay. quic is set for HTTP/3.
	socket io.Closer
	tcp    *tcpPort
	quic   *quicPort
	err    error
}

// publish has new connections follow the purpose.
func (p *port) publish() {
	p.tcp.protocol.Store(uint32(p.protocol))
	p.tcp.settings.Store(p.settings)
}

func (s *ports) init(l *Listeners) {
	s.owner, s.wake = l, make(chan struct{}, 1)
	s.wanted, s.waiting = map[routing.Port]*port{}, map[report.ID]struct{}{}
}

func (s *ports) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = true
	s.bindAll()
	s.owner.tasks.Start(s.retry)
}

func (s *ports) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = false
	for _, open := range s.wanted {
		// A UDP socket also carries the answers that are on their way, so it closes last.
		if open.quic != nil {
			open.quic.drain()
		} else if open.tcp != nil {
			_ = open.socket.Close()
		}
	}
}

// closeQUIC follows the end of all connections.
func (s *ports) closeQUIC() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.wanted {
		open.quic.close()
	}
}

// combined is what a port speaks for listeners of two protocols. HTTPS and TLS can share one.
func combined(a, b routing.ListenerProtocol) routing.ListenerProtocol {
	if min(a, b) == routing.ListenHTTPS && max(a, b) == routing.ListenTLS {
		return routing.ListenTLS
	}
	return min(a, b)
}

func (s *ports) purposes(table *match.Table) map[routing.Port]purpose {
	purposes := map[routing.Port]purpose{}
	listeners := slices.SortedFunc(table.AllListeners(), func(a, b *routing.Listener) int { return int(a.Protocol) - int(b.Protocol) })
	for _, listener := range listeners {
		own := purpose{protocol: listener.Protocol, settings: s.owner.server.WithDefaults(listener.PortSettings)}
		if other, ok := purposes[listener.LocalPort()]; ok {
			own.protocol = combined(own.protocol, other.protocol)
		}
		purposes[listener.LocalPort()] = own
	}
	for _, listener := range listeners {
		udp := routing.Port{Number: listener.QUICPort, UDP: true}
		if _, taken := purposes[udp]; listener.QUICPort != 0 && !taken {
			own := purposes[listener.LocalPort()]
			own.quicFor = listener.LocalPort().Number
			purposes[udp] = own
		}
	}
	return purposes
}

// follow opens and closes ports to suit the table.
func (s *ports) follow(table *match.Table) {
	purposes := s.purposes(table)
	s.mu.Lock()
	defer s.mu.Unlock()
	for number, open := range s.wanted {
		if next, ok := purposes[number]; !ok || next.quicFor != open.quicFor {
			delete(s.wanted, number)
			if open.tcp != nil {
				open.tcp.Abandoned.Store(true)
			}
			if open.quic != nil {
				open.quic.close()
			} else if open.socket != nil {
				_ = open.socket.Close()
			}
		}
	}
	for number, next := range purposes {
		if s.wanted[number] == nil {
			s.wanted[number] = &port{}
		}
		open := s.wanted[number]
		open.purpose = next
		if open.tcp != nil {
			open.publish()
		}
	}
	s.changed = true
	s.bindAll()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *ports) bindAll() {
	for number, wanted := range s.wanted {
		if wanted.socket != nil || !s.started {
			continue
		}
		err := s.bind(number, wanted)
		if err != nil && wanted.err == nil {
			s.owner.opts.Log.Error(err, "Cannot open a listener's port, and will keep trying", "port", number.String())
		}
		s.changed = s.changed || err == nil || wanted.err == nil
		wanted.err = err
	}
}

func (s *ports) bind(number routing.Port, wanted *port) error {
	l := s.owner
	if number.Number <= 0 {
		return errors.New("a port is a number from 1 to 65535")
	}
	var config net.ListenConfig
	address := net.JoinHostPort(l.opts.ListenerHost, strconv.Itoa(int(number.Number)))
	if wanted.quicFor != 0 {
		return s.bindQUIC(address, wanted)
	}
	if number.UDP {
		conn, err := config.ListenPacket(l.tasks.Context(), "udp", address)
		if err != nil {
			return err
		}
		socket, _ := conn.(*net.UDPConn)
		relay := newRelay(l, socket, number)
		wanted.socket = relay
		l.tasks.StartWhenOpen(relay.run)
		return nil
	}
	listener, err := config.Listen(l.tasks.Context(), "tcp", address)
	if err != nil {
		return err
	}
	d := &tcpPort{listener: listener, Port: exchange.Port{Port: number}}
	wanted.socket, wanted.tcp = listener, d
	wanted.publish()
	l.tasks.StartWhenOpen(func(context.Context) { l.accept(d) })
	return nil
}

func (s *ports) bindQUIC(address string, wanted *port) error {
	wanted.tcp = &tcpPort{Port: exchange.Port{Port: routing.Port{Number: wanted.quicFor}}}
	wanted.publish()
	opened, err := s.owner.openQUIC(address, wanted.tcp)
	if err != nil {
		wanted.tcp = nil
		return err
	}
	wanted.socket, wanted.quic = opened.transport.Conn, opened
	return nil
}

func (s *ports) retry(ctx context.Context) {
	ticker := time.NewTicker(bindRetry)
	defer ticker.Stop()
	for {
		var told []report.ID
		s.mu.Lock()
		s.bindAll()
		if s.changed {
			told = slices.Collect(maps.Keys(s.waiting))
			clear(s.waiting)
			s.changed = false
		}
		s.mu.Unlock()
		if reconsider := s.owner.opts.Reconsider; reconsider != nil && len(told) > 0 {
			reconsider(told...)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-ticker.C:
		}
	}
}

// Outcome is that of [routetable.DataPlane]. A config is served as soon as it is
// published, provided that the ports of its listeners are open.
func (l *Listeners) Outcome(owner *report.Object, config *routing.Config) (served bool, findings []report.Finding) {
	if len(config.Listeners) == 0 {
		return true, nil
	}
	s := &l.ports
	s.mu.Lock()
	defer s.mu.Unlock()
	served = true
	for i := range config.Listeners {
		listener := &config.Listeners[i]
		number := listener.LocalPort()
		if udp := s.wanted[routing.Port{Number: listener.QUICPort, UDP: true}]; listener.QUICPort != 0 && udp != nil && udp.err != nil {
			s.waiting[owner.ID] = struct{}{}
			findings = append(findings, report.Warnf(ReasonNoHTTP3, listener.Field, "HTTP/3 is off, since its port cannot be opened: %v", udp.err).Fix("free that port"))
		}
		switch open := s.wanted[number]; {
		case open == nil || open.socket == nil && open.err == nil:
			served = false
		case open.socket == nil:
			served = false
			findings = append(findings, report.Refusef(ReasonPortUnavailable, listener.Field, "%s cannot be opened: %v", number, open.err).
				Fix("use another port, or free this one"))
		case listener.Protocol != open.protocol && (listener.Protocol != routing.ListenHTTPS || open.protocol != routing.ListenTLS):
			s.waiting[owner.ID] = struct{}{}
			findings = append(findings, report.Refusef(ReasonPortUnavailable, listener.Field, "%s serves another protocol", number).Fix("use another port"))
		}
	}
	if !served {
		s.waiting[owner.ID] = struct{}{}
	}
	return served, findings
}
