package answer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/http1"
	"github.com/signalbox-dev/signalbox/internal/message"
)

const serverName = "signalbox"

// statusNoResponse is how a snippet asks for the connection to be closed.
const statusNoResponse = 444

var errNoResponse = errors.New("the request gets no response")

// Sender sends responses to clients.
type Sender struct {
	// Tunnels ends upgraded connections, which outlive their request's context.
	Tunnels context.Context
	// TunnelIdleTimeout applies where a route sets no read time-out.
	TunnelIdleTimeout time.Duration
	// Failed is told why a backend's body broke off, and notes the cause.
	Failed func(*exchange.Exchange, error)
}

// Send lets the steps see the response, sends it, and closes its body. After an error the
// caller must break off the connection or stream, since nothing else tells the client that it has not had the whole body.
func (s *Sender) Send(x *exchange.Exchange, response *message.Response) error {
	x.EditResponse(response)
	if refusesCall(x, response) {
		return s.refuseCall(x, response)
	}
	return s.send(x, response)
}

func (s *Sender) send(x *exchange.Exchange, response *message.Response) error {
	defer func() { _ = response.Body.Close() }()
	x.Status = response.StatusCode
	if x.Status == http.StatusSwitchingProtocols {
		if s.tunnel(x, response) {
			return nil
		}
		x.NoteCause(exchange.BackendMalformed)
		return s.send(x, Error(x, http.StatusBadGateway))
	}
	if x.Status == StatusClientLeft && x.Context.Err() != nil {
		x.NoteCause(exchange.ClientLeft)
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

func writeHead(x *exchange.Exchange, response *message.Response) {
	header := response.Header
	var offered string
	if x.Status == http.StatusUpgradeRequired && x.ProtoMajor == 1 {
		offered = header.Joined("Upgrade")
	}
	header.DelHopByHop()
	if offered != "" {
		header.Add("Upgrade", offered)
	}
	if server := styleOf(x).Server; server != "" && !header.Has("Server") {
		header.Add("Server", server)
	}
	if x.Status == http.StatusNotModified {
		header.Del("Content-Type")
	}
	if x.Out.Method == http.MethodHead && x.Method != http.MethodHead {
		header.Del("Content-Length") // A step changed the method, so no body follows.
	}
	x.Writer.WriteHead(response)
}

// arrived reports whether some of a body is known to be waiting.
func arrived(body io.Reader) bool {
	known, ok := body.(interface{ Arrived() bool })
	return ok && known.Arrived()
}

// copyBody passes on each piece as it comes.
func (s *Sender) copyBody(x *exchange.Exchange, response *message.Response) error {
	// A gRPC error is a head alone, which must end the stream in the same frame.
	mayBeSlow := response.ContentLength < 0 && x.Method != http.MethodHead && !response.Header.Has("Grpc-Status")
	if mayBeSlow && !arrived(response.Body) {
		if err := x.Writer.Flush(); err != nil {
			return clientFailed(x, err)
		}
	}
	for {
		buffer := x.Writer.BodyBuffer()
		n, readErr := response.Body.Read(buffer)
		if n > 0 {
			x.Sent += int64(n)
			if _, err := x.Writer.Write(buffer[:n]); err != nil {
				return clientFailed(x, err)
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if err := x.Writer.Flush(); err != nil {
			return clientFailed(x, err)
		}
		if readErr != nil {
			return s.bodyFailed(x, readErr)
		}
	}
}

func clientFailed(x *exchange.Exchange, err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		x.NoteCause(exchange.ClientTimeout)
	}
	x.NoteCause(exchange.ClientLeft)
	return err
}

func (s *Sender) bodyFailed(x *exchange.Exchange, err error) error {
	if x.Context.Err() != nil {
		x.NoteCause(exchange.ClientLeft)
	} else {
		s.Failed(x, err)
	}
	return err
}

// tunnel joins the client to a backend that has switched protocols. It reports
// false if the client still needs an answer.
func (s *Sender) tunnel(x *exchange.Exchange, response *message.Response) bool {
	remote, ok := response.Body.(io.ReadWriteCloser)
	protocol := response.Header.Get("Upgrade")
	if !ok || protocol == "" || !strings.Contains(strings.ToLower(x.Header.Get("Upgrade")), strings.ToLower(protocol)) {
		return false
	}
	conn, early, err := x.Writer.Hijack()
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	head := http1.AppendFields(http1.AppendStatusLine(nil, response), response.Header, message.Framing)
	if _, err := conn.Write(append(head, "\r\n"...)); err != nil {
		return true
	}
	_ = conn.SetDeadline(time.Time{})
	x.Received, x.Sent = Splice(s.Tunnels, conn, early, remote, cmp.Or(x.Route.Policy.Timeouts.Read, s.TunnelIdleTimeout))
	return true
}
