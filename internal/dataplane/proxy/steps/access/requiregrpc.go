package access

import (
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.RequireGRPC, _ *steps.Site) (pipeline.Step, error) {
	return requireGRPC{spec}, nil
})

type requireGRPC struct{ *filterspec.RequireGRPC }

func (requireGRPC) Phase() pipeline.Phase { return pipeline.Rewrite }

func (r requireGRPC) Run(x *exchange.Exchange) exchange.Result {
	switch {
	case !strings.HasPrefix(x.Header.Get("Content-Type"), payload.GRPCMedia):
		return exchange.Answer(answer.Message(x, http.StatusUnsupportedMediaType, "Non-gRPC request matched gRPC route"))
	case x.ProtoMajor < 2:
		response := answer.Message(x, http.StatusUpgradeRequired, "Please use HTTP2 protocol")
		response.Header.Set("Upgrade", "HTTP/2")
		return exchange.Answer(response)
	case r.TLS && !x.Secure():
		header := message.NewHeader("Content-Type", payload.GRPCMedia, "Grpc-Status", "1", "Grpc-Message", "gRPC request matched gRPCs route")
		return exchange.Answer(&message.Response{StatusCode: http.StatusOK, Body: http.NoBody, Header: header})
	default:
		return exchange.Continue()
	}
}
