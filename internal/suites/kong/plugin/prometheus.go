package plugin

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(prometheus, routing.PluginKind{Name: "prometheus", Priority: 13, Always: true})

func prometheus(s *settings) routing.Filter {
	s.flag("ai_metrics", false)
	s.flag("wasm_metrics", false)
	return &filterspec.Prometheus{
		Codes: s.flag("status_code_metrics", false), Latency: s.flag("latency_metrics", false), Bandwidth: s.flag("bandwidth_metrics", false),
		Health: s.flag("upstream_health_metrics", false), PerConsumer: s.flag("per_consumer", false),
	}
}
