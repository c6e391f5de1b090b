package requestedit

import (
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(_ *filterspec.BufferRequest, _ *steps.Site) (pipeline.Step, error) { return bufferRequest{}, nil })

type bufferRequest struct{}

// Run leaves a gRPC stream alone, whose client may be waiting for an answer.
func (bufferRequest) Run(x *exchange.Exchange) exchange.Result {
	if x.Out.Duplex {
		return exchange.Continue()
	}
	if err := x.SpoolBody(); err != nil {
		return exchange.Answer(answer.BodyError(x, err))
	}
	return exchange.Continue()
}
