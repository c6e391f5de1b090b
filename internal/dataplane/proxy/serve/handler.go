package serve

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/http1"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// stream is the [exchange.Writer] of a request that has a stream of its own, as in HTTP/2.
type stream struct {
	request
	client  Requester
	out     http.ResponseWriter
	control http.ResponseController
	// buffer is nil until the body needs it.
	buffer *http1.Buffer
	// isShort is true if the body is known to fit a small buffer.
	isShort bool
	// armed is true while a write deadline is known to be fresh.
	armed bool
}

var streamPool = sync.Pool{New: func() any { return new(stream) }}

var _ exchange.Writer = (*stream)(nil)

// serveHTTP takes the requests of every version but HTTP/1. Their context holds a Requester.
func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	// In a flood, most streams are refused before they need a large stack.
	if !isCrowded() {
		growStack(0)
	}
	client, _ := r.Context().Value(clientKey{}).(Requester)
	client.Begin()
	defer client.End()

	x, _ := streamPool.Get().(*stream)
	x.client, x.out, x.control = client, w, *http.NewResponseController(w)
	x.begin(r.Context(), s, x)
	defer x.endLater()
	x.Header.AddMap(r.Header)
	if r.ContentLength != 0 {
		x.beginBody(r)
	}
	refused := x.read(client.Info(), requestLine{r.Method, r.RequestURI, r.Proto, r.ProtoMajor, r.Host})
	if x.respond(refused) != nil {
		panic(http.ErrAbortHandler)
	}
}

func (x *stream) beginBody(r *http.Request) {
	x.body = &clientBody{source: r.Body, control: &x.control, length: r.ContentLength, timeout: x.server.settingsOf(x.client.Info()).BodyTimeout}
	if len(r.Trailer) > 0 {
		x.body.trailer = &message.Trailer{Announced: slices.Sorted(maps.Keys(r.Trailer))}
		x.body.source = bodyWithTrailer{r, x.body.trailer}
	}
}

// bodyWithTrailer converts the trailer when it has come.
type bodyWithTrailer struct {
	request *http.Request
	trailer *message.Trailer
}

func (b bodyWithTrailer) Read(p []byte) (int, error) {
	n, err := b.request.Body.Read(p)
	if errors.Is(err, io.EOF) {
		b.trailer.AddMap(b.request.Trailer)
	}
	return n, err
}

// endLater lets the handler return before any record is made, since only that ends the stream.
func (x *stream) endLater() {
	if x.buffer != nil {
		x.buffer.Release()
	}
	if !x.HasRecords() || !x.server.opts.Tasks.Start(func(context.Context) { x.end() }) {
		x.end()
	}
}

func (x *stream) end() {
	x.Record()
	x.reset()
	x.client, x.out, x.control, x.buffer, x.armed = nil, nil, http.ResponseController{}, nil, false
	streamPool.Put(x)
}

// overloadedWriteTimeout keeps the streams that the budget has refused from waiting for a client that does not read.
const overloadedWriteTimeout = 20 * time.Millisecond

func (x *stream) arm() {
	timeout := x.server.opts.WriteTimeout
	if x.Overloaded {
		timeout = overloadedWriteTimeout
	}
	_ = x.control.SetWriteDeadline(time.Now().Add(timeout))
	x.armed = true
}

// Inform implements [exchange.Informer].
func (x *stream) Inform(status int, header *message.Header) {
	out := x.out.Header()
	header.DelHopByHop()
	header.CopyToMap(out)
	_ = x.control.SetWriteDeadline(time.Now().Add(x.server.opts.WriteTimeout))
	x.out.WriteHeader(status)
	_ = x.control.SetWriteDeadline(time.Time{})
	clear(out)
}

func (x *stream) BodyBuffer() []byte {
	if x.buffer == nil {
		buffers := http1.MediumBuffers
		if x.isShort {
			buffers = http1.SmallBuffers
		}
		x.buffer = buffers.Get()
	}
	return x.buffer.Bytes[:cap(x.buffer.Bytes)]
}

func (x *stream) WriteHead(response *message.Response) {
	x.isShort = response.ContentLength >= 0 && response.ContentLength < int64(http1.SmallBuffers.Size)
	header := x.out.Header()
	response.Header.CopyToMap(header)
	if response.Trailer != nil && len(response.Trailer.Announced) > 0 {
		header["Trailer"] = []string{strings.Join(response.Trailer.Announced, ", ")}
	}
	if _, typed := header["Content-Type"]; !typed {
		header["Content-Type"] = nil // Or net/http would guess one.
	}
	if x.body != nil {
		x.body.answering(x.Proxied)
	}
	if x.Close || x.server.retiring.Load() {
		if client, ok := x.client.(*quicClient); ok {
			client.retire()
		} else {
			header["Connection"] = []string{"close"}
		}
	}
	x.out.WriteHeader(response.StatusCode)
}

func (x *stream) Write(p []byte) (int, error) {
	x.arm()
	n, err := x.out.Write(p)
	if errors.Is(err, http.ErrBodyNotAllowed) {
		return len(p), nil
	}
	return n, err
}

func (x *stream) Flush() error {
	if !x.armed {
		x.arm()
	}
	err := x.control.Flush()
	// An HTTP/2 deadline ends its stream even if no write is waiting.
	x.armed = false
	_ = x.control.SetWriteDeadline(time.Time{})
	return err
}

func (x *stream) End(trailer *message.Trailer) {
	// Without a flush, the last data shares a frame with the stream's end. But net/http then waits for the client's
	// window after the handler has returned, where no budget counts the stream.
	hasUnsentData := x.armed
	if hasUnsentData && isCrowded() {
		_ = x.Flush()
	}
	if !x.armed {
		x.arm()
	}
	if trailer.Received().Len() == 0 {
		return
	}
	for name, values := range trailer.Map() {
		x.out.Header()[http.TrailerPrefix+name] = values
	}
}

func (*stream) Hijack() (conn net.Conn, early []byte, err error) {
	return nil, nil, http.ErrNotSupported
}
