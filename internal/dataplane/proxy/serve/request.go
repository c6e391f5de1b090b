package serve

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// request is an Exchange with what only this stage needs, and the memory of its messages. Each kind of [exchange.Writer] embeds one.
type request struct {
	exchange.Exchange
	server *Server
	// body is nil if there is none.
	body            *clientBody
	header, claimed message.Header
	arena           message.Arena
}

// requestLine is what every version of HTTP says of a request beside its fields.
type requestLine struct {
	method, target, proto string
	major                 int
	authority             string
}

// begin readies the exchange for a head.
func (x *request) begin(ctx context.Context, s *Server, w exchange.Writer) {
	x.server = s
	x.Context, x.Started, x.Style, x.Writer = ctx, time.Now(), s.opts.Style, w
	x.Header = &x.header
	x.Out.Header, x.Out.Arena, x.Out.Informer = &x.header, &x.arena, w
	x.DrawOn(s.opts.Budgets)
}

// reset readies the request for another use.
func (x *request) reset() {
	x.Reset()
	x.header.Reset()
	x.claimed.Reset()
	x.arena.Reset()
	x.server, x.body = nil, nil
}

// respond routes the request, unless it is refused. After an error, the response must be broken off.
func (x *request) respond(refused *refusal) error {
	defer x.done()
	var response *message.Response
	switch refused {
	case nil:
		response = x.server.router.Route(&x.Exchange)
	case serverOptions:
		response = answer.New(refused.status, "", nil)
	default:
		x.NoteCause(refused.cause)
		response = x.server.router.Refuse(&x.Exchange, refused.status)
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

// read fills in the Exchange, whose header and body are there. It returns nil for a request that is to be routed.
func (x *request) read(c *exchange.Conn, line requestLine) *refusal {
	x.Conn, x.Proto, x.ProtoMajor = c, line.proto, line.major
	x.Method, x.Authority, x.RequestURI, x.SNI = line.method, line.authority, originForm(line.target), c.SNI
	x.Client, x.ClientText = c.Peer, c.PeerText
	x.Scope, x.Scheme, x.PlainText = c.Port.Scope, "http", c.TLS == nil
	if c.TLS != nil {
		x.Scheme = "https"
	}
	x.Host, x.Port = routing.SplitHost(line.authority)
	if x.Port == "" {
		x.Port = defaultPort(x.Scheme)
	}
	x.Out.Method, x.Out.Host = line.method, line.authority
	x.Out.Duplex = line.major > 1 && strings.HasPrefix(x.Header.Get("Content-Type"), "application/grpc")
	x.Framed = x.body != nil || x.Header.HasClass(message.Framing)
	if x.body != nil {
		x.Out.Rest, x.Out.Length, x.Out.Trailer = x.body, x.body.length, x.body.trailer
		if x.body.trailer != nil {
			x.body.trailer.Announced = slices.DeleteFunc(x.body.trailer.Announced, isReserved)
		}
	}
	x.HeadBytes = headCost(len(line.target)+x.Header.Size(), x.Header.Len())
	if line.major > 1 {
		x.HeadBytes += streamCost
	}
	x.CountRounds()
	if refused := x.check(line); refused != nil {
		return refused
	}
	x.Out.Path, x.Out.Query = x.RawPath, x.RawQuery
	x.Out.BareQuery = x.RawQuery == "" && strings.HasSuffix(x.RequestURI, "?")
	x.Header.Del("Host")
	x.scrub()
	if c.Trusted {
		x.believePeer()
	}
	return nil
}

// check also cleans the target.
func (x *request) check(line requestLine) *refusal {
	switch {
	case x.Header.Len() > maxFields:
		return longHead
	case x.Conn.Settings != nil && len(line.target)+x.Header.Size() > x.Conn.Settings.MaxHeaderBytes:
		return longHead // Only HTTP/1 has been held to the port's limit so far.
	case x.Rounds >= exchange.MaxRounds:
		return looping
	case len(line.method)+len(line.target)+len("  HTTP/1.1\r\n") > max(x.server.opts.MaxRequestLineBytes, x.Conn.MaxRequestLine):
		return longLine
	case line.method == http.MethodConnect || line.method == http.MethodTrace:
		return forbiddenMethod
	case line.method == http.MethodOptions && line.target == "*":
		return serverOptions
	case repeatsSingleField(x.Header):
		return malformed
	}
	// HTTP/2 lets through what HTTP/1.1's request line cannot hold.
	fitsHTTP1 := line.major == 1 || message.IsToken(line.method) && httpguts.ValidHostHeader(line.authority)
	if !fitsHTTP1 || !validHost(x.Host) || !validPort(x.Port) || x.SetTarget(x.RequestURI) != nil {
		return malformed
	}
	return nil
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

// validHost refuses a name that would pass for one of the table's wildcard keys.
func validHost(host string) bool {
	hasOuterDot := strings.HasPrefix(host, ".") || strings.HasSuffix(host, ".")
	hasSecondPort := !strings.HasPrefix(host, "[") && strings.IndexByte(host, ':') >= 0
	return !hasOuterDot && !hasSecondPort
}

// repeatsSingleField is true where a guard and a backend could each heed another of two values.
func repeatsSingleField(header *message.Header) bool {
	if !header.HasClass(message.Single) {
		return false
	}
	return slices.ContainsFunc(header.Fields(), func(f message.Field) bool { return f.In(message.Single) && header.Count(f.Name) > 1 })
}
