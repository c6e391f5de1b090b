package serve

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
)

const (
	// restAfter is how long a connection waits for a request before it gives up its buffers and its grown stack.
	// One that has come back within patientRestAfter waits that long instead, since waking costs a new stack.
	restAfter, patientRestAfter = 50 * time.Millisecond, time.Second
	// lingerFor is how long a closing connection stays open, so that no reset overtakes its last response.
	lingerFor = 500 * time.Millisecond
	// readBufferSize is net/http's. It also bounds a chunk's first line, and the trailers.
	readBufferSize = 4 << 10
)

var (
	longAgo     = time.Unix(1, 0)
	workspaces  = sync.Pool{New: func() any { return &workspace{reader: bufio.NewReaderSize(nil, readBufferSize), header: http.Header{}} }}
	errDraining = errors.New("the server is draining")
)

// conn serves the HTTP/1 requests of one connection, in turn.
type conn struct {
	server *Server
	client Client
	// stream is the client, or the TLS connection over it.
	stream net.Conn
	// workspace is nil while the connection rests.
	*workspace
	// waitUntil ends the wait for the next request.
	waitUntil     time.Time
	used, patient bool
	// blanks is how many CRs and LFs may precede the next request. Old clients send some after a POST.
	blanks int
	// early holds the byte that ended a rest.
	early    [1]byte
	hasEarly bool

	// mu keeps a drain from interrupting any read but that of an idle connection.
	mu   sync.Mutex
	idle bool
}

// workspace is what a connection needs only while requests keep coming.
type workspace struct {
	reader *bufio.Reader
	head   headRecord
	watch  watcher
	// header and names serve each response in turn.
	header http.Header
	names  []string
	// ctx ends when the client is found to have left.
	ctx   context.Context
	leave context.CancelFunc
}

// ending is what becomes of a connection after a request.
type ending int

const (
	keepOpen ending = iota
	closeNow
	// closeGently is for a client that may still be sending.
	closeGently
	rest
	handOver
)

// run serves requests until the connection ends or rests.
func (c *conn) run() {
	growStack(0)
	c.workspace, _ = workspaces.Get().(*workspace)
	c.reader.Reset(c)
	c.ctx, c.leave = context.WithCancel(c.server.ctx)
	end := c.serveRequests()
	if end == closeGently {
		c.linger()
	}
	c.leave()
	c.reader.Reset(nil)
	workspaces.Put(c.workspace)
	c.workspace = nil
	switch end {
	case rest:
		go c.rest()
	case handOver:
		c.server.conns.remove(c)
	default:
		c.close()
	}
}

// linger gives the client time to read the last response. One that keeps sending is not read from for long.
func (c *conn) linger() {
	if exchange.CloseWrite(c.stream) != nil {
		return
	}
	until := time.Now().Add(lingerFor)
	_ = c.stream.SetReadDeadline(until)
	if _, err := io.CopyN(io.Discard, c.stream, maxDiscard); err == nil {
		shared.Pause(c.ctx, time.Until(until))
	}
}

func (c *conn) close() {
	c.server.conns.remove(c)
	_ = c.stream.Close()
}

func (c *conn) serveRequests() (end ending) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.opts.Log.Error(fmt.Errorf("%v\n%s", cause, debug.Stack()), "A request crashed")
			end = closeNow
		}
	}()
	for end == keepOpen {
		if end = c.awaitRequest(); end == keepOpen {
			end = c.serveRequest()
			c.used, c.waitUntil = true, time.Time{}
		}
	}
	return end
}

// awaitRequest returns keepOpen once a request's first byte is in the buffer.
func (c *conn) awaitRequest() ending {
	now := time.Now()
	if c.waitUntil.IsZero() {
		c.waitUntil = now.Add(c.server.opts.IdleTimeout)
	}
	wait := restAfter
	if c.patient {
		wait = patientRestAfter
	}
	for {
		if c.reader.Buffered() == 0 && !c.hasEarly {
			err := c.beginWait(now.Add(min(wait, c.waitUntil.Sub(now))))
			if err == nil {
				_, err = c.reader.Peek(1)
				c.endWait()
			}
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return rest
			} else if err != nil {
				return closeNow
			}
		}
		first, _ := c.reader.Peek(1) // It has arrived.
		if c.blanks == 0 || first[0] != '\r' && first[0] != '\n' {
			return keepOpen
		}
		c.blanks--
		_, _ = c.reader.Discard(1)
	}
}

// rest waits for a request on a new goroutine, whose stack is small.
func (c *conn) rest() {
	if c.beginWait(c.waitUntil) == nil {
		_ = c.stream.SetWriteDeadline(time.Time{}) // TLS may have a key update to answer.
		began := time.Now()
		n, _ := c.stream.Read(c.early[:])
		c.endWait()
		c.patient = c.used && time.Since(began) < patientRestAfter
		if c.hasEarly = n > 0; c.hasEarly {
			c.run()
			return
		}
	}
	c.close()
}

func (c *conn) beginWait(until time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server.draining.Load() {
		return errDraining
	}
	c.idle = true
	return c.stream.SetReadDeadline(until)
}

func (c *conn) endWait() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = false
}

// interruptWait has an idle connection close itself.
func (c *conn) interruptWait() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle {
		_ = c.stream.SetReadDeadline(longAgo)
	}
}

// Read fills the connection's buffer.
func (c *conn) Read(p []byte) (n int, err error) {
	switch {
	case c.hasEarly:
		c.hasEarly = false
		return copy(p, c.early[:]), nil
	case c.head.open:
		return c.head.readMore(c.stream, p)
	}
	if n, err = c.stream.Read(p); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.leave()
	}
	return n, err
}

// Write empties a response's buffer.
func (c *conn) Write(p []byte) (int, error) {
	_ = c.stream.SetWriteDeadline(time.Now().Add(c.server.opts.WriteTimeout))
	n, err := c.stream.Write(p)
	if err != nil {
		c.leave()
	}
	return n, err
}

// serveRequest reads one request, and answers it.
func (c *conn) serveRequest() ending {
	deadline := c.waitUntil
	if c.used {
		deadline = time.Now().Add(c.server.opts.HeaderTimeout)
	}
	r, end := c.readHead(deadline)
	if r == nil {
		return end
	}
	w := &response{conn: c}
	x := &w.request
	spelling, refusal := c.head.check(r)
	c.head.reset()
	if c.blanks = 0; r.Method == http.MethodPost {
		c.blanks = len("\r\n\r\n")
	}
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	c.client.Begin()
	defer c.client.End()
	x.begin(ctx, c.server, r, w)
	if x.body != nil {
		x.body.control, x.body.atEnd = c.stream, c.watch.bodyEnded
		if r.ProtoAtLeast(1, 1) && expectsContinue(r.Header) {
			x.body.atStart = w.sendContinue
		}
	}
	status := x.read(c.client.Info())
	x.Out.Spelling, x.Close = spelling, r.Close || refusal != 0
	if refusal != 0 {
		status = refusal
	}
	c.watch.begin(c.stream, c.reader, x.body == nil)
	defer c.watch.stop()
	defer clear(c.header)
	defer x.Record()
	return w.finish(x.respond(status))
}

// connSet is the HTTP/1 connections.
type connSet struct {
	mu   sync.Mutex
	open map[*conn]struct{}
}

func (s *connSet) add(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[c] = struct{}{}
}

func (s *connSet) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, c)
}

func (s *connSet) closeIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.open {
		c.interruptWait()
	}
}
