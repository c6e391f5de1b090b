package match

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
)

// compiled is the pipeline from a route to one destination.
type compiled struct {
	pipeline.Pipeline
	// route may be another than the destination's own, since a canary is served under its main route's policy.
	route *Program
	// generation is the Router's when the plugins were chosen.
	generation uint64
}

// Reconfigured has each pipeline compiled anew when it is next needed, since global plugins and consumers have a say in it.
func (r *Router) Reconfigured() { r.generation.Add(1) }

// pipelineTo returns the pipeline to a destination, which may be nil.
func (g *Program) pipelineTo(d *destination) *pipeline.Pipeline {
	cache := &g.alone
	if d != nil {
		cache = &d.compiled
	}
	generation := g.router.generation.Load()
	current := cache.Load()
	if current == nil || current.route != g || current.generation != generation {
		var chosen pipeline.Chain
		if choice := g.pluginsWith(d); !choice.Empty() {
			chosen = pipeline.Chain{choice.Link()}
		}
		current = &compiled{Pipeline: g.compile(d, chosen), route: g, generation: generation}
		cache.Store(current)
	}
	return &current.Pipeline
}

// compile puts the route's steps, the plugins and the destination's steps in order. d may be nil.
func (g *Program) compile(d *destination, plugins pipeline.Chain) pipeline.Pipeline {
	before := g.filters[:g.beforePlugins]
	after := g.filters[g.beforePlugins:]
	var ofBackend pipeline.Chain
	if d != nil {
		ofBackend = d.filters
		if len(after) == 0 {
			before = slices.Concat(before, ofBackend[:d.Spec.FiltersBeforePlugins])
			ofBackend = ofBackend[d.Spec.FiltersBeforePlugins:]
		}
	}
	return pipeline.Pipeline{
		pipeline.PostRead:   g.router.postRead,
		pipeline.Rewrite:    g.rewrite,
		pipeline.Access:     slices.Concat(before, plugins, after),
		pipeline.PreContent: ofBackend,
	}
}
