package requestedit

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// The counter is the process's, so that an update does not repeat an ID.
var correlations atomic.Uint64

var _ = steps.Define(func(spec *filterspec.CorrelationID, _ *steps.Site) (pipeline.Step, error) {
	return correlationID{spec}, nil
})

type correlationID struct{ *filterspec.CorrelationID }

func (p correlationID) Run(x *exchange.Exchange) exchange.Result {
	id := x.Header.Get(p.Header)
	if id == "" {
		id = p.generate(x)
		x.Header.Set(p.Header, id)
	}
	x.CorrelationID = id
	if p.Echo {
		x.OnResponse(func(response *message.Response) { response.Header.Set(p.Header, id) })
	}
	return exchange.Continue()
}

func (p correlationID) generate(x *exchange.Exchange) string {
	switch p.Form {
	case filterspec.UUID:
		return uuid.NewString()
	case filterspec.Tracker:
		// Address, port, process, connection, request and time, with each request counted as a connection.
		var address string
		if local, ok := x.Conn.Local.(*net.TCPAddr); ok {
			address = local.IP.String()
		}
		return fmt.Sprintf("%s-%s-%d-%d-1-%.3f", address, x.Port, os.Getpid(), correlations.Add(1), float64(x.Started.UnixMilli())/1000)
	default:
		return steps.ProcessID() + "#" + strconv.FormatUint(correlations.Add(1), 10)
	}
}
