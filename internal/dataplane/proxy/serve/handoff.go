package serve

import (
	"net"
	"runtime"
	"sync"
)

// replayed is a connection whose first bytes have to be read again.
type replayed struct {
	Client
	unread []byte
}

func (r *replayed) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.Client.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// isCrowded is where the server gives up some speed to bound its streams. It counts goroutines,
// since net/http has one for each stream, also before the handler begins and after it has returned.
func isCrowded() bool {
	const manyGoroutines = 1000
	return runtime.NumGoroutine() > manyGoroutines
}

// multiplexed is a connection of HTTP/2, above any TLS.
type multiplexed struct {
	net.Conn
	client Client
}

// Read lets open streams run first. net/http starts a goroutine for each new one, and could otherwise
// start them much faster than the budget refuses them.
func (m *multiplexed) Read(p []byte) (int, error) {
	if isCrowded() {
		runtime.Gosched()
	}
	return m.Conn.Read(p)
}

// handoff is the one listener of the HTTP/2 server, which every port feeds.
type handoff struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newHandoff() *handoff { return &handoff{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (h *handoff) give(conn net.Conn) error {
	select {
	case h.conns <- conn:
		return nil
	case <-h.closed:
		return net.ErrClosed
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (*handoff) Addr() net.Addr { return &net.TCPAddr{} }
