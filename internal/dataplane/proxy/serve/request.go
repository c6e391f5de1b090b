package serve

import (
	"context"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// request is an Exchange with what only this stage needs. Each kind of [exchange.Writer] embeds one.
type request struct {
	exchange.Exchange
	server *Server
	in     *http.Request
	// body is nil if there is none.
	body *clientBody
}

// begin leaves it to the caller to give the body its control.
func (x *request) begin(ctx context.Context, s *Server, r *http.Request, w exchange.Writer) {
	x.server, x.in = s, r
	x.Context, x.Started, x.Style, x.Writer = ctx, time.Now(), s.opts.Style, w
	x.DrawOn(s.opts.Budgets)
	if r.ContentLength != 0 {
		x.body = &clientBody{request: r, timeout: s.opts.BodyTimeout}
	}
}

// respond answers with the status, or routes the request if that is zero. After an error, the response must be broken off.
func (x *request) respond(status int) error {
	defer x.done()
	var response *http.Response
	switch s := x.server; status {
	case 0:
		response = s.router.Route(&x.Exchange) //nolint:bodyclose // Send closes it.
	case http.StatusOK:
		response = answer.New(status, "", nil) //nolint:bodyclose // Send closes it.
	default:
		response = s.router.Refuse(&x.Exchange, status) //nolint:bodyclose // Send closes it.
	}
	if x.Overloaded {
		// A head alone needs no room in the client's window, so it is sent at once.
		answer.SetBody(response, nil)
		x.Close = x.ProtoMajor == 1
	}
	return x.server.sender.Send(&x.Exchange, response)
}

func (x *request) done() {
	if x.body != nil {
		x.body.stop()
		x.Received += x.body.count.Load()
	}
	x.Done()
}

// AllowSilence is part of [exchange.Writer].
func (x *request) AllowSilence() {
	if x.body != nil {
		x.body.allowSilence()
	}
}

// read fills in the Exchange from the request. It returns the status of a request that is not to be routed, or zero.
func (x *request) read(c *exchange.Conn) int {
	r := x.in
	x.Conn, x.Proto, x.ProtoMajor = c, r.Proto, r.ProtoMajor
	x.Method, x.Header, x.Authority, x.RequestURI, x.SNI = r.Method, r.Header, r.Host, originForm(r.RequestURI), c.SNI
	x.Client, x.ClientText = c.Peer, c.PeerText
	x.Scope, x.Scheme, x.PlainText = c.Port.Scope, "http", c.TLS == nil
	if c.TLS != nil {
		x.Scheme = "https"
	}
	if x.Host, x.Port = routing.SplitHost(r.Host); x.Port == "" {
		x.Port = defaultPort(x.Scheme)
	}
	x.Out = exchange.Request{
		Method: r.Method, Host: r.Host, Header: r.Header, Length: r.ContentLength, Trailer: r.Trailer, Informer: x.Writer,
		Duplex: strings.HasPrefix(exchange.First(r.Header, "Content-Type"), "application/grpc") && r.ProtoMajor > 1,
	}
	x.Framed = r.ContentLength != 0 || len(r.Header["Content-Length"]) > 0
	if x.body != nil {
		x.Out.Rest = x.body
		dropReserved(r.Trailer)
	}
	size, fields := measureHead(r)
	x.HeadBytes = headCost(size, fields)
	if r.ProtoMajor > 1 {
		x.HeadBytes += streamCost
	}
	x.CountRounds()
	switch {
	case fields > maxFields:
		return http.StatusRequestHeaderFieldsTooLarge
	case x.Rounds >= exchange.MaxRounds:
		return http.StatusLoopDetected
	case len(r.Method)+len(r.RequestURI)+len("  HTTP/1.1\r\n") > x.server.opts.MaxRequestLineBytes:
		return http.StatusRequestURITooLong
	case r.Method == http.MethodConnect || r.Method == http.MethodTrace:
		return http.StatusMethodNotAllowed
	case r.Method == http.MethodOptions && r.RequestURI == "*":
		return http.StatusOK
	case repeatsSingleHeader(r.Header):
		return http.StatusBadRequest
	}
	// HTTP/2 lets through what HTTP/1.1's request line cannot hold.
	if x.SetTarget(x.RequestURI) != nil || !validHost(r.Host, x.Host) || !validPort(x.Port) || !httpguts.ValidHeaderFieldName(r.Method) {
		return http.StatusBadRequest
	}
	x.Out.Path, x.Out.Query = x.RawPath, x.RawQuery
	x.Out.BareQuery = x.RawQuery == "" && strings.HasSuffix(x.RequestURI, "?")
	delete(r.Header, "Host")
	x.Claimed = scrub(r.Header, c.Trusted)
	if c.Trusted {
		x.believePeer()
	}
	return 0
}

// originForm drops the scheme and host of a target in absolute form.
func originForm(target string) string {
	if strings.HasPrefix(target, "/") {
		return target
	}
	_, rest, absolute := strings.Cut(target, "://")
	if !absolute {
		return target
	}
	at := strings.IndexAny(rest, "/?")
	if at < 0 {
		return "/"
	}
	return "/" + strings.TrimPrefix(rest[at:], "/")
}

// validHost also refuses a name that would pass for one of the table's wildcard keys.
func validHost(authority, host string) bool {
	return httpguts.ValidHostHeader(authority) && !strings.HasPrefix(host, ".") && !strings.HasSuffix(host, ".") &&
		(strings.HasPrefix(host, "[") || strings.IndexByte(host, ':') < 0)
}

// repeatsSingleHeader is true where a guard and a backend could each heed another of two values. The list is nginx's.
func repeatsSingleHeader(header http.Header) bool {
	for name, values := range header {
		if len(values) < 2 {
			continue
		}
		switch name {
		case "Authorization", "Content-Range", "Expect", "If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since":
			return true
		}
	}
	return false
}
