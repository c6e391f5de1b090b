package serve

import (
	"bufio"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 8<<10) }}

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
	conn *conn
	// out is nil until the final head.
	out     *bufio.Writer
	framing framing
	// left is what the body still lacks of its length.
	left int64

	// interim guards the connection until the final head, since a transport's goroutine may send a 1xx response.
	interim  sync.Mutex
	answered bool
}

var _ exchange.Writer = (*response)(nil)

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
func (w *response) Inform(status int, header http.Header) {
	if !w.in.ProtoAtLeast(1, 1) {
		return
	}
	exchange.DropNamedByConnection(header)
	head := exchange.AppendStatusLine(nil, status, nil)
	for name, values := range header {
		if !routing.IsHopByHop(name) && !routing.IsFraming(name) {
			head = exchange.Spelling(nil).AppendField(head, name, values)
		}
	}
	w.sendInterim(append(head, "\r\n"...))
}

func (w *response) ResponseHeader() http.Header { return w.conn.header }

func (w *response) WriteHead(status int) {
	w.endInterim()
	c, header := w.conn, w.conn.header
	length, sized := contentLength(header)
	switch {
	case status == http.StatusNotModified:
		delete(header, "Content-Type")
		sized = false
	case status == http.StatusNoContent || status < http.StatusOK:
		sized = false
	case w.in.Method == http.MethodHead:
	case sized:
		w.framing, w.left = byLength, length
	case w.in.ProtoAtLeast(1, 1):
		w.framing = byChunks
	default:
		w.framing = byClosing
	}
	w.Close = w.Close || w.framing == byClosing || status < http.StatusOK || c.server.retiring.Load()
	// The rest of a body must never be read as the next request.
	if body := w.body; body != nil && (body.answering(w.Proxied) || w.Close || !body.discard(c.server.opts.BodyTimeout)) {
		w.Close = true
	}

	w.out, _ = writers.Get().(*bufio.Writer)
	w.out.Reset(c)
	head := w.appendFields(exchange.AppendStatusLine(w.out.AvailableBuffer(), status, w.Response), header)
	if _, dated := header["Date"]; !dated {
		head = append(time.Now().UTC().AppendFormat(append(head, "Date: "...), http.TimeFormat), "\r\n"...)
	}
	if sized {
		head = append(head, w.Out.AnswerSpelling.Of("Content-Length", header["Content-Length"])...)
		head = append(strconv.AppendInt(append(head, ": "...), length, 10), "\r\n"...)
	} else if w.framing == byChunks {
		head = append(head, "Transfer-Encoding: chunked\r\n"...)
	}
	switch {
	case w.Close:
		head = append(head, "Connection: close\r\n"...)
	case !w.in.ProtoAtLeast(1, 1):
		head = append(head, "Connection: keep-alive\r\n"...)
	default:
		head = w.Out.AnswerSpelling.AppendField(head, "Connection", header["Connection"])
	}
	_, _ = w.out.Write(append(head, "\r\n"...)) // The writer keeps its error.
}

func contentLength(header http.Header) (length int64, valid bool) {
	text := exchange.First(header, "Content-Length")
	if text == "" {
		return 0, false
	}
	parsed, err := strconv.ParseUint(text, 10, 63)
	return int64(parsed), err == nil
}

// appendFields sorts the headers, and leaves out those that describe the message's end or the connection.
func (w *response) appendFields(head []byte, header http.Header) []byte {
	names := w.conn.names[:0]
	for name := range header {
		if name != "Connection" && !routing.IsFraming(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		head = w.Out.AnswerSpelling.AppendField(head, name, header[name])
	}
	clear(names)
	w.conn.names = names
	return head
}

func (w *response) Write(p []byte) (int, error) {
	switch {
	case w.framing == noBody || len(p) == 0:
		return len(p), nil
	case w.framing == byChunks:
		_, _ = w.out.Write(append(strconv.AppendInt(w.out.AvailableBuffer(), int64(len(p)), 16), "\r\n"...))
		n, _ := w.out.Write(p)
		_, err := w.out.WriteString("\r\n")
		return n, err
	case w.framing == byLength:
		if w.left -= int64(len(p)); w.left < 0 {
			return 0, http.ErrContentLength
		}
	}
	return w.out.Write(p)
}

func (w *response) Flush() error { return w.out.Flush() }

func (w *response) End(trailer http.Header) {
	if w.framing == byChunks {
		_, _ = w.out.Write(append(w.appendFields(append(w.out.AvailableBuffer(), "0\r\n"...), trailer), "\r\n"...))
	}
}

func (w *response) Hijack() (conn net.Conn, early []byte, err error) {
	c := w.conn
	w.endInterim()
	if w.body != nil {
		w.body.stop()
	}
	c.watch.stop()
	_ = c.stream.SetWriteDeadline(time.Now().Add(c.server.opts.WriteTimeout))
	early, _ = c.reader.Peek(c.reader.Buffered())
	return c.stream, early, nil
}

// finish sends what is left of a response that did not break off, and says what becomes of the connection.
func (w *response) finish(err error) ending {
	w.endInterim()
	if w.out == nil {
		return closeNow
	}
	if err == nil {
		err = w.out.Flush()
	}
	w.out.Reset(nil)
	writers.Put(w.out)
	w.out = nil
	w.conn.watch.stop()
	switch unread := w.body != nil && !w.body.hasEnded(); {
	case err != nil || w.left != 0:
		return closeNow
	case !w.Close && !unread:
		return keepOpen
	case w.in.Close && !unread && w.conn.reader.Buffered() == 0:
		return closeNow
	default:
		return closeGently
	}
}
