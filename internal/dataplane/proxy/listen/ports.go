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

type port struct {
	protocol routing.ListenerProtocol
	// socket is nil while the port is not open, and tcp for UDP.
	socket io.Closer
	tcp    *tcpPort
	err    error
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
		if open.tcp != nil {
			_ = open.socket.Close()
		}
	}
}

// combined is what a port speaks for listeners of two protocols. HTTPS and TLS can share one.
func combined(a, b routing.ListenerProtocol) routing.ListenerProtocol {
	if min(a, b) == routing.ListenHTTPS && max(a, b) == routing.ListenTLS {
		return routing.ListenTLS
	}
	return min(a, b)
}

// follow opens and closes ports to suit the table.
func (s *ports) follow(table *match.Table) {
	protocols := map[routing.Port]routing.ListenerProtocol{}
	listeners := slices.SortedFunc(table.AllListeners(), func(a, b *routing.Listener) int { return int(a.Protocol) - int(b.Protocol) })
	for _, listener := range listeners {
		protocol := listener.Protocol
		if other, ok := protocols[listener.LocalPort()]; ok {
			protocol = combined(protocol, other)
		}
		protocols[listener.LocalPort()] = protocol
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for number, open := range s.wanted {
		if _, ok := protocols[number]; !ok {
			delete(s.wanted, number)
			if open.tcp != nil {
				open.tcp.Abandoned.Store(true)
			}
			if open.socket != nil {
				_ = open.socket.Close()
			}
		}
	}
	for number, protocol := range protocols {
		if s.wanted[number] == nil {
			s.wanted[number] = &port{}
		}
		open := s.wanted[number]
		if open.protocol = protocol; open.tcp != nil {
			open.tcp.protocol.Store(uint32(protocol))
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
	d.protocol.Store(uint32(wanted.protocol))
	wanted.socket, wanted.tcp = listener, d
	l.tasks.StartWhenOpen(func(context.Context) { l.accept(d) })
	return nil
}

func (s *ports) retry(ctx context.Context) {
	ticker := time.NewTicker(bindRetry)
	defer ticker.Stop()
	for {
		var told []report.ID
		s.mu.Lock()
		if s.bindAll(); s.changed {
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
