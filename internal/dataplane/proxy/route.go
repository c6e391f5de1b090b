package proxy

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

type routeEntry = routing.RouteEntry[*Program]

// match finds the request's route, or else its answer.
func (x *request) match() (*routeEntry, *http.Response) {
	p := x.proxy
	if x.Trusted {
		x.believePeer(p.opts.TrustedPeers)
	}
	entry := p.table.Route(&x.Request)
	if entry == nil {
		return nil, x.Fail(http.StatusNotFound)
	}
	x.Owner, x.Route, x.program = entry.Owner, entry.Spec, entry.Program
	x.Dialect, x.Matched = entry.Spec.Policy.Dialect, &entry.Spec.Match.Path
	if view := p.table.Host(x.Host); view.Closed != "" || view.ClientAuth != nil || len(p.table.GlobalPlugins()) > 0 {
		return nil, x.Fail(http.StatusServiceUnavailable)
	}
	return entry, nil
}

// run takes the request through its route.
func (x *request) run(entry *routeEntry) *http.Response {
	g := entry.Program
	if g.closed != "" {
		return x.Fail(http.StatusServiceUnavailable)
	}
	x.prepareHeaders()
	if g.split == nil {
		return x.Fail(http.StatusInternalServerError)
	}
	b := g.backends[g.split.Next()]
	x.Backend = b.spec
	return x.proxy.forward(&x.Flow, b, entry.Spec.Policy, b.affinity())
}
