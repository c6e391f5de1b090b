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

var _ = steps.Define(func(spec *filterspec.NginxCORS, _ *steps.Site) (pipeline.Step, error) { return nginxCORS{spec}, nil })

type nginxCORS struct{ *filterspec.NginxCORS }

func (c nginxCORS) Run(x *exchange.Exchange) exchange.Result {
	origin := c.allowedOrigin(x.Header.Get("Origin"))
	x.OnResponse(func(response *message.Response) {
		if !c.AnyOrigin {
			varyByOrigin(response.Header)
		}
		if origin != "" {
			allowOrigin(response.Header, origin, &c.CORS)
			allowRequests(response.Header, c.Methods, c.Headers, c.MaxAge)
		}
	})
	if x.Method == http.MethodOptions && origin != "" {
		return exchange.Answer(answer.New(http.StatusNoContent, "", nil))
	}
	return exchange.Continue()
}

// allowedOrigin returns the value of Access-Control-Allow-Origin, or "".
func (c nginxCORS) allowedOrigin(origin string) string {
	switch {
	case c.AnyOrigin:
		return "*"
	case matchesWhole(c.Origins, origin):
		return origin
	default:
		return ""
	}
}
