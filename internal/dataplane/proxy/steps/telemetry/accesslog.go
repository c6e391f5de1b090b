package telemetry

import (
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.AccessLog, site *steps.Site) (pipeline.Step, error) {
	log, settings := site.RouteLog, &routing.AccessLog{Format: spec.Format}
	return routeLog{func(x *exchange.Exchange) { log.Write(x, settings) }}, nil
})

type routeLog struct{ write func(*exchange.Exchange) }

func (l routeLog) Run(x *exchange.Exchange) exchange.Result {
	if x.Redirects == 0 {
		x.OnSent(l.write)
	}
	return exchange.Continue()
}

// Phase comes before any step that may answer.
func (routeLog) Phase() pipeline.Phase { return pipeline.Rewrite }
