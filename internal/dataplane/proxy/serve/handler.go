package serve

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// stream is the [exchange.Writer] of a request that has a stream of its own, as in HTTP/2.
type stream struct {
	request
	out     http.ResponseWriter
	control http.ResponseController
	// armed is true while a write deadline is known to be fresh.
	armed bool
}

var _ exchange.Writer = (*stream)(nil)

// serveHTTP takes the requests of every version but HTTP/1. Their context holds a Requester.
func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	growStack(0)
	x := &stream{out: w, control: *http.NewResponseController(w)}
	client, _ := r.Context().Value(clientKey{}).(Requester)
	client.Begin()
	defer client.End()
	if x.begin(r.Context(), s, r, x); x.body != nil {
		x.body.control = &x.control
	}
	defer x.recordLater()
	if x.respond(x.read(client.Info())) != nil {
		panic(http.ErrAbortHandler)
	}
}

// recordLater lets the handler return first, since only that ends the stream.
func (x *stream) recordLater() {
	if !x.HasRecords() {
		return
	}
	if !x.server.opts.Tasks.Start(func(context.Context) { x.Record() }) {
		x.Record()
	}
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
func (x *stream) Inform(status int, header http.Header) {
	out := x.out.Header()
	exchange.CopyEndToEnd(out, header)
	_ = x.control.SetWriteDeadline(time.Now().Add(x.server.opts.WriteTimeout))
	x.out.WriteHeader(status)
	_ = x.control.SetWriteDeadline(time.Time{})
	clear(out)
}

func (x *stream) ResponseHeader() http.Header { return x.out.Header() }

func (x *stream) WriteHead(status int) {
	header := x.out.Header()
	if _, typed := header["Content-Type"]; !typed {
		header["Content-Type"] = nil // Or net/http would guess one.
	}
	if x.body != nil {
		x.body.answering(x.Proxied)
	}
	if x.Close || x.server.retiring.Load() {
		if client, ok := x.in.Context().Value(clientKey{}).(*quicClient); ok {
			client.retire()
		} else {
			header["Connection"] = []string{"close"}
		}
	}
	x.out.WriteHeader(status)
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

func (x *stream) End(trailer http.Header) {
	if !x.armed {
		x.arm()
	}
	for name, values := range trailer {
		x.out.Header()[http.TrailerPrefix+name] = values
	}
}

func (*stream) Hijack() (conn net.Conn, early []byte, err error) {
	return nil, nil, http.ErrNotSupported
}
