package serve

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
)

// linger is how long a retired QUIC connection stays without a request, since closing it drops what the client has yet to receive.
const linger = 2 * time.Second

// quicClient has a server to itself, since only a server's shutdown sends GOAWAY.
type quicClient struct {
	Requester
	conn   *quic.Conn
	server http3.Server
	// begun and ended count requests.
	begun, ended atomic.Uint64
	// retire has the client take further requests to a new connection.
	retire func()
}

// ServeQUIC serves HTTP/3 on a connection until that ends. It retires the connection when accepting does.
func (s *Server) ServeQUIC(accepting context.Context, conn *quic.Conn, client Requester) {
	c := &quicClient{Requester: client, conn: conn}
	settings := s.settingsOf(client.Info())
	c.server = http3.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.findBody(w, r, s) {
				s.serveHTTP(w, r)
			} else {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}),
		MaxHeaderBytes: s.opts.MaxHeaderBytes, ReadHeaderTimeout: settings.HeaderTimeout, IdleTimeout: settings.IdleTimeout,
		ConnContext: func(ctx context.Context, _ *quic.Conn) context.Context { return context.WithValue(ctx, clientKey{}, c) },
		Logger:      slog.New(logr.ToSlogHandler(s.opts.Log.V(1))),
	}
	c.retire = sync.OnceFunc(func() {
		go func() { _ = c.server.Shutdown(conn.Context()) }()
		go c.closeWhenIdle()
	})
	defer context.AfterFunc(accepting, c.retire)()
	if err := c.server.ServeQUICConn(conn); err != nil {
		s.opts.Log.V(1).Info("A client connection failed", "error", err.Error())
	}
	c.close()
}

func (c *quicClient) close() {
	_ = c.conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
}

func (c *quicClient) Begin() {
	c.begun.Add(1)
	c.Requester.Begin()
}

func (c *quicClient) End() {
	c.Requester.End()
	c.ended.Add(1)
}

func (c *quicClient) closeWhenIdle() {
	for {
		ended := c.ended.Load()
		select {
		case <-c.conn.Context().Done():
			return
		case <-time.After(linger):
		}
		if c.begun.Load() == ended {
			c.close()
			return
		}
	}
}

// findBody gives a request that has neither a length nor a body the length zero. HTTP/3 shows that only by the end of the stream.
// It reports false if the client has too many streams waiting for that.
func (c *quicClient) findBody(w http.ResponseWriter, r *http.Request, s *Server) bool {
	// These clients may wait for the backend before they send anything.
	waits := strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") || r.Header["Expect"] != nil
	if r.ContentLength >= 0 || waits || r.Method == http.MethodConnect {
		return true
	}
	memory := budget.Account{From: s.opts.Budgets.Requests, Owner: budget.OwnerOf("", c.Info().Peer)}
	if !memory.Take(streamCost+headCost(measureHead(r)), budget.High) {
		return false
	}
	defer memory.Close()
	c.Begin()
	defer c.End()
	control, body := http.NewResponseController(w), bufio.NewReaderSize(r.Body, 0)
	_ = control.SetReadDeadline(time.Now().Add(s.settingsOf(c.Info()).BodyTimeout))
	_, err := body.Peek(1)
	_ = control.SetReadDeadline(time.Time{})
	if errors.Is(err, io.EOF) {
		r.ContentLength = 0
	} else {
		r.Body = peekedBody{body, r.Body, err}
	}
	return true
}

// peekedBody keeps the error of the first read, so that a silent client does not get its time twice.
type peekedBody struct {
	rest io.Reader
	io.Closer
	err error
}

func (b peekedBody) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	return b.rest.Read(p)
}
