package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// maxTransports bounds the distinct TLS settings that keep a pool.
const maxTransports = 4096

// http2Client is net/http's transport, with one for each set of TLS settings.
type http2Client struct {
	dialer     *Dialer
	limits     Limits
	transports *lru.Cache[string, *http.Transport]
	open       connSet
}

// attempt is what the transport's hooks know of an exchange.
type attempt struct {
	request *Request
	connect time.Duration
	// written is set when the request goes out, until the next connection is asked for.
	written atomic.Bool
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

func newHTTP2Client(dialer *Dialer, limits Limits) *http2Client {
	transports, _ := lru.NewWithEvict(maxTransports, func(_ string, t *http.Transport) { t.CloseIdleConnections() })
	s := &http2Client{limits: limits, transports: transports}
	s.dialer = &Dialer{Resolve: dialer.Resolve, Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.connect(ctx, network, address, 1)
		if err != nil {
			return nil, err
		}
		return s.open.add(conn)
	}}
	return s
}

// close ends every connection, busy or not.
func (s *http2Client) close() {
	s.transports.Purge()
	s.open.close()
}

func (s *http2Client) transport(settings *TLS) *http.Transport {
	var key string
	if settings != nil {
		key = settings.key
	}
	if transport, ok := s.transports.Get(key); ok {
		return transport
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(settings == nil)
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return s.dialer.Dial(ctx, network, address, attemptOf(ctx).connect)
		},
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return s.dialer.DialTLS(ctx, address, attemptOf(ctx).connect, settings, "h2")
		},
		Proxy:                  limitResends,
		Protocols:              protocols,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    s.limits.IdlePerAddress,
		IdleConnTimeout:        s.limits.IdleTimeout,
		ExpectContinueTimeout:  continueWait,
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

// exchange is [Client.Exchange] over HTTP/2.
func (s *http2Client) exchange(ctx context.Context, request *Request, peer Peer) (*message.Response, error) {
	a := &attempt{request: request, connect: peer.Connect}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, attemptKey{}, a))
	dog := &watchdog{peer: peer, duplex: request.Duplex, cancel: cancel}
	informer := &lateInformer{to: request.Informer}
	began := time.Now()
	var connecting atomic.Int64
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) {
			connecting.Store(int64(time.Since(began)))
			dog.note(func() { dog.awaiting = true })
		},
		WroteHeaders:   func() { a.written.Store(true) },
		Got1xxResponse: informer.inform,
	})
	received, err := s.transport(peer.TLS).RoundTrip(standardRequest(request, peer, dog).WithContext(ctx))
	informer.stop()
	request.Connecting = time.Duration(connecting.Load())
	if err != nil {
		err = causeOr(ctx, err)
		dog.stop()
		return nil, err
	}
	if received.StatusCode < http.StatusOK {
		dog.stop()
		_ = received.Body.Close()
		return nil, errOddStatus
	}
	dog.note(func() { dog.awaiting, dog.answered = false, true })
	response := request.Arena.NewResponse(nil)
	response.StatusCode, response.ProtoMajor, response.ContentLength = received.StatusCode, received.ProtoMajor, received.ContentLength
	response.Header.AddMap(received.Header)
	response.Trailer = &message.Trailer{}
	if len(received.Trailer) > 0 {
		response.Trailer.Announced = slices.Sorted(maps.Keys(received.Trailer))
	}
	response.Body = &watchedResponse{received: received, trailer: response.Trailer, dog: dog, ctx: ctx}
	return response, nil
}

// standardRequest copies all text, since the transport keeps what it has sent, and may still read it after a failed attempt.
func standardRequest(r *Request, peer Peer, dog *watchdog) *http.Request {
	target := &url.URL{
		Scheme: "http", Host: strings.Clone(peer.Address), Opaque: strings.Clone(r.Path), RawQuery: strings.Clone(r.Query), ForceQuery: r.BareQuery,
	}
	if peer.TLS != nil {
		target.Scheme = "https"
	}
	// net/http cannot send a path that starts with two slashes unless it is validly escaped.
	if strings.HasPrefix(r.Path, "//") {
		target.Opaque, target.RawPath = "", routing.EscapeURL(target.Opaque)
		target.Path, _ = url.PathUnescape(target.RawPath)
	}
	header := r.Header.Map()
	if header["User-Agent"] == nil {
		header["User-Agent"] = nil // Or net/http would send its own.
	}
	out := &http.Request{Method: strings.Clone(r.Method), URL: target, Host: strings.Clone(r.Host), Header: header, ContentLength: r.Length}
	if r.Trailer != nil {
		out.Trailer = http.Header{}
		for _, name := range r.Trailer.Announced {
			out.Trailer[http.CanonicalHeaderKey(name)] = nil
		}
	}
	held, trailer := r.Held, r.Trailer
	watched := func(body io.Reader) io.ReadCloser {
		return &watchedRequest{body: body, dog: dog, trailer: trailer, converted: out.Trailer}
	}
	switch {
	case r.Rest != nil && len(held) == 0:
		out.Body = watched(r.Rest)
	case r.Rest != nil:
		out.Body = watched(io.MultiReader(bytes.NewReader(held), r.Rest))
	case len(held) > 0:
		out.GetBody = func() (io.ReadCloser, error) { return watched(bytes.NewReader(held)), nil }
		out.Body = watched(bytes.NewReader(held))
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
	l.size += len("HTTP/1.1 100\r\n\r\n")
	if l.size > MaxResponseHead {
		return errLongHead
	}
	if l.to != nil && status != http.StatusContinue {
		l.to.Inform(status, message.FromMap(http.Header(header)))
	}
	return nil
}

func (l *lateInformer) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.to = nil
}
