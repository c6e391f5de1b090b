package serve

import (
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/http1"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// framing is how a client learns where a response's body ends.
type framing int

const (
	noBody framing = iota
	byLength
	byChunks
	byClosing
)

// response is the [exchange.Writer] of an HTTP/1 request. It writes the framing headers itself, whatever it is given.
type response struct {
	request
	output
}

// output is what a response has beside its request.
type output struct {
	conn *conn
	head http1.RequestHead
	// out is nil until the final head.
	out     *http1.Buffer
	framing framing
	// left is what the body still lacks of its length.
	left int64
	// failed is why the client cannot be written to.
	failed error
	// waitsToBeSent is true once all that is left to do is [response.Send].
	waitsToBeSent bool

	// interim guards the connection until the final head, since a transport's goroutine may send a 1xx response.
	interim  sync.Mutex
	answered bool
}

var (
	_            exchange.Writer = (*response)(nil)
	responsePool                 = sync.Pool{New: func() any { return new(response) }}
)

func (c *conn) beginResponse() *response {
	w, _ := responsePool.Get().(*response)
	w.conn, c.current = c, w
	c.client.Begin()
	w.begin(c.ctx, c.server, w)
	return w
}

func (w *response) sendInterim(head []byte) {
	w.interim.Lock()
	defer w.interim.Unlock()
	if !w.answered {
		_, _ = w.conn.Write(head) // A failure ends the request's context.
	}
}

func (w *response) endInterim() {
	w.interim.Lock()
	defer w.interim.Unlock()
	w.answered = true
}

func (w *response) sendContinue() { w.sendInterim([]byte("HTTP/1.1 100 Continue\r\n\r\n")) }

// Inform implements [exchange.Informer].
func (w *response) Inform(status int, header *message.Header) {
	if w.head.IsHTTP10 {
		return
	}
	header.DelHopByHop()
	head := http1.AppendStatusLine(nil, &message.Response{StatusCode: status})
	head = http1.AppendFields(head, header, message.Framing)
	w.sendInterim(append(head, "\r\n"...))
}

func (w *response) WriteHead(response *message.Response) {
	w.endInterim()
	length, sized := declaredLength(response)
	switch {
	case !http1.StatusHasBody(response.StatusCode):
		sized = false
	case w.head.Method == http.MethodHead:
	case sized:
		w.framing, w.left = byLength, length.bytes
	case w.head.IsHTTP10:
		w.framing = byClosing
	default:
		w.framing = byChunks
	}
	w.Close = w.mustClose(response.StatusCode)
	w.out = w.buffers().Get()

	header := response.Header
	head := http1.AppendStatusLine(w.out.Bytes, response)
	head = http1.AppendFields(head, header, message.Framing|message.HopByHop)
	if !header.Has("Date") {
		head = append(head, "Date: "...)
		head = time.Now().UTC().AppendFormat(head, http.TimeFormat)
		head = append(head, "\r\n"...)
	}
	if sized {
		head = http1.AppendLength(head, length.name, length.bytes)
	} else if w.framing == byChunks {
		head = http1.AppendChunkedFraming(head, response.Trailer)
	}
	w.out.Bytes = append(w.appendConnection(head, header), "\r\n"...)
}

// lengthField is a Content-Length, with its name as it was written.
type lengthField struct {
	name  string
	bytes int64
}

// declaredLength is not valid if a trailer is to follow, which takes chunks.
func declaredLength(response *message.Response) (length lengthField, valid bool) {
	fields := response.Header.Fields()
	for i := range fields {
		if f := &fields[i]; f.In(message.Framing) && f.Is("Content-Length") {
			parsed, err := strconv.ParseUint(f.Value, 10, 63)
			return lengthField{f.Name, int64(parsed)}, err == nil && !response.Trailer.Expected()
		}
	}
	return length, false
}

func (w *response) mustClose(status int) bool {
	closes := w.Close || w.framing == byClosing || status < http.StatusOK || w.server.retiring.Load()
	if w.body == nil {
		return closes
	}
	// The rest of a body must never be read as the next request.
	halfRead := w.body.answering(w.Proxied)
	return closes || halfRead || !w.body.canBeDiscarded()
}

// buffers returns the pool that suits the body. A large buffer saves system calls, but a client that does not read would hold it.
func (w *response) buffers() *http1.BufferPool {
	switch {
	case w.framing == noBody || w.framing == byLength && w.left <= int64(http1.SmallBuffers.Size/2):
		return http1.SmallBuffers
	case w.left > int64(http1.MediumBuffers.Size) && w.ReserveIfSpare(http1.LargeBuffers.Size):
		return http1.LargeBuffers
	default:
		return http1.MediumBuffers
	}
}

func (w *response) appendConnection(head []byte, header *message.Header) []byte {
	offersUpgrade := header.Has("Upgrade")
	if offersUpgrade {
		head = http1.AppendField(head, "Upgrade", header.Joined("Upgrade"))
	}
	switch {
	case w.Close:
		return http1.AppendField(head, "Connection", "close")
	case w.head.IsHTTP10:
		return http1.AppendField(head, "Connection", "keep-alive")
	case offersUpgrade:
		return http1.AppendField(head, "Connection", "Upgrade")
	default:
		return head
	}
}

func (w *response) BodyBuffer() []byte {
	const tooLittle = 512
	if cap(w.out.Bytes)-len(w.out.Bytes) < tooLittle {
		_ = w.Flush() // The next one has the error.
	}
	return http1.FreeSpace(w.out.Bytes, w.framing == byChunks)
}

func (w *response) Write(p []byte) (int, error) {
	if w.framing == noBody {
		return len(p), nil
	}
	if w.framing == byLength {
		w.left -= int64(len(p))
		if w.left < 0 {
			return 0, http.ErrContentLength
		}
	}
	w.out.Bytes = http1.AppendPiece(w.out.Bytes, p, w.framing == byChunks)
	return len(p), w.failed
}

func (w *response) Flush() error {
	if w.failed == nil && len(w.out.Bytes) > 0 {
		_, w.failed = w.conn.Write(w.out.Bytes)
	}
	w.out.Bytes = w.out.Bytes[:0]
	return w.failed
}

func (w *response) End(trailer *message.Trailer) {
	if w.framing == byChunks {
		w.out.Bytes = http1.AppendLastChunk(w.out.Bytes, trailer)
	}
	// A large buffer is paid for only until the exchange is done.
	if len(w.out.Bytes) > http1.MediumBuffers.Size {
		_ = w.Flush() // Send has the error.
	}
}

func (w *response) Hijack() (conn net.Conn, early []byte, err error) {
	c := w.conn
	w.endInterim()
	if w.body != nil {
		w.body.stop()
	}
	_ = c.stream.SetWriteDeadline(time.Now().Add(c.server.opts.WriteTimeout))
	return c.stream, c.reader.Buffered(), nil
}

// finish sees to the rest of a response, and says what becomes of the connection. After an error, that rest is not sent.
func (w *response) finish(err error) ending {
	w.endInterim()
	if w.out == nil || err != nil {
		w.end()
		return closeNow
	}
	c, body := w.conn, w.body
	cutShort, closes, clientCloses := w.left != 0, w.Close, w.head.Close
	unread := body != nil && !body.hasEnded()
	nextHasCome := len(c.reader.Buffered()) > 0
	if !cutShort && !closes && !unread && !nextHasCome {
		w.waitsToBeSent = true
		return keepOpen
	}
	switch {
	case w.Send() != nil || cutShort:
		return closeNow
	case closes && clientCloses && !unread && !nextHasCome:
		return closeNow
	case closes || unread && !body.discard(c.server.opts.BodyTimeout):
		return closeGently
	default:
		return keepOpen
	}
}

// Send implements [rawsocket.Sender]. It is the last use of the response.
func (w *response) Send() error {
	err := w.Flush()
	w.end()
	return err
}

func (w *response) end() {
	c := w.conn
	c.current = nil
	if w.out != nil {
		w.out.Release()
	}
	defer c.client.End()
	w.Record()
	w.reset()
	w.output = output{}
	responsePool.Put(w)
}
