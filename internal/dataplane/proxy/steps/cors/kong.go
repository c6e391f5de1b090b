package cors

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.KongCORS, _ *steps.Site) (pipeline.Step, error) { return kongCORS{spec}, nil })

type kongCORS struct{ *filterspec.KongCORS }

func (c kongCORS) Run(x *exchange.Exchange) exchange.Result {
	sent := x.Header.Get("Origin")
	preflight := isPreflight(x)
	if preflight && c.PassPreflights || c.NeedsOrigin && sent == "" {
		return exchange.Continue()
	}
	origin := c.allowedOrigin(sent)
	x.OnResponse(func(response *message.Response) {
		c.setOrigin(response.Header, origin)
		if preflight {
			c.allowRequested(x, response.Header)
		} else {
			expose(response.Header, &c.CORS)
		}
	})
	if preflight {
		return exchange.Answer(answer.New(http.StatusOK, "", nil))
	}
	return exchange.Continue()
}

// allowedOrigin returns the value of Access-Control-Allow-Origin, or "".
func (c kongCORS) allowedOrigin(sent string) string {
	if c.AnyOrigin {
		// Browsers refuse "*" beside credentials.
		if c.Credentials && sent != "" {
			return sent
		}
		return "*"
	}
	if c.FixedOrigin != "" {
		return c.FixedOrigin
	}
	origin := filterspec.WithoutDefaultPort(sent)
	_, authority, _ := strings.Cut(origin, "://")
	host, _ := routing.SplitHost(authority)
	if matchesWhole(c.Origins, origin) || matchesWhole(c.OriginHosts, host) {
		return origin
	}
	return ""
}

// setOrigin keeps the backend's own Access-Control-Allow-Credentials.
func (c kongCORS) setOrigin(header *message.Header, origin string) {
	if origin != "*" {
		varyByOrigin(header)
	}
	header.SetOrDelete("Access-Control-Allow-Origin", origin)
	if c.Credentials && origin != "" && origin != "*" {
		header.Set("Access-Control-Allow-Credentials", "true")
	}
}

func (c kongCORS) allowRequested(x *exchange.Exchange, header *message.Header) {
	allowRequests(header, c.Methods, cmp.Or(c.Headers, requestedHeaders(x)), c.MaxAge)
	if c.NoPreflightCache {
		header.Set("Access-Control-Max-Age", "-1")
	}
	if c.PrivateNetwork && x.Header.Get("Access-Control-Request-Private-Network") == "true" {
		header.Set("Access-Control-Allow-Private-Network", "true")
	}
}
