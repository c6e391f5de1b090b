package requestedit

import (
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/forwarded"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.ProxyHeaders, _ *steps.Site) (pipeline.Step, error) {
	return proxyHeaders{spec}, nil
})

type proxyHeaders struct{ *filterspec.ProxyHeaders }

func (p proxyHeaders) Run(x *exchange.Exchange) exchange.Result {
	if p.FromClient {
		forwarded.AsClientSent(x, x.Header)
		x.Out.Host = x.Authority
	}
	for _, header := range p.Headers {
		if p.AsClient && x.Original != nil {
			steps.SetHeader(x, x.Original, header)
			// The proxy's own value has taken the place of the client's.
			if p.KeepForwarded && slices.Contains(forwarded.NginxHeaders, header.Name) {
				continue
			}
		}
		if header.Name != "Host" {
			steps.SetHeader(x, x.Header, header)
		} else if x.Out.Host = header.Value.Expand(&x.Values); !httpguts.ValidHostHeader(x.Out.Host) {
			return exchange.Answer(answer.Error(x, http.StatusBadRequest))
		}
	}
	return exchange.Continue()
}
