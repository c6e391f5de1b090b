package responseedit

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/forwarded"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.ErrorPages, site *steps.Site) (pipeline.Step, error) {
	pages, err := site.SideBackend(&spec.Backend)
	return &errorPages{spec, pages}, err
})

type errorPages struct {
	*filterspec.ErrorPages
	backend steps.SideBackend
}

func (e *errorPages) Run(x *exchange.Exchange) exchange.Result {
	x.OnResponse(func(response *message.Response) {
		listed := slices.Contains(e.Statuses, response.StatusCode) && !x.FromScript && (!x.Proxied || !e.OwnOnly)
		if !listed && (!x.NoEndpoints || e.ListedOnly) {
			return
		}
		fork := x.Fork()
		x.OnDone(fork.Done)
		if listed {
			e.askForPage(fork, x)
		} else {
			fork.Out.Held, fork.Out.Rest, fork.Out.Length = x.Out.Held, x.Out.Rest, x.Out.Length
		}
		describeError(fork.Header, x, response.StatusCode)
		page := e.backend(fork)
		// Without a Service for them, ingress-nginx answers all the listed errors with its own 404.
		if !fork.Proxied && e.Backend.FailStatus != http.StatusNotFound {
			_ = page.Body.Close()
			return
		}
		if challenges := response.Header.Values("Www-Authenticate"); len(challenges) > 0 {
			page.Header.SetValues("Www-Authenticate", challenges)
		}
		_ = response.Body.Close()
		*response = *page
		x.Proxied = fork.Proxied
		if x.Cause == exchange.NoCause {
			x.ReplaceCause(exchange.StepAnswered, e.FilterName())
		}
		if e.FromClient {
			response.Header.Del("Server")
		}
	})
	return exchange.Continue()
}

// askForPage turns the request into one for /, as ingress-nginx does for a listed status.
func (e *errorPages) askForPage(fork, x *exchange.Exchange) {
	if x.Out.Rest == nil {
		fork.SetRequestBody(x.Out.Held)
	}
	fork.Out.Path, fork.Out.BareQuery = "/", false
	header := fork.Header
	if e.FromClient {
		forwarded.AsClientSent(x, header)
		header.Set("X-Forwarded-For", x.ClientText)
		fork.Out.Host = cmp.Or(x.ForwardedHost, x.Authority)
	}
	header.Set("X-Original-Uri", x.RequestURI)
}

// describeError sets the headers that ingress-nginx's error backends read.
func describeError(header *message.Header, x *exchange.Exchange, status int) {
	header.Set("X-Code", strconv.Itoa(status))
	header.SetOrDelete("X-Format", x.Header.Get("Accept"))
	if x.Owner != nil {
		header.Set("X-Namespace", x.Owner.Namespace)
		header.Set("X-Ingress-Name", x.Owner.Name)
	}
	if x.Backend != nil && x.Backend.Service.Name != "" {
		header.Set("X-Service-Name", x.Backend.Service.Name)
		header.Set("X-Service-Port", strconv.Itoa(int(x.Backend.Service.Port)))
	}
}
