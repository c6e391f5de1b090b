package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/http1"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// Client speaks HTTP/1 itself, on its caller's goroutine, and HTTP/2 through net/http.
type Client struct {
	dialer *Dialer
	idle   idleConns
	http2  *http2Client
}

// NewClient starts no goroutine.
func NewClient(dialer *Dialer, limits Limits) *Client {
	return &Client{dialer: dialer, idle: idleConns{limits: limits}, http2: newHTTP2Client(dialer, limits)}
}

// Close ends the pooled connections. Those in use end with their contexts.
func (c *Client) Close() {
	c.idle.close()
	c.http2.close()
}

// Exchange sends a request and returns the head of its response, whose Body the caller closes.
// After a 101, the Body is an io.ReadWriteCloser.
func (c *Client) Exchange(ctx context.Context, request *Request, peer Peer) (*message.Response, error) {
	if !canBeSent(request) {
		return nil, ErrInvalidRequest
	}
	if peer.HTTP2 && !request.Upgrade {
		return c.http2.exchange(ctx, request, peer)
	}
	pool := c.idle.of(peer)
	request.Connecting = 0
	conn := pool.take()
	for {
		reused := conn != nil
		if !reused {
			var err error
			conn, err = c.connect(ctx, request, peer, pool)
			if err != nil {
				return nil, err
			}
		}
		response, err := conn.exchange(ctx, request, peer)
		if err == nil {
			return response, nil
		}
		// The backend may have closed the connection before its check, or between that and its use.
		stale := reused && !conn.answered && !IsTimeout(err) && ctx.Err() == nil
		wrote := conn.wrote
		conn.Release(false)
		switch {
		case stale && !wrote:
			conn = pool.take()
		case stale && repeatable(request) && !request.Resent:
			// The request itself may be what makes the backend hang up, so it gets one more try, on a new connection.
			request.Resent = true
			conn = nil
		default:
			return nil, causeOr(ctx, err)
		}
	}
}

func (c *Client) connect(ctx context.Context, request *Request, peer Peer, pool *idlePool) (*conn, error) {
	began := time.Now()
	ctx, cancel := withLimit(ctx, peer.Connect)
	defer cancel()
	// The address may be a request's own text, and TLS keeps the name in it.
	raw, err := c.dialer.Dial(ctx, "tcp", pool.key.address, 0)
	if err != nil {
		return nil, err
	}
	made := &conn{pool: pool}
	made.socket.Init(raw)
	made.stream = &made.socket
	if peer.TLS != nil {
		made.stream, err = peer.TLS.handshake(ctx, &made.socket, pool.key.address, "http/1.1")
	}
	request.Connecting = time.Since(began)
	return made, err
}

// ErrInvalidRequest means that a step has made a request that HTTP cannot carry.
var ErrInvalidRequest = errors.New("the request's method, target or host is not valid")

func canBeSent(r *Request) bool {
	validQuery := r.Query == "" || http1.IsTarget(r.Query)
	return message.IsToken(r.Method) && http1.IsTarget(r.Path) && validQuery && httpguts.ValidHostHeader(r.Host)
}

// repeatable is true of a request that can be sent again, and does no harm if it arrives twice.
func repeatable(r *Request) bool {
	if r.Rest != nil {
		return false
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	default:
		return r.Header.Has("Idempotency-Key") || r.Header.Has("X-Idempotency-Key")
	}
}

// causeOr prefers the reason why the context ended to the error that this caused.
func causeOr(ctx context.Context, err error) error {
	return cmp.Or(context.Cause(ctx), err)
}
