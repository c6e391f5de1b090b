package match

import (
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/access"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
)

func fail(x *exchange.Exchange, status int, cause exchange.Cause) exchange.Result {
	return exchange.Answer(answer.Fail(x, status, cause))
}

// serve carries out the table's decision. It answers, or routes again.
func serve(x *exchange.Exchange, d *routetable.Decision[*Program]) exchange.Result {
	entry := d.Entry
	switch {
	case d.Redirect != 0:
		// Only ingress-nginx's annotations ask for a redirect to another host.
		x.Style = answer.NginxStyle
		x.ReplaceCause(exchange.StepAnswered, "host-redirect")
		location := answer.Origin(x.Scheme, d.Host, x.Port) + strings.TrimSuffix(x.RequestURI, "/")
		return exchange.Answer(answer.Redirect(d.Redirect, location))
	case x.Failed && d.Closed != "":
		return fail(x, http.StatusServiceUnavailable, exchange.MatchTooCostly)
	case d.Closed != "":
		return fail(x, http.StatusServiceUnavailable, exchange.RouteClosed)
	case entry == nil:
		return fail(x, http.StatusNotFound, exchange.NoRoute)
	case entry.Program.closed != "":
		return fail(x, http.StatusServiceUnavailable, exchange.RouteClosed)
	}
	x.ClientAuth[0] = d.ClientAuth
	if !access.SameAuth(d.RouteAuth, d.ClientAuth) {
		x.ClientAuth[1] = d.RouteAuth
	}
	return run(x, entry)
}

// run takes the request through its route's phases to a backend.
func run(x *exchange.Exchange, entry *routeEntry) exchange.Result {
	route := entry.Program
	if result := route.rewrite.Run(x); !result.Continues() {
		return result
	}

	// The destination is chosen now, since its Service may have plugins.
	branch, affinityFrom := route, route
	if entry.Canary != nil && takesCanary(x, route, entry.Canary) {
		branch = entry.Canary.Program
		affinityFrom = affinitySource(route, entry.Canary)
		x.Meter = branch.meter
	}
	if branch.closed != "" {
		return fail(x, http.StatusServiceUnavailable, exchange.RouteClosed)
	}
	d := branch.choose(x, affinityFrom)
	if d != nil {
		x.Backend = d.Spec
		x.Pool = d.Backend
		x.BackendMeter = d.meter
	}
	phases := route.pipelineTo(d)

	result := phases[pipeline.Access].Run(x)
	if result.Action == exchange.Answered || result.Action == exchange.Redirected {
		return result
	}
	namedLocationIsMissing := result.Continues() && x.Redirect.Location != ""
	switch {
	case x.Failed:
		return fail(x, http.StatusInternalServerError, exchange.MatchTooCostly)
	case namedLocationIsMissing:
		return fail(x, http.StatusInternalServerError, exchange.NoRoute)
	case d == nil:
		return fail(x, http.StatusInternalServerError, exchange.InvalidBackend)
	}

	if result := phases[pipeline.PreContent].Run(x); !result.Continues() {
		return result
	}
	if d.Spec.Reenters {
		if result := route.router.reenter(x); !result.Continues() {
			return result
		}
	}
	if response := x.Admitted(); response != nil {
		return exchange.Answer(response)
	}
	if x.Out.Duplex {
		x.Writer.AllowSilence()
	}
	return exchange.Answer(d.Forward(x, entry.Spec.Policy, affinityFrom.affinityOf(d, branch)))
}
