package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/http1"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/rawsocket"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// checkAfter is how long a connection may have been idle and still be used without a check, for a request that can be repeated.
// Whatever a backend sends in so short a time could as well have been on its way during the check.
const checkAfter = time.Millisecond

// conn is an HTTP/1.1 connection, which one request uses at a time. It is the [message.Source] of that one's response.
type conn struct {
	socket rawsocket.Conn
	// stream is the socket, or TLS over it.
	stream    net.Conn
	pool      *idlePool
	idleSince time.Time
	use
}

// use is the state of a conn that is in use.
type use struct {
	ctx    context.Context
	peer   Peer
	watch  exchange.Watch
	reader *http1.Reader
	// began is when the exchange did.
	began time.Time
	// unsent is the request, until the first read sends it in this order.
	unsent *Request
	order  rawsocket.Order
	// noWait has reads take only what has come.
	noWait bool
	// upload is nil unless a goroutine is sending the body.
	upload *upload

	response *message.Response
	head     http1.ResponseHead
	// headBytes counts those of informational responses too.
	headBytes int
	continued bool
	body      http1.Body

	wrote, answered bool
	// spoilt is true if the connection can serve no other request.
	spoilt bool
}

var (
	// ErrMalformed means that the backend's answer is not what was asked for.
	ErrMalformed = errors.New("the response is not valid")
	// ErrAnsweredInTLS means that a backend has answered plain text with a TLS alert.
	ErrAnsweredInTLS = errors.New("the backend speaks TLS")

	errLongHead  = fmt.Errorf("%w: its head is too large", ErrMalformed)
	errOddStatus = fmt.Errorf("%w: it switches protocols unasked", ErrMalformed)
	errStale     = errors.New("the backend has closed the idle connection, or sent something on it")
)

// exchange sends the request and reads the head of its final response. After an error, the caller releases the connection.
func (c *conn) exchange(ctx context.Context, request *Request, peer Peer) (*message.Response, error) {
	c.ctx, c.peer, c.began = ctx, peer, time.Now()
	c.reader = http1.NewReader((*connReader)(c))
	c.watch = exchange.CloseWhenDone(ctx, &c.socket)
	c.response = request.Arena.NewResponse(c)
	var err error
	if fitsOneWrite(request) {
		err = c.sendWhole(request)
	} else {
		err = c.sendInPieces(request)
	}
	for err == nil && !c.hasFinalHead() {
		err = c.readHead(request)
	}
	if err != nil {
		return nil, c.explain(err)
	}
	return c.finishResponse(request)
}

// sendWhole leaves it to the first read to send over a connection that has been used, which spares a system call.
func (c *conn) sendWhole(request *Request) error {
	c.unsent = request
	if c.idleSince.IsZero() {
		return c.Send()
	}
	c.order = rawsocket.ReadFirst
	if repeatable(request) && c.began.Sub(c.idleSince) < checkAfter {
		c.order = rawsocket.SendFirst
	}
	return nil
}

// Send implements [rawsocket.Sender].
func (c *conn) Send() error {
	request := c.unsent
	c.unsent = nil
	buffers := http1.SmallBuffers
	if len(request.Held) > buffers.Size/2 {
		buffers = http1.LargeBuffers
	}
	out := buffers.Get()
	defer out.Release()
	out.Bytes = append(appendHead(out.Bytes, request), request.Held...)
	_ = c.socket.SetWriteDeadline(Deadline(c.began, c.peer.Write))
	n, err := c.stream.Write(out.Bytes)
	c.wrote = n > 0
	return err
}

// connReader is a conn as the source of its buffer.
type connReader conn

func (r *connReader) Read(p []byte) (n int, err error) {
	c := (*conn)(r)
	switch {
	case c.noWait:
		n, err = c.socket.ReadNow(c.stream, p)
	case c.unsent != nil:
		n, err = c.sendAndRead(p)
	default:
		n, err = c.await(p)
	}
	c.answered = c.answered || n > 0 && c.wrote
	return n, err
}

func (c *conn) sendAndRead(p []byte) (int, error) {
	_ = c.socket.SetReadDeadline(Deadline(c.began, c.peer.Read))
	n, sent, err := c.socket.ReadAfter(c, c.order, c.stream, p)
	if !sent {
		return 0, errStale
	}
	return n, err
}

// await reads, for as long as the backend is not silent in both directions.
func (c *conn) await(p []byte) (int, error) {
	silentSince := time.Now()
	for {
		_ = c.socket.SetReadDeadline(Deadline(silentSince, c.peer.Read))
		n, err := c.stream.Read(p)
		if n > 0 || c.upload == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		silentSince = c.upload.silentSince(c.hasFinalHead())
		if time.Since(silentSince) >= c.peer.Read {
			return 0, err
		}
	}
}

func (c *conn) hasFinalHead() bool {
	return c.head.Status >= http.StatusOK || c.head.Status == http.StatusSwitchingProtocols
}

// readHead reads one head, and passes it on if it is an informational response's.
func (c *conn) readHead(request *Request) error {
	text := c.reader.NextHead()
	for text == nil {
		if err := c.checkPartialHead(); err != nil {
			return err
		}
		if err := c.reader.Fill(); err != nil {
			return err
		}
		text = c.reader.NextHead()
	}
	c.headBytes += len(text)
	if c.headBytes > MaxResponseHead {
		return errLongHead
	}
	header := c.response.Header
	c.head = http1.ResponseHead{}
	if err := c.head.Parse(request.Arena.Keep(text), request.Method, header); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if c.hasFinalHead() {
		return nil
	}
	if c.head.Status == http.StatusContinue {
		c.continued = true
	} else if request.Informer != nil {
		request.Informer.Inform(c.head.Status, header)
	}
	header.Reset()
	return nil
}

// checkPartialHead tells another protocol by its first bytes, since no empty line may ever come.
func (c *conn) checkPartialHead() error {
	const start, tlsAlert = "HTTP/", "\x15\x03"
	received := c.reader.Buffered()
	known := min(len(received), len(start))
	switch {
	case bytes.HasPrefix(received, []byte(tlsAlert)):
		return ErrAnsweredInTLS
	case string(received[:known]) != start[:known]:
		return fmt.Errorf("%w: it is not HTTP/1", ErrMalformed)
	case c.headBytes+len(received) > MaxResponseHead:
		return errLongHead
	default:
		return nil
	}
}

// explain prefers what has ended the upload, since that closes the connection.
func (c *conn) explain(err error) error {
	if c.upload != nil {
		err = cmp.Or(c.upload.fatalError(), err)
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (c *conn) finishResponse(request *Request) (*message.Response, error) {
	head, response := &c.head, c.response
	response.StatusCode, response.ProtoMajor, response.ContentLength = head.Status, 1, head.ContentLength
	response.Reason, response.ReasonStatus = head.Reason, head.Status
	if head.Status == http.StatusSwitchingProtocols {
		return c.upgrade(request)
	}
	if head.Chunked {
		response.Trailer = &message.Trailer{Announced: head.Announced}
	}
	c.spoilt = c.spoilt || head.Close
	c.body = http1.NewBody(c.reader, head.Framing, response.Trailer.Received())
	if head.Length == 0 {
		response.Body = http.NoBody
		c.Release(true)
	}
	return response, nil
}

// Arrived implements [message.Source].
func (c *conn) Arrived() bool { return len(c.reader.Buffered()) > 0 }

// Read implements [message.Source].
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	if err == nil && c.head.Length > 0 {
		n, err = c.topUp(p, n)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, causeOr(c.ctx, c.explain(err))
}

// topUp adds what else has come of a long body, so that it is passed on in fewer writes.
func (c *conn) topUp(p []byte, n int) (int, error) {
	c.noWait = true
	var err error
	for err == nil && n < len(p) {
		var more int
		more, err = c.body.Read(p[n:])
		n += more
	}
	c.noWait = false
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, nil
	}
	return n, err
}

// Release implements [message.Source].
func (c *conn) Release(whole bool) {
	stillOpen := c.watch.Stop()
	reusable := whole && stillOpen && !c.spoilt && !c.Arrived() && (c.upload == nil || c.upload.succeeded())
	c.reader.Release()
	c.use = use{}
	if reusable {
		c.pool.put(c)
	} else {
		c.close()
	}
}

// close sends no TLS alert, for which it might have to wait.
func (c *conn) close() { _ = c.socket.Close() }

// Deadline is when a time-out of a [Peer] ends. It is zero for no limit.
func Deadline(from time.Time, timeout time.Duration) time.Time {
	if timeout <= 0 {
		return time.Time{}
	}
	return from.Add(timeout)
}
