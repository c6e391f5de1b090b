package requestedit

import (
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.Rewrite, _ *steps.Site) (pipeline.Step, error) { return rewrite{spec}, nil })

type rewrite struct{ *filterspec.Rewrite }

func (rewrite) OnlyRewrites() {}

func (r rewrite) Run(x *exchange.Exchange) exchange.Result {
	if !x.FixedHost {
		if len(r.Host) > 0 {
			x.Out.Host, x.EndpointHost = r.Host.Expand(&x.Values), false
			if !httpguts.ValidHostHeader(x.Out.Host) {
				return exchange.Answer(answer.Error(x, http.StatusBadRequest))
			}
		}
		x.EndpointHost = x.EndpointHost || r.EndpointHost
	}
	if len(r.ForwardedPrefix) > 0 {
		x.Header.Set("X-Forwarded-Prefix", r.ForwardedPrefix.Expand(&x.Values))
	}
	if r.Path == nil {
		return exchange.Continue()
	}
	if r.ForwardStripped && r.Path.Prefix != nil && !x.Header.Has("X-Forwarded-Prefix") {
		if stripped, rest := x.SplitMatched(); stripped != "" && stripped != "/" {
			// Kong's controller writes a Prefix as the path with a slash, and an expression for the path itself.
			if x.Matched.Type == routing.PathPrefix && rest != "" {
				stripped += "/"
			}
			x.Header.Set("X-Forwarded-Prefix", stripped)
		}
	}
	if x.FixedPath {
		return exchange.Continue()
	}
	path, query, err := r.Path.ApplyAfter(x.Values, x.Out.Path, x.Out.Query)
	if err != nil {
		return exchange.Answer(answer.Error(x, http.StatusBadRequest))
	}
	x.Out.Path, x.Out.Query, x.Out.BareQuery = path, query, x.Out.BareQuery && !r.DropBareQuery
	return exchange.Continue()
}
