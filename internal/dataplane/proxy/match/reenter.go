package match

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// reenter serves a request whose backend is the proxy's own cluster-local address without going there, so that
// the app still learns the client's address, scheme and host. It continues where the request must make the trip:
// the first route's headers are believed only by a route of its own namespace.
func (r *Router) reenter(x *exchange.Exchange) exchange.Result {
	if x.Scope == routing.ClusterLocal || x.Out.Path != x.RawPath || x.Out.Method != x.Method {
		return exchange.Continue()
	}
	inner := x.Request
	inner.Host, _ = routing.SplitHost(strings.ToLower(x.Out.Host))
	inner.Scope = routing.ClusterLocal
	d := r.table.Decide(&inner)
	if d.Entry == nil || d.Entry.Owner.Namespace != x.Namespace() {
		return exchange.Continue()
	}
	if outer := x.Meter; outer != nil {
		x.OnDone(func() { outer.Record(x) })
	}
	x.Request, x.Route, x.Owner, x.Meter = inner, d.Entry.Spec, d.Entry.Owner, d.Entry.Program.meter
	x.Rematched(&d.Entry.Spec.Match.Path)
	return serve(x, &d)
}
