package plugin

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
)

type correlationID struct {
	header, generator string
	echo              bool
}

// The counter is the process's, so that an update does not repeat an ID.
var (
	processID    = sync.OnceValue(uuid.NewString)
	correlations atomic.Uint64
)

func newCorrelationID(s *settings) handler {
	p := &correlationID{s.text("header_name", "Kong-Request-ID"), s.oneOf("generator", "uuid#counter", "uuid", "tracker"), s.flag("echo_downstream", false)}
	if !httpguts.ValidHeaderFieldName(p.header) || flow.IsFraming(p.header) {
		s.fault("header_name", "must be a header's name")
	}
	return p
}

func (p *correlationID) access(c *call) *http.Response {
	id := c.Header.Get(p.header)
	if id == "" {
		id = p.generate(c)
		c.Header.Set(p.header, id)
	}
	if p.echo {
		c.setResponseHeader(p.header, id)
	}
	return nil
}

func (p *correlationID) generate(c *call) string {
	switch p.generator {
	case "uuid":
		return uuid.NewString()
	case "tracker":
		// Address, port, process, connection, request and time, with each request counted as a connection.
		var address string
		if local, ok := c.Context.Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
			address = local.IP.String()
		}
		return fmt.Sprintf("%s-%s-%d-%d-1-%.3f", address, c.Port, os.Getpid(), correlations.Add(1), float64(c.Started.UnixMilli())/1000)
	default:
		return processID() + "#" + strconv.FormatUint(correlations.Add(1), 10)
	}
}
