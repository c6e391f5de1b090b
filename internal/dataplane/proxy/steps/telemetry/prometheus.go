package telemetry

import (
	"context"
	"strconv"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(newPrometheus)

func newPrometheus(spec *filterspec.Prometheus, site *steps.Site) (pipeline.Step, error) {
	registerer := site.Metrics
	if registerer == nil {
		return pipeline.Func(func(*exchange.Exchange) exchange.Result { return exchange.Continue() }), nil
	}
	metrics := steps.Share(site, struct{}{}, func(context.Context) (*kongMetrics, error) { return registerKongMetrics(registerer) })
	return pipeline.Func(func(x *exchange.Exchange) exchange.Result {
		// It fails only while the series of an earlier user are still closing.
		if m, err := metrics.Get(x); err == nil {
			x.OnDone(func() { countRequest(spec, m, x) })
		}
		return exchange.Continue()
	}), nil
}

func countRequest(p *filterspec.Prometheus, m *kongMetrics, x *exchange.Exchange) {
	service, route, consumer := steps.ServiceName(x), steps.RouteName(x), ""
	if p.PerConsumer && x.Consumer != nil {
		consumer = x.Consumer.Spec().Username
	}
	const workspace = "default"
	if p.Codes {
		source := "kong"
		if x.Proxied {
			source = "service"
		}
		m.add(m.requests, 1, service, route, strconv.Itoa(x.Status), source, workspace, consumer)
	}
	if p.Bandwidth {
		m.add(m.bandwidth, x.Received, service, route, "ingress", workspace, consumer)
		m.add(m.bandwidth, x.Sent, service, route, "egress", workspace, consumer)
	}
	if p.Latency {
		total := time.Since(x.Started)
		m.observe(m.total, total, service, route, workspace)
		if own := x.Forwarded.Sub(x.Started); !x.Forwarded.IsZero() {
			m.observe(m.backend, x.Waited, service, route, workspace)
			total = own
		}
		m.observe(m.own, total, service, route, workspace)
	}
	if p.Health && x.Pool != nil {
		m.upstreams.Add(steps.ServiceHost(x), watched{x.Pool, x.Backend.Balancing != nil && x.Backend.Balancing.Health != nil, time.Now()})
	}
}
