package steps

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
	"github.com/signalbox-dev/signalbox/internal/routing"
)

var _ = define(newProxyPass)

type proxyPass struct {
	*routing.ProxyPass
	client *backend.Client
	policy routing.Policy
	// fixed is nil if each request names its address, which secure is then for.
	fixed  *backend.Backend
	secure *upstream.TLS
}

func newProxyPass(spec *routing.ProxyPass, site *Site) (step Step, err error) {
	p := &proxyPass{ProxyPass: spec, client: site.Backends, policy: routing.Policy{Timeouts: spec.Timeouts}}
	if b := &spec.Backend; b.Address == "" && b.Service.Name == "" && b.FailStatus == 0 {
		if p.secure = upstream.NewTLS(b.TLS); clientChoosesHost(spec.URL, site.Route) {
			return nil, errClientChoosesHost
		}
		return p, nil
	}
	p.fixed, err = site.Backends.Prepare(&spec.Backend)
	site.Holders = append(site.Holders, p.fixed)
	return p, err
}

func (p *proxyPass) Run(x *exchange.Exchange) *http.Response {
	target, err := url.Parse(p.URL.ExpandURL(&x.Values))
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" || target.User != nil {
		return answer.Error(x, http.StatusInternalServerError)
	}
	if path := target.EscapedPath(); path != "" {
		query := target.RawQuery
		if p.Replaces != "" && strings.HasPrefix(x.Path, p.Replaces) {
			path, query = path+x.RawPathFrom(len(p.Replaces)), x.RawQuery
		}
		if _, raw, err := routing.CleanPath(path); err != nil || raw != path {
			return answer.Error(x, http.StatusBadRequest)
		}
		x.Out.Path, x.Out.Query, x.Out.BareQuery = path, query, false
	}
	if !p.KeepHost {
		x.Out.Host = target.Host
	}
	if response := x.Admitted(); response != nil {
		return response
	}
	if p.fixed != nil {
		return p.fixed.Forward(x, &p.policy, nil)
	}
	secure, port := p.secure, "443"
	if target.Scheme == "http" {
		secure, port = nil, "80"
	}
	return p.client.ForwardTo(x, net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port)), secure, &p.Timeouts)
}
