package requestedit

import (
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.SwapHeader, _ *steps.Site) (pipeline.Step, error) {
	return swapHeader{spec}, checkHeader(spec.Name, spec.To)
})

type swapHeader struct{ *filterspec.SwapHeader }

func (s swapHeader) Run(x *exchange.Exchange) exchange.Result {
	if x.Header.Get(s.Name) == s.From {
		x.Header.Set(s.Name, s.To)
	}
	return exchange.Continue()
}
