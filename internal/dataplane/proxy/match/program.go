package match

import (
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/plugins"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Program is what the proxy prepares for a route, stream, consumer or global plugin.
type Program struct {
	router      *Router
	stream      bool
	closed      string
	conventions *conventions
	// rewrite is the route's phase of that name. filters are its other steps, of which the first few come before the plugins.
	rewrite, filters pipeline.Chain
	beforePlugins    int
	// alone is the pipeline of a route without a destination.
	alone    atomic.Pointer[compiled]
	plugins  plugins.Set
	consumer *plugins.Consumer
	// split chooses among the destinations.
	destinations []*destination
	split        *balance.Split
	meter        exchange.Meter
	// holders are what the steps and the meter share with those of other programs.
	holders []routing.Holder
}

// destination is a backend with the steps for its share of requests.
type destination struct {
	*backend.Backend
	filters pipeline.Chain
	plugins plugins.Set
	// meter may be nil.
	meter exchange.Meter
	// compiled is the pipeline that last led here.
	compiled atomic.Pointer[compiled]
}

var _ routing.Holder = (*Program)(nil)

// Hold implements [routing.Holder].
func (g *Program) Hold() { g.eachHolder(routing.Holder.Hold) }

// Release implements [routing.Holder].
func (g *Program) Release() { g.eachHolder(routing.Holder.Release) }

func (g *Program) eachHolder(do func(routing.Holder)) {
	for _, d := range g.destinations {
		do(d.Backend)
	}
	for _, holder := range g.holders {
		do(holder)
	}
}

// Closed says why the program answers 503, or is empty.
func (g *Program) Closed() string {
	if g.closed != "" {
		return g.closed
	}
	choice := g.pluginsWith(g.onlyDestination())
	return choice.Closed()
}

func (g *Program) onlyDestination() *destination {
	if len(g.destinations) != 1 {
		return nil
	}
	return g.destinations[0]
}

// pluginsWith gathers the plugins of a route or stream with one of its destinations, which may be nil.
func (g *Program) pluginsWith(d *destination) plugins.Choice {
	choice := plugins.Choice{Route: g.plugins, Global: g.router.globalPlugins(), Stream: g.stream, Counter: g.router.table}
	if d != nil {
		choice.Service = d.plugins
	}
	return choice
}

func (r *Router) globalPlugins() (set plugins.Set) {
	for _, global := range r.table.GlobalPlugins() {
		set = append(set, global.Program.plugins...)
	}
	return set
}
