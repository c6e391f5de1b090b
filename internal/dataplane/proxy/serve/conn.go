package serve

import (
	"cmp"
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
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/http1"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/rawsocket"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

const (
	// restAfter is how long a connection waits for a request before it gives up its buffer and its grown stack.
	// One that has come back within patientRestAfter waits that long instead, since waking costs a new stack.
	restAfter, patientRestAfter = 50 * time.Millisecond, time.Second
	// lingerFor is how long a closing connection stays open, so that no reset overtakes its last response.
	lingerFor = 500 * time.Millisecond
	// hangupGrace lets a client that closes its sending half with its request still get a prompt answer.
	hangupGrace = 20 * time.Millisecond
)

var (
	longAgo     = time.Unix(1, 0)
	errDraining = errors.New("the server is draining")
)

// conn serves the HTTP/1 requests of one connection, in turn.
type conn struct {
	server   *Server
	client   Client
	settings *routing.PortSettings
	// stream is the client, or the TLS connection over it.
	stream net.Conn
	// reader is nil while the connection rests.
	reader *http1.Reader
	// ctx ends when the client is found to have left.
	ctx    *exchange.ConnContext
	hangup rawsocket.Watch
	// current is the request that is being served, or whose response waits to be sent with the next read.
	current *response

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

// start has the connection watched, and serves it.
func (c *conn) start() {
	c.ctx = exchange.NewConnContext(c.server.ctx)
	var err error
	c.hangup, err = c.server.hangups.Watch(c.client.Socket(), c.hungUp)
	if err != nil {
		c.server.opts.Log.V(1).Info("A client's connection cannot be watched", "error", err.Error())
	}
	c.run()
}

func (c *conn) hungUp() { time.AfterFunc(hangupGrace, c.ctx.Cancel) }

// run serves requests until the connection ends or rests.
func (c *conn) run() {
	growStack(0)
	c.reader = http1.NewReader(c)
	end := c.serveRequests()
	c.reader.Release()
	c.reader = nil
	switch end {
	case rest:
		go c.rest()
	case handOver:
		c.forget()
	case closeGently:
		c.linger()
		c.close()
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
		shared.Pause(c.server.ctx, time.Until(until))
	}
}

func (c *conn) forget() {
	c.server.hangups.Stop(c.hangup)
	c.ctx.Cancel()
	c.server.conns.remove(c)
}

func (c *conn) close() {
	c.forget()
	_ = c.stream.Close()
}

func (c *conn) serveRequests() (end ending) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.opts.Log.Error(fmt.Errorf("%v\n%s", cause, debug.Stack()), "A request crashed")
			end = closeNow
			if c.current != nil {
				c.current.end()
			}
		}
	}()
	for end == keepOpen {
		end = c.awaitRequest()
		if end == keepOpen {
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
		c.waitUntil = now.Add(c.settings.IdleTimeout)
	}
	for {
		if len(c.reader.Buffered()) == 0 {
			err := c.awaitBytes(now)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return rest
			}
			if err != nil {
				return closeNow
			}
		}
		first := c.reader.Buffered()[0]
		isBlank := first == '\r' || first == '\n'
		if c.blanks == 0 || !isBlank {
			return keepOpen
		}
		c.blanks--
		c.reader.Discard(1)
	}
}

// awaitBytes also sends the last response, if that is still to be done.
func (c *conn) awaitBytes(now time.Time) error {
	if c.hasEarly {
		return c.reader.Fill()
	}
	left := c.waitUntil.Sub(now)
	// The first wait is always short, since it may have missed a request that came early.
	err := c.fillBy(now.Add(min(restAfter, left)))
	if err != nil && c.patient && errors.Is(err, os.ErrDeadlineExceeded) {
		err = c.fillBy(now.Add(min(patientRestAfter, left)))
	}
	return err
}

func (c *conn) fillBy(deadline time.Time) error {
	err := c.beginWait(deadline)
	if err == nil {
		err = c.reader.Fill()
		c.endWait()
	}
	if c.current != nil {
		return cmp.Or(c.current.Send(), err)
	}
	return err
}

// rest waits for a request on a new goroutine, whose stack is small.
func (c *conn) rest() {
	if c.beginWait(c.waitUntil) == nil {
		_ = c.stream.SetWriteDeadline(time.Time{}) // TLS may have a key update to answer.
		began := time.Now()
		n, _ := c.stream.Read(c.early[:])
		c.endWait()
		c.patient = c.used && time.Since(began) < patientRestAfter
		c.hasEarly = n > 0
		if c.hasEarly {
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
	case c.current != nil && c.current.waitsToBeSent:
		n, _, err = c.client.Socket().ReadAfter(c.current, rawsocket.SendFirst, c.stream, p)
		return n, err
	default:
		return c.stream.Read(p)
	}
}

// Write empties a response's buffer.
func (c *conn) Write(p []byte) (int, error) {
	_ = c.stream.SetWriteDeadline(time.Now().Add(c.server.opts.WriteTimeout))
	n, err := c.stream.Write(p)
	if err != nil {
		c.ctx.Cancel()
	}
	return n, err
}

// serveRequest reads one request, and answers it.
func (c *conn) serveRequest() ending {
	head, refused, err := c.readHead()
	if err != nil {
		return closeNow
	}
	if !c.used && c.client.Info().TLS == nil && string(head) == http2Preface {
		return c.handToHTTP2()
	}
	w := c.beginResponse()
	if refused == nil {
		refused = w.readHead(head)
	} else {
		w.readNothing()
	}
	c.blanks = 0
	if w.Method == http.MethodPost {
		c.blanks = len("\r\n\r\n")
	}
	return w.finish(w.respond(refused))
}
