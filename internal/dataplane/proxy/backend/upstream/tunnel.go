package upstream

import (
	"bytes"
	"io"
	"net"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// tunnel is a connection that has switched protocols.
type tunnel struct {
	net.Conn
	// rest starts with what came behind the response's head.
	rest io.Reader
}

func (t *tunnel) Read(p []byte) (int, error) { return t.rest.Read(p) }

func (t *tunnel) CloseWrite() error { return exchange.CloseWrite(t.Conn) }

// upgrade hands the connection over as the response's body. From then on, its request's context has no say.
func (c *conn) upgrade(request *Request) (*message.Response, error) {
	response := c.response
	agreed := request.Upgrade && response.Header.HasToken("Connection", "upgrade")
	bodyIsSent := !c.spoilt && (c.upload == nil || c.upload.succeeded())
	if !agreed || !bodyIsSent {
		return nil, errOddStatus
	}
	c.watch.Stop() // If it comes too late, the tunnel's first read fails.
	_ = c.socket.SetDeadline(time.Time{})
	early := bytes.NewReader(bytes.Clone(c.reader.Buffered()))
	response.Body = &tunnel{Conn: c.stream, rest: io.MultiReader(early, c.stream)}
	c.reader.Release()
	c.use = use{}
	return response, nil
}
