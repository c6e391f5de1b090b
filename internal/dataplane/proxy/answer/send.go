package answer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

const copyBufferSize = 32 << 10

var (
	copyBuffers = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}
	serverName  = []string{"signalbox"}
)

// statusNoResponse is how a snippet asks for the connection to be closed.
const statusNoResponse = 444

var errNoResponse = errors.New("the request gets no response")

// Sender sends responses to clients.
type Sender struct {
	// Tunnels ends upgraded connections, which outlive their request's context.
	Tunnels context.Context
	// TunnelIdleTimeout applies where a route sets no read time-out.
	TunnelIdleTimeout time.Duration
	// Failed is told why a backend's body broke off.
	Failed func(*exchange.Exchange, error)
}

// Send lets the steps see the response, sends it, and closes its body. After an error the
// caller must break off the connection or stream, since nothing else tells the client that it has not had the whole body.
func (s *Sender) Send(x *exchange.Exchange, response *http.Response) error {
	x.EditResponse(response)
	if refusesCall(x, response) {
		return s.refuseCall(x, response)
	}
	return s.send(x, response)
}

func (s *Sender) send(x *exchange.Exchange, response *http.Response) error {
	defer func() { _ = response.Body.Close() }()
	x.Status = response.StatusCode
	if x.Status == http.StatusSwitchingProtocols {
		if s.tunnel(x, response) {
			return nil
		}
		return s.send(x, Error(x, http.StatusBadGateway)) //nolint:bodyclose // send closes it.
	}
	if x.Status == StatusClientLeft && x.Context.Err() != nil {
		return x.Context.Err()
	}
	if x.Status == statusNoResponse && !x.Proxied && !x.FromScript {
		return errNoResponse
	}
	writeHead(x, response)
	if err := s.copyBody(x, response); err != nil {
		return err
	}
	x.Writer.End(response.Trailer)
	return nil
}

func writeHead(x *exchange.Exchange, response *http.Response) {
	header := x.Writer.ResponseHeader()
	offered := response.Header["Upgrade"]
	exchange.CopyEndToEnd(header, response.Header)
	if server := styleOf(x).Server; server != nil && len(header["Server"]) == 0 {
		header["Server"] = server
	}
	if len(response.Trailer) > 0 {
		header["Trailer"] = []string{strings.Join(slices.Sorted(maps.Keys(response.Trailer)), ", ")}
		if x.ProtoMajor == 1 {
			delete(header, "Content-Length")
		}
	}
	if x.Out.Method == http.MethodHead && x.Method != http.MethodHead {
		delete(header, "Content-Length") // A step changed the method, so no body follows.
	}
	if x.Status == http.StatusUpgradeRequired && len(offered) > 0 && x.ProtoMajor == 1 {
		header["Connection"], header["Upgrade"] = []string{"Upgrade"}, offered
	}
	x.Writer.WriteHead(x.Status)
}

// arrived reports whether some of a body is known to be waiting.
func arrived(body io.Reader) bool {
	known, ok := body.(interface{ Arrived() bool })
	return ok && known.Arrived()
}

// copyBody passes on each piece as it comes.
func (s *Sender) copyBody(x *exchange.Exchange, response *http.Response) error {
	// A gRPC error is a head alone, which must end the stream in the same frame.
	if response.ContentLength < 0 && x.Method != http.MethodHead && len(response.Header["Grpc-Status"]) == 0 && !arrived(response.Body) {
		if err := x.Writer.Flush(); err != nil {
			return err
		}
	}
	buffer, _ := copyBuffers.Get().(*[copyBufferSize]byte)
	defer copyBuffers.Put(buffer)
	for {
		n, readErr := response.Body.Read(buffer[:])
		if n > 0 {
			x.Sent += int64(n)
			if _, err := x.Writer.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if err := cmp.Or(x.Writer.Flush(), readErr); err != nil {
			if readErr != nil && x.Context.Err() == nil {
				s.Failed(x, readErr)
			}
			return err
		}
	}
}

// tunnel joins the client to a backend that has switched protocols. It reports
// false if the client still needs an answer.
func (s *Sender) tunnel(x *exchange.Exchange, response *http.Response) bool {
	remote, ok := response.Body.(io.ReadWriteCloser)
	protocol := exchange.First(response.Header, "Upgrade")
	if !ok || protocol == "" || !strings.Contains(strings.ToLower(exchange.First(x.Header, "Upgrade")), strings.ToLower(protocol)) {
		return false
	}
	conn, early, err := x.Writer.Hijack()
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	head := exchange.AppendStatusLine(nil, http.StatusSwitchingProtocols, response)
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		head = x.Out.AnswerSpelling.AppendField(head, name, response.Header[name])
	}
	if _, err := conn.Write(append(head, "\r\n"...)); err != nil {
		return true
	}
	_ = conn.SetDeadline(time.Time{})
	x.Received, x.Sent = Splice(s.Tunnels, conn, early, remote, cmp.Or(x.Route.Policy.Timeouts.Read, s.TunnelIdleTimeout))
	return true
}
