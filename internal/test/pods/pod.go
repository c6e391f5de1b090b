package pods

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
)

// Port is where the pods of a Service made by NewService listen.
const Port = 8080

// Pod is an address with servers behind it. Its Serve methods return the pod, and
// like httptest, panic if loopback has no port to give.
type Pod struct {
	Name string
	IP   netip.Addr

	network  *Network
	accepted atomic.Int64

	mu      sync.Mutex
	sockets []socket
	closers []io.Closer
	servers []*http.Server
	conns   map[net.Conn]struct{}
}

// Address returns the pod's ip:port.
func (p *Pod) Address(port uint16) string { return netip.AddrPortFrom(p.IP, port).String() }

// Serve serves HTTP/1.1 and h2c.
func (p *Pod) Serve(port uint16, handler http.Handler) *Pod {
	go p.newServer(handler, nil).Serve(p.Listen(port)) //nolint:errcheck // It ends when the pod stops.
	return p
}

// ServeTLS serves HTTP/1.1 and HTTP/2 inside TLS.
func (p *Pod) ServeTLS(port uint16, handler http.Handler, config *tls.Config) *Pod {
	go p.newServer(handler, config.Clone()).ServeTLS(p.Listen(port), "", "") //nolint:errcheck // It ends when the pod stops.
	return p
}

func (p *Pod) newServer(handler http.Handler, config *tls.Config) *http.Server {
	server := &http.Server{Handler: handler, TLSConfig: config, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.servers = append(p.servers, server)
	return server
}

// ServeTCP calls handle for each connection, and closes it afterwards.
func (p *Pod) ServeTCP(port uint16, handle func(net.Conn)) *Pod {
	listener := p.Listen(port)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return p
}

// ServeUDP answers each datagram with what reply returns, unless that is nil.
func (p *Pod) ServeUDP(port uint16, reply func(datagram []byte) []byte) *Pod {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("pod %s: %v", p.Name, err))
	}
	p.attach(socket{udp: true, address: netip.AddrPortFrom(p.IP, port)}, conn.LocalAddr(), conn)
	go func() {
		buffer := make([]byte, 1<<16)
		for {
			n, peer, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			if answer := reply(buffer[:n]); answer != nil {
				_, _ = conn.WriteTo(answer, peer)
			}
		}
	}()
	return p
}

// Listen returns a listener for a port of the pod, for a server of any other sort.
func (p *Pod) Listen(port uint16) net.Listener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		panic(fmt.Sprintf("pod %s: %v", p.Name, err))
	}
	p.attach(socket{address: netip.AddrPortFrom(p.IP, port)}, listener.Addr(), listener)
	return &podListener{TCPListener: listener, pod: p}
}

func (p *Pod) attach(s socket, loopback net.Addr, closer io.Closer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sockets = append(p.sockets, s)
	p.closers = append(p.closers, closer)
	p.network.route(s, loopback.String())
}

// Accepted returns how many TCP connections the pod has taken.
func (p *Pod) Accepted() int { return int(p.accepted.Load()) }

// CloseConnections closes the pod's open connections. It goes on listening.
func (p *Pod) CloseConnections() {
	p.mu.Lock()
	conns := slices.Collect(maps.Keys(p.conns))
	p.mu.Unlock()
	for _, conn := range conns {
		_ = conn.Close()
	}
}

// Drain stops the pod as SIGTERM would: HTTP requests in progress finish first.
func (p *Pod) Drain(ctx context.Context) {
	for _, server := range p.detach() {
		_ = server.Shutdown(ctx)
	}
	p.Stop()
}

// Stop stops the pod as a crash would. It can be told to serve again.
func (p *Pod) Stop() {
	for _, server := range p.detach() {
		_ = server.Close()
	}
	p.mu.Lock()
	closers := p.closers
	p.closers = nil
	p.mu.Unlock()
	for _, closer := range closers {
		_ = closer.Close()
	}
	p.CloseConnections()
}

// detach makes new dials fail, and hands over the HTTP servers to be ended.
func (p *Pod) detach() []*http.Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sockets {
		p.network.unroute(s)
	}
	servers := p.servers
	p.sockets, p.servers = nil, nil
	return servers
}

// podListener tracks connections, since an http.Server forgets the upgraded ones.
type podListener struct {
	*net.TCPListener
	pod *Pod
}

func (l *podListener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	conn := &podConn{TCPConn: tcp, pod: l.pod}
	l.pod.accepted.Add(1)
	l.pod.mu.Lock()
	defer l.pod.mu.Unlock()
	l.pod.conns[conn] = struct{}{}
	return conn, nil
}

type podConn struct {
	*net.TCPConn
	pod *Pod
}

func (c *podConn) Close() error {
	c.pod.mu.Lock()
	delete(c.pod.conns, c)
	c.pod.mu.Unlock()
	return c.TCPConn.Close()
}
