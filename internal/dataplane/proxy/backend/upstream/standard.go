package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// maxTransports bounds the distinct TLS settings that keep a pool.
const maxTransports = 4096

// Standard is the Exchanger for every protocol, on net/http's transport.
type Standard struct {
	dialer     *Dialer
	limits     Limits
	transports *lru.Cache[transportKey, *http.Transport]
	open       connSet
}

type transportKey struct {
	tls   string
	http2 bool
}

// attempt is what the transport's hooks know of an exchange.
type attempt struct {
	request *Request
	connect time.Duration
	// written is set when the request goes out, until the next connection is asked for.
	written atomic.Bool
	head    headRecord
}

type attemptKey struct{}

func attemptOf(ctx context.Context) *attempt {
	found, _ := ctx.Value(attemptKey{}).(*attempt)
	return found
}

var errHungUp = errors.New("the backend closed the connection without an answer")

// limitResends stands in as Transport.Proxy, the one hook that can stop the transport before each
// connection. Left alone, it sends a request again on every idle connection that breaks.
func limitResends(out *http.Request) (*url.URL, error) {
	if a := attemptOf(out.Context()); a.written.Swap(false) {
		if a.request.Resent {
			return nil, errHungUp
		}
		a.request.Resent = true
	}
	return nil, nil
}

// NewStandard starts no goroutine.
func NewStandard(dialer *Dialer, limits Limits) *Standard {
	transports, _ := lru.NewWithEvict(maxTransports, func(_ transportKey, t *http.Transport) { t.CloseIdleConnections() })
	s := &Standard{limits: limits, transports: transports}
	s.dialer = &Dialer{Resolve: dialer.Resolve, Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.connect(ctx, network, address, 1)
		if err != nil {
			return nil, err
		}
		return s.open.add(conn)
	}}
	return s
}

// Close ends every connection, busy or not.
func (s *Standard) Close() {
	s.transports.Purge()
	s.open.close()
}

func (s *Standard) transport(settings *TLS, http2 bool) *http.Transport {
	key := transportKey{http2: http2}
	if settings != nil {
		key.tls = settings.key
	}
	if transport, ok := s.transports.Get(key); ok {
		return transport
	}
	protocols, offered := new(http.Protocols), "http/1.1"
	protocols.SetHTTP1(!http2)
	protocols.SetHTTP2(http2)
	protocols.SetUnencryptedHTTP2(http2 && settings == nil)
	if http2 {
		offered = "h2"
	}
	tap := func(conn net.Conn, err error) (net.Conn, error) {
		if err != nil || http2 {
			return conn, err
		}
		return &tappedConn{Conn: conn}, nil
	}
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return tap(s.dialer.Dial(ctx, network, address, attemptOf(ctx).connect))
		},
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return tap(s.dialer.DialTLS(ctx, address, attemptOf(ctx).connect, settings, offered))
		},
		Proxy:                  limitResends,
		Protocols:              protocols,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    s.limits.IdlePerAddress,
		IdleConnTimeout:        s.limits.IdleTimeout,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: MaxResponseHead,
		HTTP2: &http.HTTP2Config{
			// gRPC servers hang up on a client that pings more often than every five minutes.
			SendPingTimeout: 6 * time.Minute,
			// This much of a response waits in memory for a client that does not read.
			MaxReceiveBufferPerStream: 256 << 10,
		},
	}
	if previous, ok, _ := s.transports.PeekOrAdd(key, transport); ok {
		return previous
	}
	return transport
}

// Exchange implements [Exchanger].
func (s *Standard) Exchange(ctx context.Context, request *Request, peer Peer) (*http.Response, error) {
	a := &attempt{request: request, connect: peer.Connect}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, attemptKey{}, a))
	dog := &watchdog{peer: peer, duplex: request.Duplex, cancel: cancel}
	informer := &lateInformer{to: request.Informer}
	began := time.Now()
	var connecting atomic.Int64
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			connecting.Store(int64(time.Since(began)))
			if tapped, ok := got.Conn.(*tappedConn); ok {
				tapped.record.Store(&a.head)
			}
			dog.note(func() { dog.awaiting = true })
		},
		WroteHeaders:   func() { a.written.Store(true) },
		Got1xxResponse: informer.inform,
	})
	out := standardRequest(request, peer, dog).WithContext(ctx)
	response, err := s.transport(peer.TLS, peer.HTTP2 && !request.Upgrade).RoundTrip(out)
	informer.stop()
	request.Connecting = time.Duration(connecting.Load())
	request.AnswerSpelling = a.head.close(response)
	if err != nil {
		err = blame(ctx, err)
		dog.stop()
		return nil, err
	}
	if response.StatusCode < http.StatusOK {
		dog.stop()
		if _, ok := response.Body.(io.ReadWriteCloser); !ok || !request.Upgrade {
			_ = response.Body.Close()
			return nil, errOddStatus
		}
		return response, nil
	}
	dog.note(func() { dog.awaiting, dog.answered = false, true })
	response.Body = &watchedResponse{response.Body, dog, ctx}
	return response, nil
}

var errOddStatus = errors.New("the backend switched protocols unasked, or sent a status below 100")

// blame prefers the reason why the context ended to the error that this caused.
func blame(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

func standardRequest(r *Request, peer Peer, dog *watchdog) *http.Request {
	target := &url.URL{Scheme: "http", Host: peer.Address, Opaque: r.Path, RawQuery: r.Query, ForceQuery: r.BareQuery}
	if peer.TLS != nil {
		target.Scheme = "https"
	}
	if strings.HasPrefix(r.Path, "//") {
		target.Opaque, target.RawPath = "", escapedPath(r)
		target.Path, _ = url.PathUnescape(target.RawPath)
	}
	// A copy, because the transport may still read it after a failed attempt.
	header := make(http.Header, len(r.Header)+1)
	header["User-Agent"] = nil
	for name, values := range r.Header {
		if !peer.HTTP2 {
			name = respelled(r, name, values)
		}
		header[name] = values
	}
	out := &http.Request{Method: r.Method, URL: target, Host: r.Host, Header: header, ContentLength: r.Length, Trailer: r.Trailer}
	held := r.Held
	switch {
	case r.Rest != nil:
		out.Body = &watchedRequest{io.MultiReader(bytes.NewReader(held), r.Rest), dog}
		if r.Length < 0 {
			// Saying so spares the transport its probe, which would delay the head.
			out.TransferEncoding = []string{"chunked"}
		}
	case len(held) > 0:
		out.GetBody = func() (io.ReadCloser, error) { return &watchedRequest{bytes.NewReader(held), dog}, nil }
		out.Body, _ = out.GetBody()
	}
	return out
}

// lateInformer keeps the transport's goroutine from the client once the exchange has returned.
type lateInformer struct {
	mu   sync.Mutex
	to   exchange.Informer
	size int
}

func (l *lateInformer) inform(status int, header textproto.MIMEHeader) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The transport forgets its limit on the head with each of these.
	for name, values := range header {
		l.size += len(name) + len(strings.Join(values, ""))
	}
	if l.size += len("HTTP/1.1 100\r\n\r\n"); l.size > MaxResponseHead {
		return errLongHead
	}
	if l.to != nil && status != http.StatusContinue {
		l.to.Inform(status, http.Header(header))
	}
	return nil
}

func (l *lateInformer) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.to = nil
}
