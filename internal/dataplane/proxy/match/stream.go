package match

import (
	"errors"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
)

var errNoStream = errors.New("no stream takes this connection")

// RouteStream returns the backend for a connection that the stream, which may be nil, admits.
func (r *Router) RouteStream(x *exchange.Exchange, stream *Stream) (*backend.Backend, error) {
	if stream == nil {
		return refuseStream(x, exchange.NoRoute)
	}
	g := stream.Program
	x.Owner = stream.Owner
	if g.closed != "" {
		return refuseStream(x, exchange.RouteClosed)
	}
	if g.split == nil {
		return refuseStream(x, exchange.InvalidBackend)
	}
	x.DrawOn(r.opts.Budgets)
	d := g.destinations[g.split.Next()]
	x.Backend = d.Spec
	if d.Spec.FailStatus != 0 {
		return refuseStream(x, exchange.InvalidBackend)
	}
	if !g.admits(x, d) {
		return refuseStream(x, exchange.GuardRefused)
	}
	return d.Backend, nil
}

func refuseStream(x *exchange.Exchange, cause exchange.Cause) (*backend.Backend, error) {
	x.NoteCause(cause)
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
