package plugin

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

type prometheusPlugin struct{ codes, latency, bandwidth, health, perConsumer bool }

func newPrometheus(s *settings) handler {
	s.flag("ai_metrics", false)
	s.flag("wasm_metrics", false)
	return &prometheusPlugin{
		s.flag("status_code_metrics", false), s.flag("latency_metrics", false), s.flag("bandwidth_metrics", false),
		s.flag("upstream_health_metrics", false), s.flag("per_consumer", false),
	}
}

func (*prometheusPlugin) access(*call) *http.Response { return nil }

func (p *prometheusPlugin) respond(c *call, _ *http.Response) { c.OnDone(func() { p.record(c) }) }

func (p *prometheusPlugin) record(c *call) {
	m, service, route, consumer := c.engine.Metrics, c.serviceName(), c.routeName(), ""
	if p.perConsumer && c.consumer != nil {
		consumer = c.consumer.spec.Username
	}
	const workspace = "default"
	if p.codes {
		source := "kong"
		if c.Proxied {
			source = "service"
		}
		m.add(m.requests, 1, service, route, strconv.Itoa(c.Status), source, workspace, consumer)
	}
	if p.bandwidth {
		m.add(m.bandwidth, c.Received, service, route, "ingress", workspace, consumer)
		m.add(m.bandwidth, c.Sent, service, route, "egress", workspace, consumer)
	}
	if p.latency {
		total := time.Since(c.Started)
		m.observe(m.total, total, service, route, workspace)
		if own := c.Forwarded.Sub(c.Started); !c.Forwarded.IsZero() {
			m.observe(m.backend, c.Waited, service, route, workspace)
			total = own
		}
		m.observe(m.own, total, service, route, workspace)
	}
	if p.health && c.sets.Pool != nil {
		name := service
		if c.Backend.Kong != nil {
			name = cmp.Or(c.Backend.Kong.Upstream, service)
		}
		m.upstreams.Add(name, watched{c.sets.Pool, time.Now()})
	}
}
