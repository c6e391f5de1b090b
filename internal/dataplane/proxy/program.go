package proxy

import (
	"cmp"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/balance"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonUnsupported is the reason of a finding about something that the proxy cannot carry out.
const ReasonUnsupported = "Unsupported"

// Program is what the proxy prepares for a route, stream, consumer or global plugin.
type Program struct {
	proxy  *Proxy
	closed string
	// backends are the route's own, which split chooses among, and then those of its filters.
	backends []*backend
	split    *balance.Split
}

var _ routing.Holder = (*Program)(nil)

// Closed says why the program answers 503, or is empty.
func (g *Program) Closed() string { return g.closed }

// Hold implements [routing.Holder].
func (g *Program) Hold() {
	for _, b := range g.backends {
		b.pool.Store(g.proxy.holdPool(b.spec))
	}
}

// Release implements [routing.Holder].
func (g *Program) Release() {
	for _, b := range g.backends {
		g.proxy.pools.release(b.spec)
	}
}

func (g *Program) refuse(findings *report.Findings, field, what string) {
	finding := report.Refusef(ReasonUnsupported, field, "the built-in proxy does not support %s", what)
	findings.Add(finding)
	g.closed = cmp.Or(g.closed, finding.Message)
}

// PrepareRoute implements [routing.DataPlane].
func (p *Proxy) PrepareRoute(_ *report.Object, route *routing.Route, findings *report.Findings) *Program {
	g := &Program{proxy: p, closed: route.Closed}
	weights := make([]int32, len(route.Backends))
	extras := len(route.Policy.Filters) + len(route.Policy.Plugins) + len(route.Policy.HostGuard)
	for i := range route.Backends {
		spec := &route.Backends[i]
		g.backends, weights[i] = append(g.backends, newBackend(spec)), spec.Weight
		extras += len(spec.Filters) + len(spec.Plugins)
	}
	g.split = balance.NewSplit(weights)
	if extras > 0 || route.Canary != nil {
		g.refuse(findings, route.Field, "filters, plugins or canaries")
	}
	return g
}

// PrepareStream implements [routing.DataPlane].
func (p *Proxy) PrepareStream(_ *report.Object, stream *routing.Stream, findings *report.Findings) *Program {
	g := &Program{proxy: p}
	g.refuse(findings, stream.Field, "streams")
	return g
}

// PrepareConsumer implements [routing.DataPlane].
func (p *Proxy) PrepareConsumer(*report.Object, *routing.Consumer, *report.Findings) *Program {
	return &Program{proxy: p}
}

// PrepareGlobalPlugin implements [routing.DataPlane].
func (p *Proxy) PrepareGlobalPlugin(_ *report.Object, _ *routing.Plugin, findings *report.Findings) *Program {
	g := &Program{proxy: p}
	g.refuse(findings, "plugin", "plugins")
	return g
}

// Steps names a route's filters and plugins in the order in which they run.
func (p *Proxy) Steps(entry *routing.RouteEntry[*Program]) (names []string) {
	for _, filter := range entry.Spec.Policy.Filters {
		names = append(names, filter.FilterName())
	}
	return names
}
