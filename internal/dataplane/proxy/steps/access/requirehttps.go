package access

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.RequireHTTPS, site *steps.Site) (pipeline.Step, error) {
	return &requireHTTPS{spec, site.Directory}, steps.CheckStatus(spec.Status)
})

type requireHTTPS struct {
	*filterspec.RequireHTTPS
	directory steps.Directory
}

func (r *requireHTTPS) Phase() pipeline.Phase {
	if r.InOrder {
		return pipeline.Access
	}
	return pipeline.Rewrite
}

func (r *requireHTTPS) Run(x *exchange.Exchange) exchange.Result {
	if x.Secure() || r.IfCertificate && !r.directory.HasCertificate(x.Host) {
		return exchange.Continue()
	}
	if r.Status == http.StatusUpgradeRequired {
		response := answer.Fail(x, r.Status, exchange.GuardRefused)
		response.Header.Set("Upgrade", "TLS/1.2, HTTP/1.1")
		return exchange.Answer(response)
	}
	host, _ := routing.SplitHost(cmp.Or(x.ForwardedHost, x.Authority))
	target := x.RequestURI
	if r.TrimSlash {
		target = strings.TrimSuffix(target, "/")
	}
	return exchange.Answer(answer.Redirect(cmp.Or(r.Status, http.StatusPermanentRedirect), "https://"+host+target))
}
