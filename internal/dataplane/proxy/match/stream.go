package match

import (
	"errors"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

var errNoStream = errors.New("no stream takes this connection")

// RouteStream returns the backend for a connection that the stream, which may be nil, admits.
func (r *Router) RouteStream(x *exchange.Exchange, stream *Stream) (*backend.Backend, error) {
	if stream == nil || stream.Program.closed != "" || stream.Program.split == nil {
		return nil, errNoStream
	}
	g := stream.Program
	x.Owner = stream.Owner
	x.DrawOn(r.opts.Budgets)
	if d := g.destinations[g.split.Next()]; d.Spec.FailStatus == 0 && g.admits(x, d) {
		return d.Backend, nil
	}
	return nil, errNoStream
}

// StillLeadsTo reports whether the stream, which may be nil, would send the client to that endpoint.
func (*Router) StillLeadsTo(x *exchange.Exchange, stream *Stream, member *balance.Member) bool {
	return stream != nil && stream.Program.closed == "" && slices.ContainsFunc(stream.Program.destinations, func(d *destination) bool {
		return d.Has(member) && stream.Program.admits(x, d)
	})
}

func (g *Program) admits(x *exchange.Exchange, d *destination) bool {
	return g.pipelineTo(d)[pipeline.Access].Run(x).Continues()
}
