package scripting

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(newProxyPass)

type proxyPass struct {
	*filterspec.ProxyPass
	client *backend.Client
	policy routing.Policy
	// fixed is nil if each request names its address, which secure is then for.
	fixed  *backend.Backend
	secure *upstream.TLS
}

func newProxyPass(spec *filterspec.ProxyPass, site *steps.Site) (step pipeline.Step, err error) {
	p := &proxyPass{ProxyPass: spec, client: site.Backends, policy: routing.Policy{Timeouts: spec.Timeouts}}
	if spec.OwnBackend {
		return p, nil
	}
	if b := &spec.Backend; b.Address == "" && b.Service.Name == "" && b.FailStatus == 0 {
		p.secure = upstream.NewTLS(b.TLS)
		if steps.ClientChoosesHost(spec.URL, site.Route) {
			return nil, steps.ErrClientChoosesHost
		}
		return p, nil
	}
	p.fixed, err = site.Backends.Prepare(&spec.Backend)
	site.Holders = append(site.Holders, p.fixed)
	return p, err
}

func (p *proxyPass) Run(x *exchange.Exchange) exchange.Result {
	target, err := url.Parse(p.URL.ExpandURL(&x.Values))
	if err != nil || !namesServer(target) {
		return exchange.Answer(answer.Error(x, http.StatusInternalServerError))
	}
	if path := target.EscapedPath(); path != "" {
		query := target.RawQuery
		if p.Replaces != "" && strings.HasPrefix(x.Path, p.Replaces) {
			path, query = path+x.RawPathFrom(len(p.Replaces)), x.RawQuery
		}
		if _, raw, err := routing.CleanPath(path); err != nil || raw != path {
			return exchange.Answer(answer.Error(x, http.StatusBadRequest))
		}
		x.Out.Path, x.Out.Query, x.Out.BareQuery = path, query, false
	}
	if !p.KeepHost {
		x.Out.Host = target.Host
	}
	if p.OwnBackend {
		return exchange.Forward()
	}
	if response := x.Admitted(); response != nil {
		return exchange.Answer(response)
	}
	if p.fixed != nil {
		return exchange.Answer(p.fixed.Forward(x, &p.policy, nil))
	}
	secure, port := p.secure, "443"
	if target.Scheme == "http" {
		secure, port = nil, "80"
	}
	return exchange.Answer(p.client.ForwardTo(x, net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port)), secure, &p.Timeouts))
}

func namesServer(target *url.URL) bool {
	isHTTP := target.Scheme == "http" || target.Scheme == "https"
	return isHTTP && target.Hostname() != "" && target.User == nil
}
