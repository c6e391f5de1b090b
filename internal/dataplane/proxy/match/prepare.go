package match

import (
	"cmp"
	"errors"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/access"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/plugins"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/telemetry"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonUnsupported is the reason of a finding about something that the proxy cannot carry out.
const ReasonUnsupported = "Unsupported"

// preparation is a Program being built.
type preparation struct {
	*Program
	site     *steps.Site
	field    string
	findings *report.Findings
}

func (r *Router) prepare(field string, findings *report.Findings) preparation {
	return preparation{&Program{router: r}, &steps.Site{Services: &r.opts.Services}, field, findings}
}

func (g preparation) finish() *Program {
	g.holders = g.site.Holders
	return g.Program
}

func (g preparation) refuse(errs ...error) {
	for _, err := range errs {
		finding := report.Refusef(ReasonUnsupported, g.field, "%v", err)
		g.findings.Add(finding)
		g.closed = cmp.Or(g.closed, finding.Message)
	}
}

func (g preparation) chain(specs []routing.Filter) pipeline.Chain {
	chain, errs := g.site.Chain(specs)
	g.refuse(errs...)
	return chain
}

func (g preparation) addDestinations(specs []routing.Backend, on steps.Attachment) {
	g.destinations = make([]*destination, len(specs))
	weights := make([]int32, len(specs))
	for i := range specs {
		spec := &specs[i]
		b, err := g.site.Backends.Prepare(spec)
		if err != nil {
			g.refuse(err)
		}
		if g.stream && len(spec.Filters) > 0 {
			g.refuse(errors.New("a stream cannot have HTTP filters"))
		}
		g.destinations[i] = &destination{
			Backend: b,
			filters: g.chain(spec.Filters),
			plugins: plugins.Prepare(spec.Plugins, on, g.site, g.findings),
		}
		weights[i] = spec.Weight
	}
	g.split = balance.NewSplit(weights)
}

func (g preparation) addBackendMeters(owner *report.Object) {
	for _, d := range g.destinations {
		if d.Spec.Service.Name != "" {
			meter := g.router.opts.Metrics.BackendMeter(g.site.Shared, owner, d.Spec.Service)
			d.meter = meter
			g.site.Holders = append(g.site.Holders, meter)
		}
	}
}

func (g preparation) addTracer(spec *routing.Tracing) {
	if step := telemetry.RouteTracer(g.site, spec); step != nil {
		g.rewrite = append(g.rewrite, pipeline.Link{Step: step, Name: "tracer"})
	} else if spec.Mode == routing.TraceOn && !g.site.Offline {
		g.findings.Add(report.Warnf("NoCollector", "", "tracing is enabled, but no collector is named").
			Fix("have an administrator set otlp-collector-host in the controller's ConfigMap, or OTEL_EXPORTER_OTLP_ENDPOINT"))
	}
}

// addFilters gives each of a route's filters its phase.
func (g preparation) addFilters(policy *routing.Policy) {
	var certificate access.ClientCertificate
	for i, link := range g.chain(policy.Filters) {
		if pipeline.PhaseOf(link.Step) == pipeline.Rewrite {
			g.rewrite = append(g.rewrite, link)
			continue
		}
		if _, requiresHTTPS := policy.Filters[i].(*filterspec.RequireHTTPS); requiresHTTPS {
			certificate.RequireHTTPS = link.Step
		}
		g.filters = append(g.filters, link)
		if i < policy.FiltersBeforePlugins {
			g.beforePlugins = len(g.filters)
		}
	}
	// The hosts' checks are known only with the request, so every route has this step.
	g.rewrite = append(g.rewrite, pipeline.Link{Step: certificate})
}

// PrepareRoute implements [routetable.DataPlane].
func (r *Router) PrepareRoute(owner *report.Object, route *routing.Route, findings *report.Findings) *Program {
	g := r.prepare(route.Field, findings)
	g.closed = route.Closed
	g.conventions = &dialects[route.Policy.Dialect]
	g.site.Route = route
	if r.opts.Metrics != nil {
		meter := r.opts.Metrics.Meter(g.site.Shared, owner, route)
		g.meter, g.site.Holders = meter, append(g.site.Holders, meter)
	}
	g.addDestinations(route.Backends, steps.OnService)
	if r.opts.Metrics != nil {
		g.addBackendMeters(owner)
	}
	if route.Canary != nil {
		return g.finish() // It is served under its main route's policy.
	}
	if retry := route.Policy.Retry; retry != nil && retry.Tries > backend.MaxTries {
		findings.Add(report.Warnf(ReasonUnsupported, route.Field, "a request is tried at most %d times, not %d", backend.MaxTries, retry.Tries).Fix("ask for fewer retries"))
	}
	if route.Policy.Tracing != nil {
		g.addTracer(route.Policy.Tracing)
	}
	g.addFilters(route.Policy)
	g.plugins = plugins.Prepare(route.Policy.Plugins, steps.OnRoute, g.site, findings)
	return g.finish()
}

// PrepareStream implements [routetable.DataPlane].
func (r *Router) PrepareStream(_ *report.Object, stream *routing.Stream, findings *report.Findings) *Program {
	g := r.prepare(stream.Field, findings)
	g.stream, g.closed = true, stream.Closed
	g.addDestinations(stream.Backends, steps.OnStreamService)
	g.plugins = plugins.Prepare(stream.Plugins, steps.OnStream, g.site, findings)
	return g.finish()
}

// PrepareConsumer implements [routetable.DataPlane].
func (r *Router) PrepareConsumer(owner *report.Object, consumer *routing.Consumer, findings *report.Findings) *Program {
	g := r.prepare("", findings)
	g.consumer = plugins.PrepareConsumer(consumer, r.table.Realm(owner.Namespace), g.site, findings)
	return g.finish()
}

// PrepareGlobalPlugin implements [routetable.DataPlane].
func (r *Router) PrepareGlobalPlugin(_ *report.Object, spec *routing.Plugin, findings *report.Findings) *Program {
	g := r.prepare("", findings)
	g.plugins = plugins.Prepare([]routing.Plugin{*spec}, steps.Global, g.site, findings)
	return g.finish()
}
