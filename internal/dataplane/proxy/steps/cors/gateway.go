package cors

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.CORS, _ *steps.Site) (pipeline.Step, error) { return gatewayCORS{spec}, nil })

type gatewayCORS struct{ *filterspec.CORS }

func (c gatewayCORS) Run(x *exchange.Exchange) exchange.Result {
	origin := x.Header.Get("Origin")
	allowed := origin != "" && (c.AnyOrigin || matchesWhole(c.Origins, origin))
	preflight := isPreflight(x)
	x.OnResponse(func(response *message.Response) {
		varyByOrigin(response.Header)
		if !allowed {
			return
		}
		allowOrigin(response.Header, origin, c.CORS)
		if preflight {
			c.allowRequested(x, response.Header)
		}
	})
	if preflight {
		return exchange.Answer(answer.New(http.StatusNoContent, "", nil))
	}
	return exchange.Continue()
}

func (c gatewayCORS) allowRequested(x *exchange.Exchange, header *message.Header) {
	methods := c.Methods
	if methods == "*" {
		methods = x.Header.Get("Access-Control-Request-Method")
	}
	headers := c.Headers
	if headers == "*" {
		headers = requestedHeaders(x)
	}
	allowRequests(header, methods, headers, c.MaxAge)
}
