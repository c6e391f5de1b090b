package upstream

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// finalHead skips the informational responses at the start of what a backend sent.
func finalHead(received []byte) []byte {
	for {
		_, status, _ := bytes.Cut(received, []byte(" "))
		if !bytes.HasPrefix(status, []byte("1")) || bytes.HasPrefix(status, []byte("101")) {
			return received
		}
		for line := range bytes.Lines(received) {
			if received = received[len(line):]; len(bytes.TrimRight(line, "\r\n")) == 0 {
				break
			}
		}
	}
}

// respelled returns the name under which net/http's transport is given a header. It looks some up in canonical form.
func respelled(r *Request, name string, values []string) string {
	switch name {
	case "User-Agent", "Expect", "Idempotency-Key", "X-Idempotency-Key", "Host", "Content-Length":
		return name
	}
	if routing.IsHopByHop(name) {
		return name
	}
	return r.Spelling.Of(name, values)
}

// tappedConn is an HTTP/1 connection of net/http's transport, which does not report how a response spelled its headers.
type tappedConn struct {
	net.Conn
	record atomic.Pointer[headRecord]
}

func (c *tappedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if record := c.record.Load(); record != nil && !record.add(p[:n]) {
		c.record.CompareAndSwap(record, nil)
	}
	return n, err
}

var uploadBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// ReadFrom spares each upload the buffer that the transport would allocate for it.
func (c *tappedConn) ReadFrom(body io.Reader) (int64, error) {
	buffer, _ := uploadBuffers.Get().(*[32 << 10]byte)
	defer uploadBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}

func (c *tappedConn) CloseWrite() error { return exchange.CloseWrite(c.Conn) }

// headRecord is what one exchange has received until its response's head was parsed.
type headRecord struct {
	mu       sync.Mutex
	received []byte
	closed   bool
}

func (h *headRecord) add(p []byte) (open bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if open = !h.closed && len(h.received) < MaxResponseHead; open {
		h.received = append(h.received, p...)
	}
	return open
}

// close returns the spelling of the response, which may be nil.
func (h *headRecord) close(response *http.Response) exchange.Spelling {
	h.mu.Lock()
	defer h.mu.Unlock()
	received := h.received
	if h.received, h.closed = nil, true; response == nil {
		return nil
	}
	return exchange.SpellingOf(finalHead(received), response.Header)
}
